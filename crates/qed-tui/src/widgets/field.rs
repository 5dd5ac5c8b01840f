//! One line of input.

use qed_draw::style::{DIM, PLAIN};
use qed_draw::{Cell, Line, Panel};
use qed_term::{Action, Input, Keymap};

#[derive(Default)]
pub struct Field(String);

impl Field {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Returns whether the input was one that edits or moves.
    pub fn input(&mut self, input: &Input, keys: &Keymap) -> bool {
        match input {
            Input::Paste(text) => self.0.push_str(text),
            Input::Key(key) if keys.is(*key, Action::DeleteBackward) => drop(self.0.pop()),
            Input::Key(key) if key.text().is_some() => self.0.extend(key.text()),
            _ => return false,
        }
        true
    }

    /// One row with the cursor in it.
    pub fn draw(&self, placeholder: &str, width: usize) -> Panel {
        let row = Line::new(&self.0, PLAIN).cut_start(width.saturating_sub(1));
        let cursor = Some(Cell { row: 0, column: row.width() });
        Panel { rows: vec![if row.is_empty() { Line::new(placeholder, DIM) } else { row }], cursor }
    }
}
