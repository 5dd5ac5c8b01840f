//! The parent's side: starts children and reads their records.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::time::{Duration, Instant};

use qed_exec::helper::this_program;
use qed_exec::pipe::Impatient;
use qed_exec::{Command, Process};

use crate::child::{ARGUMENT, END};
use crate::{MAX_TEXT_BYTES, MAX_TIME};

/// How long a cancellation can go unnoticed.
const WAKE_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    pub deadline: Instant,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub(crate) struct Record {
    pub text: String,
    /// False if the child died before the end.
    pub is_whole: bool,
}

pub(crate) struct Parser<'a> {
    file: &'a File,
    patience: Patience<'a>,
    /// `None` after a crash.
    child: Option<Child<'a>>,
    page_count: usize,
    pages_read: usize,
    bytes_left: usize,
}

impl<'a> Parser<'a> {
    pub(crate) fn open(file: &'a File, patience: Patience<'a>) -> io::Result<Self> {
        let (child, page_count) = Child::start(file, 1, patience)?;
        Ok(Self { file, patience, child: Some(child), page_count, pages_read: 0, bytes_left: MAX_TEXT_BYTES })
    }

    pub(crate) fn page_count(&self) -> usize {
        self.page_count
    }

    pub(crate) fn next_page(&mut self) -> io::Result<Record> {
        let mut child = match self.child.take() {
            Some(child) => child,
            None => Child::start(self.file, self.pages_read + 1, self.patience)?.0,
        };
        let page = child.record(self.bytes_left)?;
        self.child = page.is_whole.then_some(child);
        self.pages_read += 1;
        self.bytes_left = self.bytes_left.saturating_sub(page.text.len());
        Ok(page)
    }
}

struct Child<'a> {
    _process: Process,
    output: BufReader<Output<'a>>,
}

impl<'a> Child<'a> {
    /// Also returns the number of pages in the file.
    fn start(file: &File, first_page: usize, patience: Patience<'a>) -> io::Result<(Self, usize)> {
        let (stream, writer) = Impatient::new(WAKE_EVERY)?;
        let command = Command::new(this_program()?).args([ARGUMENT, &first_page.to_string()]).env_clear();
        let discard = qed_files::os::nowhere()?;
        let process = command.descriptor(0, file.try_clone()?).descriptor(1, writer).descriptor(2, discard).spawn()?;
        let mut child = Self { _process: process, output: BufReader::new(Output { stream, patience }) };

        let header = child.record(MAX_TEXT_BYTES)?;
        if !header.is_whole {
            return Err(io::Error::other("the PDF is damaged, or takes too much memory to open"));
        }
        let count = header.text.parse().map_err(|_| io::Error::other(header.text))?;
        Ok((child, count))
    }

    fn record(&mut self, max_bytes: usize) -> io::Result<Record> {
        let mut bytes = Vec::new();
        self.output.by_ref().take(max_bytes as u64 + 1).read_until(END, &mut bytes)?;
        let is_whole = bytes.pop_if(|last| *last == END).is_some();
        if bytes.len() > max_bytes {
            let limit = MAX_TEXT_BYTES >> 20;
            return Err(io::Error::new(ErrorKind::FileTooLarge, format!("the PDF holds over {limit} MiB of text")));
        }
        Ok(Record { text: String::from_utf8_lossy(&bytes).into_owned(), is_whole })
    }
}

/// A child's output, whose reads fail once patience has run out.
struct Output<'a> {
    stream: Impatient,
    patience: Patience<'a>,
}

impl Read for Output<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !(self.patience.is_cancelled)() {
            if Instant::now() >= self.patience.deadline {
                let limit = MAX_TIME.as_secs();
                return Err(io::Error::new(ErrorKind::TimedOut, format!("the PDF takes over {limit} seconds to read")));
            }
            match self.stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
        Err(io::Error::other("cancelled"))
    }
}
