//! Questions to a person, as pi's dialogs. Anything but a clear answer in time leaves a question unanswered.

use std::time::Duration;

use qed_agent::{Answer, Approval, Choice, Decision, Question, Selection};
use qed_draw::harmless;
use qed_link::Order;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::desk::{Desk, merge};

const ONCE: &str = "Allow once";
const ALWAYS: &str = "Always allow in this project";
const DENY: &str = "Deny";
const OTHER: &str = "Other…";
const SKIP: &str = "Skip";

/// Taken as it comes, since one that makes no sense must still close its dialog.
pub struct Response(pub Value);

pub struct Dialogs {
    /// Zero for no limit.
    patience: Duration,
    open: Option<Open>,
}

struct Open {
    id: u64,
    question: Question,
    /// The answers so far, of a question with several parts.
    chosen: Vec<Selection>,
    wants_other: bool,
    request_id: String,
    deadline: Option<Instant>,
}

enum Progress {
    Done(Answer),
    More,
}

impl Dialogs {
    pub fn new(seconds: u32) -> Self {
        Self { patience: Duration::from_secs(seconds.into()), open: None }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.open.as_ref()?.deadline
    }

    pub fn open(&mut self, id: u64, question: Question, desk: &Desk) {
        let (chosen, request_id) = Default::default();
        self.ask(Open { id, question, chosen, wants_other: false, request_id, deadline: None }, desk);
    }

    fn ask(&mut self, mut open: Open, desk: &Desk) {
        let (method, mut fields) = match &open.question {
            Question::Approve(approval) => ("select", approve(approval)),
            Question::Secret(prompt) => ("input", json!({"title": harmless(prompt), "secret": true})),
            Question::Text(prompt) => ("input", json!({"title": harmless(prompt)})),
            Question::Decide(dossier) => choose(&dossier.as_choice(), false),
            Question::Edit(document) => {
                ("editor", json!({"title": harmless(&document.name), "prefill": document.text}))
            }
            Question::Choose(choices) => match choices.get(open.chosen.len()) {
                Some(choice) => choose(choice, open.wants_other),
                None => return answer(open.id, Some(Answer::Chosen(open.chosen)), desk),
            },
        };
        open.deadline = (!self.patience.is_zero()).then(|| Instant::now() + self.patience);
        merge(&mut fields, open.deadline.map_or(json!({}), |_| json!({"timeout": self.patience.as_millis()})));
        open.request_id = desk.show(method, fields);
        self.open = Some(open);
    }

    /// An answer to a dialog that is closed is passed over.
    pub fn hear(&mut self, Response(response): Response, desk: &Desk) {
        let Some(mut open) = self.open.take_if(|open| response["id"] == open.request_id) else { return };
        if !matches!(response["cancelled"], Value::Null | Value::Bool(false)) {
            return answer(open.id, None, desk);
        }
        match open.understand(&response) {
            Some(Progress::More) => self.ask(open, desk),
            Some(Progress::Done(given)) => answer(open.id, Some(given), desk),
            None => {
                desk.notify("error", &format!("the response to {} is no answer to it", open.request_id));
                answer(open.id, None, desk);
            }
        }
    }

    pub fn give_up(&mut self, desk: &Desk) {
        if let Some(open) = &self.open {
            desk.notify("warning", &format!("no answer came in {} s (--answer-timeout)", self.patience.as_secs()));
            answer(open.id, None, desk);
        }
        self.close(desk);
    }

    pub fn close(&mut self, desk: &Desk) {
        if let Some(open) = self.open.take() {
            desk.write(&json!({"type": "extension_ui_withdrawn", "requestId": open.request_id}));
        }
    }
}

fn answer(id: u64, answer: Option<Answer>, desk: &Desk) {
    desk.order(Order::Answer { id, answer });
}

impl Open {
    fn understand(&mut self, response: &Value) -> Option<Progress> {
        let confirmed = response["confirmed"].as_bool().map(|yes| if yes { "Yes" } else { "No" });
        if let (Question::Choose(choices), Some(label)) = (&self.question, confirmed) {
            return (choices.first()?.id == Choice::CONFIRM).then(|| Progress::Done(Answer::label(label)));
        }
        let value = response["value"].as_str();
        Some(Progress::Done(match &self.question {
            Question::Approve(approval) => Answer::Decided(match value? {
                ONCE => Decision::Once,
                ALWAYS if approval.can_remember => Decision::Always,
                DENY => Decision::No { because: response["reason"].as_str().unwrap_or_default().into() },
                _ => return None,
            }),
            Question::Secret(_) => Answer::Secret(value?.into()),
            Question::Text(_) | Question::Edit(_) => Answer::Text(value?.into()),
            Question::Decide(dossier) => {
                Answer::label(&dossier.ways.iter().find(|way| value == Some(&way.label))?.label)
            }
            Question::Choose(choices) => {
                let choice = choices.get(self.chosen.len())?;
                let label = |value: &Value| {
                    choice.options.iter().find(|option| *value == option.label).map(|option| option.label.clone())
                };
                let labelled = |labels| Selection { labels, other: None };
                let selection = match (response["values"].as_array(), label(&response["value"]), value) {
                    _ if std::mem::take(&mut self.wants_other) || choice.options.is_empty() => {
                        Selection { labels: Vec::new(), other: Some(value?.to_owned()).filter(|text| !text.is_empty()) }
                    }
                    (Some(values), ..) if choice.multi_select => {
                        labelled(values.iter().map(label).collect::<Option<_>>()?)
                    }
                    (_, Some(label), _) => labelled(vec![label]),
                    (.., Some(SKIP)) if !choice.is_closed => Selection::default(),
                    (.., Some(OTHER)) if !choice.is_closed => {
                        self.wants_other = true;
                        return Some(Progress::More);
                    }
                    _ => return None,
                };
                self.chosen.push(selection);
                return Some(Progress::More);
            }
        }))
    }
}

/// A client of pi's shows only the title, so all that a person has to know is in it.
fn approve(approval: &Approval) -> Value {
    let Approval { subject, reasons, diff, advice, leaves_sandbox, can_remember, .. } = approval;
    let sandbox = leaves_sandbox.then_some("a yes runs all of it outside the sandbox");
    let lines = [subject].into_iter().chain(reasons).map(String::as_str).chain(sandbox);
    let title = Vec::from_iter(lines.chain(advice.as_deref()).chain(diff.as_deref())).join("\n");
    let options = if *can_remember { &[ONCE, ALWAYS, DENY][..] } else { &[ONCE, DENY] };
    json!({"title": harmless(&title), "options": options, "approval": approval})
}

fn choose(choice: &Choice, wants_other: bool) -> (&'static str, Value) {
    if choice.id == Choice::CONFIRM {
        let (title, message) = choice.question.split_once('\n').unwrap_or_default();
        return ("confirm", json!({"title": harmless(title), "message": harmless(message)}));
    }
    if wants_other || choice.options.is_empty() {
        return ("input", json!({"title": harmless(&choice.question), "choice": choice}));
    }
    let described = choice.options.iter().filter(|option| !option.description.is_empty());
    let title =
        described.fold(choice.question.clone(), |title, it| format!("{title}\n{}: {}", it.label, it.description));
    let mut options = Vec::from_iter(choice.options.iter().map(|option| option.label.as_str()));
    options.extend([OTHER, SKIP].into_iter().filter(|_| !choice.is_closed));
    ("select", json!({"title": harmless(&title), "options": options, "choice": choice}))
}
