//! Picks the models to cycle through, and their order. A change holds until qed ends, unless it is saved.

use qed_draw::style::{CAUTION, DIM, GOOD, PLAIN};
use qed_draw::{Line, Panel};
use qed_link::Reported;
use qed_term::{Action, Input};
use serde_json::Value;

use super::models::Catalogue;
use super::{Picker, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, hint};

pub struct Scope {
    catalogue: Catalogue,
    picker: Picker,
    /// Until the scope in force is known, nothing can be changed.
    awaited: Option<u64>,
    /// The ticked ones are cycled through in this order.
    entries: Vec<Entry>,
    is_changed: bool,
}

struct Entry {
    name: String,
    /// Such as `:high`.
    level: String,
    is_ticked: bool,
}

impl Scope {
    pub fn new(desk: &mut Desk) -> Self {
        let (awaited, catalogue) = (Some(desk.query("scoped-models", &[], &[])), Catalogue::ask(desk));
        Self { catalogue, picker: Picker::searching(), awaited, entries: Vec::new(), is_changed: false }
    }

    fn refill(&mut self) {
        self.picker.fill(self.entries.iter().map(|entry| entry.name.clone()).collect());
    }

    /// A pattern that matches nothing today is kept as it is.
    fn take_scope(&mut self, data: &Value) {
        let list = |key: &str| data[key].as_array().into_iter().flatten();
        let ticked = |name: &Value, level: &Value| {
            let level = level.as_str().map(|level| format!(":{level}")).unwrap_or_default();
            Some(Entry { name: name.as_str()?.into(), level, is_ticked: true })
        };
        let models = list("models").filter_map(|model| ticked(&model["model"], &model["thinking"]));
        self.entries = models.chain(list("unmatched").filter_map(|pattern| ticked(pattern, &Value::Null))).collect();
    }

    fn change(&mut self, action: Action, selected: usize) {
        let provider = |entry: &Entry| entry.name.split('/').next().map(String::from);
        let entries = &mut self.entries;
        let concerned = match action {
            Action::Confirm => vec![selected],
            Action::ToggleProvider => {
                Vec::from_iter((0..entries.len()).filter(|it| provider(&entries[*it]) == provider(&entries[selected])))
            }
            Action::EnableAll | Action::ClearAll => self.picker.matches().to_vec(),
            _ => {
                let other = if action == Action::MoveUp { selected.saturating_sub(1) } else { selected + 1 };
                let other = other.min(entries.len() - 1);
                entries.swap(selected, other);
                Vec::new()
            }
        };
        let ticks = match action {
            Action::ClearAll => false,
            _ => action == Action::EnableAll || concerned.iter().any(|index| !entries[*index].is_ticked),
        };
        concerned.into_iter().for_each(|index| entries[index].is_ticked = ticks);
        self.is_changed = true;
        self.refill();
    }

    fn close(&self, saves: bool, desk: &mut Desk) {
        let ticked = self.entries.iter().filter(|entry| entry.is_ticked);
        let patterns = Vec::from_iter(ticked.map(|entry| format!("{}{}", entry.name, entry.level)));
        // Untouched, the scope keeps its wildcards.
        let words = Vec::from_iter(patterns.iter().filter(|_| self.is_changed).map(String::as_str));
        let flags = [(self.is_changed && words.is_empty()).then_some("--all"), saves.then_some("--save")];
        if saves || self.is_changed {
            desk.query("scoped-models", &words, &Vec::from_iter(flags.into_iter().flatten()));
        }
        desk.push(Effect::Close);
    }
}

impl Component for Scope {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        use Action::{Cancel, ClearAll, Confirm, EnableAll, MoveDown, MoveUp, SaveModels, ToggleProvider};
        let actions = [Cancel, SaveModels, Confirm, EnableAll, ClearAll, ToggleProvider, MoveUp, MoveDown];
        match (pressed(input, &actions, desk), self.picker.selected()) {
            (Some(action @ (Cancel | SaveModels)), _) => self.close(action == SaveModels, desk),
            (Some(action), Some(selected)) => self.change(action, selected),
            _ => return self.picker.input(input, &desk.keys),
        }
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        match reported {
            Ok(report) if self.awaited.take_if(|awaited| *awaited == id).is_some() => self.take_scope(&report.data),
            _ if self.catalogue.answered(id, reported, desk) => {}
            _ => return false,
        }
        if self.awaited.is_none() {
            let has = std::collections::HashSet::<_>::from_iter(self.entries.iter().map(|entry| entry.name.clone()));
            let more = self.catalogue.models.iter().map(|model| model.reference()).filter(|name| !has.contains(name));
            self.entries.extend(more.map(|name| Entry { name, level: String::new(), is_ticked: false }));
            self.refill();
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let room = Frame::room(height, desk);
        let mut body = self.picker.draw(room, |index, width| {
            let Entry { name, level, is_ticked } = &self.entries[index];
            let mark = if *is_ticked { Line::new("[x] ", GOOD) } else { Line::new("[ ] ", DIM) };
            mark.then(&Line::new(name, PLAIN).with(level, DIM).cut_start(width.saturating_sub(4)))
        });
        body.append(self.catalogue.fault(room.0));
        let note = match self.entries.iter().filter(|entry| entry.is_ticked).count() {
            0 => Line::new("all", DIM),
            count => Line::new(&format!("{count} of {}", self.entries.len()), DIM),
        };
        let note = self.catalogue.note(note.with(if self.is_changed { ", unsaved" } else { "" }, CAUTION));
        let hints = [
            (Action::Confirm, "tick"),
            (Action::SaveModels, "save"),
            (Action::Cancel, "done"),
            (Action::EnableAll, "all"),
            (Action::ClearAll, "none"),
            (Action::MoveUp, "earlier"),
            (Action::ToggleProvider, "provider"),
            (Action::MoveDown, "later"),
        ];
        let hints = hints.map(|(action, meaning)| hint(action, meaning, desk));
        Frame { note, ..Frame::new("Models to cycle through", hints) }.around(body, desk)
    }
}
