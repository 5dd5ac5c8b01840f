//! Keeps text from a model or a tool from commanding the terminal.

use std::borrow::Cow;

/// `text` with a visible stand-in for each control character and bidi override. Line breaks and tabs stay.
///
/// No sequence is parsed: without its first character it is plain text, wherever a stream was split.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| stand_in(c) == c) {
        return Cow::Borrowed(text);
    }
    text.replace("\r\n", "\n").chars().map(stand_in).collect()
}

fn stand_in(c: char) -> char {
    const CONTROL_PICTURES: u32 = '␀' as u32;
    match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_overrides_become_visible() {
        assert_eq!(harmless("\x1b]0;title\x07 \u{9b}2J a\rb\r\n\u{202e}txt"), "␛]0;title␇ �2J a␍b\n�txt");
    }

    #[test]
    fn ordinary_text_is_not_copied() {
        assert!(matches!(harmless("naïve\t日本語 👩‍💻 שלום\n"), Cow::Borrowed(_)));
    }
}
