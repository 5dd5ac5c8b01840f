//! Picks a session to go on with, and tidies the others.

mod catalog;
mod changes;
mod draw;
mod preview;
mod view;

use std::collections::BTreeSet;

use qed_draw::style::BAD;
use qed_draw::{Line, Panel};
use qed_link::Reported;
use qed_term::Action::{self, *};
use qed_term::{Code, Input};

use self::catalog::Catalog;
use self::changes::{Change, Changes};
use self::preview::Preview;
use self::view::View;
use super::history::History;
use crate::desk::{Component, Desk, Effect};
use crate::dialogs::{Pager, Scroll, pressed};
use crate::widgets::{Field, List};

#[rustfmt::skip]
const KEYS: [(Action, &str); 18] = [
    (Confirm, "Go on with the session"), (PreviewSession, "Read it"), (RenameSession, "Rename it"),
    (ArchiveSession, "Archive or restore it, or the marked ones"), (DeleteSession, "Twice: move them to the trash"),
    (DeleteSessionIfNoQuery, "The same, if nothing is typed"), (Undo, "Take back the last change"),
    (MarkSession, "Mark"), (MarkUp, "Mark, and go up"), (MarkDown, "Mark, and go down"),
    (Complete, "This directory, or all"), (NextShelf, "Active, archived or all"),
    (SearchTranscripts, "Search what was said too"), (ToggleNamed, "Only named sessions"),
    (ToggleSort, "Best match, newest or largest first"), (TogglePath, "Show the files"), (SessionKeys, "These keys"),
    (Cancel, "Clear the marks, then the search, then close"),
];

#[derive(Default)]
enum Mode {
    #[default]
    Browsing,
    Renaming(usize, Box<Field>),
    /// Waits for the second press.
    Deleting(Vec<usize>),
}

#[derive(Default)]
pub struct Picker {
    catalog: Catalog,
    view: View,
    query: Field,
    /// Rows of the catalog.
    shown: Vec<usize>,
    marked: BTreeSet<usize>,
    list: List,
    scroll: Scroll,
    mode: Mode,
    changes: Changes,
    preview: Preview,
    resuming: Option<u64>,
    message: Line,
}

impl Picker {
    pub fn new(desk: &mut Desk) -> Self {
        let mut picker = Self::default();
        picker.refresh(desk);
        picker
    }

    fn selected(&self) -> Option<usize> {
        self.shown.get(self.list.selected).copied()
    }

    /// A selection that has been moved from the top stays with its session.
    fn refresh(&mut self, desk: &mut Desk) {
        let (query, selected) = (self.query.text().trim(), self.selected().filter(|_| self.list.selected > 0));
        self.catalog.want(self.view.is_everywhere, if self.view.searches_text { query } else { "" }, desk);
        self.shown = self.view.shown(&self.catalog, query);
        let kept = selected.and_then(|selected| self.shown.iter().position(|index| *index == selected));
        self.list.selected = kept.unwrap_or(self.list.selected.min(self.shown.len().saturating_sub(1)));
        // Nothing out of sight is acted on.
        self.marked = self.shown.iter().copied().filter(|index| self.marked.contains(index)).collect();
    }

    fn targets(&self) -> Vec<usize> {
        if self.marked.is_empty() { Vec::from_iter(self.selected()) } else { self.marked.iter().copied().collect() }
    }

    fn change(&mut self, changes: impl IntoIterator<Item = (usize, Change)>, desk: &mut Desk) {
        self.changes.make(changes.into_iter().collect(), &self.catalog, desk);
        self.marked.clear();
    }

    fn browse(&mut self, input: &Input, desk: &mut Desk) -> bool {
        // Once something is typed, the keys that edit it are the field's.
        let is_typing = !self.query.text().is_empty();
        let edits = matches!(input, Input::Key(key) if key.text().is_some() || key.code == Code::Right);
        let action = pressed(input, &KEYS.map(|(action, _)| action), desk)
            .filter(|action| !(is_typing && (edits || *action == DeleteSessionIfNoQuery)));
        if let Some(action) = action {
            self.act(action, desk);
        } else if !self.list.input(input, self.shown.len(), &desk.keys) {
            let before = self.query.text().to_owned();
            if !self.query.input(input, &desk.keys) {
                return false;
            }
            if self.query.text() != before {
                self.list.selected = 0;
                self.refresh(desk);
            }
        }
        true
    }

