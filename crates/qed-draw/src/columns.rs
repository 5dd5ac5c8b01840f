//! Aligned listings, and the sharing of a width among columns.

use crate::Look;
use crate::line::{Align, Line, paint_all};
use crate::style::{DIM, PLAIN};

const GUTTER: &str = "  ";

/// One line for the header, unless it is empty, and one for each row.
///
/// With a `look`, the widest columns are cut to fit. Without, for pipes, nothing is cut or styled.
pub fn table(header: &[&str], rows: &[Vec<String>], look: Option<&Look>) -> String {
    paint_all(&table_rows(header, rows, look), false)
}

pub fn table_rows(header: &[impl AsRef<str>], rows: &[Vec<String>], look: Option<&Look>) -> Vec<Line> {
    let cell = |text: &str, style| Line::new(text, style).cut(usize::MAX);
    let header_style = if look.is_some() { DIM } else { PLAIN };
    let header = (!header.is_empty()).then(|| header.iter().map(|text| cell(text.as_ref(), header_style)).collect());
    let body = rows.iter().map(|row| row.iter().map(|text| cell(text, PLAIN)).collect());
    let rows: Vec<Vec<Line>> = header.into_iter().chain(body).collect();

    let mut widths = natural_widths(&rows);
    if let Some(look) = look {
        // A first column of single words holds names to type back, which are no use once they are cut.
        let has_names = rows.iter().filter_map(|row| row.first()).all(|cell| !cell.text().contains(' '));
        widths = match widths.split_first() {
            Some((&first, rest)) if has_names && first <= look.width * 2 / 5 => {
                let rest = shrink(rest, look.width.saturating_sub(first + GUTTER.len()), GUTTER.len());
                [first].into_iter().chain(rest).collect()
            }
            _ => shrink(&widths, look.width, GUTTER.len()),
        };
    }
    let align = |row: &Vec<Line>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| cell.cut(width).padded(width, Align::Left));
        cells.fold(Line::default(), |line, cell| line.then(&cell).with(GUTTER, PLAIN)).trimmed_end()
    };
    rows.iter().map(align).collect()
}

/// The width of each column's widest cell.
pub(crate) fn natural_widths(rows: &[Vec<Line>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    (0..columns).map(widest).collect()
}

/// Narrows the widest columns until all fit in `total` cells, with `gutter` cells between each two.
pub(crate) fn shrink(widths: &[usize], total: usize, gutter: usize) -> Vec<usize> {
    let mut room = total.saturating_sub(gutter * widths.len().saturating_sub(1));
    let mut narrowest_first: Vec<usize> = (0..widths.len()).collect();
    narrowest_first.sort_by_key(|&column| widths[column]);
    let mut shrunk = widths.to_vec();
    for (placed, column) in narrowest_first.into_iter().enumerate() {
        shrunk[column] = widths[column].min(room / (widths.len() - placed));
        room -= shrunk[column];
    }
    shrunk
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::look;

    fn rows() -> Vec<Vec<String>> {
        [["a1", "fix the\nfailing\x1b test", "3"], ["b22", "日本語", "12"]]
            .map(|row| row.map(String::from).into())
            .into()
    }

    #[test]
    fn a_pipe_gets_whole_plain_cells() {
        let expected = "\
id   title                  turns
a1   fix the failing␛ test  3
b22  日本語                 12
";
        assert_eq!(table(&["id", "title", "turns"], &rows(), None), expected);
    }

    #[test]
    fn a_name_stays_whole_while_prose_can_be_cut() {
        let row = ["add-csv-3a2240", "a long goal, in words", "a long reason, in words"].map(String::from);
        let listing = table(&[], &[row.into()], Some(&look(36)));
        assert_eq!(listing, "add-csv-3a2240  a long g…  a long r…\n");
    }

    #[test]
    fn a_terminal_gets_the_widest_column_cut() {
        let listing = table(&["id", "title", "turns"], &rows(), Some(&look(22)));
        assert!(listing.starts_with("\x1b[2mid"));
        assert!(listing.ends_with("\na1   fix the f…  3\nb22  日本語      12\n"), "{listing}");
    }
}
