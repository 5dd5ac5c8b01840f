//! Splits a byte stream into server-sent events, wherever the network cut it.

use std::borrow::Cow;

use crate::{Failure, rejection};

/// Twice the limit on a reply, because some formats repeat all of it in their last event.
pub(crate) const MAX_EVENT_MIB: usize = 64;

pub(crate) struct Event<'a> {
    pub data: &'a str,
    pub is_error: bool,
}

#[derive(Default)]
pub(crate) struct Splitter {
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
    data: Vec<u8>,
    is_error: bool,
    seen_events: bool,
    stray: Vec<u8>,
}

type Handled = Result<(), Failure>;

impl Splitter {
    pub fn feed(&mut self, mut bytes: &[u8], mut handle: impl FnMut(Event<'_>) -> Handled) -> Handled {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let (line, terminator) = (&bytes[..end], bytes[end]);
            bytes = &bytes[end + 1..];
            let after_cr = std::mem::replace(&mut self.after_cr, terminator == b'\r');
            if !self.partial.is_empty() {
                let mut whole = std::mem::take(&mut self.partial);
                whole.extend_from_slice(line);
                self.line(&whole, &mut handle)?;
            } else if !(after_cr && line.is_empty() && terminator == b'\n') {
                self.line(line, &mut handle)?;
            }
        }
        self.partial.extend_from_slice(bytes);
        if self.partial.len() + self.data.len() > MAX_EVENT_MIB << 20 {
            return Err(Failure::fatal(format!("one event of the reply is larger than {MAX_EVENT_MIB} MiB")));
        }
        Ok(())
    }

    pub fn has_seen_events(&self) -> bool {
        self.seen_events
    }

    /// The first lines that were no part of any event, such as a login page or a bare error object.
    pub fn stray(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stray)
    }

    fn line(&mut self, line: &[u8], handle: &mut impl FnMut(Event<'_>) -> Handled) -> Handled {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if let Some(value) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        } else if line.is_empty() {
            return self.dispatch(handle);
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.is_error = name.trim_ascii() == b"error";
        } else if let Some(value) = line.strip_prefix(b"error:") {
            // Not in the standard, but llama.cpp has reported errors this way.
            self.is_error = true;
            self.data.extend_from_slice(value);
        } else if ![&b":"[..], b"id:", b"retry:"].iter().any(|field| line.starts_with(field)) {
            let room = rejection::MAX_BODY.saturating_sub(self.stray.len());
            self.stray.extend(line.iter().chain(b"\n").take(room));
        }
        Ok(())
    }

    fn dispatch(&mut self, handle: &mut impl FnMut(Event<'_>) -> Handled) -> Handled {
        let is_error = std::mem::take(&mut self.is_error);
        let handled = match str::from_utf8(self.data.trim_ascii()) {
            Ok("") => Ok(()),
            Ok(data) => {
                self.seen_events = true;
                handle(Event { data, is_error })
            }
            Err(error) => Err(rejection::garbled(error)),
        };
        self.data.clear();
        handled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_do_not_depend_on_line_endings_or_on_where_reads_fall() {
        let lines =
            ["\u{feff}data:é漢🦀", "", ": ping", "", "id: 7", "event: error", "data: a", "data:b", "", "data: c", ""];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let ending = random.choice(["\n", "\r\n", "\r"]).unwrap();
            let stream = lines.join(ending) + ending;
            let (mut rest, mut splitter, mut events) = (stream.as_bytes(), Splitter::default(), Vec::new());
            while !rest.is_empty() {
                let read = rest.split_off(..random.usize(..=rest.len().min(9))).unwrap();
                let fed = splitter.feed(read, |event| {
                    events.push((event.data.to_owned(), event.is_error));
                    Ok(())
                });
                fed.unwrap();
            }
            assert_eq!(events, [("é漢🦀".into(), false), ("a\nb".into(), true), ("c".into(), false)]);
            assert_eq!(splitter.stray(), "");
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut splitter = Splitter::default();
        let mebibyte = vec![b'x'; 1 << 20];
        let reads = (0..).take_while(|_| splitter.feed(&mebibyte, |_| Ok(())).is_ok()).take(100).count();
        assert_eq!(reads, MAX_EVENT_MIB);
    }

    #[test]
    fn fuzz_a_stream_that_is_read_whole_and_by_the_byte() {
        let read = |stream: &[u8], size: usize| {
            let (mut splitter, mut events) = (Splitter::default(), Vec::new());
            let mut keep = |event: Event<'_>| {
                events.push((event.data.to_owned(), event.is_error));
                Ok(())
            };
            let fed = stream.chunks(size).try_for_each(|chunk| splitter.feed(chunk, &mut keep));
            (fed.is_ok(), events, splitter.stray().into_owned())
        };
        let samples = ["data: {}\n\n: ping\nevent: error\ndata: a\ndata:é\n\n", "id: 1\r\nerror: b\r\n\r\n<html>\r"];
        qed_fuzz::bytes(2000, &samples, |stream| assert_eq!(read(stream, 1), read(stream, usize::MAX)));
    }
}