    fn act(&mut self, action: Action, desk: &mut Desk) {
        let selected = self.selected().map(|index| (index, &self.catalog.rows[index]));
        match (action, selected) {
            (Confirm, Some((_, row))) if desk.is_busy => {
                desk.effects.extend([Effect::Close, Effect::Run(format!("/resume {}", row.summary.id))]);
            }
            (Confirm, Some((_, row))) if self.resuming.is_none() => {
                self.resuming = Some(desk.query("resume", &[&row.file()], &[]));
            }
            (PreviewSession, Some((_, row))) => {
                let history = History::new(&row.title, Some(&row.file()), desk);
                desk.open(history);
            }
            (RenameSession, Some((index, row))) => {
                self.mode = Mode::Renaming(index, Field::new(row.summary.name.as_deref().unwrap_or_default()).into());
            }
            (DeleteSession | DeleteSessionIfNoQuery, Some(_)) => self.mode = Mode::Deleting(self.targets()),
            (ArchiveSession, _) => {
                let (rows, mut targets) = (&self.catalog.rows, self.targets());
                let restores = targets.iter().all(|index| rows[*index].is_archived);
                targets.retain(|index| rows[*index].is_archived == restores);
                let change = if restores { Change::Restore } else { Change::Archive };
                self.change(targets.into_iter().map(|index| (index, change.clone())), desk);
            }
            (Undo, _) => self.changes.undo(&self.catalog, desk),
            (MarkSession, Some((index, _))) => _ = self.marked.remove(&index) || self.marked.insert(index),
            (MarkUp | MarkDown, Some((index, _))) => {
                let step = if action == MarkUp { -1 } else { 1 };
                self.list.selected = self.list.selected.saturating_add_signed(step).min(self.shown.len() - 1);
                self.marked.extend([index, self.shown[self.list.selected]]);
            }
            (SessionKeys, _) => {
                let rows = draw::keys(&KEYS, desk);
                desk.open(Pager::new("Keys", move |look| rows(look.width)));
            }
            (Cancel, _) if !self.marked.is_empty() => self.marked.clear(),
            (Cancel, _) if self.query.text().is_empty() => desk.push(Effect::Close),
            _ => self.change_view(action, desk),
        }
    }

    fn change_view(&mut self, action: Action, desk: &mut Desk) {
        let view = &mut self.view;
        match action {
            Cancel => self.query = Field::default(),
            Complete => view.is_everywhere ^= true,
            NextShelf => view.next_shelf(),
            SearchTranscripts => view.searches_text ^= true,
            ToggleNamed => view.only_named ^= true,
            ToggleSort => view.next_order(),
            TogglePath => view.shows_paths ^= true,
            _ => return,
        }
        self.refresh(desk);
    }

    fn follow_selection(&mut self, desk: &mut Desk) {
        if let Some(index) = self.selected() {
            self.preview.want(index, &self.catalog.rows[index], desk);
        }
    }
}

impl Component for Picker {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        self.message = Line::default();
        let decision = pressed(input, &[Confirm, Cancel, DeleteSession, DeleteSessionIfNoQuery], desk);
        match (std::mem::take(&mut self.mode), decision) {
            (Mode::Browsing, _) => _ = self.browse(input, desk),
            (_, Some(Cancel)) | (Mode::Deleting(_), None) => {}
            (Mode::Deleting(targets), _) => self.change(targets.into_iter().map(|index| (index, Change::Delete)), desk),
            (Mode::Renaming(index, name), Some(Confirm)) => {
                self.change([(index, Change::Rename(name.text().into()))], desk)
            }
            (Mode::Renaming(index, mut name), _) => {
                name.input(input, &desk.keys);
                self.mode = Mode::Renaming(index, name);
            }
        }
        self.follow_selection(desk);
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        if self.resuming.take_if(|asked| *asked == id).is_some() {
            match reported {
                Ok(_) => desk.push(Effect::Close),
                Err(fault) => self.message = Line::new(fault, BAD),
            }
        } else if let Some(added) = self.catalog.answered(id, reported, desk) {
            added.unwrap_or_else(|fault| self.message = Line::new(&fault, BAD));
            self.refresh(desk);
        } else if let Some(message) = self.changes.answered(id, reported, &mut self.catalog) {
            self.message = message;
            if self.changes.is_idle() {
                self.refresh(desk);
            }
        } else if !self.preview.answered(id, reported) {
            return false;
        }
        self.follow_selection(desk);
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        self.panel(height, desk)
    }
}
