//! What a mission file says.

use std::collections::BTreeMap;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Amounts, Class};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a mission, with a `goal`")]
pub struct Plan {
    pub goal: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approach: Option<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    /// What no machine can check.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub debt: Vec<String>,
    #[serde(deserialize_with = "gates", skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    #[serde(deserialize_with = "commands", skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(deserialize_with = "commands", skip_serializing_if = "Vec::is_empty")]
    pub hidden_checks: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub unpin: Vec<String>,
    /// Globs that no task may change.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<String>,
    /// What every task, and the mission's own checks, need of a worker.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(deserialize_with = "script", skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub carry: Vec<String>,
    #[serde(skip_serializing_if = "Amounts::is_empty")]
    pub budget: Amounts,
    /// In place of each class's own limit.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub retries: BTreeMap<Class, u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Tries side by side, of which the best is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// For the tries, in turn.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// With one, the tasks are the phases of a long run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a task, with an `id` and a `goal`")]
pub struct Task {
    #[serde(deserialize_with = "word")]
    pub id: String,
    pub goal: String,
    #[serde(deserialize_with = "commands", skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub unpin: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Amounts::is_empty")]
    pub budget: Amounts,
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a criterion, with an `id` and a `text`")]
pub struct Criterion {
    #[serde(deserialize_with = "word")]
    pub id: String,
    pub text: String,
    /// With none, only the grader judges it.
    #[serde(deserialize_with = "command", skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}

/// Where a person has to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    Sign,
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[serde(alias = "AUTO", alias = "Auto")]
    Auto,
    /// A person reviews each phase.
    #[serde(alias = "MANUAL", alias = "Manual")]
    Manual,
}

impl Plan {
    pub fn has(&self, gate: Gate) -> bool {
        self.gates.contains(&gate) || (gate == Gate::Review && self.mode == Some(Mode::Manual))
    }

    pub(crate) fn retries(&self, class: Class) -> u32 {
        self.retries.get(&class).copied().unwrap_or(class.retries())
    }
}

/// YAML reads `id: 1` and `checks: [true]` as a number and a boolean.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text")]
enum Word {
    Text(String),
    Number(i64),
    Boolean(bool),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
            Word::Boolean(truth) => truth.to_string(),
        }
    }
}

fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Word::deserialize(deserializer).map(String::from)
}

/// A lone item needs no brackets.
fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text or a list of it; put quotes around an item that holds `: `")]
    enum Words {
        One(Option<Word>),
        Many(Vec<Word>),
    }
    Ok(match Words::deserialize(deserializer)? {
        Words::One(word) => word.into_iter().map(String::from).collect(),
        Words::Many(words) => words.into_iter().map(String::from).collect(),
    })
}

/// Of a block of several lines, the shell would judge only the last.
fn commands<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let strict = |text: String| match text.trim() {
        block if block.contains('\n') && !block.starts_with("set -e") => format!("set -e\n{block}"),
        line => line.to_owned(),
    };
    Ok(list(deserializer)?.into_iter().map(strict).collect())
}

fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(commands(deserializer)?.into_iter().reduce(|all, next| format!("{all} && {next}")))
}

fn script<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(list(deserializer)?.into_iter().reduce(|all, next| format!("{all}\n{next}")))
}

fn gates<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Gate>, D::Error> {
    list(deserializer)?.into_iter().map(|word| Gate::deserialize(word.to_lowercase().into_deserializer())).collect()
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
