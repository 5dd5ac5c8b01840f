//! How policy gets into the loop.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use qed_llm::{AssistantMessage, Message, Part, ToolCall};

use crate::{Effect, Outcome, Permit, Run, Stop, Tool, ToolOutput};

/// A call that is about to run.
pub struct Admission<'a> {
    pub call: &'a ToolCall,
    pub tool: &'a dyn Tool,
    pub effect: Effect,
    pub permit: Permit,
}

impl Admission<'_> {
    /// The call, as a person should see it.
    pub fn subject(&self) -> String {
        let tool = &self.call.name;
        match &self.effect {
            Effect::Run(execution) => execution.text.clone(),
            Effect::Read(path) | Effect::Write(path) => format!("{tool} {}", path.display()),
            Effect::Nothing | Effect::Outside(_) | Effect::Unknown => {
                format!("{tool} {}", serde_json::json!(self.call.arguments))
            }
        }
    }
}

/// Hooks are called in the order given, and may take as long as they need; one that waits watches `run.cancel`.
#[async_trait]
pub trait Hook: Send + Sync {
    /// The prompt is about to be saved, so what the model is told now comes before the user's words.
    async fn before_prompt(&self, _run: &Run<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// The prompt is saved, and nothing has been sent.
    async fn before_run(&self, _run: &Run<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// Another model has taken over in the middle of the run.
    async fn after_switch(&self, _run: &Run<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// Before each request, repeated ones too.
    async fn before_request(&self, _run: &Run<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// A message that waited in the inbox is about to be saved. One that is left empty is dropped.
    async fn edit_queued(&self, _run: &Run<'_>, _message: &mut Vec<Part>, _follows_up: bool) -> Result<(), Stop> {
        Ok(())
    }

    /// Changes what one request holds, and not the session.
    async fn edit_request(&self, _run: &Run<'_>, _messages: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        Ok(())
    }

    /// A reply has ended, and is about to be saved.
    async fn edit_reply(&self, _run: &Run<'_>, _reply: &mut AssistantMessage) {}

    /// Before any `before_call`, so that policy judges the call as it will run. An error refuses it.
    async fn edit_call(&self, _run: &Run<'_>, _call: &mut Cow<'_, ToolCall>) -> Result<(), String> {
        Ok(())
    }

    /// A reply and the results of its calls are saved.
    async fn after_turn(&self, _run: &Run<'_>, _reply: &Arc<Message>, _results: &[Arc<Message>]) {}

    /// A reply is saved, whether whole, cut or failed, and none of its calls has started.
    async fn after_reply(&self, _run: &Run<'_>, _reply: &AssistantMessage) {}

    /// The arguments are valid, and the tool has not started. An error is the model's answer in place of the result.
    async fn before_call(&self, _run: &Run<'_>, _admission: &mut Admission<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Sees every result, a refused call's too, before the model, the screen or the disk does.
    async fn after_call(&self, _run: &Run<'_>, _call: &ToolCall, _output: &mut ToolOutput) {}

    /// The model proposes that it is done. To send it back to work, [`Run::say`] why; later hooks are then
    /// not asked.
    async fn before_finish(&self, _run: &Run<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// Called however the run ended, and in reverse order, so that the first hook has the last word.
    async fn after_run(&self, _run: &Run<'_>, _outcome: &mut Outcome) {}
}
