//! Searches the whole conversation as the person types. Matches are counted in the blocks' sources, from the newest
//! back and a slice a frame; only the block that is gone to is drawn.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use qed_draw::style::{ACCENT, CAUTION, DIM, MUTED};
use qed_draw::{Line, Panel, Role, Style};
use qed_term::{Action, Input};

use super::View;
use super::matcher::Matcher;
use super::text::{self, Point};
use crate::desk::Desk;
use crate::transcript::{Place, Transcript};
use crate::widgets::{Field, apart};

const SLICE: Duration = Duration::from_millis(3);

pub struct Search {
    field: Field,
    matcher: Matcher,
    /// The first match shown is the last that is not below this.
    origin: Place,
    /// The first block that has been looked through.
    first: Place,
    /// For each block from there on.
    counts: VecDeque<usize>,
    /// How many of the last counts are of blocks that may yet change.
    unsettled: usize,
    current: Option<Hit>,
}

struct Hit {
    /// Where it starts.
    point: Point,
    /// Among those of its block.
    index: usize,
    has_unfolded: bool,
}

impl Search {
    pub fn new(view: &mut View) -> Self {
        let (field, matcher, counts, unsettled, current) = Default::default();
        Self { field, matcher, origin: view.bottom(), first: view.transcript.end(), counts, unsettled, current }
    }

    /// Returns whether it stays open.
    pub fn input(&mut self, input: &Input, view: &mut View, desk: &Desk) -> bool {
        use Action::{Cancel, SearchClose, SearchNext, SearchPrevious, SelectDown, SelectUp};
        let own = [SearchClose, SearchNext, SearchPrevious, SelectDown, SelectUp, Cancel];
        match if let Input::Key(key) = input { desk.keys.find(*key, &own) } else { None } {
            Some(SearchNext | SelectDown) => self.step(true, view),
            Some(SearchPrevious | SelectUp) => self.step(false, view),
            Some(_) => return false,
            None => {
                self.field.input(input, &desk.keys);
                let matcher = Matcher::new(self.field.text());
                if matcher != self.matcher {
                    self.leave(view);
                    (self.matcher, self.first, self.unsettled) = (matcher, view.transcript.end(), 0);
                    self.counts.clear();
                }
            }
        }
        true
    }

    pub fn wants_earlier(&self) -> bool {
        !self.matcher.is_empty() && self.first.block <= 1
    }

    pub fn shift(&mut self, added: &Range<usize>) {
        let current = self.current.iter_mut().map(|hit| &mut hit.point.place);
        current.chain([&mut self.origin, &mut self.first]).for_each(|place| place.shift(added));
    }

    /// Takes in what has been said since the last frame, and another slice of what was said before.
    pub fn advance(&mut self, view: &mut View, desk: &Desk) {
        if self.matcher.is_empty() {
            return;
        }
        let (transcript, started) = (&*view.transcript, Instant::now());
        let count = |block| self.matcher.count(&transcript.source(block));
        self.counts.truncate(self.counts.len() - self.unsettled);
        if self.counts.is_empty() {
            self.first.block = self.first.block.min(transcript.settled());
        }
        self.counts.extend((self.first.block + self.counts.len()..transcript.len()).map(count));
        self.unsettled = (transcript.len() - transcript.settled()).min(self.counts.len());
        while self.first.block > transcript.header_blocks() {
            if started.elapsed() > SLICE {
                desk.waker.notify_one();
                break;
            }
            self.first.block -= 1;
            self.counts.push_front(count(self.first.block));
        }
        if self.current.is_none() {
            let above = self.hits().rfind(|(block, _)| *block <= self.origin.block);
            let below = || self.hits().next().filter(|_| self.is_complete(transcript)).map(|(block, _)| (block, 0));
            let nearest = above.map(|(block, count)| (block, count - 1)).or_else(below);
            nearest.into_iter().for_each(|(block, index)| self.go_to(block, index, view));
        }
    }

