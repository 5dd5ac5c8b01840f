//! A program's output, with its colours and without its other control sequences.

use crate::{Line, Style};

pub fn lines(text: &str, base: Style) -> Vec<Line> {
    text.lines().map(|line| Line::new(line, base)).collect()
}
