//! A frame is one prompt and all that answers it, as a flat list of items. jarv's tree is one of frames.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use qed_llm::{AssistantMessage, Block, Message, Part, StopReason, ToolCall, ToolResultMessage, UserMessage};
use qed_session::{Entry, EntryKind};
use serde_json::{Value, json};

use super::time;
use crate::{Object, list, text};

/// A model imitates the calls that it sees, so they get the names of qed's tools and arguments.
const NAMES: [(&str, &str); 4] =
    [("run_command", "bash"), ("input", "path"), ("old_text", "oldText"), ("new_text", "newText")];

pub struct Frame<'a> {
    id: String,
    parent: String,
    pub items: &'a [Value],
}

pub struct Tree<'a> {
    /// Each after its parent.
    pub frames: Vec<Frame<'a>>,
    leaf: String,
}

impl<'a> Tree<'a> {
    pub fn new(history: &'a [Value], branches: &'a [Value], redo: &'a [Value]) -> Self {
        // A frame from before ids is known by its place.
        let frame = |items: &'a [Value], place: String, parent: &str| {
            let prompt = items.iter().find(|item| item["role"] == "user");
            let id = prompt.and_then(|prompt| prompt["id"].as_str()).map_or(place, String::from);
            Frame { id, parent: parent.to_owned(), items }
        };
        let (mut found, mut leaf) = (Vec::new(), String::new());
        for (place, items) in history.chunk_by(|_, next| next["role"] != "user").enumerate() {
            found.push(frame(items, format!("a{place}"), &leaf));
            leaf.clone_from(&found[place].id);
        }
        for (place, branch) in branches.iter().enumerate() {
            found.push(frame(list(&branch["items"]), format!("b{place}"), text(&branch["parent_frame_id"])));
        }
        let mut parent = leaf.clone();
        for (place, items) in redo.iter().rev().enumerate() {
            let undone = frame(list(items), format!("r{place}"), &parent);
            parent.clone_from(&undone.id);
            found.push(undone);
        }
        let mut ids = HashSet::new();
        found.retain(|frame| ids.insert(frame.id.clone()));
        Self { frames: parents_first(found), leaf }
    }

    /// The last one makes the active branch the one that is continued, and has the title.
    pub fn entries(&self, title: &str, mut told: impl FnMut(&str) -> String) -> Vec<Entry> {
        let (mut entries, mut ends) = (Vec::<Entry>::new(), HashMap::<&str, Option<String>>::new());
        let first = self.frames.iter().flat_map(|frame| frame.items).find_map(|item| time(&item["created_at"]));
        let mut now = first.unwrap_or_default();
        let mut push = |parent: &mut Option<String>, at: Timestamp, kind| {
            let id = format!("{:08x}", entries.len());
            entries.push(Entry { parent_id: parent.replace(id.clone()), id, timestamp: format!("{at:.3}"), kind });
        };
        for frame in &self.frames {
            let mut end = ends.get(&*frame.parent).cloned().flatten();
            now = frame.items.iter().find_map(|item| time(&item["created_at"])).unwrap_or(now);
            for message in messages(frame.items, now.as_millisecond().unsigned_abs(), &mut told) {
                push(&mut end, now, EntryKind::Message { message: Arc::new(message) });
            }
            ends.insert(&frame.id, end);
        }
        let last = match title {
            "" => EntryKind::Custom { custom_type: "qed.branch".into(), data: json!({}) },
            title => EntryKind::SessionInfo { name: title.to_owned() },
        };
        push(&mut ends.remove(&*self.leaf).flatten(), now, last);
        entries
    }
}

