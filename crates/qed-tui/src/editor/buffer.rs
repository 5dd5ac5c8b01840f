//! A text with a cursor, and the keys that edit it whatever its shape on the screen.

use std::collections::VecDeque;
use std::ops::Range;

use qed_term::{Action, Key, Keymap};
use unicode_segmentation::GraphemeCursor;

use super::text::{Text, Unit};

const MAX_UNDOS: usize = 1000;
const MAX_KILLS: usize = 32;

#[rustfmt::skip]
const ACTIONS: [Action; 17] = {
    use Action::*;
    [
        Undo, DeleteToLineEnd, DeleteToLineStart, DeleteWordBackward, DeleteWordForward, DeleteBackward, DeleteForward,
        Yank, YankPop, LineStart, LineEnd, WordLeft, WordRight, CursorLeft, CursorRight, JumpForward, JumpBackward,
    ]
};

#[derive(Clone, Default)]
pub struct Buffer {
    text: Text,
    /// Always between two graphemes.
    cursor: usize,
    undos: VecDeque<Undo>,
    /// The latest first.
    kills: VecDeque<Text>,
    last: Last,
    changed_from: Option<usize>,
}

#[derive(Clone)]
struct Undo {
    written: Range<usize>,
    erased: Text,
    cursor: usize,
}

/// What the next key may carry on with.
#[derive(Clone, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Typed,
    Killed,
    Yanked(Range<usize>),
    Jump(Action),
}

