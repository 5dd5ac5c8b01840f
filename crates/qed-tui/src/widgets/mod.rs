//! The pieces that screens are made of.

mod field;
mod frame;
mod fuzzy;
mod list;

use std::path::Path;

use qed_draw::style::PLAIN;
use qed_draw::{Align, Line};

pub use self::field::Field;
pub use self::frame::{Frame, hint};
pub use self::fuzzy::rank;
pub use self::list::List;

/// One at each end of the row. It is the right one that gives way.
pub fn apart(left: &Line, right: &Line, width: usize) -> Line {
    match width.checked_sub(left.width() + 2 + right.width()) {
        Some(spare) if !right.is_empty() => left.clone().with(&" ".repeat(spare + 2), PLAIN).then(right),
        _ => left.cut(width),
    }
}

/// `text` wrapped beside `label`, or under it where that would leave too little room.
pub fn hanging(label: &Line, text: &Line, width: usize) -> Vec<Line> {
    if label.width() > width / 2 {
        return label.clone().then(text).wrap(width.max(1));
    }
    let indent = Line::default().padded(label.width(), Align::Left);
    let rows = text.wrap((width - label.width()).max(1));
    rows.iter().enumerate().map(|(index, row)| if index == 0 { label } else { &indent }.clone().then(row)).collect()
}

/// The lines, with those that are too wide wrapped.
pub fn fitted(lines: Vec<Line>, width: usize) -> Vec<Line> {
    let fit = |line: Line| if line.width() > width { line.wrap(width.max(1)) } else { vec![line] };
    lines.iter().map(|line| line.cut(usize::MAX)).flat_map(fit).collect()
}

pub fn home_relative(path: &Path) -> String {
    match qed_files::home().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).components().as_path().display().to_string(),
        None => path.display().to_string(),
    }
}
