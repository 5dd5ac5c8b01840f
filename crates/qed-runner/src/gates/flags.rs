//! What a reviewer should know, from the real diff and the sessions, and never from what an agent says.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use qed_git::Repository;
use qed_llm::Message;
use qed_mission::{Class, Node, TaskState};
use qed_session::Session;
use serde::{Deserialize, Serialize};

use crate::{Journal, Record};

/// From so many calls on, most of them failing is a storm.
const STORM_CALLS: usize = 5;
const STORM_RETRIES: u32 = 2;
const NAMED_FILES: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    /// `added`, `changed` or `deleted`.
    pub how: String,
}

pub async fn changes(repository: &Repository, from: &str, to: &str) -> io::Result<Vec<Change>> {
    let change = |line: &String| {
        let (letter, path) = line.split_once('\t')?;
        let how = match letter {
            "A" => "added",
            "D" => "deleted",
            _ => "changed",
        };
        Some(Change { path: path.into(), how: how.into() })
    };
    Ok(repository
        .lines(&["diff-tree", "-r", "--name-status", "--no-renames", from, to])
        .await?
        .iter()
        .filter_map(change)
        .collect())
}

pub fn raised(journal: &Journal, record: &Record, changes: &[Change]) -> Vec<String> {
    let mission = &record.mission;
    // Of a file that is a test only in part, such as Rust with inline tests, the gate knows which part has changed.
    let receipt = journal.jobs(&record.id).unwrap_or_default().into_iter().rev().find_map(|job| job.made.receipt);
    let receipt = receipt.and_then(|report| qed_gate::Receipt::deserialize(report.data).ok());
    let pinned = receipt.map(|receipt| receipt.pinned).unwrap_or_default();
    let is_test = |path: &String| qed_pins::is_pinned_by_name(Path::new(path)) || pinned.contains(&path.into());
    let tests = changes.iter().filter(|change| change.how != "added" && is_test(&change.path));
    let mut flags: Vec<_> =
        tests.map(|Change { path, how }| format!("a test or its set-up was {how}: {path}")).collect();
    flags.extend(changes.is_empty().then(|| "no file was changed".into()));
    // Work that was done before an edit of the contract.
    if let Ok(is_denied) = qed_gate::matcher(&mission.plan.deny) {
        let denied = changes.iter().filter(|change| is_denied(Path::new(&change.path)));
        flags.extend(denied.map(|change| format!("denied: {}", change.path)));
    }

    let done = || mission.tasks.iter().filter(|node| node.state == TaskState::Done);
    let scopes = done().map(|node| if node.task.scope.is_empty() { &mission.plan.scope } else { &node.task.scope });
    if scopes.clone().all(|scope| !scope.is_empty())
        && let Ok(is_within) = qed_gate::matcher(&scopes.flatten().cloned().collect::<Vec<_>>())
    {
        let strays = changes.iter().filter(|change| !is_within(Path::new(&change.path)));
        flags.extend(strays.map(|change| format!("out of scope: {}", change.path)));
    }
    flags
        .extend(done().flat_map(|node| of_task(journal, record, node).map(|flag| format!("{}: {flag}", node.task.id))));
    flags
}

/// The verdict is of the branch, and what is staged is a merge with the checkout.
pub fn unchecked(mut drift: BTreeSet<PathBuf>) -> Option<String> {
    drift.retain(|path| !path.starts_with(".qed"));
    let named = drift.iter().take(NAMED_FILES).map(|path| path.display().to_string());
    let named = named.reduce(|all, next| format!("{all}, {next}"))?;
    let more =
        if drift.len() > NAMED_FILES { format!(" and {} more", drift.len() - NAMED_FILES) } else { String::new() };
    Some(format!("the checks ran without what the checkout has gained meanwhile, in {named}{more}"))
}

fn of_task(journal: &Journal, record: &Record, node: &Node) -> impl Iterator<Item = String> {
    let session = Session::view(journal.places.session(&record.id, &node.task.id));
    let entries = session.and_then(|session| session.branch()).unwrap_or_default();
    let results = entries.iter().filter_map(|entry| match entry.kind.message()? {
        Message::ToolResult(result) => Some(result.is_error),
        _ => None,
    });
    let (calls, failed) = (results.clone().count(), results.filter(|is_error| *is_error).count());
    let retries: u32 =
        node.retries.iter().filter(|(class, _)| **class != Class::Provider).map(|(_, count)| count).sum();
    [
        node.reason.clone(),
        (calls >= STORM_CALLS && 2 * failed > calls)
            .then(|| format!("a retry storm, with {failed} of {calls} tool calls failing")),
        (retries >= STORM_RETRIES).then(|| format!("it took {retries} retries")),
    ]
    .into_iter()
    .flatten()
}
