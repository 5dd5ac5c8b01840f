//! The slash commands that the screen answers itself. Given arguments, a line goes to the host's command of that name.

use qed_agent::{OfferKind, Offered};
use qed_link::Order;

use super::App;
use crate::desk::{Desk, Effect};
use crate::{dialogs, sessions};

enum Does {
    Open(fn(&mut Desk)),
    Act(fn(&mut App)),
}

#[rustfmt::skip]
fn table() -> [(&'static str, &'static str, Does); 15] {
    use Does::{Act, Open};
    let quit = |desk: &mut Desk| desk.push(Effect::Quit);
    [
        ("model", "Pick a model", Open(dialogs::models)),
        ("thinking", "Pick how hard the model thinks", Open(dialogs::thinking)),
        ("scoped-models", "Pick the models to cycle through", Open(dialogs::scoped_models)),
        ("settings", "Change settings", Open(dialogs::settings)),
        ("usage", "Show what was spent", Open(dialogs::usage)),
        ("hotkeys", "List the keys", Open(dialogs::hotkeys)),
        ("resume", "Pick a session", Open(sessions::picker)),
        ("sessions", "Pick a session", Open(sessions::picker)),
        ("tree", "Move about this session's branches", Open(sessions::tree)),
        ("fork", "Start a new session from an earlier prompt", Open(sessions::fork)),
        ("history", "Read the whole conversation", Open(sessions::history)),
        ("copy", "Copy the last answer", Act(App::copy_answer)),
        ("restart", "Read settings, instructions, skills and themes again", Open(|desk| desk.push(Effect::Run("/reload".into())))),
        ("quit", "Leave qed", Open(quit)),
        ("exit", "Leave qed", Open(quit)),
    ]
}

pub fn is_screen_command(line: &str) -> bool {
    line.trim().strip_prefix('/').is_some_and(|name| table().iter().any(|(known, ..)| known.eq_ignore_ascii_case(name)))
}

/// Adds those that the host has no command for.
pub fn offer(commands: &mut Vec<Offered>) {
    for (name, summary, _) in table() {
        if commands.iter().all(|command| command.name != name) {
            commands.push(Offered {
                name: name.into(),
                usage: String::new(),
                summary: summary.into(),
                kind: OfferKind::Command,
            });
        }
    }
}

impl App {
    pub(super) fn run_line(&mut self, text: String, follows_up: bool) {
        let line = text.trim();
        let name = line.strip_prefix('/').unwrap_or(if matches!(line, "exit" | "quit") { line } else { "" });
        match table().into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)) {
            Some((.., Does::Open(open))) => open(&mut self.desk),
            Some((.., Does::Act(act))) => act(self),
            None if matches!(Vec::from_iter(name.split_whitespace())[..], ["spec" | "zense", "agents"]) => {
                dialogs::agents(&mut self.desk);
            }
            None => {
                self.viewport.follow();
                self.order(Order::Send { text, follows_up });
            }
        }
    }

    /// A host that is gone shows in the updates ending.
    pub(super) fn order(&self, order: Order) {
        let _ = self.link.orders.send(order);
    }
}
