//! The dialogs, each a component of its own.

mod agents;
mod approval;
mod dossier;
mod guard;
mod hotkeys;
mod menu;
mod models;
mod pager;
mod picker;
mod questions;
mod scope;
mod scroll;
mod settings;
mod tabs;
#[cfg(test)]
mod tests;
mod thinking;
mod typing;
mod usage;

use qed_agent::{Answer, Body, Choice, Question};
use qed_config::ReportDisplay;
use qed_draw::Role;
use qed_link::Order;
use qed_term::{Action, Input};

use self::approval::Approving;
use self::guard::guarded;
pub use self::menu::{Menu, Step, option};
pub use self::models::Listed;
pub use self::pager::Pager;
use self::picker::Picker;
use self::questions::Questions;
pub use self::scroll::Scroll;
pub use self::typing::Typing;
use crate::desk::{Component, Desk, Effect};
use crate::transcript::report;

/// The rows that the editor and the footer leave a report without.
const RESERVED_ROWS: usize = 6;

pub fn models(desk: &mut Desk) {
    let dialog = models::ModelPicker::new(desk);
    desk.open(dialog);
}

pub fn thinking(desk: &mut Desk) {
    let dialog = thinking::Levels::new(desk);
    desk.open(dialog);
}

pub fn scoped_models(desk: &mut Desk) {
    let dialog = scope::Scope::new(desk);
    desk.open(dialog);
}

pub fn settings(desk: &mut Desk) {
    let dialog = settings::Settings::new(desk);
    desk.open(dialog);
}

pub fn usage(desk: &mut Desk) {
    let dialog = usage::Usage::new(desk);
    desk.open(dialog);
}

pub fn agents(desk: &mut Desk) {
    let dialog = agents::Agents::new(desk);
    desk.open(dialog);
}

pub fn hotkeys(desk: &mut Desk) {
    let keys = desk.keys.clone();
    desk.open(Pager::with_stops("Keys", move |look| hotkeys::rows(&keys, look.width)));
}

/// It answers with `Order::Answer`, and closes itself. A text is edited outside, with no dialog.
pub fn question(id: u64, question: Question, is_typing: bool, desk: &mut Desk) -> Option<Box<dyn Component>> {
    // A command's questions follow each other briskly. With no work in hand, nobody waits for one.
    let is_sudden = is_typing || !desk.is_busy;
    let typing = |title, prompt: &str, wrap: fn(String) -> Answer| {
        Typing::new(title, prompt, move |text, desk| answer(id, text.map(wrap), desk))
    };
    Some(match question {
        Question::Edit(document) => {
            desk.push(Effect::EditAnswer(id, document));
            return None;
        }
        Question::Decide(dossier) => Box::new(dossier::Deciding::new(id, dossier, desk)),
        Question::Approve(approval) => Box::new(Approving::new(id, approval, desk)),
        Question::Text(prompt) => guarded(typing("Question", &prompt, Answer::Text), is_sudden, desk),
        Question::Secret(prompt) => guarded(typing("Secret", &prompt, Answer::Secret).masked(), is_sudden, desk),
        Question::Choose(mut choices) => match choices.as_slice() {
            [Choice { is_closed: true, multi_select: false, .. }] => {
                guarded(closed(id, choices.remove(0)), is_sudden, desk)
            }
            _ => Box::new(Questions::new(id, choices, desk)),
        },
    })
}

fn closed(id: u64, Choice { header, question, options, .. }: Choice) -> Menu {
    let title = if header.is_empty() { &question } else { &header };
    let mut menu = Menu::new(title, options, move |step, desk| match step {
        Step::Chosen(label) => answer(id, Some(Answer::label(label)), desk),
        Step::Cancelled => answer(id, None, desk),
        Step::Moved(_) | Step::Saved(_) => {}
    });
    menu.border = Role::BorderAccent;
    menu.question = if header.is_empty() { String::new() } else { question };
    menu
}

/// A pager, if this report is to be shown for a while rather than printed.
pub fn pager_for(body: &Body, is_typing: bool, desk: &Desk) -> Option<Box<dyn Component>> {
    let most = match desk.settings().read_only_command_display {
        ReportDisplay::Print => return None,
        ReportDisplay::Auto => desk.look.height.saturating_sub(RESERVED_ROWS).max(1),
        // A line that only says what was done is nothing to read.
        ReportDisplay::Fullscreen => 1,
    };
    let is_one_line = matches!(body, Body::Text(text) if !text.contains('\n'));
    (!is_one_line && report::rows(body, &desk.look).len() > most).then(|| {
        let body = body.clone();
        guarded(Pager::new("", move |look| report::rows(&body, look)), is_typing, desk)
    })
}

fn answer(id: u64, answer: Option<Answer>, desk: &mut Desk) {
    desk.push(Effect::Order(Order::Answer { id, answer }));
}

/// Answers, and closes the dialog.
fn reply(id: u64, given: Option<Answer>, desk: &mut Desk) {
    desk.push(Effect::Close);
    answer(id, given, desk);
}

/// The first of `actions` that the input is a key for.
pub fn pressed(input: &Input, actions: &[Action], desk: &Desk) -> Option<Action> {
    if let Input::Key(key) = input { desk.keys.find(*key, actions) } else { None }
}

/// One hint for the keys that go up and down.
fn arrows<'a>(meaning: &'a str, desk: &Desk) -> (String, &'a str) {
    let keys = Vec::from_iter([Action::SelectUp, Action::SelectDown].into_iter().flat_map(|it| desk.keys.hint(it)));
    (keys.join("/").replace("Up/Down", "↑↓"), meaning)
}
