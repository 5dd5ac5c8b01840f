//! Where the person types.

mod buffer;
mod complete;
mod draw;
mod files;
mod history;
mod images;
mod menu;
mod outside;
mod paste;
#[cfg(test)]
mod tests;
mod text;
mod wrap;

use std::collections::VecDeque;
use std::sync::Arc;

use qed_draw::Panel;
use qed_link::{Order, Page, Reported};
use qed_llm::{Message, Part};
use qed_term::{Action, Input, Key};
use tokio::sync::oneshot;

pub use self::buffer::Buffer;
use self::history::History;
use self::menu::{Kind, Menu};
pub use self::outside::edit_outside;
use self::paste::Attaching;
use self::text::Text;
pub use self::text::Unit;
pub use self::wrap::Wrap;
use crate::clipboard::Pasted;
use crate::desk::{Component, Desk, Effect};

#[rustfmt::skip]
const ACTIONS: [Action; 12] = {
    use Action::*;
    [
        HistoryPrevious, HistoryNext, HistorySearch, Complete, NewLine, Submit, FollowUp, PasteImage, CursorUp,
        CursorDown, EditorPageUp, EditorPageDown,
    ]
};

#[derive(Default)]
pub struct Editor {
    buffer: Buffer,
    wrap: Wrap,
    menu: Option<Menu>,
    /// The queries of menus, which may have closed since.
    asked: Vec<u64>,
    history: History,
    /// Which earlier prompt is shown, and the draft that it took the place of.
    recalled: Option<(usize, Text)>,
    awaited: Option<Awaited>,
    /// What was typed meanwhile, so that keys take effect in the order in which they were pressed.
    held: VecDeque<Input>,
}

enum Awaited {
    Files { completes: bool },
    Clipboard(oneshot::Receiver<Result<Pasted, &'static str>>),
    Attachment(Attaching),
}

impl Editor {
    /// Whether the input is its own although the application has a use for it too, as Escape is while a list is open.
    pub fn claims(&self, input: &Input, desk: &Desk) -> bool {
        let Input::Key(key) = *input else { return false };
        self.buffer.is_jumping()
            || self.menu_action(key, desk).is_some()
            || desk.keys.find(key, &[Action::HistoryPrevious, Action::HistoryNext]).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.end() == 0 && self.awaited.is_none()
    }

    /// With every chip written out.
    pub fn text(&self) -> String {
        self.buffer.text().pieces().collect()
    }

    /// It can be undone.
    pub fn clear(&mut self) {
        (self.awaited, self.held) = Default::default();
        self.replace("");
    }

    pub fn replace(&mut self, text: &str) {
        (self.menu, self.recalled) = (None, None);
        // A text that comes back as it left keeps its chips.
        if text.trim_end_matches('\n') != self.text().trim_end_matches('\n') || text.is_empty() {
            self.buffer.replace(0..self.buffer.end(), &restored(text.replace("\r\n", "\n").into()));
        }
    }

    pub fn prepend(&mut self, text: &str) {
        (self.menu, self.recalled) = (None, None);
        let gap = if self.buffer.end() == 0 || text.ends_with(char::is_whitespace) { "" } else { "\n\n" };
        self.buffer.replace(0..0, &restored(text.into()).then(&gap.into()));
        self.buffer.move_to(self.buffer.end());
    }

    /// Adds a session's prompts to the history.
    pub fn remember(&mut self, page: &Page) {
        self.recalled = None;
        for message in &page.messages {
            if let Message::User(prompt) = &**message {
                self.history.remember(Part::join(&prompt.content).into());
            }
        }
    }

    /// What to call the line, if it is one for the shell.
    fn shell_mode(&self) -> Option<&'static str> {
        let mut letters = self.buffer.text().pieces().flat_map(str::chars);
        letters.next().filter(|first| *first == '!')?;
        Some(if letters.next() == Some('!') { "shell, unseen by the model" } else { "shell" })
    }

    fn work_off_held(&mut self, desk: &mut Desk) {
        while let Some(input) = self.held.pop_front_if(|_| self.awaited.is_none()) {
            self.input(&input, desk);
        }
    }

    fn key(&mut self, key: Key, desk: &mut Desk) -> bool {
        use Action::*;
        let page = (desk.look.height / 3).max(1).cast_signed();
        if let Some(action) = self.menu_action(key, desk).filter(|_| !self.buffer.is_jumping()) {
            self.use_menu(key, action, desk);
            return true;
        }
        match desk.keys.find(key, &ACTIONS).filter(|_| !self.buffer.is_jumping()) {
            Some(HistoryPrevious) => self.recall(-1, desk),
            Some(HistoryNext) => self.recall(1, desk),
            Some(HistorySearch) => match &mut self.menu {
                Some(menu) if menu.kind == Kind::History => menu.select_next(),
                _ => self.open_menu(Kind::History, desk),
            },
            Some(Complete) => self.complete(desk),
            Some(PasteImage) => self.ask_clipboard(desk),
            Some(NewLine) => self.edit(desk, |buffer, _| buffer.insert(&"\n".into())),
            Some(Submit) if self.buffer.before_cursor().ends_with('\\') => self.edit(desk, |buffer, _| {
                buffer.replace(buffer.cursor() - 1..buffer.cursor(), &"\n".into());
            }),
            Some(action @ (Submit | FollowUp)) => self.send(action == FollowUp, desk),
            Some(CursorUp) => self.step(-1, desk),
            Some(CursorDown) => self.step(1, desk),
            Some(action) => self.edit(desk, |buffer, wrap| {
                wrap.step(buffer, if action == EditorPageUp { -page } else { page });
            }),
            None => return self.edit(desk, |buffer, _| buffer.key(key, &desk.keys)),
        }
        true
    }

