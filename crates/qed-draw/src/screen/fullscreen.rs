//! Repaints the rows that changed on a screen that is wholly ours.

use std::fmt::Write;

use super::{BEGIN_FRAME, Cell, END_FRAME, HIDE_CURSOR, Panel, SHOW_CURSOR, WRAP_OFF, WRAP_ON, overwrite};
use crate::{Line, Look, Theme};

/// A new one knows nothing of what the terminal shows, and so paints every row.
#[derive(Default)]
pub struct Fullscreen {
    rows: Vec<Row>,
    cursor: Option<Cell>,
    overlay: Vec<Line>,
}

#[derive(Clone, Default, PartialEq)]
struct Row {
    line: Line,
    /// Covers its right end.
    patch: Line,
}

impl Fullscreen {
    /// Lays these over the right ends of the next frame's first rows. Kept apart, they do not hide that rows have moved.
    pub fn overlay(&mut self, patches: Vec<Line>) {
        self.overlay = patches;
    }

    /// The first `scrolling` rows may have moved up or down, which the terminal can do by itself.
    pub fn draw(&mut self, frame: Panel, scrolling: usize, look: &Look, theme: &Theme) -> String {
        let Panel { rows: mut lines, cursor } = frame.limited(look.height).cut(look.width);
        lines.resize(look.height, Line::default());
        let mut patches = std::mem::take(&mut self.overlay).into_iter().map(|patch| patch.cut(look.width));
        let rows: Vec<_> =
            lines.into_iter().map(|line| Row { line, patch: patches.next().unwrap_or_default() }).collect();
        if rows == self.rows && cursor == self.cursor {
            return String::new();
        }
        let mut out = [BEGIN_FRAME, HIDE_CURSOR, WRAP_OFF].concat();
        if self.rows.len() == rows.len() {
            let scrolling = scrolling.min(look.height);
            scroll(&mut self.rows[..scrolling], &rows[..scrolling], &mut out);
        } else {
            self.rows.clear();
        }
        for (index, row) in rows.iter().enumerate().filter(|(index, row)| self.rows.get(*index) != Some(row)) {
            let covered = row.patch.width();
            if self.rows.get(index).is_none_or(|shown| shown.line != row.line || shown.patch.width() > covered) {
                let _ = write!(out, "\x1b[{}H", index + 1);
                overwrite(&row.line, look.width, theme, &mut out);
            }
            if covered > 0 {
                let _ = write!(out, "\x1b[{};{}H", index + 1, look.width.saturating_sub(covered) + 1);
                row.patch.paint(theme, &mut out);
            }
        }
        if let Some(cursor) = cursor {
            let _ = write!(out, "\x1b[{};{}H{SHOW_CURSOR}", cursor.row + 1, cursor.column + 1);
        }
        out.extend([WRAP_ON, END_FRAME]);
        (self.rows, self.cursor) = (rows, cursor);
        out
    }
}

/// Shifts `shown` by however many rows make most of it match `wanted`.
fn scroll(shown: &mut [Row], wanted: &[Row], out: &mut String) {
    let height = shown.len();
    let matches =
        |from: &[Row], to: &[Row]| from.iter().zip(to).filter(|(a, b)| !a.line.is_empty() && a.line == b.line).count();
    let in_place = matches(shown, wanted);
    if in_place > height / 2 {
        return;
    }
    let up = (1..height).map(|rows| (matches(&shown[rows..], wanted), rows, true));
    let down = (1..height).map(|rows| (matches(shown, &wanted[rows..]), rows, false));
    let Some((_, rows, is_up)) = up.chain(down).max().filter(|(kept, ..)| *kept > in_place + 1) else { return };
    // By deleting or inserting lines, since not every terminal has the sequences that scroll.
    let _ = write!(out, "\x1b[1;{height}r\x1b[H\x1b[{rows}{}\x1b[r", if is_up { 'M' } else { 'L' });
    if is_up {
        shown[..rows].fill(Row::default());
        shown.rotate_left(rows);
    } else {
        shown.rotate_right(rows);
        shown[..rows].fill(Row::default());
    }
}