/// One whose parent is gone, or is its own descendant, starts a conversation of its own.
fn parents_first(frames: Vec<Frame<'_>>) -> Vec<Frame<'_>> {
    let ids = HashSet::<String>::from_iter(frames.iter().map(|frame| frame.id.clone()));
    let mut children = HashMap::<String, Vec<usize>>::new();
    frames.iter().enumerate().for_each(|(at, frame)| children.entry(frame.parent.clone()).or_default().push(at));
    let roots = Vec::from_iter((0..frames.len()).filter(|at| !ids.contains(&frames[*at].parent)));
    let (mut left, mut ordered) = (Vec::from_iter(frames.into_iter().map(Some)), Vec::new());
    for root in roots.into_iter().chain(0..left.len()) {
        let mut next = VecDeque::from([root]);
        while let Some(at) = next.pop_front() {
            let Some(frame) = left[at].take() else { continue };
            next.extend(children.remove(&frame.id).into_iter().flatten());
            ordered.push(frame);
        }
    }
    ordered
}

/// `told` has the last word on the text of each result.
fn messages(items: &[Value], timestamp: u64, told: &mut impl FnMut(&str) -> String) -> Vec<Message> {
    let (mut messages, mut tools) = (Vec::new(), HashMap::new());
    for item in items {
        let block = match (text(&item["role"]), text(&item["type"])) {
            ("user", _) => {
                messages
                    .push(Message::User(UserMessage { content: parts(&item["content"], str::to_owned), timestamp }));
                continue;
            }
            (_, "function_call_output") => {
                let id = text(&item["call_id"]);
                messages.push(Message::ToolResult(ToolResultMessage {
                    tool_call_id: id.to_owned(),
                    tool_name: tools.get(id).copied().map(String::from).unwrap_or_default(),
                    content: parts(&item["output"], &mut *told),
                    details: None,
                    is_error: matches!(
                        text(&item["outcome"]["status"]),
                        "failed" | "denied" | "timed_out" | "cancelled"
                    ),
                    timestamp,
                }));
                continue;
            }
            ("assistant", _) => match Part::join(&parts(&item["content"], str::to_owned)) {
                text if text.is_empty() => continue,
                text => Block::Text { text, text_signature: None },
            },
            (_, "reasoning") => match reasoning(item) {
                thinking if thinking.is_empty() => continue,
                thinking => Block::Thinking { thinking, thinking_signature: None, redacted: false },
            },
            (_, "function_call") => {
                let (id, name) = (text(&item["call_id"]), renamed(text(&item["name"])));
                tools.insert(id, name);
                let arguments: Object = serde_json::from_str(text(&item["arguments"])).unwrap_or_default();
                let arguments = arguments.into_iter().map(|(name, value)| (renamed(&name).to_owned(), value)).collect();
                Block::ToolCall(ToolCall { id: id.into(), name: name.into(), arguments, ..ToolCall::default() })
            }
            // Such as a line of progress.
            _ => continue,
        };
        if !matches!(messages.last(), Some(Message::Assistant(_))) {
            messages.push(Message::Assistant(AssistantMessage { timestamp, ..AssistantMessage::default() }));
        }
        if let Some(Message::Assistant(reply)) = messages.last_mut() {
            if matches!(block, Block::ToolCall(_)) {
                reply.stop_reason = StopReason::ToolUse;
            }
            reply.content.push(block);
        }
    }
    messages
}

fn renamed(jarvs: &str) -> &str {
    NAMES.iter().find(|(name, _)| *name == jarvs).map_or(jarvs, |(_, name)| name)
}

fn reasoning(item: &Value) -> String {
    let texts = |field: &str| {
        let blocks = list(&item[field]).iter();
        Vec::from_iter(blocks.filter_map(|it| it.as_str().or(it["text"].as_str()).or(it["thinking"].as_str())))
            .join("\n")
    };
    Some(texts("summary")).filter(|summary| !summary.is_empty()).unwrap_or_else(|| texts("provider_content"))
}

fn parts(content: &Value, mut told: impl FnMut(&str) -> String) -> Vec<Part> {
    let part = |block: &Value| match block.as_str().or(block["text"].as_str()) {
        Some(text) => Some(Part::text(told(text))),
        None => {
            let (kind, data) = text(&block["image_url"]).strip_prefix("data:")?.split_once(";base64,")?;
            Some(Part::Image { data: data.into(), mime_type: kind.into() })
        }
    };
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice).iter().filter_map(part).collect()
}
