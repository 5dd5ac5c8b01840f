//! The system prompt and the tool list, kept in the conversation as a series of patches.
//!
//! A request is built from the patches alone, so a resumed session sends what it sent before, byte for byte.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Message, Part, now_ms};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SystemMessage {
    #[serde(deserialize_with = "joined_text")]
    pub content: String,
    /// Named parts of the prompt. `None` removes one.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sections: IndexMap<String, Option<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools_added: Vec<ToolSpec>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools_removed: Vec<ToolName>,
    pub timestamp: u64,
}

/// A tool as the model sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolName {
    pub name: String,
}

impl SystemMessage {
    /// The section that says who the assistant is.
    pub const PREAMBLE: &str = "preamble";

    /// The prompt and tools in force after `messages`, as one patch over nothing.
    pub fn replay<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Self {
        let mut state = Self::default();
        for message in messages {
            if let Message::System(patch) = message {
                state.apply(patch);
            }
        }
        state
    }

    /// The patches before this index make up the head of a request. Later ones are told where they stand.
    pub fn head_end(messages: &[Arc<Message>]) -> usize {
        let is_patch = |message: &Arc<Message>| matches!(**message, Message::System(_));
        let rewrites = |message: &Arc<Message>| matches!(&**message, Message::System(patch) if patch.rewrites_head());
        messages.iter().rposition(rewrites).or_else(|| messages.iter().position(is_patch)).map_or(0, |at| at + 1)
    }

    pub fn apply(&mut self, patch: &Self) {
        if !patch.content.is_empty() && !self.content.is_empty() {
            self.content.push_str("\n\n");
        }
        self.content.push_str(&patch.content);
        for (name, text) in &patch.sections {
            match text {
                Some(_) => self.sections.insert(name.clone(), text.clone()),
                None => self.sections.shift_remove(name),
            };
        }
        self.tools_added.retain(|tool| {
            patch.tools_removed.iter().all(|removed| removed.name != tool.name)
                && patch.tools_added.iter().all(|added| added.name != tool.name)
        });
        self.tools_added.extend_from_slice(&patch.tools_added);
        self.timestamp = patch.timestamp;
    }

    /// The patch that turns this state into `wanted`, if they differ.
    pub fn patch_to(&self, wanted: &Self) -> Option<Self> {
        let changed = wanted.sections.iter().filter(|(name, text)| self.sections.get(*name) != Some(text));
        let dropped = self.sections.keys().filter(|name| !wanted.sections.contains_key(*name));
        let patch = Self {
            content: String::new(),
            sections: (changed.map(|(name, text)| (name.clone(), text.clone())))
                .chain(dropped.map(|name| (name.clone(), None)))
                .collect(),
            tools_added: wanted.tools_added.iter().filter(|tool| !self.tools_added.contains(tool)).cloned().collect(),
            tools_removed: (self.tools_added.iter().filter(|tool| !wanted.tools_added.contains(tool)))
                .map(|tool| ToolName { name: tool.name.clone() })
                .collect(),
            timestamp: now_ms(),
        };
        (patch.changes_tools() || !patch.sections.is_empty()).then_some(patch)
    }

    /// Whether this patch rewrites the head of a request. Any other is told to the model where it stands in the
    /// conversation, which leaves the provider's cache intact.
    pub fn rewrites_head(&self) -> bool {
        self.changes_tools() || self.sections.contains_key(Self::PREAMBLE)
    }

    /// The text of a section.
    pub fn tagged(tag: &str, text: &str) -> String {
        format!("<{tag}>\n{}\n</{tag}>", text.trim_end())
    }

    pub fn text(&self) -> String {
        let pieces = std::iter::once(&self.content).chain(self.sections.values().flatten());
        pieces.filter(|piece| !piece.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }

    fn changes_tools(&self) -> bool {
        !self.tools_added.is_empty() || !self.tools_removed.is_empty()
    }
}

fn joined_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Part::list(deserializer).map(|parts| Part::join(&parts))
}
