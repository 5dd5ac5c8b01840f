//! Repaints the rows that changed on a screen that is wholly ours.

use std::fmt::Write;

use super::{BEGIN_FRAME, END_FRAME, ERASE_ROW, HIDE_CURSOR, Panel, SHOW_CURSOR, WRAP_OFF, WRAP_ON};
use crate::{Line, Look, Theme};

/// A new one knows nothing of what the terminal shows, and so paints every row.
#[derive(Default)]
pub struct Fullscreen {
    shown: Option<Panel>,
}

impl Fullscreen {
    /// The first `scrolling` rows may have moved up or down, which the terminal can do by itself.
    pub fn draw(&mut self, frame: Panel, scrolling: usize, look: &Look, theme: &Theme) -> String {
        let mut frame = frame.limited(look.height).cut(look.width);
        frame.rows.resize(look.height, Line::default());
        let mut shown = self.shown.take().filter(|shown| shown.rows.len() == look.height);
        let mut out = String::new();
        if shown.as_ref() != Some(&frame) {
            out.extend([BEGIN_FRAME, HIDE_CURSOR, WRAP_OFF]);
            if let Some(shown) = &mut shown {
                let scrolling = scrolling.min(look.height);
                scroll(&mut shown.rows[..scrolling], &frame.rows[..scrolling], &mut out);
            }
            for (index, row) in frame.rows.iter().enumerate() {
                if shown.as_ref().is_none_or(|shown| shown.rows[index] != *row) {
                    let _ = write!(out, "\x1b[{}H{ERASE_ROW}", index + 1);
                    row.paint(theme, &mut out);
                }
            }
            if let Some(cursor) = frame.cursor {
                let _ = write!(out, "\x1b[{};{}H{SHOW_CURSOR}", cursor.row + 1, cursor.column + 1);
            }
            out.extend([WRAP_ON, END_FRAME]);
        }
        self.shown = Some(frame);
        out
    }
}

/// Shifts `shown` by however many rows make most of it match `wanted`.
fn scroll(shown: &mut [Line], wanted: &[Line], out: &mut String) {
    let height = shown.len();
    let matches = |from: &[Line], to: &[Line]| from.iter().zip(to).filter(|(a, b)| !a.is_empty() && a == b).count();
    let in_place = matches(shown, wanted);
    if in_place > height / 2 {
        return;
    }
    let up = (1..height).map(|rows| (matches(&shown[rows..], wanted), rows, true));
    let down = (1..height).map(|rows| (matches(shown, &wanted[rows..]), rows, false));
    let Some((_, rows, is_up)) = up.chain(down).max().filter(|(kept, ..)| *kept > in_place + 1) else { return };
    let _ = write!(out, "\x1b[1;{height}r\x1b[{rows}{}\x1b[r", if is_up { 'S' } else { 'T' });
    if is_up {
        shown[..rows].fill(Line::default());
        shown.rotate_left(rows);
    } else {
        shown.rotate_right(rows);
        shown[..rows].fill(Line::default());
    }
}
