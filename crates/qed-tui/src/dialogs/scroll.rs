//! Which rows of a long text are in sight. Its owner keeps the rows.

use std::ops::Range;

use qed_draw::Line;
use qed_draw::style::DIM;
use qed_term::Action::{Bottom, LineEnd, LineStart, SelectDown, SelectPageDown, SelectPageUp, SelectUp, Top};
use qed_term::{Input, Keymap, MouseKind};

const WHEEL_ROWS: usize = 3;

#[derive(Clone, Default)]
pub struct Scroll {
    pub top: usize,
    height: usize,
}

impl Scroll {
    pub fn at_end() -> Self {
        Self { top: usize::MAX, height: 0 }
    }

    /// Returns whether the input was one that scrolls.
    pub fn input(&mut self, input: &Input, keys: &Keymap) -> bool {
        let page = self.height.saturating_sub(1).max(1);
        let moves = [SelectUp, SelectDown, SelectPageUp, SelectPageDown, Top, LineStart, Bottom, LineEnd];
        self.top = match input {
            Input::Key(key) => match keys.find(*key, &moves) {
                Some(SelectUp) => self.top.saturating_sub(1),
                Some(SelectDown) => self.top.saturating_add(1),
                Some(SelectPageUp) => self.top.saturating_sub(page),
                Some(SelectPageDown) => self.top.saturating_add(page),
                Some(Top | LineStart) => 0,
                Some(_) => usize::MAX,
                None => return false,
            },
            Input::Mouse(mouse) if mouse.kind == MouseKind::WheelUp => self.top.saturating_sub(WHEEL_ROWS),
            Input::Mouse(mouse) if mouse.kind == MouseKind::WheelDown => self.top.saturating_add(WHEEL_ROWS),
            _ => return false,
        };
        true
    }

    /// Scrolls no further than it takes to show `rows`, or else their start, in `height` rows.
    pub fn reveal(&mut self, rows: Range<usize>, height: usize) {
        self.top = self.top.max(rows.end.saturating_sub(height)).min(rows.start);
    }

    /// Which of `count` rows show in `height` rows.
    pub fn window(&mut self, count: usize, height: usize) -> Range<usize> {
        (self.top, self.height) = (self.top.min(count.saturating_sub(height)), height);
        self.top..count.min(self.top + height)
    }

    /// Where the last window was, unless it held all `count` rows.
    pub fn note(&self, count: usize) -> Line {
        match count > self.height {
            true => Line::new(&format!("{}–{} of {count}", self.top + 1, self.top + self.height), DIM),
            false => Line::default(),
        }
    }
}
