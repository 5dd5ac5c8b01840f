//! A dialog's input, with the editor's keys.

use std::cell::RefCell;

use qed_draw::style::{DIM, PLAIN};
use qed_draw::{Cell, Line, Panel};
use qed_term::{Action, Input, Keymap};

use crate::editor::{Buffer, Unit, Wrap};

const MAX_ROWS: usize = 6;

#[derive(Clone, Default)]
pub struct Field {
    buffer: Buffer,
    is_masked: bool,
    /// `None` for one line, which scrolls sideways.
    wrap: Option<RefCell<Wrap>>,
}

impl Field {
    pub fn new(text: &str) -> Self {
        Self { buffer: Buffer::new(&one_line(text)), ..Self::default() }
    }

    /// For a secret: it draws a dot for each character.
    pub fn masked() -> Self {
        Self { is_masked: true, ..Self::default() }
    }

    /// One that wraps, and keeps line breaks. It takes Up and Down only where there is a row to go to.
    pub fn multiline() -> Self {
        Self { wrap: Some(RefCell::default()), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.buffer.text().shown()
    }

    /// Returns whether the input was one that edits or moves.
    pub fn input(&mut self, input: &Input, keys: &Keymap) -> bool {
        let buffer = &mut self.buffer;
        match (input, self.wrap.as_mut().map(RefCell::get_mut)) {
            (Input::Paste(text), None) => buffer.insert(&one_line(text).as_str().into()),
            (Input::Paste(text), Some(_)) => buffer.insert(&text.as_str().into()),
            (Input::Key(key), Some(_)) if keys.is(*key, Action::NewLine) => buffer.insert(&"\n".into()),
            (Input::Key(key), Some(wrap)) if keys.is(*key, Action::CursorUp) => return wrap.step(buffer, -1),
            (Input::Key(key), Some(wrap)) if keys.is(*key, Action::CursorDown) => return wrap.step(buffer, 1),
            (Input::Key(key), _) if buffer.key(*key, keys) => {}
            _ => return false,
        }
        if let Some(wrap) = &mut self.wrap {
            wrap.get_mut().follow(buffer);
        }
        true
    }

    /// One row with the cursor in it, or a few if it is multiline.
    pub fn draw(&self, placeholder: &str, width: usize) -> Panel {
        if self.text().is_empty() {
            return Panel { rows: vec![Line::new(placeholder, DIM).cut(width)], cursor: Some(Cell::default()) };
        }
        if let Some(mut wrap) = self.wrap.as_ref().map(RefCell::borrow_mut) {
            wrap.set_width(width);
            return wrap.draw(&self.buffer, MAX_ROWS);
        }
        // Only what could be in sight is measured.
        let (text, cursor) = (self.buffer.text(), self.buffer.cursor());
        let mut behind: Vec<_> = text.units(0..cursor).rev().take(width + 1).collect();
        behind.reverse();
        let after = self.line(text.units(cursor..self.buffer.end()).take(width + 1));
        let before = self.line(behind).cut_start(width.saturating_sub(after.width().min(width / 3).max(1)));
        let column = before.width();
        Panel { rows: vec![before.then(&after.cut(width - column))], cursor: Some(Cell { row: 0, column }) }
    }

    fn line<'a>(&self, units: impl IntoIterator<Item = Unit<'a>>) -> Line {
        let faces = units.into_iter().map(|unit| if self.is_masked { "•".into() } else { unit.face });
        Line::new(&faces.collect::<String>(), PLAIN)
    }
}

fn one_line(text: &str) -> String {
    text.trim_matches(['\r', '\n']).replace('\n', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(field: &Field) -> (String, usize) {
        let panel = field.draw("name", 9);
        (panel.rows[0].text(), panel.cursor.unwrap().column)
    }

    #[test]
    fn a_long_line_scrolls_to_keep_the_cursor_in_sight() {
        let mut field = Field::new("one two\n日本語 four\n");
        assert_eq!(seen(&field), ("…語 four".into(), 8));
        for (key, row, column) in [("alt+b", "…本語 fo…", 6), ("home", "one two …", 0)] {
            assert!(field.input(&Input::Key(key.parse().unwrap()), &Keymap::default()));
            assert_eq!(seen(&field), (row.into(), column));
        }
    }

    #[test]
    fn a_secret_is_drawn_as_dots() {
        let mut field = Field::masked();
        assert_eq!(seen(&field), ("name".into(), 0));
        field.input(&Input::Paste("sk-日本\n".into()), &Keymap::default());
        assert_eq!((field.text(), seen(&field)), ("sk-日本", ("•••••".into(), 5)));
    }
}
