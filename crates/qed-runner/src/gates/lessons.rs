//! What a mission teaches the next draft.

use qed_mission::{Closing, Phase};
use serde::{Deserialize, Serialize};

use super::documents::findings;
use crate::journal::Result;
use crate::{Journal, Record};

/// In the project, one JSON object a line.
pub const LESSONS: &str = ".qed/lessons.jsonl";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lesson {
    pub at: String,
    pub mission: String,
    /// `flag`, `escalation`, `verdict` or `edit`.
    pub kind: String,
    pub note: String,
}

impl Lesson {
    pub fn new(record: &Record, kind: &str, note: String) -> Self {
        let at = jiff::Timestamp::from_second(record.updated / 1000).unwrap_or_default().to_string();
        Self { at, mission: record.id.clone(), kind: kind.into(), note }
    }
}

pub fn lessons(journal: &Journal, record: &Record) -> Result<Vec<Lesson>> {
    let mission = &record.mission;
    let flags = findings(journal, record)?.1.flags.into_iter().map(|flag| ("flag", flag));
    let stalled = mission.tasks.iter().filter(|node| node.is_escalated);
    let escalations =
        stalled.map(|node| ("escalation", format!("`{}` needed a second attempt: {}", node.task.id, node.task.goal)));
    let end = match (mission.review.closed, mission.phase) {
        (Some(Closing::Accepted), _) => Some("accepted"),
        (Some(Closing::Discarded), _) => Some("discarded"),
        (Some(Closing::Abandoned), _) => Some("abandoned"),
        (None, phase) => (phase == Phase::Failed).then_some("failed"),
    };
    let verdict = end.map(|end| {
        let verdict = mission.verdict.map(|verdict| format!(", {verdict}")).unwrap_or_default();
        let reason = mission.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        ("verdict", format!("{end}{verdict}{reason}: {}", crate::views::headline(&mission.plan.goal)))
    });
    Ok(flags.chain(escalations).chain(verdict).map(|(kind, note)| Lesson::new(record, kind, note)).collect())
}
