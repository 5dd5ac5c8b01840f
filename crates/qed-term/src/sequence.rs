//! What one whole character or escape sequence means: xterm's, and those of kitty's keyboard protocol.

use crate::{Code, Input, Key, Mouse, MouseKind, Reply, Rgb};

pub fn character(character: char) -> Key {
    let control = |character| Key::new(Code::Char(character), Key::CTRL);
    match character {
        '\r' => Code::Enter.into(),
        '\t' => Code::Tab.into(),
        '\x1b' => Code::Escape.into(),
        '\x7f' | '\x08' => Code::Backspace.into(),
        '\0' => control(' '),
        '\x1f' => control('-'),
        '\x01'..='\x1e' => control(char::from(character as u8 + b'@').to_ascii_lowercase()),
        _ => Code::Char(character).into(),
    }
}

/// What follows `ESC [` or `ESC O`. `None` for a key's release, and for anything unknown.
pub fn control(parameters: &str, last: u8) -> Option<Input> {
    let number = |index, part| parameters.split(';').nth(index)?.split(':').nth(part)?.parse::<u32>().ok();
    let reply = |reply| Some(Input::Reply(reply));
    let modifiers = number(1, 0).unwrap_or(1).saturating_sub(1) as u8;
    let code = match (parameters.bytes().next(), last) {
        (Some(b'<'), b'M' | b'm') => {
            let mut numbers = parameters[1..].split(';').map(|number| number.parse().ok());
            return mouse([numbers.next()??, numbers.next()??, numbers.next()??], last == b'M');
        }
        (Some(b'?'), b'c') => return reply(Reply::Done),
        (Some(b'?'), b'u') if parameters != "?0" => return reply(Reply::DistinctKeys),
        (_, b'n') if parameters.starts_with("?997;") => {
            return reply(Reply::Appearance { is_dark: number(1, 0)? == 1 });
        }
        (None, b'I' | b'O') => return Some(Input::Focus(last == b'I')),
        (None, b'Z') => return Some(Input::Key(Key::new(Code::Tab, Key::SHIFT))),
        _ if number(1, 1) == Some(3) => return None,
        // A shortcut goes by the key's place, whatever alphabet the layout has there.
        (_, b'u') if modifiers & (Key::CTRL | Key::ALT) != 0 && number(0, 0)? > 0x7f => {
            code_point(number(0, 2).or(number(0, 0))?)?
        }
        (_, b'u') => code_point(number(0, 1).filter(|_| modifiers == Key::SHIFT).or(number(0, 0))?)?,
        (_, b'~') => match number(0, 0)? {
            1 | 7 => Code::Home,
            2 => Code::Insert,
            3 => Code::Delete,
            4 | 8 => Code::End,
            5 => Code::PageUp,
            6 => Code::PageDown,
            key @ 11..=15 => Code::Function(key as u8 - 10),
            key @ 17..=21 => Code::Function(key as u8 - 11),
            key @ 23..=24 => Code::Function(key as u8 - 12),
            27 => code_point(number(2, 0)?)?,
            _ => return None,
        },
        (_, b'A') => Code::Up,
        (_, b'B') => Code::Down,
        (_, b'C') => Code::Right,
        (_, b'D') => Code::Left,
        (_, b'E') => Code::Clear,
        (_, b'F') => Code::End,
        (_, b'H') => Code::Home,
        (None, b'M') => Code::Enter,
        (None | Some(b'1'), b'P'..=b'S') => Code::Function(last - b'O'),
        _ => return None,
    };
    Some(Input::Key(Key::new(code, modifiers)))
}

/// What follows `ESC ]`.
pub fn command(text: &str) -> Option<Input> {
    Some(Input::Reply(match text.split_once(';')? {
        ("10", color) => Reply::Foreground(rgb(color)?),
        ("11", color) => Reply::Background(rgb(color)?),
        _ => return None,
    }))
}

fn code_point(number: u32) -> Option<Code> {
    const KEYPAD: u32 = 57399;
    use Code::{Clear, Delete, Down, End, Home, Insert, Left, PageDown, PageUp, Right, Up};
    match char::from_u32(number)? {
        // kitty gives keys without a character a number in the private use area.
        '\u{e000}'..='\u{f8ff}' => {
            let typing = "0123456789./*-+\r=,".chars().map(|typed| character(typed).code);
            let moving = [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete, Clear];
            typing.chain(moving).nth(number.checked_sub(KEYPAD)? as usize)
        }
        typed => Some(character(typed).code),
    }
}

/// A terminal without SGR reports does not say which button was released.
pub fn mouse([button, column, row]: [usize; 3], is_down: bool) -> Option<Input> {
    const MODIFIER_BITS: usize = 0b11100;
    const ALT_BIT: usize = 0b1000;
    let kind = match (button & !MODIFIER_BITS, is_down) {
        (0, true) => MouseKind::Press,
        (0, false) | (3, _) => MouseKind::Release,
        (32, _) => MouseKind::Drag,
        (64, _) => MouseKind::WheelUp,
        (65, _) => MouseKind::WheelDown,
        _ => return None,
    };
    let (column, row) = (column.saturating_sub(1), row.saturating_sub(1));
    Some(Input::Mouse(Mouse { kind, row, column, has_alt: button & ALT_BIT != 0 }))
}

/// `rgb:R/G/B`, each of one to four hexadecimal digits.
fn rgb(text: &str) -> Option<Rgb> {
    let mut channels = text.split_once(':')?.1.split('/').map(|digits| {
        let value = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
        Some((value * 255 / ((1 << (4 * digits.len())) - 1)) as u8)
    });
    Some((channels.next()??, channels.next()??, channels.next()??))
}
