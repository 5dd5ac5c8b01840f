//! What a mission file says.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Amounts, Class};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a mission, with a `goal`")]
pub struct Plan {
    pub goal: String,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub hidden_checks: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub unpin: Vec<String>,
    /// What every task, and the mission's own checks, need of a worker.
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "a task, with an `id` and a `goal`")]
pub struct Task {
    #[serde(deserialize_with = "word")]
    pub id: String,
    pub goal: String,
    #[serde(deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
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

impl Plan {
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

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
