//! A command that the user runs themselves, after `!`. It is theirs, so no sandbox or policy applies.

use std::sync::Arc;
use std::time::Instant;

use qed_agent::{CallContext, CancellationToken, CommandError, Event, Outcome, Permit, Tool};
use qed_llm::{BashExecution, JsonObject, Message, Part, now_ms};

use crate::Harness;

/// The tool's name in its events.
const NAME: &str = "!";
const MAX_RESULT_BYTES: usize = 50 << 10;

impl Harness {
    /// The model sees the command and its output with the next prompt, unless it is to stay `unseen`.
    pub async fn shell(
        &self,
        command: &str,
        unseen: bool,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError> {
        match &self.overseer {
            Some(overseer) => overseer.shell(self, command, unseen, cancel).await,
            None => self.plain_shell(None, command, unseen, cancel).await,
        }
    }

    /// `stand_in` takes the place of the `bash` tool.
    pub async fn plain_shell(
        &self,
        stand_in: Option<&dyn Tool>,
        command: &str,
        unseen: bool,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError> {
        let conversation = &self.conversation;
        let (id, tool_name) = (|| NAME.to_owned(), || NAME.to_owned());
        let args =
            Arc::new(JsonObject::from_iter([("command".into(), command.into()), ("unseen".into(), unseen.into())]));
        conversation
            .events
            .emit(Event::ToolExecutionStart {
                tool_call_id: id(),
                tool_name: tool_name(),
                args: args.clone(),
                parent_tool_call_id: None,
            })
            .await;
        let progress = |partial_result| {
            let args = args.clone();
            conversation.events.offer(Event::ToolExecutionUpdate {
                tool_call_id: id(),
                tool_name: tool_name(),
                args,
                partial_result,
                parent_tool_call_id: None,
            });
        };
        let context = CallContext {
            id: NAME,
            conversation,
            cwd: &conversation.cwd,
            cancel,
            variables: &[],
            model_sees_images: false,
            max_result_bytes: MAX_RESULT_BYTES,
            permit: Permit::Free,
            relay: None,
            person: &conversation.person,
            progress: &progress,
            warn: &|message| conversation.events.offer(Event::Warning { message }),
        };
        let started = Instant::now();
        let arguments =
            JsonObject::from_iter([("command".into(), command.into()), ("timeout".into(), f64::MAX.into())]);
        let result = stand_in.unwrap_or(&*self.shell).run(arguments, &context).await;

        let output = Part::join(&result.content);
        let failed_with =
            || output.lines().last()?.strip_prefix("Command exited with code ")?.split(',').next()?.parse().ok();
        let ran = BashExecution {
            command: command.to_owned(),
            exit_code: if result.is_error { failed_with() } else { Some(0) },
            output,
            cancelled: cancel.is_cancelled(),
            truncated: false,
            exclude_from_context: unseen,
            timestamp: now_ms(),
        };
        let (is_error, duration_ms) = (result.is_error, Some(started.elapsed().as_millis() as u64));
        conversation
            .events
            .emit(Event::ToolExecutionEnd {
                tool_call_id: id(),
                tool_name: tool_name(),
                result,
                is_error,
                duration_ms,
                parent_tool_call_id: None,
            })
            .await;
        conversation.session().append_message(Arc::new(Message::BashExecution(ran)))?;
        Ok(Outcome::default())
    }
}
