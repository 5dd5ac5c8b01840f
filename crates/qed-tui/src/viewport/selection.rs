//! What the left button does: a click folds, a drag selects, and two or three clicks select a word or a line.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use qed_draw::{Line, Role};
use qed_term::Mouse;

use super::text::{self, Point};
use super::{View, copy};
use crate::clipboard;
use crate::desk::Desk;
use crate::transcript::{Place, Transcript};

const DOUBLE_CLICK: Duration = Duration::from_millis(400);
/// How often a drag that rests on an edge scrolls.
const CREEP: Duration = Duration::from_millis(40);

pub struct Selection {
    press: (Mouse, Instant),
    clicks: usize,
    /// The top of the screen at the first click.
    top: Place,
    /// What was pressed on, and what the pointer is on.
    from: Range<Point>,
    to: Range<Point>,
    is_down: bool,
    has_moved: bool,
    has_folded: bool,
    /// The pointer, while it rests on an edge, and when it next scrolls.
    edge: Option<(Mouse, Instant)>,
}

impl Selection {
    pub fn press(last: Option<Self>, mouse: Mouse, view: &mut View) -> Option<Self> {
        let is_repeat = |last: &Self| {
            let (before, at) = last.press;
            before.row == mouse.row && before.column.abs_diff(mouse.column) < 2 && at.elapsed() < DOUBLE_CLICK
        };
        let last = last.filter(|last| is_repeat(last) && !last.has_moved);
        // The first click of two was not meant to fold.
        if let Some(last) = last.as_ref().filter(|last| last.has_folded) {
            view.transcript.toggle(last.from.start.place.block);
            view.go_to(last.top);
        }
        let clicks = last.map_or(1, |last| last.clicks % 3 + 1);
        let from = (mouse.row < view.height).then(|| unit(mouse, clicks, view))?;
        let (press, top, to) = ((mouse, Instant::now()), view.top(), from.clone());
        Some(Self { press, clicks, top, from, to, is_down: true, has_moved: false, has_folded: false, edge: None })
    }

    pub fn drag(&mut self, mouse: Mouse, view: &mut View) {
        view.hold();
        self.to = unit(mouse, self.clicks, view);
        self.has_moved |= self.to != self.from;
        let is_on_edge = (mouse.row == 0 && self.press.0.row > 0) || mouse.row >= view.height;
        self.edge = is_on_edge.then(|| (mouse, self.edge.map_or_else(Instant::now, |(_, due)| due)));
    }

    /// A pointer at rest sends nothing, so each step arranges for the next.
    pub fn creep(&mut self, view: &mut View, desk: &Desk) {
        let Some((mouse, _)) = self.edge.filter(|(_, due)| *due <= Instant::now()) else { return };
        let before = view.top();
        view.scroll(if mouse.row == 0 { -1 } else { (mouse.row + 1).saturating_sub(view.height) as isize });
        self.drag(mouse, view);
        let (waker, due) = (Arc::clone(&desk.waker), Instant::now() + CREEP);
        self.edge = (view.top() != before).then_some((mouse, due));
        tokio::spawn(async move {
            tokio::time::sleep_until(due.into()).await;
            waker.notify_one();
        });
    }

    pub fn release(&mut self, view: &mut View, desk: &mut Desk) {
        if !std::mem::take(&mut self.is_down) {
            return;
        }
        self.edge = None;
        let mut top = view.top();
        if !self.is_shown() {
            let block = self.from.start.place.block;
            self.has_folded = view.transcript.toggle(block);
            top = if self.has_folded { top.min(Place::start_of(block)) } else { top };
        } else if desk.settings().fullscreen_copy_on_select {
            let text = self.text(view.transcript);
            (!text.is_empty()).then(|| clipboard::copy(&text, desk));
        }
        view.go_to(top);
    }

    /// A single click selects nothing.
    pub fn is_shown(&self) -> bool {
        self.has_moved || self.clicks > 1
    }

    pub fn text(&self, transcript: &mut Transcript) -> String {
        copy::text(&self.span(), transcript)
    }

    pub fn mark(&self, places: &[Place], rows: &mut [Line], transcript: &Transcript) {
        if self.is_shown() {
            text::restyle(&self.span(), places, rows, transcript.layout().padding, |style| style.on(Role::SelectedBg));
        }
    }

    pub fn shift(&mut self, added: &Range<usize>) {
        let Self { from, to, top, .. } = self;
        for place in [&mut from.start.place, &mut from.end.place, &mut to.start.place, &mut to.end.place, top] {
            place.shift(added);
        }
    }

    fn span(&self) -> Range<Point> {
        self.from.start.min(self.to.start)..self.from.end.max(self.to.end)
    }
}

/// The character, word or line under the pointer.
fn unit(mouse: Mouse, clicks: usize, view: &mut View) -> Range<Point> {
    let top = view.top();
    let place = view.transcript.below(top, mouse.row.min(view.height.saturating_sub(1)));
    let text = view.transcript.rows(place.block).get(place.row).map(Line::text).unwrap_or_default();
    let graphemes: Vec<_> = text::graphemes(&text, 0).collect();
    // A path or a qualified name counts as one word.
    let is_word = |(text, _): &(&str, _)| text.starts_with(|c: char| c.is_alphanumeric() || "_-./:~@".contains(c));
    let run = |part: &[(&str, Range<usize>)]| {
        let last = part.iter().rposition(|(text, _)| !matches!(*text, "." | ":")).unwrap_or(part.len() - 1);
        part[0].1.start..part[last].1.end
    };
    let mut runs = graphemes.chunk_by(|left, right| clicks == 2 && is_word(left) && is_word(right)).map(run);
    let cells = match clicks {
        3 => 0..usize::MAX,
        _ => runs.find(|cells| cells.contains(&mouse.column)).unwrap_or(mouse.column..mouse.column + 1),
    };
    Point { place, column: cells.start }..Point { place, column: cells.end }
}
