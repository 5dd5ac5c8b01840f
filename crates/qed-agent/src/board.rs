//! A picture of agents at work side by side.

use qed_llm::Spend;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    /// It takes the place of an earlier board with the same id.
    pub id: String,
    pub title: String,
    pub rows: Vec<BoardRow>,
    /// It will not change again.
    pub is_final: bool,
}

impl Board {
    /// The id of a board whose agents' log `/spec agents` gives.
    pub const SPEC: &str = "spec";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BoardRow {
    pub label: String,
    /// The labels of the rows that it waits for.
    pub after: Vec<String>,
    pub mark: Mark,
    /// A word or two.
    pub state: String,
    /// What it is doing, or how it ended.
    pub detail: String,
    pub elapsed_ms: u64,
    pub spend: Spend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Working,
    Held,
    Failed,
    #[default]
    Waiting,
    Done,
}
