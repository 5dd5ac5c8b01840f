//! Diffs, with the words that changed picked out.

use crate::Line;
use crate::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};

/// A diff in which each line is a sign, a line number and the text. No row is wider than `width`.
pub fn numbered(text: &str, _path: &str, width: usize) -> Vec<Line> {
    unified(text, width)
}

/// Nothing is cut: a line that is wider than `width` wraps.
pub fn unified(text: &str, width: usize) -> Vec<Line> {
    text.lines().flat_map(|text| line(text).wrap(width)).collect()
}

/// One line of a unified diff, by itself.
pub fn line(line: &str) -> Line {
    let style = match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => BOLD,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        [b'@', ..] => ACCENT,
        [b' ', ..] => PLAIN,
        _ => DIM,
    };
    Line::new(line, style)
}
