//! One press of a key, and its name in `keybindings.json`.

use std::fmt;
use std::str::FromStr;

/// A letter with Shift is its capital, without Shift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub code: Code,
    modifiers: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Char(char),
    Function(u8),
    Enter,
    Escape,
    Tab,
    Backspace,
    Delete,
    Insert,
    Clear,
    Home,
    End,
    PageUp,
    PageDown,
    Up,
    Down,
    Left,
    Right,
}

const MODIFIERS: [(&str, u8); 4] = [("Ctrl", Key::CTRL), ("Alt", Key::ALT), ("Shift", Key::SHIFT), ("Super", 8)];

#[rustfmt::skip]
const NAMES: [(&str, Code); 18] = [
    ("Enter", Code::Enter), ("Return", Code::Enter), ("Esc", Code::Escape), ("Escape", Code::Escape),
    ("Tab", Code::Tab), ("Space", Code::Char(' ')), ("Backspace", Code::Backspace), ("Delete", Code::Delete),
    ("Insert", Code::Insert), ("Clear", Code::Clear), ("Home", Code::Home), ("End", Code::End),
    ("PageUp", Code::PageUp), ("PageDown", Code::PageDown),
    ("Up", Code::Up), ("Down", Code::Down), ("Left", Code::Left), ("Right", Code::Right),
];

impl Key {
    pub const SHIFT: u8 = 1;
    pub const ALT: u8 = 2;
    pub const CTRL: u8 = 4;

    /// `modifiers` are bits as terminals send them. Caps Lock and Num Lock are dropped.
    pub fn new(code: Code, modifiers: u8) -> Self {
        let modifiers = modifiers & 0b1111;
        match code {
            Code::Char(letter) if letter.is_alphabetic() && modifiers & Self::SHIFT != 0 => {
                let capital = letter.to_uppercase().next().unwrap_or(letter);
                Self { code: Code::Char(capital), modifiers: modifiers - Self::SHIFT }
            }
            // Shift is in the symbol already, and only some terminals report it.
            Code::Char(symbol) if symbol != ' ' && modifiers == Self::SHIFT => Self { code, modifiers: 0 },
            _ => Self { code, modifiers },
        }
    }

    pub fn has(self, modifier: u8) -> bool {
        self.modifiers & modifier != 0
    }

    /// The character that it types.
    pub fn text(self) -> Option<char> {
        match self.code {
            Code::Char(letter) if self.modifiers <= Self::SHIFT => Some(letter),
            _ => None,
        }
    }

    /// Whether only some terminals can tell it from another key.
    pub(crate) fn is_exotic(self) -> bool {
        match self.code {
            Code::Enter | Code::Backspace => self.has(Self::SHIFT | Self::CTRL),
            Code::Char(letter) => self.has(Self::CTRL) && letter.is_uppercase(),
            _ => false,
        }
    }

    pub(crate) fn with(self, modifier: u8) -> Self {
        Self::new(self.code, self.modifiers | modifier)
    }
}

impl From<Code> for Key {
    fn from(code: Code) -> Self {
        Self::new(code, 0)
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        fn named<T: Copy>(names: &[(&str, T)], wanted: &str) -> Option<T> {
            names.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted.trim())).map(|(_, value)| *value)
        }
        let (mut modifiers, mut rest) = (0, text);
        while let Some((bit, after)) =
            rest.split_once('+').and_then(|(word, after)| Some((named(&MODIFIERS, word)?, after)))
        {
            (modifiers, rest) = (modifiers | bit, after);
        }
        let rest = rest.trim().to_lowercase();
        let function = rest.strip_prefix('f').and_then(|number| number.parse().ok()).filter(|n| (1..=12).contains(n));
        let code = named(&NAMES, &rest).or(function.map(Code::Function)).or(rest.parse().ok().map(Code::Char));
        code.map(|code| Self::new(code, modifiers)).ok_or_else(|| format!("`{text}` is not a key"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_capital = matches!(self.code, Code::Char(letter) if letter.is_uppercase());
        for (name, bit) in MODIFIERS {
            if self.has(bit) || (bit == Self::SHIFT && is_capital) {
                write!(formatter, "{name}+")?;
            }
        }
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => formatter.write_str(name),
            (None, Code::Char(letter)) if self.modifiers == 0 && !is_capital => write!(formatter, "{letter}"),
            (None, Code::Char(letter)) => write!(formatter, "{}", letter.to_uppercase()),
            (None, Code::Function(number)) => write!(formatter, "F{number}"),
            (None, _) => Ok(()),
        }
    }
}
