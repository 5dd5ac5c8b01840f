//! What a compaction keeps exactly, whatever the model wrote: the user's own words, the files touched, and a
//! reference by SHA-256 to each summarised tool result. It is the `details` of the session's compaction entry.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::io;

use qed_llm::{Message, Part, ToolCall, ToolResultMessage};
use qed_session::Store;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::excerpt::{clip, headline};

const OPENING: &str = "\n\n<checkpoint>";
const BYTES_PER_TOKEN: usize = 4;
const MAX_REQUEST_BYTES: usize = 32_000;
const MAX_FILES_SHOWN: usize = 50;
const MAX_RESULTS_SHOWN: usize = 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkpoint {
    version: u32,
    summarized_message_count: usize,
    user_requests: Vec<String>,
    read_files: BTreeSet<String>,
    modified_files: BTreeSet<String>,
    /// This compaction's results only. `index` leads to all of them, so a checkpoint does not grow with the session.
    tool_evidence: Vec<Evidence>,
    /// A stored list of `tool_evidence`, whose last line names the list before it.
    index: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    tool_call_id: String,
    tool_name: String,
    content_hash: String,
    content_bytes: usize,
    is_error: bool,
    excerpt: String,
    #[serde(skip)]
    line: String,
}

/// The part of a stored summary that a model wrote.
pub fn written_part(summary: &str) -> &str {
    summary.split_once(OPENING).map_or(summary, |(written, _)| written)
}

impl Checkpoint {
    /// `previous` may be pi's, which has the lists of files, or an extension's, which can be anything.
    pub fn extend(previous: Option<Value>, summarized: &[&Message], store: &Store) -> io::Result<Self> {
        let previous: Self = previous.and_then(|details| serde_json::from_value(details).ok()).unwrap_or_default();
        let mut checkpoint =
            Self { version: 1, summarized_message_count: summarized.len(), tool_evidence: Vec::new(), ..previous };
        let mut calls = HashMap::new();
        for message in summarized {
            match message {
                Message::User(user) => checkpoint.user_requests.push(Part::join(&user.content)),
                Message::Assistant(reply) => calls.extend(reply.calls().map(|call| (call.id.as_str(), call))),
                Message::ToolResult(result) => {
                    checkpoint.add_result(calls.get(result.tool_call_id.as_str()).copied(), result, store)?;
                }
                _ => {}
            }
        }
        checkpoint.user_requests = first_and_latest(&checkpoint.user_requests, MAX_REQUEST_BYTES);
        if !checkpoint.tool_evidence.is_empty() {
            let mut index: String = checkpoint.tool_evidence.iter().map(|evidence| evidence.line.as_str()).collect();
            index.extend(checkpoint.index.map(|earlier| format!("{earlier} lists the results before these\n")));
            checkpoint.index = Some(store.put_pinned(index.as_bytes())?.to_string());
        }
        Ok(checkpoint)
    }

    fn add_result(&mut self, call: Option<&ToolCall>, result: &ToolResultMessage, store: &Store) -> io::Result<()> {
        let repaired = result.details.as_ref().and_then(|details| details["repairedArguments"].as_object());
        let argument = |name| repaired.or(call.map(|call| &call.arguments))?.get(name)?.as_str();
        let path = argument("path").filter(|_| !result.is_error).map(str::to_owned);
        match result.tool_name.as_str() {
            "read" => self.read_files.extend(path),
            "edit" | "write" => self.modified_files.extend(path),
            _ => {}
        }
        let text = Part::join(&result.content);
        let reference = store.put_pinned(text.as_bytes())?;
        let subject = ["command", "pattern", "path"].into_iter().find_map(argument).unwrap_or_default();
        self.tool_evidence.push(Evidence {
            tool_call_id: result.tool_call_id.clone(),
            tool_name: result.tool_name.clone(),
            content_hash: reference.sha256().to_owned(),
            content_bytes: text.len(),
            is_error: result.is_error,
            excerpt: headline(&text, 240),
            line: format!("{reference} {} {}\n", result.tool_name, headline(subject, 60)),
        });
        Ok(())
    }

    /// The summary as the model will read it. What the checkpoint adds takes about `max_tokens` at most.
    pub fn append_to(&self, written: String, max_tokens: u64) -> String {
        let room = usize::try_from(max_tokens).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN);
        let mut summary = written + OPENING + "\n";
        for request in first_and_latest(&self.user_requests, room / 2) {
            let _ = writeln!(summary, "<user_said>\n{request}\n</user_said>");
        }
        if !self.modified_files.is_empty() {
            let files: Vec<_> = self.modified_files.iter().take(MAX_FILES_SHOWN).map(String::as_str).collect();
            let _ = writeln!(summary, "Files changed: {}", clip(&files.join(", "), room / 4));
        }
        if let Some(index) = &self.index {
            let _ = writeln!(summary, "To see an earlier tool result, `read` its reference. {index} lists them all.");
            let shown = MAX_RESULTS_SHOWN.min(room / 400).max(1);
            let latest = &self.tool_evidence[self.tool_evidence.len().saturating_sub(shown)..];
            summary.extend(latest.iter().map(|evidence| evidence.line.as_str()));
        }
        summary + "</checkpoint>"
    }
}

/// The first request, which tends to hold the goal, and as many of the latest as fit.
fn first_and_latest(requests: &[String], max_bytes: usize) -> Vec<String> {
    let mut room = max_bytes;
    let mut take = |request: &String| {
        let request = clip(request, max_bytes / 3).into_owned();
        room = room.checked_sub(request.len() + 1)?;
        Some(request)
    };
    let Some((first, later)) = requests.split_first() else { return Vec::new() };
    let first = take(first);
    let latest: Vec<_> = later.iter().rev().filter_map(take).collect();
    first.into_iter().chain(latest.into_iter().rev()).collect()
}
