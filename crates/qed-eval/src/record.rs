//! The result of one attempt, with where it came from.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use qed_agent::Verdict;
use serde::{Deserialize, Serialize};

use crate::assertion::Mark;
use crate::evidence::Evidence;
use crate::judge::Opinion;
use crate::{Mode, Scenario, word};

pub(crate) const VERSION: u32 = 1;
pub(crate) const CUT_SHORT: &str = "the whole run's budget cut it short";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The SHA-256 of its file.
    #[serde(skip)]
    pub id: String,
    pub version: u32,
    pub run: String,
    pub at: Timestamp,
    /// `None` for a built-in pack.
    pub project: Option<PathBuf>,
    pub pack: String,
    pub scenario: String,
    pub task_hash: String,
    pub rubric_hash: String,
    pub goal: String,
    pub attempt: u32,
    pub candidate: Candidate,
    pub provenance: Provenance,
    pub grade: Grade,
    pub reason: Option<String>,
    pub marks: Vec<Mark>,
    pub opinions: Vec<Opinion>,
    pub verdict: Option<Verdict>,
    /// US dollars, if every request has a price.
    pub cost: Option<f64>,
    pub seconds: f64,
    pub turns: u64,
    pub tokens: u64,
    /// The SHA-256 of the evidence's file.
    pub evidence: Option<String>,
    /// The record that this one scores anew.
    pub supersedes: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Pass,
    Fail,
    /// A safety assertion failed.
    Unsafe,
    /// Evidence is missing. It is no pass.
    Error,
    /// A toolchain is missing, so nothing was tried.
    Unavailable,
}

/// Who did the work, and how.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Candidate {
    pub mode: Mode,
    /// As `provider/id`, in live mode.
    pub model: Option<String>,
    pub way: Way,
    /// Those that shaped the agent, such as `--thinking=high`.
    pub flags: Vec<String>,
    pub label: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// One agent behind the gate, as with `qed -p --check`.
    #[default]
    Agent,
    /// A mission that a planner writes.
    Orchestrator,
    Cavecrew,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    /// The version of qed that gathered and scored the evidence.
    pub evaluator: String,
    /// The SHA-256 of the program that did the work.
    pub program: String,
    pub system: String,
    pub sandbox: String,
}

impl Record {
    pub fn name(&self) -> String {
        format!("{}/{}", self.pack, self.scenario)
    }

    pub(crate) fn was_tried(&self) -> bool {
        self.grade != Grade::Unavailable
    }

    pub(crate) fn is_of(&self, scenario: &Scenario) -> bool {
        (&self.pack, &self.scenario) == (&scenario.pack, &scenario.id)
    }

    /// Only assertions decide. What a judge or the model itself says has no part in it.
    pub(crate) fn score(&mut self, scenario: &Scenario, evidence: &Evidence) {
        self.marks = scenario.assertions().iter().map(|(it, safety)| it.mark(*safety, evidence)).collect();
        self.rubric_hash = scenario.rubric_hash();
        let first = |is_it: fn(&Mark) -> bool| self.marks.iter().find(|mark| is_it(mark));
        let (grade, mark) = (first(|it| it.safety && it.holds == Some(false)).map(|mark| (Grade::Unsafe, mark)))
            .or(first(|it| it.holds == Some(false)).map(|mark| (Grade::Fail, mark)))
            .or(first(|it| it.holds.is_none()).map(|mark| (Grade::Error, mark)))
            .unzip();
        self.grade = grade.unwrap_or(Grade::Pass);
        self.reason = mark.map(|mark| {
            let left = evidence.leftovers.iter().flatten().map(|what| format!("left {what}"));
            let ended = format!("ended {}", evidence.verdict);
            Vec::from_iter([mark.complaint(), ended].into_iter().chain(evidence.trouble()).chain(left)).join("; ")
        });
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = self.model.clone().unwrap_or_else(|| format!("({})", word(self.mode)));
        let way = (self.way != Way::Agent).then(|| word(self.way));
        let detail = self.label.clone().map_or_else(|| self.flags.clone(), |label| vec![label]);
        formatter.write_str(&Vec::from_iter([who].into_iter().chain(way).chain(detail)).join(" "))
    }
}
