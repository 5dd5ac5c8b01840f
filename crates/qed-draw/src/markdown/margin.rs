//! The quotes and list items that are open, and what they put to the left of each row.

use super::Page;
use crate::style::{DIM, GOOD, PLAIN};
use crate::{Line, Role, Style};

/// Markers nested deeper than this are shown as text.
const MAX_DEPTH: usize = 16;
const BULLETS: [&str; 2] = ["• ", "◦ "];
const MARKER: Style = Role::MdListBullet.text();

#[derive(Clone, Default)]
pub struct Margin {
    containers: Vec<Container>,
    /// How many of the containers have had a row.
    drawn: usize,
    has_rows: bool,
    wants_gap: bool,
}

#[derive(Clone)]
enum Container {
    Quote,
    Item {
        marker: Line,
        number: Option<u64>,
        /// The source columns of the marker and of the text after it.
        marker_column: usize,
        text_column: usize,
    },
}

impl Margin {
    pub fn depth(&self) -> usize {
        self.containers.len()
    }

    /// How many containers `line` stays in, and what is left of it without their markers and indents.
    pub fn strip<'a>(&self, mut line: &'a str, in_code: bool) -> (usize, &'a str) {
        for (depth, container) in self.containers.iter().enumerate() {
            let rest = match *container {
                Container::Quote => strip_quote(line),
                // Models indent an item's content less than CommonMark asks, and its code at times not at all.
                Container::Item { marker_column, text_column, .. } => {
                    let inside = in_code || indent(line) >= marker_column + 2 || line.trim_start().is_empty();
                    inside.then(|| unindent(line, text_column))
                }
            };
            let Some(rest) = rest else { return (depth, line) };
            line = rest;
        }
        (self.depth(), line)
    }

    pub fn can_nest(depth: usize) -> bool {
        depth < MAX_DEPTH
    }

    pub fn truncate(&mut self, depth: usize) {
        self.containers.truncate(depth);
        self.drawn = self.drawn.min(depth);
    }

    /// Opens the quote that `line` starts, and returns the rest of the line.
    pub fn open_quote<'a>(&mut self, depth: usize, line: &'a str) -> &'a str {
        self.truncate(depth);
        self.containers.push(Container::Quote);
        strip_quote(line).unwrap_or(line)
    }

    /// Opens the item that `line` starts, and returns the rest of the line.
    pub fn open_item<'a>(&mut self, depth: usize, line: &'a str, number: Option<u64>) -> &'a str {
        let number = match (number, self.containers.get(depth)) {
            (Some(1), Some(Container::Item { number: Some(previous), .. })) => Some(previous + 1),
            _ => number,
        };
        self.truncate(depth);

        let marked = line.trim_start();
        let text = marked.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
        let (checkbox, rest) = match text.split_at_checked(4) {
            Some(("[ ] ", rest)) => (Some(Line::new("☐ ", DIM)), rest),
            Some(("[x] " | "[X] ", rest)) => (Some(Line::new("☑ ", GOOD)), rest),
            _ => (None, text),
        };
        let marker = match number {
            Some(number) => Line::new(&format!("{number}. "), MARKER).then(&checkbox.unwrap_or_default()),
            None => checkbox.unwrap_or_else(|| Line::new(BULLETS[depth % BULLETS.len()], MARKER)),
        };
        let marker_column = indent(line);
        let text_column = marker_column + marked.len() - text.len();
        self.containers.push(Container::Item { marker, number, marker_column, text_column });
        rest
    }

    pub fn text_style(&self) -> Style {
        let is_quoted = self.containers.iter().any(|container| matches!(container, Container::Quote));
        if is_quoted { Role::MdQuote.text().italic() } else { PLAIN }
    }

    /// The cells left for text.
    pub fn room(&self, out: &Page) -> usize {
        out.look.width.saturating_sub(self.prefix(self.depth()).width()).max(1)
    }

    /// Asks for one blank row before the next, unless that is the first.
    pub fn gap(&mut self) {
        self.wants_gap = self.has_rows;
    }

    pub fn rows(&mut self, rows: impl IntoIterator<Item = Line>, out: &mut Page) {
        for row in rows {
            self.put(self.prefix(self.depth()).then(&row).trimmed_end(), out);
        }
    }

    /// A row at the terminal's left edge, so that copying it gives the row alone.
    pub fn bare_row(&mut self, row: Line, out: &mut Page) {
        if self.drawn < self.depth() {
            self.rows([Line::default()], out);
        }
        self.put(row, out);
    }

    /// A row of fenced code, on a panel where there are any.
    pub fn code_row(&mut self, row: Line, out: &mut Page) {
        if !out.look.has_panels {
            return self.bare_row(row, out);
        }
        let width = out.look.width;
        for row in row.cut(usize::MAX).wrap(width.max(1)) {
            self.bare_row(row.filled(width, Role::ToolPendingBg), out);
        }
    }

    fn put(&mut self, row: Line, out: &mut Page) {
        if std::mem::take(&mut self.wants_gap) {
            out.lines.push(self.prefix(self.drawn).trimmed_end());
        }
        out.lines.push(row);
        self.drawn = self.depth();
        self.has_rows = true;
    }

    fn prefix(&self, depth: usize) -> Line {
        self.containers[..depth].iter().enumerate().fold(Line::default(), |line, (level, container)| match container {
            Container::Quote => line.with("│ ", Role::MdQuoteBorder.text()),
            Container::Item { marker, .. } if level < self.drawn => line.with(&" ".repeat(marker.width()), PLAIN),
            Container::Item { marker, .. } => line.then(marker),
        })
    }
}

fn strip_quote(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('>')?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

fn blank_columns(c: char) -> Option<usize> {
    match c {
        ' ' => Some(1),
        '\t' => Some(4),
        _ => None,
    }
}

pub fn indent(line: &str) -> usize {
    line.chars().map_while(blank_columns).sum()
}

/// `line` without up to `columns` of its indent.
pub fn unindent(line: &str, columns: usize) -> &str {
    let mut removed = 0;
    line.trim_start_matches(|c| removed < columns && blank_columns(c).inspect(|blank| removed += blank).is_some())
}
