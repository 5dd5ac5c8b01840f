//! A buffer's rows on the screen. They are found only as far as they are needed, and only again from an edit on, so
//! that a key costs the same however long the text is.

use std::ops::Range;

use qed_draw::style::{ACCENT, PLAIN};
use qed_draw::{Cell, Line, Panel};

use super::buffer::Buffer;
use super::text::Text;

#[derive(Clone, Default)]
pub struct Wrap {
    /// Without the last column, which is for the cursor or a space.
    width: usize,
    /// Where each row ends and another starts.
    breaks: Vec<usize>,
    top: usize,
    /// The column that moves up and down aim for, and where the last of them left the cursor.
    aim: Option<(usize, usize)>,
}

impl Wrap {
    pub fn set_width(&mut self, cells: usize) {
        let width = cells.saturating_sub(1).max(1);
        if width != self.width {
            *self = Self { width, ..Self::default() };
        }
    }

    /// To be called after any edit. Returns whether there was one.
    pub fn follow(&mut self, buffer: &mut Buffer) -> bool {
        let Some(change) = buffer.take_change() else { return false };
        // A word that got shorter moves up, also one that had spilled over from the row above.
        self.breaks.truncate(self.breaks.partition_point(|at| *at < change).saturating_sub(2));
        self.aim = None;
        true
    }

    /// Moves the cursor down by as many of `rows` as there are, or up. Returns whether there was any.
    pub fn step(&mut self, buffer: &mut Buffer, rows: isize) -> bool {
        let Cell { row: from, column } = self.cursor(buffer);
        let wanted = from.saturating_add_signed(rows);
        self.row(buffer.text(), wanted);
        let to = wanted.min(self.breaks.len());
        let Some(bytes) = self.row(buffer.text(), to).filter(|_| to != from) else { return false };
        let column = self.aim.filter(|(_, at)| *at == buffer.cursor()).map_or(column, |(column, _)| column);
        let (mut used, is_broken) = (0, to < self.breaks.len());
        let reached = buffer.text().units(bytes.clone()).find(|unit| {
            used += unit.width;
            used > column || (is_broken && unit.bytes.end == bytes.end)
        });
        buffer.move_to(reached.map_or(bytes.end, |unit| unit.bytes.start));
        self.aim = Some((column, buffer.cursor()));
        true
    }

    /// At most `height` rows, scrolled no further than the cursor needs.
    pub fn draw(&mut self, buffer: &Buffer, height: usize) -> Panel {
        let (text, cursor, height) = (buffer.text(), self.cursor(buffer), height.max(1));
        self.row(text, cursor.row + height);
        self.top = self.top.clamp((cursor.row + 1).saturating_sub(height), cursor.row);
        self.top = self.top.min((self.breaks.len() + 1).saturating_sub(height));
        let (top, width) = (self.top, self.width);
        let rows =
            (top..top + height).map_while(|row| self.row(text, row)).map(|bytes| line(text, bytes).cut(width + 1));
        Panel { rows: rows.collect(), cursor: Some(Cell { row: cursor.row - top, ..cursor }) }
    }

    /// Whether the last drawing, of so many rows, left any out above, and below.
    pub fn hidden(&self, drawn: usize) -> (bool, bool) {
        (self.top > 0, self.top + drawn <= self.breaks.len())
    }

    fn cursor(&mut self, buffer: &Buffer) -> Cell {
        let (text, at) = (buffer.text(), buffer.cursor());
        while self.start(self.breaks.len()) <= at && self.break_next(text) {}
        let row = self.breaks.partition_point(|start| *start <= at);
        Cell { row, column: text.units(self.start(row)..at).map(|unit| unit.width).sum() }
    }

    fn row(&mut self, text: &Text, row: usize) -> Option<Range<usize>> {
        while self.breaks.len() <= row && self.break_next(text) {}
        (row <= self.breaks.len()).then(|| self.start(row)..self.breaks.get(row).copied().unwrap_or(text.shown().len()))
    }

    fn start(&self, row: usize) -> usize {
        self.breaks[..row].last().copied().unwrap_or(0)
    }

    /// Returns whether there was another row. One ends after a space or beside anything wide if it can.
    fn break_next(&mut self, text: &Text) -> bool {
        let (mut used, mut gap) = (0, None);
        let end = text.units(self.start(self.breaks.len())..text.shown().len()).find_map(|unit| {
            let (is_first, is_space, is_wide) = (used == 0, unit.face == " ", unit.width > 1);
            used += unit.width;
            gap = if is_space || is_wide { Some(unit.bytes.end) } else { gap };
            match used > self.width {
                _ if unit.face == "\n" => Some(unit.bytes.end),
                false => None,
                true if is_first || is_space => Some(unit.bytes.end),
                true => gap.filter(|_| !is_wide).or(Some(unit.bytes.start)),
            }
        });
        self.breaks.extend(end);
        end.is_some()
    }
}

fn line(text: &Text, bytes: Range<usize>) -> Line {
    let units = text.units(bytes).filter(|unit| unit.face != "\n");
    units.fold(Line::default(), |line, unit| line.with(&unit.face, if unit.is_chip { ACCENT } else { PLAIN }))
}