    pub fn mark(&self, places: &[Place], rows: &mut [Line], transcript: &Transcript) {
        let layout = transcript.layout();
        for span in if self.matcher.is_empty() { Vec::new() } else { self.matcher.find(places, rows, layout) } {
            let is_current = self.current.as_ref().is_some_and(|hit| hit.point == span.start);
            let mark = |style: Style| {
                let marked = style.colored(Role::SearchMatchText).on(Role::SearchMatchBg);
                if is_current { marked.bold().inverted() } else { marked }
            };
            text::restyle(&span, places, rows, layout.padding, mark);
        }
    }

    pub fn draw(&self, transcript: &Transcript, desk: &Desk) -> Panel {
        let sum = |end: usize| self.counts.iter().take(end.saturating_sub(self.first.block)).sum::<usize>();
        let more = if self.is_complete(transcript) { "" } else { "…" };
        let count = match (&self.current, sum(usize::MAX)) {
            _ if self.matcher.is_empty() => Line::default(),
            (_, 0) if more.is_empty() => Line::new("no match", CAUTION),
            (Some(hit), all) => {
                Line::new(&format!("{}/{all}{more}", sum(hit.point.place.block) + hit.index + 1), MUTED)
            }
            (None, _) => Line::new(more, MUTED),
        };
        let (label, width) = (Line::new(" find ", ACCENT), desk.look.width.saturating_sub(1));
        let room = width.saturating_sub(label.width() + count.width() + 2);
        let mut panel = self.field.draw("in the conversation", room).behind(&label);
        let close = desk.keys.hint(Action::SearchClose).unwrap_or_default();
        let hinted = Line::new(&format!("↑↓ next · {close} closes  "), DIM).then(&count);
        for row in &mut panel.rows {
            *row = apart(row, if row.width() + 2 + hinted.width() <= width { &hinted } else { &count }, width);
        }
        panel
    }

    fn is_complete(&self, transcript: &Transcript) -> bool {
        self.first.block <= transcript.header_blocks() && !transcript.has_earlier()
    }

    /// Each block that has matches, and how many.
    fn hits(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let counts = self.counts.iter().enumerate().filter(|(_, count)| **count > 0);
        counts.map(|(index, count)| (self.first.block + index, *count))
    }

    /// Goes round at either end.
    fn step(&mut self, is_down: bool, view: &mut View) {
        let Some(Hit { point, index, .. }) = self.current else { return };
        let now = (point.place.block, index);
        let all = || self.hits().flat_map(|(block, count)| (0..count).map(move |index| (block, index)));
        let next = match is_down {
            true => all().find(|hit| *hit > now).or_else(|| all().next()),
            false => all().rfind(|hit| *hit < now).or_else(|| all().next_back()),
        };
        next.into_iter().for_each(|(block, index)| self.go_to(block, index, view));
    }

    /// Unfolds the block if it hides matches.
    fn go_to(&mut self, block: usize, index: usize, view: &mut View) {
        let stays = self.current.take_if(|hit| hit.point.place.block == block);
        self.leave(view);
        let (mut found, mut has_unfolded) = (self.find(block, view), stays.is_some_and(|hit| hit.has_unfolded));
        if found.len() < self.counts[block - self.first.block] && !has_unfolded && view.transcript.toggle(block) {
            match self.find(block, view) {
                more if more.len() > found.len() => (found, has_unfolded) = (more, true),
                _ => drop(view.transcript.toggle(block)),
            }
        }
        // What is in the source need not be drawn, such as a link's address.
        let start = Point { place: Place::start_of(block), column: 0 };
        let point = found.get(index).or(found.last()).map_or(start, |span| span.start);
        self.current = Some(Hit { point, index, has_unfolded });
        if !(view.top()..view.bottom()).contains(&point.place) {
            let top = view.transcript.above(point.place, view.height / 2);
            view.go_to(top);
        }
        view.hold();
    }

    fn find(&self, block: usize, view: &mut View) -> Vec<Range<Point>> {
        let height = view.transcript.rows(block).len();
        let (places, rows) = view.transcript.rows_from(Place::start_of(block), height);
        self.matcher.find(&places, &rows, view.transcript.layout())
    }

    /// Folds again what was unfolded only to show a match.
    fn leave(&mut self, view: &mut View) {
        if let Some(hit) = self.current.take().filter(|hit| hit.has_unfolded) {
            view.transcript.toggle(hit.point.place.block);
        }
    }
}
