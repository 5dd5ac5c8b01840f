//! Questions to a person. They are plain data, so the front end that asks them can be anywhere.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::Body;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Approve(Approval),
    /// Typed unseen.
    Secret(String),
    Text(String),
    Choose(Vec<Choice>),
    /// Answered like a closed choice.
    Decide(Dossier),
    /// A text to change in the person's own editor.
    Edit(Document),
}

/// Pages to read, and the ways on from them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dossier {
    pub title: String,
    /// By name, the one that matters most first.
    pub pages: Vec<(String, Body)>,
    /// The last changes nothing.
    pub ways: Vec<Way>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Way {
    pub key: char,
    pub label: String,
    pub description: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Document {
    /// A file's name, from which an editor tells the syntax.
    pub name: String,
    pub text: String,
}

impl Dossier {
    /// For a front end that has only plain questions. The first line is the title, and every page follows it.
    pub fn as_choice(&self) -> Choice {
        let texts = self.pages.iter().filter_map(|(_, body)| match body {
            Body::Text(text) | Body::Markdown(text) | Body::Diff(text) => Some(text.trim_end()),
            _ => None,
        });
        let option = |way: &Way| ChoiceOption { label: way.label.clone(), description: way.description.clone() };
        Choice {
            question: Vec::from_iter([self.title.as_str()].into_iter().chain(texts)).join("\n\n"),
            options: self.ways.iter().map(option).collect(),
            is_closed: true,
            ..Choice::default()
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Approval {
    /// What would happen: a command, a file's name, a sentence.
    pub subject: String,
    pub reasons: Vec<String>,
    pub diff: Option<String>,
    /// The auditor's opinion.
    pub advice: Option<String>,
    /// A yes also lets it out of the sandbox.
    pub leaves_sandbox: bool,
    /// Whether "always in this project" is on offer.
    pub can_remember: bool,
    /// The tool call that it is about.
    pub call_id: Option<String>,
}

/// The front end adds "Other" and "Skip" to the options, unless the list is closed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Choice {
    pub id: String,
    pub header: String,
    pub question: String,
    pub options: Vec<ChoiceOption>,
    pub multi_select: bool,
    /// Only an option will do.
    pub is_closed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChoiceOption {
    pub label: String,
    pub description: String,
}

/// Has no `Debug`, since it may hold a secret.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Decided(Decision),
    Secret(String),
    Text(String),
    Chosen(Vec<Selection>),
}

impl Choice {
    /// The id of a choice between `Yes` and `No`, whose question has a title for its first line.
    pub const CONFIRM: &str = "extension-confirm";
}

impl Answer {
    /// The one option of a single choice.
    pub fn label(label: &str) -> Self {
        Self::Chosen(vec![Selection { labels: vec![label.to_owned()], other: None }])
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Once,
    Always,
    No { because: String },
}

/// With neither field, the question was skipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub labels: Vec<String>,
    pub other: Option<String>,
}

/// Dropping it leaves the question unanswered.
pub struct Asked {
    pub question: Question,
    pub reply: oneshot::Sender<Answer>,
}

/// Each method gives `None` if nobody is there or nobody answers, which is never a yes. The default is nobody.
#[derive(Clone, Debug, Default)]
pub struct Person {
    questions: Option<mpsc::Sender<Asked>>,
    /// Each open question holds a weak reference.
    open: Arc<()>,
    waited: Arc<Mutex<Duration>>,
}

impl Person {
    /// The front end takes the questions from the receiver, one at a time.
    pub fn channel() -> (Self, mpsc::Receiver<Asked>) {
        let (sender, receiver) = mpsc::channel(1);
        (Self { questions: Some(sender), ..Self::default() }, receiver)
    }

    pub fn is_present(&self) -> bool {
        self.questions.is_some()
    }

    pub fn is_being_asked(&self) -> bool {
        Arc::weak_count(&self.open) > 0
    }

    /// How long answers have taken, in all.
    pub fn waited(&self) -> Duration {
        *self.waited.lock()
    }

    pub async fn approve(&self, approval: Approval) -> Option<Decision> {
        let Answer::Decided(decision) = self.ask(Question::Approve(approval)).await? else { return None };
        Some(decision)
    }

    pub async fn confirm(&self, subject: impl Into<String>) -> Option<bool> {
        let decision = self.approve(Approval { subject: subject.into(), ..Approval::default() }).await?;
        Some(!matches!(decision, Decision::No { .. }))
    }

    pub async fn secret(&self, prompt: impl Into<String>) -> Option<String> {
        let Answer::Secret(secret) = self.ask(Question::Secret(prompt.into())).await? else { return None };
        Some(secret)
    }

    pub async fn text(&self, prompt: impl Into<String>) -> Option<String> {
        let Answer::Text(text) = self.ask(Question::Text(prompt.into())).await? else { return None };
        Some(text)
    }

    pub async fn choose(&self, choices: Vec<Choice>) -> Option<Vec<Selection>> {
        let count = choices.len();
        let Answer::Chosen(selections) = self.ask(Question::Choose(choices)).await? else { return None };
        (selections.len() == count).then_some(selections)
    }

    /// `ways` are each a value with its key, its label and what it does.
    pub async fn decide<T: Copy>(
        &self,
        title: String,
        pages: Vec<(String, Body)>,
        ways: &[(T, char, &str, &str)],
    ) -> Option<T> {
        let way =
            |&(_, key, label, does): &(T, char, &str, &str)| Way { key, label: label.into(), description: does.into() };
        let dossier = Dossier { title, pages, ways: ways.iter().map(way).collect() };
        let Answer::Chosen(selections) = self.ask(Question::Decide(dossier)).await? else { return None };
        let [Selection { labels, other: None }] = &selections[..] else { return None };
        ways.iter().find(|(_, _, label, _)| *labels == [*label]).map(|(value, ..)| *value)
    }

    pub async fn edit(&self, document: Document) -> Option<String> {
        let Answer::Text(text) = self.ask(Question::Edit(document)).await? else { return None };
        Some(text)
    }

    pub async fn ask(&self, question: Question) -> Option<Answer> {
        let (reply, answer) = oneshot::channel();
        let (_open, since) = (Arc::downgrade(&self.open), Instant::now());
        self.questions.as_ref()?.send(Asked { question, reply }).await.ok()?;
        let answer = answer.await.ok();
        *self.waited.lock() += since.elapsed();
        answer
    }
}
