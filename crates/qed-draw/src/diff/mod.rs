//! Diffs, with the words that changed picked out.

mod parse;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

use self::parse::{Code, Row, Sign};
use self::words::Words;
use crate::code::Highlighter;
use crate::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::{Line, Role};

/// Line numbers are left out if they would leave the code fewer cells than this.
const MIN_ROOM: usize = 16;

/// A diff in which each line is a sign, a line number and the text. No row is wider than `width`.
pub fn numbered(text: &str, path: &str, width: usize) -> Vec<Line> {
    draw(&parse::numbered(text), path, width)
}

/// Nothing is cut: a line that is wider than `width` wraps.
pub fn unified(text: &str, width: usize) -> Vec<Line> {
    draw(&parse::unified(text), "", width)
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

fn draw(rows: &[Row], path: &str, width: usize) -> Vec<Line> {
    let digits = rows.iter().filter_map(Row::code).map(|code| code.number).max().unwrap_or(0).to_string().len();
    let gutter = Gutter { digits: if width >= digits + 3 + MIN_ROOM { digits } else { 0 }, width: width.max(1) };
    // Each side has its own open comments and strings.
    let sides = |path| (Highlighter::new(path), Highlighter::new(path));
    let (mut old, mut new) = sides(path);
    let (mut lines, mut words) = (Vec::new(), Words::default());
    let is_change = |row: &Row| row.code().is_some_and(|code| code.sign != Sign::Same);
    for run in rows.chunk_by(|a, b| is_change(a) && is_change(b)) {
        match &run[0] {
            Row::File(path) => {
                (old, new) = sides(path);
                lines.extend((!lines.is_empty()).then(Line::default));
                lines.extend(Line::new(path, BOLD).wrap(gutter.width));
            }
            Row::Gap(heading) => {
                old.restart();
                new.restart();
                lines.push(Line::new(&format!("{:>digits$}   {heading}", "┆"), DIM).trimmed_end().cut(width));
            }
            Row::Other(text) => lines.extend(line(text).wrap(gutter.width)),
            Row::Code(_) => {
                let run: Vec<_> = run.iter().filter_map(Row::code).collect();
                for (code, changed) in run.iter().zip(words.changed(&run)) {
                    if code.sign == Sign::Same {
                        old.line(&code.text);
                    }
                    let side = if code.sign == Sign::Removed { &mut old } else { &mut new };
                    lines.extend(gutter.rows(code, side.line(&code.text), &changed));
                }
            }
        }
    }
    lines
}

struct Gutter {
    /// Zero for no line numbers.
    digits: usize,
    /// Of the whole row.
    width: usize,
}

impl Gutter {
    fn rows(&self, code: &Code, text: Line, changed: &[Range<usize>]) -> Vec<Line> {
        let (sign, role, tints) = match code.sign {
            Sign::Same => (' ', Role::ToolDiffContext, None),
            Sign::Added => ('+', Role::ToolDiffAdded, Some((Role::AddedBg, Role::AddedWordBg))),
            Sign::Removed => ('-', Role::ToolDiffRemoved, Some((Role::RemovedBg, Role::RemovedWordBg))),
        };
        let mut margin = match self.digits {
            0 => sign.to_string(),
            digits => format!("{:>digits$} {sign} ", code.number),
        };
        let text = if let Some((_, word)) = tints { text.marked(changed, word) } else { text };
        let room = self.width.saturating_sub(margin.len()).max(1);
        let rows = if text.width() <= room { vec![text] } else { text.wrap(room) };
        let row = |row: &Line| {
            let row = Line::new(&margin, role.text()).then(row);
            margin = " ".repeat(margin.len());
            tints.map_or_else(|| row.cut(self.width), |(tint, _)| row.filled(self.width, tint))
        };
        rows.iter().map(row).collect()
    }
}
