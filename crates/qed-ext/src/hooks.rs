//! The events that can block or change what a run does. Where the sidecar gives no answer, that thing is not done.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use qed_agent::{Conversation, Hook, NO_SUCH_TOOL, Outcome, Run, Stop, ToolOutput, async_trait};
use qed_llm::{AssistantMessage, Message, Part, SystemMessage, ToolCall};
use qed_session::EntryKind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::answers::append;
use crate::extensions::{Extensions, read};
use crate::outbox::When;
use crate::tools::Returned;
use crate::watch::Wiretap;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Opening {
    prompt: Option<String>,
    messages: Vec<Message>,
}

/// What the handlers of a turn's or a run's end want.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Boundary {
    entries: Vec<EntryKind>,
    /// For the model to answer.
    messages: Vec<Message>,
}

/// What the tools' `prepareLoadout` make of the declarations.
#[derive(Deserialize)]
struct Loadout {
    descriptions: HashMap<String, String>,
    hidden: Vec<String>,
}

impl Loadout {
    /// All of them, so that requests stay alike for as long as the loadout does.
    fn apply(&self, messages: &mut [Arc<Message>]) {
        for message in messages {
            let Message::System(patch) = &**message else { continue };
            let mut patch = patch.clone();
            patch.tools_added.retain(|tool| !self.hidden.contains(&tool.name));
            patch.tools_removed.retain(|tool| !self.hidden.contains(&tool.name));
            for tool in &mut patch.tools_added {
                self.descriptions.get(&tool.name).inspect(|text| tool.description.clone_from(text));
            }
            *message = Arc::new(Message::System(patch));
        }
    }
}

fn stop(run: &Run<'_>, fault: String) -> Stop {
    run.proceed().err().unwrap_or_else(|| Stop::error(fault))
}

fn of_call(call: &ToolCall) -> Value {
    let parent = call.id.rsplit_once('/').map(|(parent, _)| parent);
    json!({"toolCallId": call.id, "toolName": call.name, "input": call.arguments, "parentToolCallId": parent})
}

/// Puts `prompt` in place of all of the system prompt but what qed tells of how things stand.
fn replace_prompt(messages: &mut [Arc<Message>], prompt: &str) {
    for message in messages {
        if let Message::System(patch) = &**message {
            let mut patch = patch.clone();
            patch.sections.retain(|name, _| name == SystemMessage::PREAMBLE || name.starts_with(Conversation::TOLD));
            patch.sections.entry(SystemMessage::PREAMBLE.into()).and_modify(|text| *text = Some(prompt.into()));
            *message = Arc::new(Message::System(patch));
        }
    }
}

impl Extensions {
    async fn at_boundary(&self, run: &Run<'_>, event: &str, fields: Value) {
        let wanted = self.announce(event, || fields).await;
        let applied = read::<Option<Boundary>>(wanted).and_then(|wanted| {
            let Boundary { entries, messages } = wanted.unwrap_or_default();
            entries.into_iter().try_for_each(|entry| append(&self.context(), entry).map(drop))?;
            messages.into_iter().try_for_each(|message| run.say(message)).map_err(|stop| stop.reason)
        });
        if let Err(fault) = applied {
            self.warn(format!("{event}: {fault}")).await;
        }
    }
}

