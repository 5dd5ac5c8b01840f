//! The one stream of events, of which every front end is a view. Names and fields are those of pi's JSON mode.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use qed_llm::{ContextCache, Delta, JsonObject, Message, Thinking, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{Board, ToolOutput};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    AgentStart,
    /// The loop returned. A retry or a compaction may start it again.
    AgentEnd {
        messages: Vec<Arc<Message>>,
        will_retry: bool,
    },
    /// Nothing more will happen without a new prompt.
    AgentSettled {
        aborted: bool,
    },
    TurnStart,
    TurnEnd {
        message: Arc<Message>,
        tool_results: Vec<Arc<Message>>,
    },
    MessageStart {
        message: Arc<Message>,
    },
    MessageUpdate {
        usage: Usage,
        #[serde(rename = "assistantMessageEvent")]
        delta: Delta,
    },
    MessageEnd {
        message: Arc<Message>,
    },
    /// Follows each whole reply.
    ContextCache(Box<ContextCache>),
    ToolExecutionStart {
        tool_call_id: String,
        tool_name: String,
        args: Arc<JsonObject>,
        /// The call that made it, unless the model did. Such a call has no message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_tool_call_id: Option<String>,
    },
    /// Replaces the call's previous update.
    ToolExecutionUpdate {
        tool_call_id: String,
        tool_name: String,
        args: Arc<JsonObject>,
        partial_result: ToolOutput,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_tool_call_id: Option<String>,
    },
    ToolExecutionEnd {
        tool_call_id: String,
        tool_name: String,
        result: ToolOutput,
        is_error: bool,
        /// Absent when the tool did not run.
        #[serde(skip_serializing_if = "Option::is_none")]
        duration_ms: Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_tool_call_id: Option<String>,
    },
    QueueUpdate {
        steering: Vec<String>,
        follow_up: Vec<String>,
    },
    SessionInfoChanged {
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    ThinkingLevelChanged {
        level: Thinking,
    },
    CompactionStart {
        reason: CompactionReason,
    },
    CompactionEnd {
        reason: CompactionReason,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<CompactionResult>,
        aborted: bool,
        will_retry: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        error_message: Option<String>,
    },
    AutoRetryStart(Retry),
    AutoRetryEnd {
        success: bool,
        attempt: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        final_error: Option<String>,
    },
    SummarizationRetryScheduled(Retry),
    SummarizationRetryFinished,
    CheckStart {
        check: String,
        phase: CheckPhase,
    },
    CheckEnd {
        check: String,
        phase: CheckPhase,
        passed: bool,
        summary: String,
    },
    Receipt {
        receipt: Value,
    },
    Board(Box<Board>),
    /// Something that the user should know and that does not stop the run.
    Warning {
        message: String,
    },
    /// What a person needs in order to go on, such as an address to open. Shown even when warnings are not.
    Notice {
        message: String,
    },
    /// What an extension asks of the front end, named as in pi's RPC mode.
    Extension {
        method: String,
        params: Value,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    pub attempt: u32,
    pub max_attempts: u32,
    pub delay_ms: u64,
    pub error_message: String,
}

/// What a check is run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckPhase {
    Before,
    After,
    /// The work, with the tests and the runner as they were.
    PutBack,
    /// The work as it is, in a copy, to see whether a copy can pass at all.
    Control,
    /// The starting code, with the new tests.
    NewTests,
    /// The work, by a check that the model chose.
    Proposed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CompactionReason {
    Manual,
    Threshold,
    Overflow,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionResult {
    pub summary: String,
    pub first_kept_entry_id: String,
    pub tokens_before: u64,
    pub estimated_tokens_after: u64,
    pub usage: Usage,
    pub details: Value,
}

/// Sees each event before the front end does.
#[async_trait]
pub trait Watcher: Send + Sync {
    async fn watch(&self, event: &Event);

    /// For an event that nothing may wait on.
    fn glimpse(&self, event: &Event);
}

/// The sending end of the stream. It is bounded, so a slow front end slows the run and costs no memory.
#[derive(Clone, Debug)]
pub struct Events(mpsc::Sender<Event>, Option<Weak<dyn Watcher>>);

impl Events {
    const CAPACITY: usize = 64;

    pub fn channel() -> (Self, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel(Self::CAPACITY);
        (Self(sender, None), receiver)
    }

    pub fn watched_by(&self, watcher: Option<Weak<dyn Watcher>>) -> Self {
        Self(self.0.clone(), watcher)
    }

    /// Does nothing once the receiver is gone: a run needs no audience.
    pub async fn emit(&self, event: Event) {
        if let Some(watcher) = self.1.as_ref().and_then(Weak::upgrade) {
            watcher.watch(&event).await;
        }
        let _ = self.0.send(event).await;
    }

    pub async fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning { message: message.into() }).await;
    }

    /// For an event that a later one replaces: dropped if the front end is behind.
    pub fn offer(&self, event: Event) {
        self.1.iter().filter_map(Weak::upgrade).for_each(|watcher| watcher.glimpse(&event));
        let _ = self.0.try_send(event);
    }
}