    /// The menu follows a change, and closes when the cursor leaves its word.
    fn edit<T>(&mut self, desk: &Desk, change: impl FnOnce(&mut Buffer, &mut Wrap) -> T) -> T {
        let cursor = self.buffer.cursor();
        let outcome = change(&mut self.buffer, &mut self.wrap);
        if self.wrap.follow(&mut self.buffer) {
            self.recalled = None;
            self.suggest(desk);
        } else if self.buffer.cursor() != cursor {
            self.menu.take_if(|menu| menu.kind != Kind::History);
        }
        outcome
    }

    /// Past the first or last row is the edge of the draft, and past that the history.
    fn step(&mut self, rows: isize, desk: &Desk) {
        let edge = if rows < 0 { 0 } else { self.buffer.end() };
        self.menu = None;
        match self.wrap.step(&mut self.buffer, rows) {
            true => {}
            false if self.recalled.is_some() || self.buffer.cursor() == edge => self.recall(rows, desk),
            false => self.buffer.move_to(edge),
        }
    }

    fn recall(&mut self, step: isize, desk: &Desk) {
        let entries = self.history.entries(desk);
        let from = self.recalled.as_ref().map_or(entries.len(), |(index, _)| *index);
        let Some(to) = from.checked_add_signed(step).filter(|to| *to <= entries.len()) else { return };
        let draft = self.recalled.take().map_or_else(|| self.buffer.text().clone(), |(_, draft)| draft);
        let entry = entries.get(to).cloned().map(restored);
        self.buffer.replace(0..self.buffer.end(), entry.as_ref().unwrap_or(&draft));
        (self.menu, self.recalled) = (None, entry.map(|_| (to, draft)));
        self.wrap.follow(&mut self.buffer);
        // From the first row, the same key goes on to the prompt before.
        if step < 0 && self.wrap.step(&mut self.buffer, -1) {
            self.buffer.move_to(0);
        }
    }

    fn send(&mut self, follows_up: bool, desk: &mut Desk) {
        let mut text = self.text();
        text.truncate(text.trim_end().len());
        self.buffer.reset();
        (self.menu, self.recalled) = (None, None);
        if text.is_empty() {
            return;
        }
        if let Err(error) = self.history.add(&text, desk) {
            desk.flash(format!("The history was not saved: {error}"));
        }
        desk.push(Effect::Order(Order::Send { text, follows_up }));
    }
}

impl Component for Editor {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        self.wrap.follow(&mut self.buffer);
        self.menu.iter_mut().for_each(|menu| menu.update(desk));
        match input {
            Input::Key(_) | Input::Paste(_) if self.awaited.is_some() => self.held.push_back(input.clone()),
            Input::Key(key) => {
                let is_taken = self.key(*key, desk);
                self.asked.extend(self.menu.as_mut().and_then(|menu| menu.ask(desk)));
                return is_taken;
            }
            Input::Paste(text) => {
                self.paste(text, desk);
                self.recalled = None;
                // A paste that ends in a mention or a slash asks for no menu.
                self.menu = self.menu.take().and_then(|menu| menu.following(self.buffer.before_cursor(), desk));
            }
            _ => return false,
        }
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        if self.asked.extract_if(.., |asked| *asked == id).count() > 0 {
            if let (Some(menu), Ok(report)) = (self.menu.as_mut().filter(|menu| menu.asked == Some(id)), reported) {
                menu.answered(&report.data);
            }
            return true;
        }
        let is_answered = |awaited: &mut Awaited| matches!(awaited, Awaited::Attachment(image) if image.query == id);
        let Some(Awaited::Attachment(image)) = self.awaited.take_if(is_answered) else { return false };
        self.attached(image, reported, desk);
        self.work_off_held(desk);
        true
    }

    fn wake(&mut self, desk: &mut Desk) {
        self.menu.iter_mut().for_each(|menu| menu.update(desk));
        match self.awaited.take() {
            Some(Awaited::Files { completes }) if self.menu.as_ref().is_none_or(|menu| !menu.is_pending) => {
                if completes {
                    self.complete_found(desk);
                }
            }
            Some(Awaited::Clipboard(mut told)) => match told.try_recv() {
                Ok(pasted) => self.paste_clipboard(pasted, desk),
                Err(_) => self.awaited = Some(Awaited::Clipboard(told)),
            },
            still => self.awaited = still,
        }
        self.work_off_held(desk);
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        self.menu.iter_mut().for_each(|menu| menu.update(desk));
        self.panel(height, desk)
    }
}

/// A text that was written before is to be edited again, so only a very long one becomes a chip.
fn restored(text: Arc<str>) -> Text {
    Text::folded(text, 400, 20_000)
}
