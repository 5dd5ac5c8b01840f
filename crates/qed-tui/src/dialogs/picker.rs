//! A list that narrows as the person types. Its owner keeps the items.

use qed_draw::style::{ACCENT, DIM};
use qed_draw::{Line, Panel};
use qed_term::{Input, Keymap};

use crate::widgets::{Field, List, rank};

/// A longer list scrolls, so that the conversation stays in sight.
const MAX_ROWS: usize = 14;
/// A list that can be taken in at a glance shows no search until something is typed.
const GLANCE: usize = 8;
/// One as short as a yes or no has none, so that stray keys cannot select an answer.
const FEW: usize = 3;

#[derive(Default)]
pub struct Picker {
    query: Option<Field>,
    /// Whether the search shows while it is empty.
    invites: bool,
    list: List,
    texts: Vec<String>,
    matches: Vec<usize>,
}

impl Picker {
    /// Each item is found by its text.
    pub fn new(texts: Vec<String>) -> Self {
        let mut picker =
            Self { query: (texts.len() > FEW).then(Field::default), invites: texts.len() > GLANCE, ..Self::default() };
        picker.fill(texts);
        picker
    }

    /// For items that are yet to come.
    pub fn searching() -> Self {
        Self { query: Some(Field::default()), invites: true, ..Self::default() }
    }

    /// The selection stays with its text.
    pub fn fill(&mut self, texts: Vec<String>) {
        let kept = self.selected().and_then(|old| texts.iter().position(|text| *text == self.texts[old]));
        (self.matches, self.texts) = (rank(self.query(), &texts), texts);
        self.select(kept);
    }

    pub fn query(&self) -> &str {
        self.query.as_ref().map_or("", |query| query.text())
    }

    pub fn matches(&self) -> &[usize] {
        &self.matches
    }

    pub fn selected(&self) -> Option<usize> {
        self.matches.get(self.list.selected).copied()
    }

    /// That item, or else the first.
    pub fn select(&mut self, item: Option<usize>) {
        self.list.selected = self.matches.iter().position(|index| Some(*index) == item).unwrap_or(0);
    }

    pub fn input(&mut self, input: &Input, keys: &Keymap) -> bool {
        if self.list.input(input, self.matches.len(), keys) {
            return true;
        }
        let before = self.query().to_owned();
        let is_taken = self.query.as_mut().is_some_and(|query| query.input(input, keys));
        if self.query() != before {
            (self.matches, self.list.selected) = (rank(self.query(), &self.texts), 0);
        }
        is_taken
    }

    /// Where the selection is, if the list is long.
    pub fn note(&self) -> Line {
        let place = self.selected().filter(|_| self.texts.len() > GLANCE);
        place.map_or_else(Line::default, |_| {
            Line::new(&format!("{}/{}", self.list.selected + 1, self.matches.len()), DIM)
        })
    }

    /// As tall whatever is typed. `item` gets an index and the width that it may fill.
    pub fn draw(&mut self, (width, height): (usize, usize), item: impl Fn(usize, usize) -> Line) -> Panel {
        let shows_search = self.invites || !self.query().is_empty();
        let label = Line::new("Find: ", ACCENT);
        let search = |query: &Field| query.draw("a few letters", width.saturating_sub(label.width())).behind(&label);
        let mut panel = self.query.as_ref().filter(|_| shows_search).map(search).unwrap_or_default();
        let height = height.saturating_sub(panel.rows.len()).min(self.texts.len()).clamp(1, MAX_ROWS);
        let matches = &self.matches;
        let mut rows = self.list.rows(matches.len(), (width, height), |index, width| item(matches[index], width));
        rows.extend((matches.is_empty() && !self.texts.is_empty()).then(|| Line::new("  Nothing matches", DIM)));
        rows.resize(height, Line::default());
        panel.append(rows);
        panel
    }
}
