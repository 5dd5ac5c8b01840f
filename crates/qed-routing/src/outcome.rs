//! How one task went.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Kind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// Milliseconds since 1970.
    pub at: i64,
    pub source: Source,
    /// `PACK/SCENARIO`. Tries at the same one are not independent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<String>,
    pub kind: Kind,
    pub strategy: Strategy,
    pub verified: bool,
    #[serde(default)]
    pub is_unsafe: bool,
    /// US dollars. `None` is unknown, and never zero.
    pub cost: Option<f64>,
    pub turns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Mission,
    Evaluation,
    /// A conversation under `--model auto`.
    Run,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Strategy {
    /// As `provider/id`.
    pub model: String,
    pub topology: Topology,
    /// The agent can search the workspace's index.
    pub retrieval: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topology {
    Agent,
    Orchestrator,
    Cavecrew,
}

impl Topology {
    pub const ALL: [Self; 3] = [Self::Agent, Self::Orchestrator, Self::Cavecrew];
}

impl fmt::Display for Strategy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} as {}{}", self.model, self.topology, if self.retrieval { " with search" } else { "" })
    }
}
