//! Turns one frame after another into the few bytes that take a terminal from each to the next.

mod fullscreen;
mod inline;
#[cfg(test)]
mod tests;

pub use fullscreen::Fullscreen;
pub use inline::Inline;

use crate::{Line, Theme};

/// Terminals that know synchronised output show a frame at once.
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";
/// A terminal may think a character wider than we do, and a row that wrapped would move all the others.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const HIDE_CURSOR: &str = "\x1b[?25l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const ERASE_ROW: &str = "\x1b[2K";
const ERASE_RIGHT: &str = "\x1b[K";

/// Rows, and where among them the person types.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Panel {
    pub rows: Vec<Line>,
    pub cursor: Option<Cell>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub row: usize,
    pub column: usize,
}

impl Panel {
    pub fn push(&mut self, row: Line) {
        self.rows.push(row);
    }

    /// Puts another panel underneath. Its cursor wins.
    pub fn append(&mut self, below: impl Into<Self>) {
        let below = below.into();
        self.cursor = below.cursor.map(|cell| Cell { row: cell.row + self.rows.len(), ..cell }).or(self.cursor);
        self.rows.extend(below.rows);
    }

    /// Shifts every row to the right, behind `margin`.
    pub fn behind(self, margin: &Line) -> Self {
        Self {
            rows: self.rows.iter().map(|row| margin.clone().then(row)).collect(),
            cursor: self.cursor.map(|cell| Cell { column: cell.column + margin.width(), ..cell }),
        }
    }

    /// At most `height` rows: the last, or those that hold the cursor.
    pub fn limited(mut self, height: usize) -> Self {
        let first = self.rows.len().saturating_sub(height).min(self.cursor.map_or(usize::MAX, |cell| cell.row));
        self.rows.drain(..first);
        self.rows.truncate(height);
        self.cursor = self.cursor.filter(|_| height > 0).map(|cell| Cell { row: cell.row - first, ..cell });
        self
    }

    fn cut(self, width: usize) -> Self {
        let cursor = self.cursor.map(|cell| Cell { column: cell.column.min(width.saturating_sub(1)), ..cell });
        Self { rows: self.rows.iter().map(|row| row.cut(width)).collect(), cursor }
    }
}

impl From<Vec<Line>> for Panel {
    fn from(rows: Vec<Line>) -> Self {
        Self { rows, cursor: None }
    }
}

/// Paints over what a row held, from its first column. Erasing it first would flicker where frames are not synchronised.
fn overwrite(row: &Line, width: usize, theme: &Theme, out: &mut String) {
    row.paint(theme, out);
    // After a full row the cursor is still on its last cell.
    if row.width() < width {
        out.push_str(ERASE_RIGHT);
    }
}
