//! The selection in a list, and the part of the list that is in sight. Its owner keeps the items.

use std::ops::Range;

use qed_draw::style::{ACCENT, PLAIN};
use qed_draw::{Line, Role};
use qed_term::{Action, Input, Keymap, MouseKind};

#[derive(Clone, Default)]
pub struct List {
    pub selected: usize,
    first: usize,
    height: usize,
}

impl List {
    /// Returns whether the input was one that moves the selection among `count` items.
    pub fn input(&mut self, input: &Input, count: usize, keys: &Keymap) -> bool {
        use Action::{SelectDown, SelectPageDown, SelectPageUp, SelectUp};
        let last = count.saturating_sub(1);
        self.selected = match input {
            Input::Key(key) => match keys.find(*key, &[SelectUp, SelectDown, SelectPageUp, SelectPageDown]) {
                Some(SelectUp) => self.selected.checked_sub(1).unwrap_or(last),
                Some(SelectDown) => (self.selected + 1) % (last + 1),
                Some(SelectPageUp) => self.selected.saturating_sub(self.height),
                Some(_) => self.selected + self.height,
                None => return false,
            },
            Input::Mouse(mouse) if mouse.kind == MouseKind::WheelUp => self.selected.saturating_sub(1),
            Input::Mouse(mouse) if mouse.kind == MouseKind::WheelDown => self.selected + 1,
            _ => return false,
        }
        .min(last);
        true
    }

    /// Which of `count` items show in `height` rows, scrolled no further than the selection needs.
    pub fn window(&mut self, count: usize, height: usize) -> Range<usize> {
        self.height = height.max(1);
        self.selected = self.selected.min(count.saturating_sub(1));
        self.first = self.first.clamp((self.selected + 1).saturating_sub(self.height), self.selected);
        self.first = self.first.min(count.saturating_sub(self.height));
        self.first..count.min(self.first + self.height)
    }

    /// A row for each item in sight. `item` gets an index and the width that it may fill.
    pub fn rows(
        &mut self,
        count: usize,
        (width, height): (usize, usize),
        item: impl Fn(usize, usize) -> Line,
    ) -> Vec<Line> {
        let window = self.window(count, height);
        window.map(|index| Self::row(&item(index, width.saturating_sub(2)), index == self.selected, width)).collect()
    }

    pub fn row(item: &Line, is_selected: bool, width: usize) -> Line {
        match is_selected {
            true => Line::new("› ", ACCENT.bold()).then(item).filled(width, Role::SelectedBg),
            false => Line::new("  ", PLAIN).then(item).cut(width),
        }
    }
}
