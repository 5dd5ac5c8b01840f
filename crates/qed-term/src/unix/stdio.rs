//! The standard streams, without threads. They may be shared with other processes, so they stay blocking, and are
//! read or written only when that will not block.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const AT_ONCE: Option<&Timespec> = Some(&Timespec { tv_sec: 0, tv_nsec: 0 });

pub struct Input(Stream<io::Stdin>);

impl Input {
    pub fn open() -> Self {
        Self(Stream::new(io::stdin, Interest::READABLE))
    }

    /// Adds to `buffer`, which must have room, and gives 0 at the end. Safe to cancel.
    pub async fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.when_ready(|stdin| rustix::io::read(stdin, spare_capacity(buffer))).await
    }

    /// Fails with `WouldBlock` rather than wait.
    pub fn try_read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.within(AT_ONCE, |stdin| rustix::io::read(stdin, spare_capacity(buffer)))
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
        match &self.watched {
            Some(watched) => watched.async_io(self.interest, |_| self.within(AT_ONCE, &mut transfer)).await,
            None => self.within(None, transfer),
        }
    }

    fn within(
        &self,
        timeout: Option<&Timespec>,
        mut transfer: impl FnMut(&T) -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        let flags = if self.interest.is_readable() { PollFlags::IN } else { PollFlags::OUT };
        Ok(rustix::io::retry_on_intr(|| match poll(&mut [PollFd::new(&self.stream, flags)], timeout)? {
            0 => Err(Errno::AGAIN),
            _ => transfer(&self.stream),
        })?)
    }
}
