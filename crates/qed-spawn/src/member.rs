//! One child, over all its runs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use qed_agent::{CancellationToken, Status};
use qed_llm::Usage;
use qed_session::Session;
use serde::{Deserialize, Serialize};

const MAX_SUMMARY_BYTES: usize = 2000;

pub struct Member {
    pub label: String,
    pub record: Mutex<Record>,
    pub live: Mutex<Live>,
}

/// What outlasts the process.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub label: String,
    pub session_id: String,
    pub session_file: Option<PathBuf>,
    pub task: String,
    pub role: Option<String>,
    pub may_spawn: bool,
    /// Labels. Like the parent's recent turns, they are kept until it has been given its task.
    pub deps: Vec<String>,
    pub past: Option<String>,
    /// `None` while it waits or works.
    pub ending: Option<Ending>,
    /// The parent knows of the ending.
    pub is_told: bool,
    /// Such a one is never saved.
    #[serde(skip)]
    pub is_errand: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ending {
    pub status: Status,
    pub reason: Option<String>,
    pub summary: String,
    /// In the store.
    pub report: Option<String>,
    pub report_bytes: usize,
    /// What came of its changes to files.
    pub changes: Option<String>,
}

#[derive(Default)]
pub struct Live {
    /// In the schedule.
    pub id: String,
    pub cancel: CancellationToken,
    pub started: Option<Instant>,
    pub took: Option<Duration>,
    pub doing: String,
    pub usage: Usage,
    /// Messages from the parent that it has not seen.
    pub mail: Vec<String>,
    /// Between runs, if it has no file.
    pub session: Option<Session>,
}

impl Member {
    pub fn new(record: Record) -> Self {
        Self { label: record.label.clone(), record: Mutex::new(record), live: Mutex::default() }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.record.lock().ending.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.record.lock().ending.is_some()
    }

    pub fn state(&self) -> &'static str {
        let status = self.record.lock().ending.as_ref().map(|ending| ending.status);
        match status {
            None if self.live.lock().started.is_none() => "waiting",
            None => "working",
            Some(Status::Success) => "done",
            Some(Status::Cancelled) => "interrupted",
            Some(_) => "failed",
        }
    }

    /// For a model, with at most `room` bytes of the child's own words.
    pub fn account(&self, room: usize) -> String {
        let mut text = format!("## {}: {}", self.label, self.state());
        let Some(Ending { reason, summary, report, report_bytes, changes, .. }) = self.ending() else { return text };
        text.extend(reason.map(|reason| format!(" ({reason})")));
        let shown = opening(&summary, room);
        let report = report.map(|report| match shown.len() < report_bytes {
            true => format!("[The report goes on, to {report_bytes} bytes: read {report}]"),
            false => format!("[Kept as {report}]"),
        });
        let lines = [text, shown.to_owned()].into_iter().chain(report).chain(changes);
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

impl Ending {
    pub fn failed(reason: impl ToString) -> Self {
        Self { status: Status::Error, reason: Some(reason.to_string()), ..Self::default() }
    }

    pub fn interrupted() -> Self {
        Self { status: Status::Cancelled, ..Self::default() }
    }

    pub fn summarize(&mut self, report: &str) {
        (self.summary, self.report_bytes) = (opening(report, MAX_SUMMARY_BYTES).to_owned(), report.len());
    }
}

/// Ends with a line where that leaves at least half.
fn opening(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let cut = &text[..text.floor_char_boundary(room)];
    cut.rfind('\n').filter(|end| *end >= room / 2).map_or(cut, |end| &cut[..end]).trim_end()
}
