//! The lines of a log, last first.

use std::io;

use memchr::memmem::Finder;

use super::{Log, MAX_LINE_BYTES, too_long};

const CHUNK_BYTES: usize = 64 * 1024;

pub struct Backwards<'a> {
    log: &'a Log,
    /// Holds the log from `start` on. What lies past `unread` has been handed out.
    buffer: Vec<u8>,
    start: u64,
    unread: usize,
}

impl<'a> Backwards<'a> {
    /// The lines between the header and the offset `end`.
    pub fn new(log: &'a Log, end: u64) -> Self {
        Self { log, buffer: Vec::new(), start: end, unread: 0 }
    }

    /// Where the line last handed out begins.
    pub fn position(&self) -> u64 {
        self.start + self.unread as u64
    }

    /// The next line that is not blank, and its offset. Only LF ends a line.
    pub fn next_line(&mut self) -> io::Result<Option<(u64, &[u8])>> {
        loop {
            let end = self.unread;
            let begin = match memchr::memrchr(b'\n', &self.buffer[..end.saturating_sub(1)]) {
                Some(newline) => newline + 1,
                None if self.start > self.log.body_start => {
                    self.read_more()?;
                    continue;
                }
                None if end > 0 => 0,
                None => return Ok(None),
            };
            self.unread = begin;
            if !self.buffer[begin..end].trim_ascii().is_empty() {
                return Ok(Some((self.position(), &self.buffer[begin..end])));
            }
        }
    }

    /// The first thing that `pick` makes of a line that holds `needle`.
    pub fn find_map<T>(mut self, needle: &Finder, pick: impl Fn(&[u8]) -> Option<T>) -> io::Result<Option<T>> {
        while let Some((_, line)) = self.next_line()? {
            if let Some(found) = needle.find(line).and_then(|_| pick(line)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Doubles what is held of a long line, so that reading it stays linear.
    fn read_more(&mut self) -> io::Result<()> {
        let room = MAX_LINE_BYTES.checked_sub(self.unread).ok_or_else(|| too_long(self.start))?;
        let more = (self.start - self.log.body_start).min(CHUNK_BYTES.max(self.unread.min(room)) as u64) as usize;
        let length = self.buffer.len().max(more + self.unread);
        self.buffer.reserve_exact(length - self.buffer.len());
        self.buffer.resize(length, 0);
        self.buffer.copy_within(..self.unread, more);
        self.start -= more as u64;
        self.unread += more;
        self.log.read_at(&mut self.buffer[..more], self.start)
    }
}
