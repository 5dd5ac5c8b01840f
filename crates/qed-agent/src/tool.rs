//! What a tool is.

use std::path::Path;

use async_trait::async_trait;
use qed_llm::{JsonObject, Part, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use crate::arguments::Repair;
use crate::{Conversation, Effect, Person, Relay};

#[async_trait]
pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    /// Sent with every request, so every word costs.
    fn description(&self) -> String;

    /// A JSON Schema. The loop brings a call's arguments into its shape, or refuses the call, before `run` sees them.
    fn parameters(&self) -> Value;

    /// A JSON Schema of [`ToolOutput::structured`], for a model that writes a script.
    fn output_schema(&self) -> Option<Value> {
        None
    }

    /// Rewrites arguments that models are known to send in a shape that the schema does not describe.
    fn normalize(&self, _arguments: &mut JsonObject) {}

    /// What the call would touch. Calls whose effects do not conflict run at the same time.
    fn effect(&self, _arguments: &JsonObject, _cwd: &Path) -> Effect {
        Effect::Unknown
    }

    /// The change that the call would make, as a diff for a person to approve.
    fn preview(&self, _arguments: &JsonObject, _cwd: &Path) -> Option<String> {
        None
    }

    /// Whether a call that was cut short is asked again when its session is resumed, as an open question is.
    fn reopens(&self) -> bool {
        false
    }

    /// Must return soon after `call.cancel` fires, with whatever it has so far.
    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput;

    fn spec(&self) -> ToolSpec {
        ToolSpec { name: self.name().to_owned(), description: self.description(), parameters: self.parameters() }
    }
}

/// How far policy lets a call go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Permit {
    #[default]
    Confined,
    /// In a read-only sandbox, whatever the settings say. Only for where one can be enforced.
    ReadOnly,
    /// Outside the sandbox, which hides other processes, but with the system's programs only.
    Inspect,
    /// Outside the sandbox, on a person's word.
    Free,
}

/// What a running call knows of the conversation.
pub struct CallContext<'a> {
    pub id: &'a str,
    pub conversation: &'a Conversation,
    pub cwd: &'a Path,
    pub cancel: &'a CancellationToken,
    /// `PI_SESSION_ID` and its kin, for the processes that a tool starts.
    pub variables: &'a [(&'static str, String)],
    pub model_sees_images: bool,
    /// What the context window has room for. A longer result should be cut, with a way to read on.
    pub max_result_bytes: usize,
    pub permit: Permit,
    pub person: &'a Person,
    /// The way to the other tools. Only the model's own calls have one, so calls do not nest.
    pub relay: Option<&'a Relay<'a>>,
    /// Shows the user a partial result, in place of the last one.
    pub progress: &'a (dyn Fn(ToolOutput) + Send + Sync),
    /// Tells the user something that they should know in any output mode.
    pub warn: &'a (dyn Fn(String) + Send + Sync),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    pub content: Vec<Part>,
    /// For front ends. The model never sees it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    /// What a script gets in place of `content`, also for an error. It is not saved.
    #[serde(skip)]
    pub structured: Option<Value>,
    #[serde(skip)]
    pub is_error: bool,
    /// The call waits for a person. It gets no result yet, and the run stops.
    #[serde(skip)]
    pub is_open: bool,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Part::text(text)], ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    pub fn with_details(self, details: Value) -> Self {
        Self { details: Some(details), ..self }
    }
}