#[async_trait]
impl Hook for Extensions {
    async fn before_prompt(&self, run: &Run<'_>) -> Result<(), Stop> {
        self.state.lock().run = Some(run.cancel.clone());
        self.fault().map_or(Ok(()), |fault| Err(Stop::error(fault)))
    }

    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        let last = run.conversation.session().context().last().map(|item| item.message.clone());
        let prompt = last.as_deref().filter(|message| matches!(message, Message::User(_)));
        let trigger = json!(prompt.or(self.state.lock().outbox.opening()));
        let opening: Opening = match self.request("beginRun", trigger, "before_agent_start").await.and_then(read) {
            Err(_) if !self.wants("before_agent_start") => Opening::default(),
            opening => opening.map_err(|fault| stop(run, fault))?,
        };
        self.state.lock().prompt = opening.prompt;
        self.say(run, &[When::NextTurn])?;
        opening.messages.into_iter().try_for_each(|message| run.say(message))
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        let mut llm = run.llm();
        self.note_model(&llm, run.thinking(), Some("set")).await;
        llm.interceptor = Wiretap::on(self);
        run.set_llm(llm);
        self.say(run, &[When::Quietly, When::Steer])
    }

    async fn edit_queued(&self, run: &Run<'_>, message: &mut Vec<Part>, follows_up: bool) -> Result<(), Stop> {
        let behavior = if follows_up { "followUp" } else { "steer" };
        let screened = self.screen(message.clone(), Some(behavior)).await;
        *message = screened.map_err(|fault| stop(run, format!("not sent: {}: {fault}", Part::join(message))))?;
        Ok(())
    }

    async fn edit_request(&self, run: &Run<'_>, messages: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        self.state.lock().prompt.iter().for_each(|prompt| replace_prompt(messages, prompt));
        if let Ok(loadout) = read::<Loadout>(self.announce("prepare_loadout", || json!({})).await) {
            loadout.apply(messages);
        }
        let edited = self.emit("context", || json!({"messages": messages})).await.and_then(read::<Option<_>>);
        edited.map_err(|fault| stop(run, fault))?.into_iter().for_each(|edited| *messages = edited);
        Ok(())
    }

    async fn edit_reply(&self, _: &Run<'_>, reply: &mut AssistantMessage) {
        match read(self.announce("message_end", || json!({"message": Message::Assistant(reply.clone())})).await) {
            Ok(Some(Message::Assistant(edited))) => *reply = edited,
            Ok(_) => {}
            Err(fault) => self.warn(format!("message_end: {fault}")).await,
        }
    }

    async fn edit_call(&self, run: &Run<'_>, call: &mut Cow<'_, ToolCall>) -> Result<(), String> {
        let refused = |fault| format!("Not run: {fault}");
        let mut said = self.emit("tool_call", || of_call(call)).await.map_err(refused)?;
        if said["block"] == true {
            self.state.lock().last_calls.extend((said["terminate"] == true).then(|| call.id.clone()));
            return Err(said["reason"].as_str().unwrap_or("Not run: an extension blocked it.").to_owned());
        }
        if let Some(input) = read(said["input"].take()).map_err(refused)? {
            call.to_mut().arguments = input;
        }
        // A subagent has a conversation of its own.
        let changes = self.context().conversation.environment.lock().clone();
        *run.conversation.environment.lock() = changes;
        Ok(())
    }

    async fn after_call(&self, _: &Run<'_>, call: &ToolCall, output: &mut ToolOutput) {
        if output.is_error
            && Part::join(&output.content).starts_with(NO_SUCH_TOOL)
            && let Value::String(advice) = self.announce("direct_call_error", || of_call(call)).await
        {
            *output = ToolOutput::error(advice);
        }
        let fields = || {
            let result = json!({
                "content": output.content, "details": output.details, "isError": output.is_error,
                "structuredContent": output.structured,
            });
            json!({"call": of_call(call), "result": result})
        };
        match self.emit("tool_result", fields).await.and_then(read::<Option<Returned>>) {
            Ok(None) => {}
            Ok(Some(edited)) => *output = ToolOutput { is_open: output.is_open, ..edited.into() },
            Err(fault) => *output = ToolOutput::error(format!("The result is withheld: {fault}")),
        }
    }

    async fn after_turn(&self, run: &Run<'_>, reply: &Arc<Message>, results: &[Arc<Message>]) {
        let last_calls = std::mem::take(&mut self.state.lock().last_calls);
        let is_last = |result: &Arc<Message>| matches!(&**result, Message::ToolResult(it) if last_calls.contains(&it.tool_call_id));
        if !results.is_empty() && results.iter().all(is_last) {
            run.conclude();
        }
        if self.wants("turn_end") {
            self.at_boundary(run, "turn_end", json!({"message": reply, "toolResults": results})).await;
        }
    }

    async fn before_finish(&self, run: &Run<'_>) -> Result<(), Stop> {
        if !self.state.lock().outbox.has_trigger() {
            self.at_boundary(run, "agent_before_settle", json!({})).await;
        }
        self.say(run, &[When::Steer, When::FollowUp])
    }

    async fn after_run(&self, run: &Run<'_>, _: &mut Outcome) {
        let held = {
            let mut state = self.state.lock();
            (state.run, state.prompt) = (None, None);
            state.outbox.take(&[When::Quietly])
        };
        self.notify("endRun", run.cancel.is_cancelled().into());
        if let Err(fault) = held.into_iter().try_for_each(|message| self.save(message)) {
            self.warn(fault).await;
        }
    }
}
