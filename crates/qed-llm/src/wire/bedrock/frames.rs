//! AWS's event stream: binary frames, each with its length, typed headers, a payload and two checksums.

use crate::sse::Event;
use crate::wire::Framing;
use crate::{Failure, rejection};

/// The lengths of the frame and of its headers, and the checksum of those.
const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
/// The format allows 24 MiB of payload and 128 KiB of headers.
const MAX_FRAME: usize = 25 << 20;

type Handle<'a> = dyn FnMut(Event<'_>) -> Result<(), Failure> + 'a;

/// Hands on each event as the JSON object `{"TYPE": PAYLOAD}`, as the API's reference writes it.
#[derive(Default)]
pub(super) struct Frames {
    pending: Vec<u8>,
    event: String,
    has_begun: bool,
}

impl Framing for Frames {
    fn feed(&mut self, bytes: &[u8], handle: &mut Handle<'_>) -> Result<(), Failure> {
        self.pending.extend_from_slice(bytes);
        let mut rest = self.pending.as_slice();
        while let Some(prelude) = rest.get(..PRELUDE) {
            let Some(lengths) = checked(prelude) else {
                let stray = rejection::of_stray_text(&String::from_utf8_lossy(rest), false);
                let is_text = !self.has_begun && prelude[0] != 0;
                return Err(stray.filter(|_| is_text).unwrap_or_else(|| rejection::garbled("a wrong checksum")));
            };
            let (length, headers) = (number(&lengths[..4]), number(&lengths[4..]));
            if length > MAX_FRAME || headers.saturating_add(PRELUDE + CHECKSUM) > length {
                return Err(rejection::garbled(format_args!("a frame of {length} bytes with {headers} of headers")));
            }
            let Some((frame, after)) = rest.split_at_checked(length) else { break };
            let frame = checked(frame).ok_or_else(|| rejection::garbled("a wrong checksum"))?;
            let (headers, payload) = frame[PRELUDE..].split_at(headers);
            dispatch(headers, str::from_utf8(payload).map_err(rejection::garbled)?, &mut self.event, handle)?;
            (rest, self.has_begun) = (after, true);
        }
        let used = self.pending.len() - rest.len();
        self.pending.drain(..used);
        Ok(())
    }
}

/// What comes before the checksum that ends `bytes`, if it holds.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk::<CHECKSUM>()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*checksum)).then_some(content)
}

fn number(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

fn dispatch(mut headers: &[u8], payload: &str, event: &mut String, handle: &mut Handle<'_>) -> Result<(), Failure> {
    let (mut kind, mut exception, mut reason) = ("", None, payload);
    while !headers.is_empty() {
        let (name, value) = header(&mut headers).ok_or_else(|| rejection::garbled("a frame's headers are broken"))?;
        let value = str::from_utf8(value).unwrap_or_default();
        match name {
            b":event-type" => kind = value,
            b":exception-type" | b":error-code" => exception = Some(value),
            b":error-message" => reason = value,
            _ => {}
        }
    }
    if let Some(name) = exception {
        return Err(super::exception(name, reason));
    }
    event.clear();
    event.extend(["{\"", kind, "\":", if payload.is_empty() { "{}" } else { payload }, "}"]);
    handle(Event { data: event, is_error: false })
}

/// Takes the name and value of the next header.
fn header<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut take = |length| bytes.split_off(..length);
    let length = number(take(1)?);
    let name = take(length)?;
    // By type: true, false, four sizes of integer, bytes, a string, a time, a UUID.
    let sizes = [Some(0), Some(0), Some(1), Some(2), Some(4), Some(8), None, None, Some(8), Some(16)];
    let length = sizes.get(number(take(1)?))?.or_else(|| take(2).map(number))?;
    Some((name, take(length)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FailureKind;

    /// A header of each type, then `:event-type`. Written by the AWS SDK's own codec.
    const FRAME: &str = "00000072000000588380b50001740001660101620201017303000201690400000003016c05000000000000000401\
        79060001ff01640800000000000000050175090123456789abcdef0123456789abcdef0b3a6576656e742d747970\
        650700046e6f74657b2261223a22c3a9227d381e52ec";

    fn read<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, Failure> {
        let (mut frames, mut events) = (Frames::default(), Vec::new());
        let mut handle = |event: Event<'_>| {
            events.push(event.data.to_owned());
            Ok(())
        };
        chunks.into_iter().try_for_each(|chunk| frames.feed(chunk, &mut handle))?;
        Ok(events)
    }

    #[test]
    fn frames_are_read_wherever_the_network_cuts_them() {
        let stream = hex::decode(FRAME).unwrap().repeat(3);
        for size in 1..=stream.len() {
            assert_eq!(read(stream.chunks(size)).unwrap(), [r#"{"note":{"a":"é"}}"#; 3]);
        }
    }

    #[test]
    fn any_flipped_bit_is_noticed_and_worth_a_retry() {
        let frame = hex::decode(FRAME).unwrap();
        for bit in 0..frame.len() * 8 {
            let mut damaged = frame.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(read([&frame[..], &damaged]).unwrap_err().kind, FailureKind::Transient { wait: None });
        }
    }

    #[test]
    fn impossible_lengths_are_refused_at_once() {
        for (length, headers) in [(u32::MAX, 0), (15, 0), (0, 0), (20, 5), (100, u32::MAX)] {
            let mut prelude = [length, headers].map(u32::to_be_bytes).concat();
            prelude.extend(crc32fast::hash(&prelude).to_be_bytes());
            assert!(read([&prelude[..]]).unwrap_err().message.contains("a frame of"));
        }
    }

    #[test]
    fn fuzz_frames_whose_checksums_hold() {
        let frame = hex::decode(FRAME).unwrap();
        let signed = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
        let exception = b"\x0f:exception-type\x07\0\x13throttlingException{\"message\":\"Slow down\"}";
        // The first byte of a sample is the length of its headers.
        let samples =
            [[&frame[7..8], &frame[PRELUDE..frame.len() - CHECKSUM]].concat(), [&[38], &exception[..]].concat()];
        qed_fuzz::bytes(1000, &samples, |input| {
            let Some((&headers, content)) = input.split_first() else { return };
            let lengths = [(PRELUDE + content.len() + CHECKSUM) as u32, headers.into()].map(u32::to_be_bytes);
            let frame = signed([&signed(lengths.concat()), content].concat());
            assert_eq!(read(frame.chunks(5)).ok(), read([&frame[..]]).ok());
        });
    }
}
