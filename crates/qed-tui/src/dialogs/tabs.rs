//! A row of names, one of which is open.

use qed_draw::Line;
use qed_draw::style::{ACCENT, DIM, PLAIN};
use qed_term::{Action, Code, Input, Key};

use super::pressed;
use crate::desk::Desk;

#[derive(Default)]
pub struct Tabs {
    pub selected: usize,
}

impl Tabs {
    /// Returns whether the input was one that opens another of `count` tabs.
    pub fn input(&mut self, input: &Input, count: usize, takes_arrows: bool, desk: &Desk) -> bool {
        let step = match pressed(input, &[Action::Complete, Action::CursorRight, Action::CursorLeft], desk) {
            Some(Action::Complete) => 1,
            Some(Action::CursorRight) if takes_arrows => 1,
            Some(Action::CursorLeft) if takes_arrows => count - 1,
            _ if *input == Input::Key(Key::new(Code::Tab, Key::SHIFT)) => count - 1,
            _ => return false,
        };
        self.selected = (self.selected + step) % count;
        true
    }

    /// Where not all fit, the open one does.
    pub fn row(&self, names: &[impl AsRef<str>], width: usize) -> Line {
        let mut row = Line::default();
        for (index, name) in names.iter().enumerate() {
            let gap = if index == 0 { "" } else { "   " };
            let style = if index == self.selected { ACCENT.bold().underline() } else { DIM };
            row = row.with(gap, PLAIN).with(name.as_ref(), style);
            if index == self.selected {
                row = row.cut_start(width.saturating_sub(usize::from(index + 1 < names.len())));
            }
        }
        row.cut(width)
    }
}