impl Buffer {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), cursor: text.len(), ..Self::default() }
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn end(&self) -> usize {
        self.text.shown().len()
    }

    pub fn before_cursor(&self) -> &str {
        &self.text.shown()[..self.cursor]
    }

    /// Whether the next key names a character to jump to.
    pub fn is_jumping(&self) -> bool {
        matches!(self.last, Last::Jump(_))
    }

    /// The first offset that was changed since the last call.
    pub fn take_change(&mut self) -> Option<usize> {
        self.changed_from.take()
    }

    /// An edit can join two graphemes, and then the cursor goes behind both.
    pub fn move_to(&mut self, at: usize) {
        let (shown, mut edge) = (self.text.shown(), GraphemeCursor::new(at, self.end(), true));
        self.cursor = match edge.is_boundary(shown, 0) {
            Ok(false) => edge.next_boundary(shown, 0).ok().flatten().unwrap_or(shown.len()),
            _ => at,
        };
        self.last = Last::Other;
    }

    /// One step to undo. Returns what was there.
    pub fn replace(&mut self, bytes: Range<usize>, new: &Text) -> Text {
        if bytes.is_empty() && new.shown().is_empty() {
            return Text::default();
        }
        let (written, cursor) = (bytes.start..bytes.start + new.shown().len(), self.cursor);
        let erased = self.splice(bytes, new);
        self.move_to(written.end);
        self.undos.truncate(MAX_UNDOS - 1);
        self.undos.push_front(Undo { written, erased: erased.clone(), cursor });
        erased
    }

    pub fn insert(&mut self, new: &Text) {
        self.replace(self.cursor..self.cursor, new);
    }

    /// Empties it for good. What was cut can still be put back.
    pub fn reset(&mut self) {
        *self = Self { kills: std::mem::take(&mut self.kills), changed_from: Some(0), ..Self::default() };
    }

    /// Returns whether the key was one that edits or moves.
    pub fn key(&mut self, key: Key, keys: &Keymap) -> bool {
        match (self.last.clone(), keys.find(key, &ACTIONS), key.text()) {
            (Last::Jump(way), _, Some(letter)) => self.jump(way, letter),
            (Last::Jump(_), None | Some(Action::JumpForward | Action::JumpBackward), _) => self.last = Last::Other,
            (_, Some(action), _) => self.act(action),
            (_, None, Some(letter)) => self.type_in(letter),
            (_, None, None) => return false,
        }
        true
    }

    pub fn act(&mut self, action: Action) {
        use Action::*;
        let (cursor, last) = (self.cursor, std::mem::take(&mut self.last));
        let shown = self.text.shown();
        let (behind, ahead) = (|| self.text.units(0..cursor).rev(), || self.text.units(cursor..shown.len()));
        let left = || behind().next().map_or(cursor, |unit| unit.bytes.start);
        let right = || ahead().next().map_or(cursor, |unit| unit.bytes.end);
        let line_start = || shown[..cursor].rfind('\n').map_or(0, |at| at + 1);
        let line_end = || shown[cursor..].find('\n').map_or(shown.len(), |at| cursor + at);
        let target = match action {
            CursorLeft | DeleteBackward => left(),
            CursorRight | DeleteForward => right(),
            WordLeft | DeleteWordBackward => cursor - word_length(behind()),
            WordRight | DeleteWordForward => cursor + word_length(ahead()),
            LineStart => line_start(),
            LineEnd => line_end(),
            // At the edge of a line, these take its break.
            DeleteToLineStart => line_start().min(left()),
            DeleteToLineEnd => line_end().max(right()),
            _ => cursor,
        };
        let between = cursor.min(target)..cursor.max(target);
        match (action, last) {
            (DeleteBackward | DeleteForward, _) => drop(self.replace(between, &Text::default())),
            (DeleteWordBackward | DeleteWordForward | DeleteToLineStart | DeleteToLineEnd, last) => {
                self.kill(between, last == Last::Killed);
            }
            (Yank, _) => self.yank(between),
            (YankPop, Last::Yanked(yanked)) => {
                self.kills.rotate_left(1);
                self.yank(yanked);
            }
            (Undo, _) => self.undo(),
            (JumpForward | JumpBackward, _) => self.last = Last::Jump(action),
            _ => self.move_to(target),
        }
    }

    fn splice(&mut self, bytes: Range<usize>, new: &Text) -> Text {
        self.changed_from = Some(bytes.start.min(self.changed_from.unwrap_or(usize::MAX)));
        self.text.splice(bytes, new)
    }

    /// A word is undone at once, with the space before it.
    fn type_in(&mut self, letter: char) {
        let (at, typed) = (self.cursor, Text::from(&*letter.encode_utf8(&mut [0; 4])));
        let goes_on = self.last == Last::Typed && !letter.is_whitespace();
        match self.undos.front_mut().filter(|undo| goes_on && undo.written.end == at) {
            Some(undo) => {
                undo.written.end += letter.len_utf8();
                self.splice(at..at, &typed);
                self.move_to(at + letter.len_utf8());
            }
            None => self.insert(&typed),
        }
        self.last = Last::Typed;
    }

    /// Cuts in a row are put back as one.
    fn kill(&mut self, bytes: Range<usize>, goes_on: bool) {
        if bytes.is_empty() && !goes_on {
            return;
        }
        let is_backward = bytes.start < self.cursor;
        let cut = self.replace(bytes, &Text::default());
        let earlier = self.kills.pop_front_if(|_| goes_on).unwrap_or_default();
        self.kills.push_front(if is_backward { cut.then(&earlier) } else { earlier.then(&cut) });
        self.kills.truncate(MAX_KILLS);
        self.last = Last::Killed;
    }

    fn yank(&mut self, bytes: Range<usize>) {
        let Some(cut) = self.kills.front().cloned() else { return };
        self.replace(bytes.clone(), &cut);
        self.last = Last::Yanked(bytes.start..bytes.start + cut.shown().len());
    }

    fn undo(&mut self) {
        let Some(Undo { written, erased, cursor }) = self.undos.pop_front() else { return };
        self.splice(written, &erased);
        self.move_to(cursor);
    }

    fn jump(&mut self, way: Action, letter: char) {
        let is_it = |unit: &Unit| !unit.is_chip && unit.face.starts_with(letter);
        let found = match way {
            Action::JumpForward => self.text.units(self.cursor..self.end()).skip(1).find(is_it),
            _ => self.text.units(0..self.cursor).rfind(is_it),
        };
        self.move_to(found.map_or(self.cursor, |unit| unit.bytes.start));
    }
}

/// The bytes of any spaces, and then of a run of letters, a run of punctuation, a chip or a line break.
fn word_length<'a>(units: impl Iterator<Item = Unit<'a>>) -> usize {
    let (mut length, mut of_letters) = (0, None);
    for unit in units {
        let is_letter = unit.face.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
        match of_letters {
            None if unit.is_chip || (length == 0 && unit.face == "\n") => return length + unit.bytes.len(),
            _ if unit.is_chip || unit.face == "\n" => break,
            None if unit.face.trim().is_empty() => {}
            None => of_letters = Some(is_letter),
            Some(of_letters) if of_letters != is_letter || unit.face.trim().is_empty() => break,
            Some(_) => {}
        }
        length += unit.bytes.len();
    }
    length
}
