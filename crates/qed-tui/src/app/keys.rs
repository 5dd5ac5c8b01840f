//! Who gets an input: the dialog on top, else the transcript's view, the application's shortcuts or the editor.

use std::time::Duration;

use qed_config::DoubleEscape;
use qed_link::Order;
use qed_term::{Action, Input, Key, Reply};
use tokio::time::Instant;

use super::App;
use crate::desk::{Component, Effect};
use crate::{clipboard, dialogs};

const DOUBLE_PRESS: Duration = Duration::from_millis(700);
/// Rows that are drawn while a window narrows fold, and push those above them into the scrollback for good.
const RESIZE_PAUSE: Duration = Duration::from_millis(300);

/// The shortcuts that stand for a line.
const LINES: [(Action, &str); 5] = [
    (Action::NewSession, "/new"),
    (Action::Tree, "/tree"),
    (Action::Fork, "/fork"),
    (Action::Resume, "/resume"),
    (Action::SelectModel, "/model"),
];

/// Those that stand for a command with a flag, whose answer is flashed.
const QUERIES: [(Action, &str, &str); 3] = [
    (Action::NextModel, "model", "--next"),
    (Action::PreviousModel, "model", "--previous"),
    (Action::CycleThinking, "thinking", "--next"),
];

impl App {
    pub(super) fn input(&mut self, input: &Input) {
        match *input {
            Input::Resize => {
                self.resize();
                self.calm = Instant::now() + if self.screen.scrolls() { Duration::ZERO } else { RESIZE_PAUSE };
            }
            Input::Focus(has_focus) => self.attention.has_focus = Some(has_focus),
            Input::Reply(Reply::DistinctKeys) => self.desk.keys.has_distinct_keys = true,
            Input::Reply(reply) => self.desk.themes.hear(reply),
            Input::Key(key) if self.desk.keys.is(key, Action::Suspend) => self.desk.push(Effect::Suspend),
            Input::Stop => self.desk.push(Effect::Suspend),
            _ if self.pass_on(input) => {}
            _ => self.route(input),
        }
    }

    pub(super) fn take_armed(&mut self) -> Option<Action> {
        self.armed.take().filter(|(_, at)| at.elapsed() < DOUBLE_PRESS).map(|(action, _)| action)
    }

    pub(super) fn route(&mut self, input: &Input) {
        let armed = self.take_armed();
        let desk = &mut self.desk;
        // What a dialog leaves of these lets a person read what led to it.
        let scrolls = match *input {
            Input::Key(key) => desk.keys.find(key, &[Action::PageUp, Action::PageDown]).is_some(),
            _ => matches!(input, Input::Mouse(_)),
        };
        let is_taken = match self.dialogs.last_mut() {
            Some((_, dialog)) => dialog.input(input, desk) || !scrolls,
            None => self.editor.claims(input, desk) && self.editor.input(input, desk),
        };
        if is_taken || (self.screen.scrolls() && self.viewport.input(input, &mut self.transcript, desk)) {
            return;
        }
        if self.dialogs.is_empty() && !matches!(*input, Input::Key(key) if self.shortcut(key, armed)) {
            self.editor.input(input, &mut self.desk);
        }
    }

    /// Returns whether the key was one.
    pub(super) fn shortcut(&mut self, key: Key, armed: Option<Action>) -> bool {
        use Action::*;
        let desk = &mut self.desk;
        if let Some((_, line)) = LINES.into_iter().find(|(action, _)| desk.keys.is(key, *action)) {
            desk.push(Effect::Run(line.to_owned()));
            return true;
        }
        if let Some((_, name, flag)) = QUERIES.into_iter().find(|(action, ..)| desk.keys.is(key, *action)) {
            desk.query(name, &[], &[flag]);
            return true;
        }
        // Most terminals send the same for the editor's undo.
        if desk.keys.is(key, TailAgents) && self.activity.shows_spec() && self.editor.is_empty() {
            dialogs::agents(desk);
            return true;
        }
        let own = [Interrupt, ClearDraft, Exit, ExternalEditor, TakeBack, ExpandTools, ToggleThinking, CopyMessage];
        let Some(action) = desk.keys.find(key, &own) else { return false };
        let is_repeated = armed == Some(action);
        match action {
            Interrupt if desk.is_busy => desk.push(Effect::Order(Order::Interrupt)),
            Interrupt if is_repeated && self.editor.is_empty() => match desk.settings().double_escape_action {
                DoubleEscape::Tree => desk.push(Effect::Run("/tree".into())),
                DoubleEscape::Fork => desk.push(Effect::Run("/fork".into())),
                DoubleEscape::None => {}
            },
            Interrupt => self.armed = Some((action, Instant::now())),
            ClearDraft if !self.editor.is_empty() => {
                self.editor.clear();
                self.armed = Some((action, Instant::now()));
            }
            ClearDraft if is_repeated => desk.push(Effect::Quit),
            ClearDraft => {
                desk.effects.extend(desk.is_busy.then_some(Effect::Order(Order::Interrupt)));
                desk.flash(format!("{key} again quits"));
                self.armed = Some((action, Instant::now()));
            }
            Exit if self.editor.is_empty() => desk.push(Effect::Quit),
            ExternalEditor => desk.push(Effect::EditDraft),
            TakeBack => desk.push(Effect::Order(Order::TakeBack)),
            ExpandTools => self.transcript.toggle_tools(),
            ToggleThinking => self.transcript.toggle_thinking(),
            CopyMessage => self.copy_answer(),
            _ => return false,
        }
        true
    }

    pub(super) fn copy_answer(&mut self) {
        match self.transcript.last_answer() {
            Some(answer) => clipboard::copy(&answer, &mut self.desk),
            None => self.desk.flash("There is no answer to copy"),
        }
    }
}
