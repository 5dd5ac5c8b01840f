//! Tables, fitted to the width.

use pulldown_cmark::{Alignment, Event, Parser, Tag};

use super::Page;
use super::inline::{OPTIONS, styled};
use super::margin::Margin;
use crate::columns::{natural_widths, shrink};
use crate::style::{BOLD, DIM, PLAIN};
use crate::{Align, Line, Role, Style};

const RULE: Style = Role::MdHr.text();
/// Column widths depend on every row, so rows are held back. Past this many bytes a new table starts.
const MAX_HELD: usize = 16 * 1024;
/// Rather than squeeze a column below this, each row is shown as a record.
const MIN_COLUMN: usize = 8;

#[derive(Clone)]
pub struct Table {
    /// The header and the line of dashes.
    head: String,
    body: String,
}

impl Table {
    pub fn start(header: &str, dashes: &str) -> Option<Self> {
        let head = dashes.contains('|').then(|| format!("{header}\n{}\n", dashes.trim_start()))?;
        let is_table = matches!(Parser::new_ext(&head, OPTIONS).next(), Some(Event::Start(Tag::Table(_))));
        is_table.then_some(Self { head, body: String::new() })
    }

    pub fn push(&mut self, row: &str, margin: &mut Margin, out: &mut Page) {
        if self.body.len() > MAX_HELD {
            self.finish(margin, out);
            margin.gap();
            self.body.clear();
        }
        let row = row.trim_start();
        // With a leading pipe, no row can be taken for the start of another block.
        self.body.extend([if row.starts_with('|') { "" } else { "|" }, row, "\n"]);
    }

    pub fn finish(&self, margin: &mut Margin, out: &mut Page) {
        let source = [self.head.as_str(), &self.body].concat();
        let mut events = Parser::new_ext(&source, OPTIONS);
        let mut aligns = Vec::new();
        let mut rows: Vec<Vec<Line>> = Vec::new();
        while let Some(event) = events.next() {
            let style = if rows.len() == 1 { BOLD } else { PLAIN };
            match (event, rows.last_mut()) {
                (Event::Start(Tag::Table(alignments)), _) => aligns = alignments.into_iter().map(align).collect(),
                (Event::Start(Tag::TableHead | Tag::TableRow), _) => rows.push(Vec::new()),
                (Event::Start(Tag::TableCell), Some(row)) => row.push(styled(&mut events, style, out.look)),
                _ => {}
            }
        }

        let room = margin.room(out);
        let natural = natural_widths(&rows);
        let widths = shrink(&natural, room, " │ ".chars().count());
        let fits = widths.iter().zip(&natural).all(|(&width, &wanted)| width >= wanted.min(MIN_COLUMN));
        margin.rows(if fits { grid(&rows, &widths, &aligns) } else { records(&rows, room) }, out);
    }
}

fn align(alignment: Alignment) -> Align {
    match alignment {
        Alignment::None | Alignment::Left => Align::Left,
        Alignment::Center => Align::Center,
        Alignment::Right => Align::Right,
    }
}

fn grid(rows: &[Vec<Line>], widths: &[usize], aligns: &[Align]) -> Vec<Line> {
    let rule = Line::new(&widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>().join("─┼─"), RULE);
    let rows: Vec<Vec<Line>> = rows.iter().map(|row| grid_row(row, widths, aligns)).collect();
    // Once a cell wraps, only a rule shows where its row ends.
    let rule_each_row = rows.iter().skip(1).any(|row| row.len() > 1);
    let mut lines = Vec::new();
    for (index, row) in rows.into_iter().enumerate() {
        if index == 1 || (index > 1 && rule_each_row) {
            lines.push(rule.clone());
        }
        lines.extend(row);
    }
    lines
}

fn grid_row(cells: &[Line], widths: &[usize], aligns: &[Align]) -> Vec<Line> {
    let cells: Vec<Vec<Line>> = cells.iter().zip(widths).map(|(cell, &width)| cell.wrap(width)).collect();
    let line = |index: usize| {
        let parts = cells.iter().zip(widths).zip(aligns);
        let parts =
            parts.map(|((cell, &width), &align)| cell.get(index).cloned().unwrap_or_default().padded(width, align));
        parts.reduce(|line, part| line.with(" │ ", RULE).then(&part)).unwrap_or_default()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

/// Each cell on a line of its own, after its column's name.
fn records(rows: &[Vec<Line>], room: usize) -> Vec<Line> {
    match rows {
        [] => Vec::new(),
        [header] => header.iter().flat_map(|name| name.wrap(room)).collect(),
        [header, body @ ..] => {
            let field = |(name, cell): (&Line, &Line)| name.clone().with(": ", DIM).then(cell).wrap(room);
            let records = body.iter().map(|row| header.iter().zip(row).flat_map(field).collect::<Vec<_>>());
            records.collect::<Vec<_>>().join(&Line::default())
        }
    }
}
