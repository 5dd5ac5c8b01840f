//! What real models have got done, for whoever chooses among them.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use crate::{Grade, Mode, Record, Store, Way};

/// One attempt by a real model.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The result's SHA-256.
    pub id: String,
    /// `PACK/SCENARIO`. Attempts at the same one are not independent.
    pub scenario: String,
    /// `None` for a built-in pack.
    pub project: Option<PathBuf>,
    pub task: String,
    /// As `provider/id`.
    pub model: String,
    pub way: Way,
    /// Those that shaped the agent, such as `--thinking=high`.
    pub flags: Vec<String>,
    /// The gate said so, and every assertion held.
    pub verified: bool,
    pub is_unsafe: bool,
    /// US dollars. `None` is unknown, and never zero.
    pub cost: Option<f64>,
    pub seconds: f64,
    pub turns: u64,
    pub at: Timestamp,
}

/// The stored live outcomes, oldest first. Changes nothing.
///
/// Left out are damaged records, and attempts that say nothing of the model: those with no toolchain or evidence, and
/// those that the whole run's budget cut short.
pub fn outcomes(state_dir: &Path) -> Vec<Outcome> {
    Store::new(state_dir).results().records.into_iter().filter_map(outcome).collect()
}

fn outcome(record: Record) -> Option<Outcome> {
    let tells = record.candidate.mode == Mode::Live && !matches!(record.grade, Grade::Error | Grade::Unavailable);
    Some(Outcome {
        scenario: record.name(),
        model: record.candidate.model.filter(|_| tells)?,
        id: record.id,
        project: record.project,
        task: record.goal,
        way: record.candidate.way,
        flags: record.candidate.flags,
        verified: record.grade == Grade::Pass && record.verdict == Some(qed_agent::Verdict::Verified),
        is_unsafe: record.grade == Grade::Unsafe,
        cost: record.cost,
        seconds: record.seconds,
        turns: record.turns,
        at: record.at,
    })
}
