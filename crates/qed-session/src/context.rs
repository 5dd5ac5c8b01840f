//! What the model sees of a branch.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use qed_llm::{Block, BranchSummary, CompactionSummary, CustomMessage, Message, Part};
use serde::Deserialize;
use serde_json::Value;

use crate::walk::Walk;
use crate::{Compaction, Entry, EntryKind, Replacement};

#[derive(Clone, Debug, PartialEq)]
pub struct ContextItem {
    pub entry_id: String,
    pub message: Arc<Message>,
}

#[derive(Debug, Default)]
pub struct Context {
    /// The end of the branch, oldest first: from the first entry that its last compaction keeps, else from the root.
    pub entries: Vec<Entry>,
    pub items: Vec<ContextItem>,
    /// The first of `items` that came after the last compaction or edit.
    pub fresh_from: usize,
    /// The position of the last compaction in `entries`.
    compacted_at: Option<usize>,
}

impl Context {
    /// The context of the entries `newest` and then those of `walk`, of which it takes only what it needs.
    pub fn read(newest: Vec<Entry>, mut walk: Option<&mut Walk>) -> io::Result<Self> {
        let mut newest = newest.into_iter().rev();
        let mut next = || match (newest.next(), &mut walk) {
            (None, Some(walk)) => walk.step(None),
            (entry, _) => Ok(entry),
        };
        let mut entries = Vec::new();
        let mut compaction = None;
        while compaction.is_none()
            && let Some(entry) = next()?
        {
            compaction = entry.kind.as_compaction().map(|compaction| compaction.first_kept_entry_id.clone());
            entries.push(entry);
        }
        let since = entries.len();
        if let Some(Some(first_kept)) = &compaction {
            loop {
                match next()? {
                    Some(entry) if entry.id == *first_kept => break entries.push(entry),
                    Some(entry) => entries.push(entry),
                    // An id that is not on the branch keeps nothing.
                    None => break entries.truncate(since),
                }
            }
        }
        entries.reverse();
        let compacted_at = compaction.map(|_| entries.len() - since);
        let mut context = Self { entries, compacted_at, ..Self::default() };
        context.project();
        Ok(context)
    }

    pub fn compaction(&self) -> Option<&Compaction> {
        self.entries[self.compacted_at?].kind.as_compaction()
    }

    /// Adds any entry but a compaction, which may reach back past `entries` and so needs [`Self::read`].
    pub fn push(&mut self, entry: Entry) {
        let is_projected = match &entry.kind {
            EntryKind::ContextEdit { target_id, replacement } => {
                self.replace(target_id, replacement.as_ref()).is_some()
            }
            _ => true,
        };
        self.items.extend(message_of(&entry).map(|message| item(&entry, message)));
        self.entries.push(entry);
        if !is_projected {
            self.project();
        }
    }

    /// The usual edit, made in place: they come by the hundred, and projecting copies every edited message.
    fn replace(&mut self, target_id: &str, replacement: Option<&Replacement>) -> Option<()> {
        let target = self.items.iter_mut().find(|item| item.entry_id == target_id)?;
        target.message = with_content(&target.message, &replacement?.content);
        self.fresh_from = self.items.len();
        Some(())
    }

    fn project(&mut self) {
        let edits: HashMap<_, _> = (self.entries.iter())
            .filter_map(|entry| match &entry.kind {
                EntryKind::ContextEdit { target_id, replacement } => Some((target_id, replacement)),
                _ => None,
            })
            .collect();
        let edited = |entry: &Entry| {
            let message = message_of(entry)?;
            Some(match edits.get(&entry.id) {
                Some(replacement) => item(entry, with_content(&message, &replacement.as_ref()?.content)),
                None => item(entry, message),
            })
        };
        let (kept, fresh) = self.entries.split_at(self.compacted_at.unwrap_or(0));
        let mut items = Vec::new();
        if let Some(compaction) = self.compaction() {
            let Compaction { summary, tokens_before, system_message, .. } = compaction;
            let summary = Message::CompactionSummary(CompactionSummary {
                summary: summary.clone(),
                tokens_before: *tokens_before,
                timestamp: milliseconds(&fresh[0]),
            });
            let checkpoint = system_message.clone().map(Message::System).into_iter().chain([summary]);
            items.extend(checkpoint.map(|message| item(&fresh[0], Arc::new(message))));
        }
        items.extend(kept.iter().filter_map(edited).filter(|item| !matches!(*item.message, Message::System(_))));
        let last_edit = fresh.iter().rposition(|entry| matches!(entry.kind, EntryKind::ContextEdit { .. }));
        let (stale, fresh) = fresh.split_at(last_edit.unwrap_or(0));
        items.extend(stale.iter().filter_map(edited));
        self.fresh_from = items.len();
        items.extend(fresh.iter().filter_map(edited));
        self.items = items;
    }
}

fn item(entry: &Entry, message: Arc<Message>) -> ContextItem {
    ContextItem { entry_id: entry.id.clone(), message }
}

pub fn message_of(entry: &Entry) -> Option<Arc<Message>> {
    let made = match &entry.kind {
        EntryKind::Message { message } if !matches!(**message, Message::Unknown) => return Some(Arc::clone(message)),
        EntryKind::CustomMessage { custom_type, content, display, details } => Message::Custom(CustomMessage {
            custom_type: custom_type.clone(),
            content: content.clone(),
            display: *display,
            details: details.clone(),
            timestamp: milliseconds(entry),
        }),
        EntryKind::BranchSummary { from_id, summary, .. } if !summary.is_empty() => {
            let (summary, from_id) = (summary.clone(), from_id.clone());
            Message::BranchSummary(BranchSummary { summary, from_id, timestamp: milliseconds(entry) })
        }
        _ => return None,
    };
    Some(Arc::new(made))
}

/// Content that cannot be read replaces the old with nothing: the edit may have been made to hide it.
fn with_content(message: &Message, content: &Value) -> Arc<Message> {
    let parts = || Part::list(content).unwrap_or_default();
    let mut message = message.clone();
    match &mut message {
        Message::User(user) => user.content = parts(),
        Message::ToolResult(result) => result.content = parts(),
        Message::Custom(custom) => custom.content = parts(),
        Message::Assistant(reply) => {
            reply.content = match content {
                Value::String(text) => vec![Block::Text { text: text.clone(), text_signature: None }],
                blocks => Vec::deserialize(blocks).unwrap_or_default(),
            }
        }
        _ => {}
    }
    Arc::new(message)
}

fn milliseconds(entry: &Entry) -> u64 {
    entry.timestamp.parse().map_or(0, |time: Timestamp| time.as_millisecond().try_into().unwrap_or(0))
}
