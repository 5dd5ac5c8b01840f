//! What every component may look at, and how it asks for things to happen.

use std::sync::Arc;

use qed_agent::{Arguments, Document};
use qed_config::{Dirs, Settings};
use qed_draw::{Look, Panel};
use qed_link::{Loaded, Order, Reported, Status};
use qed_term::{Input, Keymap};
use tokio::sync::Notify;

use crate::themes::Themes;

/// The editor or a dialog: it takes keys, and turns a size into rows.
pub trait Component {
    /// Returns whether the input was for it.
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool;

    /// The host has answered a [`Desk::query`], perhaps another component's. Returns whether it was this one's.
    fn answered(&mut self, _id: u64, _reported: &Reported, _desk: &mut Desk) -> bool {
        false
    }

    /// [`Desk::waker`] was notified, perhaps for another component.
    fn wake(&mut self, _desk: &mut Desk) {}

    /// At most `height` rows.
    fn draw(&mut self, height: usize, desk: &Desk) -> Panel;
}

pub struct Desk {
    pub look: Look,
    pub keys: Keymap,
    pub themes: Themes,
    pub dirs: Dirs,
    /// Whether anything may be kept on disk.
    pub saves: bool,
    pub loaded: Loaded,
    pub status: Status,
    pub is_busy: bool,
    /// For work on another thread to say that it has something to show.
    pub waker: Arc<Notify>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) queries: u64,
}

pub enum Effect {
    Order(Order),
    /// As if it had been typed and sent.
    Run(String),
    Open(Box<dyn Component>),
    /// Closes the dialog on top.
    Close,
    /// Goes to the editor, though a dialog is open.
    Type(Input),
    /// A few words above the editor, for a moment.
    Flash(String),
    /// Stays in the transcript.
    Warn(String),
    /// A control sequence that draws nothing.
    Write(String),
    Title(String),
    /// The mark in the terminal's tab that work is going on.
    Progress(bool),
    /// Hands the terminal to the user's editor, with the draft.
    EditDraft,
    /// The same with a document, which then answers the question with this id.
    EditAnswer(u64, Document),
    Suspend,
    /// To an extension.
    LendTerminal,
    Quit,
}

impl Desk {
    pub fn settings(&self) -> &Settings {
        &self.loaded.settings
    }

    /// Happens once the input in hand has been dealt with.
    pub fn push(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn open(&mut self, dialog: impl Component + 'static) {
        self.push(Effect::Open(Box::new(dialog)));
    }

    pub fn flash(&mut self, text: impl Into<String>) {
        self.push(Effect::Flash(text.into()));
    }

    /// Runs a slash command for its data, also during a run. An answer that no component takes is flashed.
    pub fn query(&mut self, name: &str, words: &[&str], flags: &[&str]) -> u64 {
        let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        self.queries += 1;
        let arguments = Arguments { words: owned(words), flags: owned(flags) };
        self.push(Effect::Order(Order::Query { id: self.queries, name: name.to_owned(), arguments }));
        self.queries
    }
}
