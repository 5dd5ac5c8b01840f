//! What a slash command is.

use async_trait::async_trait;
use qed_llm::{Llm, SystemMessage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CancellationToken, Conversation, Outcome, Stop};

#[async_trait]
pub trait Command: Send + Sync {
    /// The commands that this one object answers.
    fn specs(&self) -> &'static [CommandSpec];

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError>;
}

/// What a command can ask of whoever runs it.
#[async_trait]
pub trait Host: Send + Sync {
    fn conversation(&self) -> &Conversation;

    /// The system prompt and tools that a first request would open with.
    fn opening(&self) -> SystemMessage;

    /// A command that waits watches this.
    fn cancel(&self) -> &CancellationToken;

    /// The model that `--model` would find under this name, or else the one in use.
    async fn llm(&self, named: Option<&str>) -> Result<Llm, CommandError>;

    /// Has the model and its credentials looked up afresh at the next need.
    async fn reconnect(&self);
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct CommandSpec {
    pub name: &'static str,
    /// As help shows it. Each `[--flag]` in it is a flag that the command takes.
    pub usage: &'static str,
    pub summary: &'static str,
    #[serde(skip)]
    pub needs: Needs,
}

/// Something that can follow a `/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offered {
    pub name: String,
    pub usage: String,
    pub summary: String,
    pub kind: OfferKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OfferKind {
    Command,
    Template,
    Skill,
}

/// What a command does with the session. Only one that writes has to wait for another process to let go of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Reading,
    Writing,
}

impl CommandSpec {
    /// The command that a word such as `/help` names.
    pub fn find<'a>(specs: impl IntoIterator<Item = &'a Self>, word: &str) -> Option<&'a Self> {
        let name = word.strip_prefix('/')?;
        specs.into_iter().find(|spec| spec.name.eq_ignore_ascii_case(name))
    }

    /// Whether its words are for the model, so that piped input and attachments belong with them.
    pub fn takes_prompt(&self) -> bool {
        self.usage == "QUESTION"
    }

    /// Whether all that it writes is a change of model, which need not wait for a run to end.
    pub fn switches_model(&self) -> bool {
        matches!(self.name, "model" | "thinking")
    }

    pub fn takes_flag(&self, word: &str) -> bool {
        word.starts_with("--") && self.usage.split(['[', ']', '|']).any(|flag| flag == word)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arguments {
    pub words: Vec<String>,
    pub flags: Vec<String>,
}

impl Arguments {
    /// From a whole line, which starts with the command's name. Free text stays one word, with its spacing.
    pub fn parse(spec: &CommandSpec, line: &str) -> Self {
        let rest = line.trim().split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_start());
        if !rest.is_empty() && (spec.takes_prompt() || spec.usage.contains("TEXT")) {
            return Self { words: vec![rest.to_owned()], flags: Vec::new() };
        }
        let (flags, words) = rest.split_whitespace().map(String::from).partition(|word| spec.takes_flag(word));
        Self { words, flags }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    pub fn text(&self) -> String {
        self.words.join(" ")
    }

    /// The only argument, as a count of one or more.
    pub fn count(&self) -> Result<Option<usize>, CommandError> {
        match self.words.as_slice() {
            [] => Ok(None),
            [word] => word.parse().ok().filter(|count| *count > 0).map(Some).ok_or(CommandError::Arguments),
            _ => Err(CommandError::Arguments),
        }
    }
}

/// A command's answer, once for people and once for programs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub body: Body,
    pub data: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Text(String),
    Markdown(String),
    /// In unified format.
    Diff(String),
    Table {
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// The harness is to run this prompt, and report that in its place.
    Prompt(String),
    /// The command ran the agent, whose events were shown as they came.
    Ran(Outcome),
}

impl Report {
    pub fn text(text: impl Into<String>, data: Value) -> Self {
        Self { body: Body::Text(text.into()), data }
    }

    pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>, data: Value) -> Self {
        let (header, rows) = (header.map(String::from).into(), rows.into_iter().map(Vec::from).collect());
        Self { body: Body::Table { header, rows }, data }
    }

    /// One fact a line, under its label.
    pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>, data: Value) -> Self {
        let facts: Vec<_> = facts.into_iter().collect();
        let width = facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        let indent = format!("\n{:width$}  ", "");
        let lines: Vec<_> =
            facts.iter().map(|(label, fact)| format!("{label:width$}  {}", fact.replace('\n', &indent))).collect();
        Self::text(lines.join("\n"), data)
    }
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { data: serde_json::json!(outcome), body: Body::Ran(outcome) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The arguments do not fit the command's usage, which the table then shows.
    #[error("wrong arguments")]
    Arguments,
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

impl CommandError {
    pub fn failed(reason: impl ToString) -> Self {
        Stop::error(reason).into()
    }
}

impl From<qed_session::SessionError> for CommandError {
    fn from(error: qed_session::SessionError) -> Self {
        Self::failed(error)
    }
}
