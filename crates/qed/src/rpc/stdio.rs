//! Lines of JSON on the standard streams.

use std::io;
use std::time::{Duration, Instant};

use qed_agent::{CancellationToken, CommandError, Status};
use qed_term::stdio::Input;
pub use qed_term::stdio::Output;
use serde_json::Value;

const MAX_LINE_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// How far into a bad line its first fields are looked for.
const HEAD_BYTES: usize = 256;
/// A client that sends a command this soon after a reply is a program that was waiting for it.
const BRISK: Duration = Duration::from_micros(200);

pub struct BadLine {
    pub fault: String,
    /// The fields before the fault, or null. With its id, the sender need not wait for ever.
    pub head: Value,
}

impl BadLine {
    fn new(line: &[u8], fault: &str) -> Self {
        let mut commas = (0..line.len().min(HEAD_BYTES)).rev().filter(|at| line[*at] == b',');
        let head = commas.find_map(|at| serde_json::from_slice(&[&line[..at], b"}"].concat()).ok());
        Self { fault: format!("the line was skipped: {fault}"), head: head.unwrap_or_default() }
    }

    fn too_long(line: &[u8]) -> Self {
        Self::new(line, &format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20))
    }
}

/// `None` for a blank line.
fn parse(line: &[u8]) -> Option<Result<Value, BadLine>> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    // JavaScript writes half of a surrogate pair where it has cut a text in an emoji.
    let record = serde_json::from_slice(line).or_else(|error| match str::from_utf8(line) {
        Ok(_) => serde_json::from_str(&qed_session::mend_text(line)),
        Err(_) => Err(error),
    });
    let record = record.map_err(|error| BadLine::new(line, &format!("it is not JSON in UTF-8: {error}")));
    (!line.trim_ascii().is_empty()).then_some(record)
}

/// A client that has closed the output has only hung up.
pub fn exit_code(written: io::Result<()>, signalled: &CancellationToken) -> Result<u8, CommandError> {
    match written {
        _ if signalled.is_cancelled() => Ok(Status::Cancelled.exit_code()),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(0),
    }
}

pub struct Lines {
    stdin: Input,
    buffer: Vec<u8>,
    /// Where the next line starts, and how far it has been searched for its end.
    start: usize,
    searched: usize,
    /// The line in hand is too long, and the rest of it is passed over.
    skipped: Option<BadLine>,
    has_ended: bool,
    /// When the last command was dealt with, and whether the one after had come briskly.
    idle_since: Option<Instant>,
    is_brisk: bool,
}

impl Lines {
    pub fn open() -> Self {
        let stdin = Input::open();
        let buffer = Vec::new();
        Self {
            stdin,
            buffer,
            start: 0,
            searched: 0,
            skipped: None,
            has_ended: false,
            idle_since: None,
            is_brisk: false,
        }
    }

    /// Stays awake for a brisk client's next command, since waking a core takes longer than answering does.
    pub fn linger(&mut self) {
        let since = *self.idle_since.insert(Instant::now());
        while self.is_brisk && self.start == self.buffer.len() && !self.has_ended {
            // The client may be waiting for this core.
            std::thread::yield_now();
            self.make_room();
            match self.stdin.try_read(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.is_brisk = since.elapsed() < BRISK,
                read => self.has_ended = !matches!(read, Ok(1..)),
            }
        }
    }

    /// Only LF ends a line. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Result<Value, BadLine>> {
        loop {
            // A file never has to be waited for, and must not starve everything else.
            tokio::task::coop::consume_budget().await;
            let found = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n');
            let is_last = self.has_ended && (self.skipped.is_some() || self.start < self.buffer.len());
            if let Some(end) = found.map(|at| self.searched + at).or(is_last.then_some(self.buffer.len())) {
                let line = &self.buffer[self.start..end];
                self.start = self.buffer.len().min(end + 1);
                self.searched = self.start;
                self.is_brisk = self.idle_since.take().is_some_and(|since| since.elapsed() < BRISK);
                let skipped =
                    self.skipped.take().or_else(|| (line.len() > MAX_LINE_BYTES).then(|| BadLine::too_long(line)));
                match skipped.map(Err).or_else(|| parse(line)) {
                    None => continue,
                    record => return record,
                }
            }
            if self.has_ended {
                return None;
            }
            if self.buffer.len() - self.start > MAX_LINE_BYTES {
                self.skipped.get_or_insert_with(|| BadLine::too_long(&self.buffer[self.start..]));
            }
            self.make_room();
            let read = self.stdin.read(&mut self.buffer).await;
            self.has_ended = !matches!(read, Ok(1..));
        }
    }

    /// Keeps only the line in hand, which has no end yet.
    fn make_room(&mut self) {
        self.buffer.drain(..if self.skipped.is_some() { self.buffer.len() } else { self.start });
        (self.start, self.searched) = (0, self.buffer.len());
        if self.buffer.is_empty() {
            self.buffer.shrink_to(CHUNK_BYTES);
        }
        self.buffer.reserve(CHUNK_BYTES);
    }
}
