//! Prints finished lines into the terminal's own scrollback, and repaints the few rows below them.

use std::fmt::Write;

use super::{BEGIN_FRAME, Cell, END_FRAME, ERASE_ROW, HIDE_CURSOR, Panel, SHOW_CURSOR, WRAP_OFF, WRAP_ON};
use crate::{Line, Look, Theme};

/// From the second column: tmux copies the screen to its history on an "erase below" from the top left corner.
const ERASE_BELOW: &str = "\r\x1b[C\x1b[J\r\x1b[2K";

/// Starts at the beginning of an empty line. Between frames, every terminal mode but the cursor's is as it was.
#[derive(Default)]
pub struct Inline {
    shown: Panel,
    /// Where the terminal's cursor is, also when it is hidden.
    at: Cell,
    width: usize,
    repaints: bool,
}

impl Inline {
    /// What to write so that `finished` is printed for good, with `live` below it.
    pub fn draw(&mut self, finished: &[Line], live: Panel, look: &Look, theme: &Theme) -> String {
        // Rows that scrolled off the top could not be erased.
        let live = live.limited(look.height).cut(look.width);
        let is_intact = !std::mem::take(&mut self.repaints) && self.width == look.width;
        if finished.is_empty() && live == self.shown && (is_intact || live.rows.is_empty()) {
            return String::new();
        }
        let mut out = [BEGIN_FRAME, HIDE_CURSOR].concat();
        if !is_intact || !finished.is_empty() {
            self.erase(look.width.max(1), &mut out);
        }
        for line in finished {
            line.paint(theme, &mut out);
            out.push_str("\r\n");
        }
        out.push_str(WRAP_OFF);
        for index in 0..live.rows.len().max(self.shown.rows.len()) {
            if live.rows.get(index) != self.shown.rows.get(index) {
                self.go_to(Cell { row: index, column: 0 }, &mut out);
                out.push_str(ERASE_ROW);
                live.rows.get(index).into_iter().for_each(|row| row.paint(theme, &mut out));
            }
        }
        self.go_to(live.cursor.unwrap_or(Cell { row: live.rows.len().saturating_sub(1), column: 0 }), &mut out);
        let is_hidden = live.cursor.is_none() && !live.rows.is_empty();
        out.extend([WRAP_ON, if is_hidden { "" } else { SHOW_CURSOR }, END_FRAME]);
        (self.shown, self.width) = (live, look.width);
        out
    }

    /// Has the next frame paint every live row, as after a change of theme.
    pub fn repaint(&mut self) {
        self.repaints = true;
    }

    fn erase(&mut self, width: usize, out: &mut String) {
        if !self.shown.rows.is_empty() {
            // A row outgrows the width when the window narrows, and the terminal then folds it.
            let above = self.shown.rows[..self.at.row].iter().map(|row| row.width().div_ceil(width).max(1));
            self.at.row = above.sum::<usize>() + self.at.column / width;
            self.go_to(Cell::default(), out);
            out.push_str(ERASE_BELOW);
        }
        self.shown = Panel::default();
    }

    /// Goes down by line feeds, which also make room at the bottom of the screen.
    fn go_to(&mut self, cell: Cell, out: &mut String) {
        out.push('\r');
        out.extend((self.at.row..cell.row).map(|_| '\n'));
        for (cells, direction) in [(self.at.row.saturating_sub(cell.row), 'A'), (cell.column, 'C')] {
            if cells > 0 {
                let _ = write!(out, "\x1b[{cells}{direction}");
            }
        }
        self.at = cell;
    }
}
