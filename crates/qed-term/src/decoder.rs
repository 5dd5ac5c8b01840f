//! Splits a terminal's bytes into inputs, wherever the link cut them.

use std::collections::VecDeque;

use memchr::memmem;

use crate::{Code, Input, Key, sequence};

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Default)]
pub struct Decoder {
    pending: Vec<u8>,
    /// How much of an open paste is known not to hold its end.
    searched: usize,
    pub inputs: VecDeque<Input>,
}

/// What the bytes that are left over could be.
#[derive(Debug, PartialEq)]
pub enum Pending {
    Nothing,
    /// A key, or the start of a sequence.
    Escape,
    /// Alt with a key, or the start of a sequence.
    Introducer,
    /// Nothing that a person could have typed.
    Sequence,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        match str::from_utf8(bytes) {
            Ok(text) if self.pending.is_empty() && is_bare_paste(text) => self.inputs.push_back(paste(bytes)),
            _ => self.pending.extend(bytes),
        }
        let mut used = 0;
        while let Some((length, input)) = next(&self.pending[used..], &mut self.searched) {
            used += length;
            self.inputs.extend(input);
        }
        self.pending.drain(..used);
    }

    pub fn pending(&self) -> Pending {
        match self.pending[..] {
            [] => Pending::Nothing,
            [ESCAPE] | [ESCAPE, ESCAPE] => Pending::Escape,
            [ESCAPE, _] => Pending::Introducer,
            _ => Pending::Sequence,
        }
    }

    /// No more is coming, so the bytes left over are all there is.
    pub fn give_up(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.searched = 0;
        match (pending.strip_prefix(PASTE_START), &pending[..]) {
            (Some(pasted), _) => self.inputs.push_back(paste(pasted)),
            (_, [ESCAPE] | [ESCAPE, ESCAPE]) => {
                self.inputs.extend(pending.iter().map(|_| Input::Key(Code::Escape.into())))
            }
            (_, &[ESCAPE, key]) if key.is_ascii() => self.inputs.push_back(Input::Key(alt(key.into()))),
            _ => {}
        }
    }
}

/// The length and meaning of what `bytes` start with, or `None` if it is not whole yet.
fn next(bytes: &[u8], searched: &mut usize) -> Option<(usize, Option<Input>)> {
    let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
    if let Some(pasted) = bytes.strip_prefix(PASTE_START) {
        let from = std::mem::replace(searched, pasted.len().saturating_sub(PASTE_END.len()));
        let end = from + memmem::find(&pasted[from..], PASTE_END)?;
        *searched = 0;
        return Some((PASTE_START.len() + end + PASTE_END.len(), Some(paste(&pasted[..end]))));
    }
    Some(match bytes {
        [] | [ESCAPE] | [ESCAPE, ESCAPE | b']' | b'P' | b'_'] => return None,
        [ESCAPE, b'[', b'M', rest @ ..] => {
            (6, sequence::mouse(rest.first_chunk()?.map(|byte: u8| byte.saturating_sub(b' ').into()), true))
        }
        // The Linux console's first five function keys.
        [ESCAPE, b'[', b'[', rest @ ..] => match *rest.first()? {
            key @ b'A'..=b'E' => (4, Some(Input::Key(Code::Function(key - b'@').into()))),
            _ => (3, None),
        },
        [ESCAPE, b'[' | b'O', rest @ ..] => match rest.iter().position(|byte| !(b' '..=b'?').contains(byte))? {
            end if rest[end].is_ascii_graphic() => (end + 3, sequence::control(text(&rest[..end]), rest[end])),
            end => (end + 2, None),
        },
        // With any other start it is Alt and a key, and what follows was typed.
        [ESCAPE, b']', b'0'..=b'9', ..] | [ESCAPE, b'P', b'0' | b'1' | b'>' | b'!', ..] | [ESCAPE, b'_', b'G', ..] => {
            let rest = &bytes[2..];
            let end = rest.iter().position(u8::is_ascii_control)?;
            let terminator = match rest[end..] {
                [ESCAPE] => return None,
                [ESCAPE, b'\\', ..] => 2,
                [b'\x07', ..] => 1,
                _ => 0,
            };
            (2 + end + terminator, sequence::command(text(&rest[..end])))
        }
        // Some terminals send Alt with an arrow as an Escape before the arrow's own sequence.
        [ESCAPE, ESCAPE, b'[' | b'O', ..] => match next(&bytes[1..], searched)? {
            (length, Some(Input::Key(key))) if key.text().is_none() => {
                (length + 1, Some(Input::Key(key.with(Key::ALT))))
            }
            _ => (1, Some(Input::Key(Code::Escape.into()))),
        },
        [ESCAPE, ESCAPE, ..] => (1, Some(Input::Key(Code::Escape.into()))),
        [ESCAPE, rest @ ..] => character(rest).map(|(length, typed)| (length + 1, typed.map(alt).map(Input::Key)))?,
        _ => character(bytes).map(|(length, typed)| (length, typed.map(sequence::character).map(Input::Key)))?,
    })
}

fn character(bytes: &[u8]) -> Option<(usize, Option<char>)> {
    let start = &bytes[..bytes.len().min(char::MAX_LEN_UTF8)];
    match start.utf8_chunks().next()?.valid().chars().next() {
        Some(typed) => Some((typed.len_utf8(), Some(typed))),
        None => Some((str::from_utf8(start).err()?.error_len()?, None)),
    }
}

