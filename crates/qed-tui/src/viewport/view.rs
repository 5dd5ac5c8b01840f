//! Moves through the transcript.

use qed_term::Action;

use crate::transcript::{Place, Transcript};

/// Rows that are on both of two pages.
const OVERLAP: usize = 2;

/// The transcript, seen through so many rows.
pub struct View<'a> {
    pub transcript: &'a mut Transcript,
    pub height: usize,
}

impl View<'_> {
    pub fn top(&mut self) -> Place {
        self.transcript.anchor().unwrap_or_else(|| self.transcript.above(self.transcript.end(), self.height))
    }

    /// The first row that is out of sight below.
    pub fn bottom(&mut self) -> Place {
        let end = self.transcript.end();
        self.transcript.anchor().map_or(end, |top| self.transcript.below(top, self.height))
    }

    /// Follows the end if that brings it into sight.
    pub fn go_to(&mut self, top: Place) {
        let has_more = self.transcript.below(top, self.height) < self.transcript.end();
        self.transcript.set_anchor(has_more.then_some(top));
    }

    /// Keeps what is in sight where it is, whatever is added below.
    pub fn hold(&mut self) -> Place {
        let top = self.top();
        self.transcript.set_anchor(Some(top));
        top
    }

    pub fn scroll(&mut self, rows: isize) {
        let (top, distance) = (self.top(), rows.unsigned_abs());
        let top = if rows < 0 { self.transcript.above(top, distance) } else { self.transcript.below(top, distance) };
        self.go_to(top);
    }

    /// Returns whether there may be more of the move to make in a page that is not loaded.
    pub fn act(&mut self, action: Action) -> bool {
        let (page, half) = (self.height.saturating_sub(OVERLAP).max(1) as isize, (self.height / 2).max(1) as isize);
        let (top, first, end) = (self.top(), self.transcript.first(), self.transcript.end());
        let is_prompt = |block: &usize| self.transcript.is_prompt(*block);
        match action {
            Action::PageUp => self.scroll(-page),
            Action::PageDown => self.scroll(page),
            Action::HalfPageUp => self.scroll(-half),
            Action::HalfPageDown => self.scroll(half),
            Action::LineUp => self.scroll(-1),
            Action::LineDown => self.scroll(1),
            Action::NextPrompt => self.go_to((top.block + 1..end.block).find(is_prompt).map_or(end, Place::start_of)),
            Action::PreviousPrompt | Action::Top => {
                // A prompt's first row is blank.
                let mut before = 0..top.block + usize::from(top.row > 1);
                let prompt = if action == Action::Top { None } else { before.rfind(is_prompt) };
                self.go_to(prompt.map_or(first, Place::start_of));
                return prompt.is_none() && self.transcript.has_earlier();
            }
            _ => self.go_to(end),
        }
        false
    }
}
