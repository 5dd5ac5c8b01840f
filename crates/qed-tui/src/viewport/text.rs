//! The text in a drawn row, apart from what was drawn around it.

use std::ops::Range;

use qed_draw::{Line, Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::transcript::Place;

const GUTTERS: [&str; 3] = ["│", "›", "∴"];
const CODE_BORDERS: [&str; 2] = ["╭─", "╰─"];

/// A cell of the transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub place: Place,
    pub column: usize,
}

/// The cells between the padding or gutter and the trailing blanks. `None` for a border.
pub fn content(row: &Line, padding: usize) -> Option<Range<usize>> {
    let text = row.text();
    let (text, inner) = (text.trim_end(), text.trim());
    if CODE_BORDERS.iter().any(|border| inner.starts_with(border)) {
        return None;
    }
    let (indent, end) = (text.len() - inner.len(), row.clone().trimmed_end().width());
    // A table has a bar at both ends.
    let is_gutter = |gutter: &&str| {
        inner
            .strip_prefix(gutter)
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with(' ') && !rest.ends_with('│')))
    };
    let start = if GUTTERS.iter().any(is_gutter) { indent + 2 } else { padding.min(indent) };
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
