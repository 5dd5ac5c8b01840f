//! The text in a drawn row, apart from what was drawn around it.

use std::ops::Range;

use qed_draw::{Line, Role, Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::transcript::Place;

const PICTURE_CELL: char = '\u{a0}';

/// A cell of the transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub place: Place,
    pub column: usize,
}

/// The cells between the padding or gutter and the trailing blanks. `None` for a border or a picture.
pub fn content(row: &Line, padding: usize) -> Option<Range<usize>> {
    use Role::*;
    let text = row.text();
    let trimmed = text.trim_end_matches(' ');
    let inner = trimmed.trim_start_matches(' ');
    let (indent, end) = (trimmed.len() - inner.len(), row.width() - (text.len() - trimmed.len()));
    // Code can start with the same characters, but not in the same colours.
    let is_in = |roles: &[Role]| {
        roles.iter().any(|role| row.restyled_within(indent..indent + 1, |style| style.colored(*role)) == *row)
    };
    let start = match inner.chars().next() {
        Some(_) if inner.chars().all(|cell| cell == PICTURE_CELL) => return None,
        Some('╭' | '╰') if is_in(&[MdCodeBlockBorder]) => return None,
        Some('│' | '┆' | '›' | '∴') if is_in(&[Dim, Accent, MdQuoteBorder]) => indent + "| ".len(),
        Some('0'..='9') if is_in(&[ToolDiffContext, ToolDiffAdded, ToolDiffRemoved]) => {
            indent + inner.find(' ').unwrap_or(inner.len()) + " + ".len()
        }
        _ => padding.min(indent),
    };
    Some(start.min(end)..end)
}

/// Each grapheme with its cells.
pub fn graphemes(text: &str, start: usize) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.graphemes(true).scan(start, |column, grapheme| {
        let start = std::mem::replace(column, *column + grapheme.width());
        Some((grapheme, start..*column))
    })
}

/// The cells of a row's content that lie within `span`.
pub fn within(span: &Range<Point>, place: Place, row: &Line, padding: usize) -> Option<Range<usize>> {
    let cells = (span.start.place..=span.end.place).contains(&place).then(|| content(row, padding))??;
    let start = if place == span.start.place { span.start.column } else { 0 };
    let end = if place == span.end.place { span.end.column } else { usize::MAX };
    Some(cells.start.max(start)..cells.end.min(end))
}

pub fn restyle(
    span: &Range<Point>,
    places: &[Place],
    rows: &mut [Line],
    padding: usize,
    change: impl Fn(Style) -> Style,
) {
    for (place, row) in places.iter().zip(rows) {
        if let Some(cells) = within(span, *place, row, padding) {
            *row = row.restyled_within(cells, &change);
        }
    }
}
