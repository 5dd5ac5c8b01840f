//! The standard streams, without threads. They may be shared with other processes, so they stay blocking, and are
//! read or written only when that will not block.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub const MAX_LINE_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// A line that was longer than the limit, and was skipped.
pub struct TooLong;

pub struct Lines {
    stdin: Stream<io::Stdin>,
    buffer: Vec<u8>,
    /// Where the next line starts, and how far it has been searched for its end.
    start: usize,
    searched: usize,
    is_skipping: bool,
    has_ended: bool,
}

impl Lines {
    pub fn open() -> Self {
        let stdin = Stream::new(io::stdin, Interest::READABLE);
        Self { stdin, buffer: Vec::new(), start: 0, searched: 0, is_skipping: false, has_ended: false }
    }

    /// Only LF ends a line. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Result<&[u8], TooLong>> {
        loop {
            // A file never has to be waited for, and must not starve everything else.
            tokio::task::coop::consume_budget().await;
            let found = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n');
            let is_last = self.has_ended && (self.is_skipping || self.start < self.buffer.len());
            if let Some(end) = found.map(|at| self.searched + at).or(is_last.then_some(self.buffer.len())) {
                let line = &self.buffer[self.start..end];
                self.start = self.buffer.len().min(end + 1);
                self.searched = self.start;
                let is_too_long = std::mem::take(&mut self.is_skipping) || line.len() > MAX_LINE_BYTES;
                return Some(if is_too_long { Err(TooLong) } else { Ok(line) });
            }
            if self.has_ended {
                return None;
            }
            self.is_skipping |= self.buffer.len() - self.start > MAX_LINE_BYTES;
            self.buffer.drain(..if self.is_skipping { self.buffer.len() } else { self.start });
            (self.start, self.searched) = (0, self.buffer.len());
            if self.buffer.is_empty() {
                self.buffer.shrink_to(CHUNK_BYTES);
            }
            self.buffer.reserve(CHUNK_BYTES);
            let read = self.stdin.when_ready(|stdin| rustix::io::read(stdin, spare_capacity(&mut self.buffer))).await;
            self.has_ended = !matches!(read, Ok(1..));
        }
    }
}

pub struct Output(Stream<io::Stdout>);

impl Output {
    pub fn open() -> Self {
        Self(Stream::new(io::stdout, Interest::WRITABLE))
    }

    pub async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            // A pipe that has room has at least this much.
            let piece = &bytes[..bytes.len().min(rustix::pipe::PIPE_BUF)];
            bytes = &bytes[self.0.when_ready(|stdout| rustix::io::write(stdout, piece)).await?..];
        }
        Ok(())
    }
}

struct Stream<T: AsRawFd> {
    stream: T,
    interest: Interest,
    /// `None` for what cannot be watched because it is always ready, such as a file.
    watched: Option<AsyncFd<T>>,
}

impl<T: AsFd + AsRawFd> Stream<T> {
    fn new(open: fn() -> T, interest: Interest) -> Self {
        #[expect(unsafe_code, reason = "tokio has no safe way to watch a descriptor that stays blocking")]
        // SAFETY: it is a standard stream, which is never closed or replaced.
        let watched = unsafe { AsyncFd::register_with_interest(open(), interest) }.ok();
        Self { stream: open(), interest, watched }
    }

    async fn when_ready(&self, mut transfer: impl FnMut(&T) -> Result<usize, Errno>) -> io::Result<usize> {
        let flags = if self.interest.is_readable() { PollFlags::IN } else { PollFlags::OUT };
        let mut attempt = |timeout| {
            let attempted =
                rustix::io::retry_on_intr(|| match poll(&mut [PollFd::new(&self.stream, flags)], timeout)? {
                    0 => Err(Errno::AGAIN),
                    _ => transfer(&self.stream),
                });
            attempted.map_err(io::Error::from)
        };
        let at_once = Default::default();
        match &self.watched {
            Some(watched) => watched.async_io(self.interest, |_| attempt(Some(&at_once))).await,
            None => attempt(None),
        }
    }
}
