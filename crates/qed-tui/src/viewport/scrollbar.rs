//! A scrollbar on which each block counts the same, so that none has to be drawn to be measured.

use qed_config::Scrollbar;
use qed_draw::{Line, Role};

use super::View;
use crate::desk::Desk;
use crate::transcript::Place;

/// One cell for each row.
pub fn draw(view: &mut View, desk: &Desk) -> Vec<Line> {
    let [top, bottom] = [view.top(), view.bottom()]
        .map(|Place { block, row }| block as f64 + row as f64 / view.transcript.rows(block).len().max(1) as f64);
    let unseen = top + view.transcript.len() as f64 - bottom;
    let length = if unseen > 0.0 { (view.height / 8).max(1) } else { 0 };
    let start = (top / unseen * view.height.saturating_sub(length) as f64).round() as usize;
    let cell = |row| match desk.settings().fullscreen_scrollbar {
        _ if (start..start + length).contains(&row) => Line::new("┃", Role::ScrollbarThumb.text()),
        Scrollbar::Always => Line::new("│", Role::ScrollbarTrack.text()),
        _ => Line::default(),
    };
    (0..view.height).map(cell).collect()
}

pub fn drag(row: usize, view: &mut View) {
    let (first, end) = (view.transcript.first().block, view.transcript.len());
    let blocks = (end - first) as f64 * row as f64 / view.height.saturating_sub(1).max(1) as f64;
    let block = first + blocks as usize;
    let row = (blocks.fract() * view.transcript.rows(block).len() as f64) as usize;
    view.go_to(Place { block, row });
}
