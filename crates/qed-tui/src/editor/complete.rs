//! Opens and closes the editor's menu, and puts what was chosen into the draft.

use qed_term::{Action, Input, Key};

use super::menu::{Kind, Menu, escaped};
use super::{Awaited, Editor, restored};
use crate::desk::Desk;

const MENU_ACTIONS: [Action; 7] = {
    use Action::*;
    [Cancel, Confirm, Complete, SelectUp, SelectDown, SelectPageUp, SelectPageDown]
};

impl Editor {
    /// What the key does to the menu, if one is in sight.
    pub(super) fn menu_action(&self, key: Key, desk: &Desk) -> Option<Action> {
        self.menu.as_ref().filter(|menu| !menu.items.is_empty() || menu.is_pending || menu.kind == Kind::History)?;
        desk.keys.find(key, &MENU_ACTIONS).filter(|_| !desk.keys.is(key, Action::ClearDraft))
    }

    pub(super) fn use_menu(&mut self, key: Key, action: Action, desk: &mut Desk) {
        let Some(menu) = &mut self.menu else { return };
        match action {
            Action::Cancel => self.menu = None,
            Action::Confirm | Action::Complete if menu.is_pending => {
                self.held.push_front(Input::Key(key));
                self.awaited = Some(Awaited::Files { completes: false });
            }
            Action::Confirm | Action::Complete => self.choose(action == Action::Confirm, desk),
            _ => drop(menu.input(&Input::Key(key), desk)),
        }
    }

    pub(super) fn open_menu(&mut self, kind: Kind, desk: &Desk) {
        let past = if kind == Kind::History { self.history.entries(desk) } else { &[] };
        self.menu = Menu::new(kind, past, desk).following(self.buffer.before_cursor(), desk);
    }

    /// After an edit, the menu follows the word at the cursor, and `/` or `@` opens one.
    pub(super) fn suggest(&mut self, desk: &Desk) {
        let before = self.buffer.before_cursor();
        let is_same_word = |menu: &Menu| menu.kind.query(before).is_some_and(|(start, _)| start == menu.start);
        self.menu = self.menu.take().filter(is_same_word).and_then(|menu| menu.following(before, desk));
        if let (None, Some(kind)) = (&self.menu, self.prompted_kind()) {
            self.open_menu(kind, desk);
        }
    }

    /// Tab, with no menu in sight.
    pub(super) fn complete(&mut self, desk: &Desk) {
        // A slash that starts no command starts a path.
        let kind = self.prompted_kind().filter(|kind| *kind == Kind::Mention || self.menu.is_none());
        self.open_menu(kind.unwrap_or(Kind::Path), desk);
        if kind.is_none() && self.menu.is_some() {
            self.awaited = Some(Awaited::Files { completes: true });
        }
    }

    /// Writes as much of a path as is certain.
    pub(super) fn complete_found(&mut self, desk: &mut Desk) {
        let Some(menu) = &self.menu else { return };
        match (menu.items.len(), menu.common_start()) {
            (0, _) => self.menu = None,
            (1, _) => self.choose(false, desk),
            (_, common) if common.len() > menu.query.len() => {
                self.buffer.replace(menu.start..self.buffer.cursor(), &escaped(common).as_str().into());
                self.suggest(desk);
            }
            _ => {}
        }
    }

    fn prompted_kind(&self) -> Option<Kind> {
        let is_prompted = |kind: &Kind| kind.query(self.buffer.before_cursor()).is_some();
        [Kind::Command, Kind::Model, Kind::Level, Kind::Mention].into_iter().find(is_prompted)
    }

    /// Enter also sends a line that was whole already, or a command that needs no more.
    fn choose(&mut self, is_enter: bool, desk: &mut Desk) {
        let Some(menu) = self.menu.take() else { return };
        let Some(item) = menu.selected() else { return };
        // A model needs no provider.
        let short = item.split_once('/').filter(|_| menu.kind == Kind::Model).map_or(&*item, |(_, id)| id);
        let is_typed = [&*item, short].iter().any(|name| name.eq_ignore_ascii_case(&menu.query));
        let is_at_end = self.buffer.cursor() == self.buffer.end();
        let goes_on = item.ends_with('/') && !(is_typed && menu.kind == Kind::Mention);
        let written = match menu.kind {
            Kind::History => return drop(self.buffer.replace(0..self.buffer.end(), &restored(item))),
            _ if is_enter && is_typed => return self.send(false, desk),
            Kind::Command => format!("/{item} "),
            Kind::Mention if goes_on => format!("@{}", escaped(&item)),
            _ if goes_on => escaped(&item),
            _ if self.shell_mode().is_some() => escaped(&item) + " ",
            _ if item.contains(' ') => format!("\"{item}\" "),
            _ => format!("{item} "),
        };
        self.buffer.replace(menu.start..self.buffer.cursor(), &written.as_str().into());
        let needs_words = |usage: &str| !usage.is_empty() && !usage.starts_with('[');
        let is_whole =
            desk.loaded.commands.iter().any(|command| *command.name == *item && !needs_words(&command.usage));
        match menu.kind {
            Kind::Command if is_enter && is_whole && is_at_end => self.send(false, desk),
            Kind::Mention if goes_on => self.menu = menu.following(self.buffer.before_cursor(), desk),
            _ => {}
        }
    }
}
