//! What an agent's history is made of.

use std::fmt;
use std::str::FromStr;

use qed_agent::{Status, Verdict};
use qed_llm::StopReason;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::FleetError;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    #[serde(flatten)]
    pub happening: Happening,
    pub cursor: Cursor,
    pub event_id: String,
    /// The same for a start and its finish. A crash can leave a start with no finish.
    pub activity_id: String,
    /// In milliseconds since 1970. The order of events is that of their cursors.
    pub timestamp: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Happening {
    /// With no message, a person at an attached screen started it.
    #[serde(rename = "run.started")]
    RunStarted { message_id: Option<i64> },
    #[serde(rename = "run.finished")]
    RunFinished {
        message_ids: Vec<i64>,
        status: Status,
        verdict: Verdict,
        error: Option<String>,
        turns: u32,
        /// In US dollars, unless it is not known.
        cost: Option<f64>,
        usage: Value,
    },
    /// In place of a finish, for a run whose process died.
    #[serde(rename = "run.interrupted")]
    RunInterrupted { message_ids: Vec<i64> },
    #[serde(rename = "prompt")]
    Prompt { message_id: Option<i64>, text: String },
    #[serde(rename = "thinking.started")]
    ThinkingStarted,
    #[serde(rename = "thinking.finished")]
    ThinkingFinished { content: String },
    #[serde(rename = "message.started")]
    MessageStarted,
    #[serde(rename = "message.finished")]
    MessageFinished { text: String, stop_reason: StopReason },
    #[serde(rename = "tool.started")]
    ToolStarted { tool_name: String, args: Value, args_truncated: bool },
    #[serde(rename = "tool.finished")]
    ToolFinished { tool_name: String, is_error: bool, output: Output },
    #[serde(rename = "check.finished")]
    CheckFinished { check: String, phase: qed_agent::CheckPhase, passed: bool, summary: String },
    /// It has a question, or holds its messages.
    #[serde(rename = "input.required")]
    InputRequired { reason: String },
    #[serde(rename = "warning")]
    Warning { message: String },
    /// The last event.
    #[serde(rename = "agent.destroyed")]
    Destroyed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    /// Each is `{type: "text", text}` or `{type: "image", mimeType, bytes}`.
    pub content: Vec<Value>,
    pub details: Value,
    pub details_truncated: bool,
    pub truncated: bool,
}

/// A place in one agent's history. It can be saved as text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cursor {
    pub(crate) agent: String,
    pub(crate) number: i64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v1.{}.{}", self.agent, self.number)
    }
}

impl FromStr for Cursor {
    type Err = FleetError;

    fn from_str(text: &str) -> Result<Self, FleetError> {
        let parts = text.strip_prefix("v1.").and_then(|rest| rest.split_once('.'));
        let cursor = parts.and_then(|(agent, number)| Some(Self { agent: agent.into(), number: number.parse().ok()? }));
        cursor
            .filter(|cursor| cursor.number >= 0)
            .ok_or_else(|| FleetError::InvalidCursor(format!("`{text}` is no cursor")))
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = FleetError;

    fn try_from(text: String) -> Result<Self, FleetError> {
        text.parse()
    }
}
