//! The scrollbar. In a long conversation each block counts the same, so that none has to be drawn to be measured.

use qed_config::Scrollbar;
use qed_draw::{Line, Role};

use super::View;
use crate::desk::Desk;
use crate::transcript::{Place, Transcript};

/// Up to so many blocks it counts rows, since one long answer can be most of a short conversation.
const MAX_MEASURED: usize = 48;

/// One cell for each row.
pub fn draw(view: &mut View, desk: &Desk) -> Vec<Line> {
    let [top, bottom, end] = [view.top(), view.bottom(), view.transcript.end()].map(|at| offset(at, view.transcript));
    let unseen = top + end - bottom;
    let share = if is_measured(view.transcript) { (bottom - top) / end } else { 0.1 };
    let length = if unseen > 0.0 { ((view.height as f64 * share) as usize).max(1) } else { 0 };
    let start = (top / unseen * view.height.saturating_sub(length) as f64).round() as usize;
    let cell = |row| match desk.settings().fullscreen_scrollbar {
        _ if (start..start + length).contains(&row) => Line::new("┃", Role::ScrollbarThumb.text()),
        Scrollbar::Always => Line::new("│", Role::ScrollbarTrack.text()),
        _ => Line::default(),
    };
    (0..view.height).map(cell).collect()
}

pub fn drag(row: usize, view: &mut View) {
    let transcript = &mut *view.transcript;
    let wanted = offset(transcript.end(), transcript) * row as f64 / view.height.saturating_sub(1).max(1) as f64;
    let (block, rows) = match is_measured(transcript) {
        true => (0, wanted),
        false => (wanted as usize, wanted.fract() * transcript.rows(wanted as usize).len() as f64),
    };
    let top = transcript.below(Place::start_of(block), rows as usize);
    view.go_to(top);
}

fn is_measured(transcript: &Transcript) -> bool {
    transcript.len() <= MAX_MEASURED
}

/// From the start, in rows or in blocks.
fn offset(Place { block, row }: Place, transcript: &mut Transcript) -> f64 {
    match is_measured(transcript) {
        true => ((0..block).map(|block| transcript.rows(block).len()).sum::<usize>() + row) as f64,
        false => block as f64 + row as f64 / transcript.rows(block).len().max(1) as f64,
    }
}
