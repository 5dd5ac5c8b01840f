//! The lines of a session file after its header.

use std::sync::Arc;

use qed_llm::{Message, Part, SystemMessage, Thinking, Usage};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// The links come first in the line, so that following them reads a few bytes of each entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub parent_id: Option<String>,
    /// ISO 8601.
    #[serde(default)]
    pub timestamp: String,
    #[serde(flatten)]
    pub kind: EntryKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum EntryKind {
    Message {
        message: Arc<Message>,
    },
    ModelChange {
        provider: String,
        model_id: String,
    },
    ThinkingLevelChange {
        thinking_level: Thinking,
    },
    Compaction(Compaction),
    /// What happened on the branch that ended at `from_id`, told to the branch that takes its place.
    BranchSummary {
        from_id: Option<String>,
        summary: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<Value>,
    },
    /// A feature's own state, which no model sees.
    Custom {
        custom_type: String,
        #[serde(default)]
        data: Value,
    },
    CustomMessage {
        custom_type: String,
        #[serde(default, deserialize_with = "Part::list")]
        content: Vec<Part>,
        #[serde(default)]
        display: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<Value>,
    },
    Label {
        target_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<String>,
    },
    /// Names the session. An empty name clears it.
    SessionInfo {
        #[serde(default)]
        name: String,
    },
    /// Tokens spent outside the conversation.
    Usage {
        kind: String,
        provider: String,
        model: String,
        usage: Usage,
    },
    /// Changes what the model sees of an earlier message from here on. No replacement leaves the message out.
    ContextEdit {
        target_id: String,
        replacement: Option<Replacement>,
    },
    /// Stands in a branch for an entry that is unreadable or gone. It cannot be appended.
    #[serde(skip)]
    Damaged,
    /// A type that another program added. It stays in the file.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    pub summary: String,
    /// `None` keeps nothing. The file says so with the compaction's own id.
    pub first_kept_entry_id: Option<String>,
    pub tokens_before: u64,
    /// The prompt and tools in force, which take the place of every earlier system message.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "with_role")]
    pub system_message: Option<SystemMessage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replacement {
    /// A string, or a list of the parts or blocks that the target's role takes.
    pub content: Value,
}

impl EntryKind {
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::Message { message } => Some(message),
            _ => None,
        }
    }

    /// The tokens that this entry cost.
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Message { message } => message.as_assistant().map(|reply| reply.usage),
            Self::Compaction(Compaction { usage, .. }) | Self::BranchSummary { usage, .. } => *usage,
            Self::Usage { usage, .. } => Some(*usage),
            _ => None,
        }
    }

    pub(crate) fn as_compaction(&self) -> Option<&Compaction> {
        match self {
            Self::Compaction(compaction) => Some(compaction),
            _ => None,
        }
    }
}

fn with_role<S: Serializer>(system: &Option<SystemMessage>, serializer: S) -> Result<S::Ok, S::Error> {
    system.clone().map(Message::System).serialize(serializer)
}
