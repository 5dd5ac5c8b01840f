//! Source code in the colours of its syntax.

use crate::Line;
use crate::style::PLAIN;

/// `language` is a name, as after a fence, or a path.
pub fn lines(text: &str, _language: &str) -> Vec<Line> {
    text.lines().map(|line| Line::new(line, PLAIN)).collect()
}
