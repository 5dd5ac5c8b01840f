//! Every entry of every branch, in a few words each.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};

use qed_llm::{Message, StopReason};
use serde::{Deserialize, Serialize};

use super::Reader;
use crate::line::{self, Links};
use crate::text::{call_line, headline};
use crate::{EntryKind, SessionError};

const GIST_CHARS: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub id: String,
    /// The position of the entry that it follows, which is always earlier.
    pub parent: Option<usize>,
    pub kind: NodeKind,
    pub gist: String,
    /// Whether it is on the way from the root to the leaf.
    pub active: bool,
    /// With the time at which it was set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Prompt,
    Reply,
    /// A reply that only calls tools.
    Calls,
    /// A reply that ended in an error, or was cancelled.
    Failure,
    Result,
    /// A command that the user ran.
    Shell,
    Summary,
    Note,
    /// What is on record, but was not said by anyone.
    Record,
}

impl Reader {
    /// In the order written. Only one entry is in memory at a time.
    pub fn outline(&self) -> Result<Vec<Node>, SessionError> {
        let (mut nodes, mut positions) = (Vec::<Node>::new(), HashMap::new());
        let mut calls = HashMap::new();
        for text in BufReader::with_capacity(1 << 16, self.log.body()).split(b'\n') {
            let text = text.map_err(self.log.error("read"))?;
            let damaged = || Some(Links::of(&text)?.into_entry(EntryKind::Damaged));
            let Some(entry) = line::parse_entry(&text).or_else(damaged) else { continue };
            let mut gist = None;
            match (&entry.kind, entry.kind.message()) {
                (_, Some(Message::Assistant(reply))) => {
                    calls.extend(reply.calls().map(|call| (call.id.clone(), call_line(call, GIST_CHARS))));
                }
                (_, Some(Message::ToolResult(result))) => gist = calls.remove(&result.tool_call_id),
                (EntryKind::Label { target_id, label }, _) if let Some(&at) = positions.get(target_id) => {
                    let label = label.clone().filter(|label| !label.is_empty());
                    let target: &mut Node = &mut nodes[at];
                    target.label = label.map(|label| (label, entry.timestamp.clone()));
                }
                _ => {}
            }
            // As in a walk, the entry before stands in for a parent that is missing.
            let parent = entry.parent_id.and_then(|id| positions.get(&id).copied().or(nodes.len().checked_sub(1)));
            let gist = gist.unwrap_or_else(|| headline(&entry.kind.text(), GIST_CHARS));
            positions.insert(entry.id.clone(), nodes.len());
            nodes.push(Node {
                id: entry.id,
                parent,
                kind: NodeKind::of(&entry.kind),
                gist,
                active: false,
                label: None,
            });
        }
        let mut next = self.leaf.as_ref().map_or(nodes.len().checked_sub(1), |leaf| positions.get(leaf).copied());
        while let Some(node) = next.map(|at| &mut nodes[at]) {
            (node.active, next) = (true, node.parent);
        }
        Ok(nodes)
    }
}

impl NodeKind {
    pub fn of(entry: &EntryKind) -> Self {
        match (entry, entry.message()) {
            (_, Some(Message::User(_))) => Self::Prompt,
            (_, Some(Message::Assistant(reply))) => match reply.stop_reason {
                StopReason::Error | StopReason::Aborted => Self::Failure,
                _ if reply.text().trim().is_empty() => Self::Calls,
                _ => Self::Reply,
            },
            (_, Some(Message::ToolResult(_))) => Self::Result,
            (_, Some(Message::BashExecution(_))) => Self::Shell,
            (EntryKind::Compaction(_) | EntryKind::BranchSummary { .. }, _)
            | (_, Some(Message::CompactionSummary(_) | Message::BranchSummary(_))) => Self::Summary,
            (EntryKind::CustomMessage { display: true, .. }, _) | (_, Some(Message::Custom(_))) => Self::Note,
            _ => Self::Record,
        }
    }
}