fn alt(typed: char) -> Key {
    sequence::character(typed).with(Key::ALT)
}

fn paste(bytes: &[u8]) -> Input {
    Input::Paste(String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// Where pastes are not marked, several lines that arrive at once were not typed, and must not be sent one by one.
fn is_bare_paste(text: &str) -> bool {
    let is_text = |character: char| !character.is_control() || matches!(character, '\r' | '\n' | '\t');
    text.trim_matches('\r').contains('\r') && text.chars().all(is_text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mouse, MouseKind, Reply};

    fn key(name: &str) -> Option<Input> {
        Some(Input::Key(name.parse().unwrap()))
    }

    #[test]
    fn inputs_do_not_depend_on_where_reads_fall() {
        let mouse = |kind, has_alt| Some(Input::Mouse(Mouse { kind, row: 1, column: 2, has_alt }));
        let cases = [
            ("漢", key("漢")),
            ("L", key("shift+l")),
            ("\n", key("ctrl+j")),
            ("\x1f", key("ctrl+-")),
            ("\x1b\x1d", key("ctrl+alt+]")),
            ("\x1b\r", key("alt+enter")),
            ("\x1b[1;3A", key("alt+up")),
            ("\x1b\x1b[A", key("alt+up")),
            ("\x1bOH", key("home")),
            ("\x1b[Z", key("shift+tab")),
            ("\x1b[13;2u", key("shift+enter")),
            ("\x1b[27;2;13~", key("shift+enter")),
            ("\x1b[27;6;70~", key("ctrl+shift+f")),
            ("\x1b[102:70;6u", key("ctrl+shift+f")),
            ("\x1b[1089::99;5u", key("ctrl+c")),
            ("\x1b[57414;129u", key("enter")),
            ("\x1b[97;1:3u", None),
            ("\x1b[1;1:3A", None),
            ("\x1b_Gi=1;OK\x1b\\", None),
            ("\x1b[<65;3;2M", mouse(MouseKind::WheelDown, false)),
            ("\x1b[<72;3;2M", mouse(MouseKind::WheelUp, true)),
            ("\x1b[M #\"", mouse(MouseKind::Press, false)),
            ("\x1b[M##\"", mouse(MouseKind::Release, false)),
            ("\x1b[27;2;63~", key("?")),
            ("\x1bOM", key("enter")),
            ("\x1b[[B", key("f2")),
            ("\x1b]11;rgb:ffff/8080/00\x1b\\", Some(Input::Reply(Reply::Background((255, 128, 0))))),
            ("\x1b[200~a\r\n\x1b[A\rb\x1b[201~", Some(Input::Paste("a\n\x1b[A\nb".into()))),
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let chosen: Vec<_> = (0..12).map(|_| &cases[random.usize(..cases.len())]).collect();
            let stream: String = chosen.iter().map(|(bytes, _)| *bytes).collect();
            let (mut decoder, mut rest) = (Decoder::default(), stream.as_bytes());
            while !rest.is_empty() {
                decoder.feed(rest.split_off(..random.usize(..=rest.len().min(7))).unwrap());
            }
            assert_eq!(decoder.inputs, chosen.iter().filter_map(|(_, input)| input.clone()).collect::<Vec<_>>());
            assert_eq!(decoder.pending(), Pending::Nothing);
        }
    }

    #[test]
    fn alt_with_a_key_that_could_start_a_reply_swallows_no_typing() {
        let mut decoder = Decoder::default();
        decoder.feed(b"\x1b]a\x1b_b");
        assert_eq!(decoder.inputs, ["alt+]", "a", "alt+_", "b"].map(|name| key(name).unwrap()));
    }

    #[test]
    fn any_bytes_leave_the_decoder_ready_for_the_next_key() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let alphabet = b"\x1b\x1b\x1b[[]O_\\<?;:0127~uM\x07\r\xe6\xbc\xff";
            let mut decoder = Decoder::default();
            decoder.feed(&(0..20).map(|_| *random.choice(alphabet).unwrap()).collect::<Vec<_>>());
            decoder.give_up();
            decoder.feed(b"x");
            assert_eq!(decoder.inputs.pop_back(), key("x"));
        }
    }

    #[test]
    fn fuzz_keys_clicks_and_replies() {
        let samples = [
            "\x1b[1;3A\x1bOH\x1b[27;6;70~\x1b[1089:70:99;5:1u\x1b[[B漢",
            "\x1b[<65;3;2M\x1b[M #\"\x1b[200~a\r\nb\x1b[201~\x1b[I\x1b[12;40R\x1b[6;20;10t\x1b[?997;1n\x1b[?1u",
            "\x1b]11;rgb:ffff/8080/00\x1b\\\x1b]10;#aabbcc\x07\x1b_Gi=1;OK\x1b\\\x1b[?62;4c",
        ];
        qed_fuzz::bytes(3000, &samples, |bytes| {
            let mut decoder = Decoder::default();
            bytes.chunks(9).for_each(|chunk| decoder.feed(chunk));
            decoder.give_up();
            decoder.feed(b"x");
            assert_eq!(decoder.inputs.pop_back(), key("x"));
        });
    }
}
