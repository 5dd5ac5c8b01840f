//! The loop: ask the model, run its calls, and again until it has nothing more to do.

use std::sync::Arc;

use qed_llm::{AssistantMessage, Failure, Message, Reply, Request, ToolCall};

use crate::{Conversation, Event, Hook, Run, Stop, Tool, ToolSource};

/// A reply gets at least this much room, since the size of the request is only estimated.
const MIN_REPLY_TOKENS: u64 = 1024;

#[derive(Clone, Default)]
pub struct Agent {
    pub tools: Vec<Arc<dyn Tool>>,
    /// With any, the loop keeps the tools in the system prompt up to date.
    pub sources: Vec<Arc<dyn ToolSource>>,
    pub hooks: Vec<Arc<dyn Hook>>,
    /// Whether a malformed call gets every [`Repair`](crate::Repair), and its result says so.
    pub repairs: bool,
}

/// Why the loop returned without a last word from the model.
#[derive(Debug)]
pub enum Interruption {
    Stopped(Stop),
    /// The failed reply is saved, and is never replayed. To try again, call [`Agent::work`] again.
    Failed(Failure),
}

impl From<Stop> for Interruption {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl Agent {
    /// Carries the conversation on from where it stands, and returns the model's last reply.
    pub async fn work(&self, run: &Run<'_>) -> Result<AssistantMessage, Interruption> {
        let inbox = &run.conversation.inbox;
        loop {
            let reply = self.turn(run).await?;
            run.proceed()?;
            let is_done = |reply: &&AssistantMessage| run.take_conclusion() || is_last_word(reply);
            let Some(reply) = reply.as_assistant().filter(is_done) else { continue };
            if inbox.has_steering() || self.deliver(run, true).await? {
                continue;
            }
            for hook in &self.hooks {
                if !run.awaits_answer() && inbox.is_empty() {
                    hook.before_finish(run).await?;
                }
            }
            // A slow hook leaves time for more messages to arrive.
            if !(run.awaits_answer() || inbox.has_steering() || self.deliver(run, true).await?) {
                return Ok(reply.clone());
            }
        }
    }

    /// The calls of the last reply that still wait for a person.
    pub fn open_calls(&self, conversation: &Conversation) -> Vec<ToolCall> {
        let mut answered = Vec::new();
        for item in conversation.session().context().iter().rev() {
            match &*item.message {
                Message::ToolResult(result) => answered.push(&result.tool_call_id),
                Message::Assistant(reply) if reply.is_complete() => {
                    let reopens =
                        |call: &ToolCall| self.tools.iter().any(|tool| tool.name() == call.name && tool.reopens());
                    return reply
                        .calls()
                        .filter(|call| reopens(call) && !answered.contains(&&call.id))
                        .cloned()
                        .collect();
                }
                Message::System(_) => {}
                _ => break,
            }
        }
        Vec::new()
    }

    /// Puts the open calls to the person again.
    pub async fn reopen(&self, run: &Run<'_>) -> Result<(), Stop> {
        let calls = self.open_calls(run.conversation);
        announce(run, &self.answer_calls(run, calls.iter().collect()).await).await;
        run.proceed()
    }

    async fn turn(&self, run: &Run<'_>) -> Result<Arc<Message>, Interruption> {
        self.declare_tools(run)?;
        for hook in &self.hooks {
            run.proceed()?;
            hook.before_request(run).await?;
        }
        run.proceed()?;
        self.deliver(run, false).await?;

        run.emit(Event::TurnStart).await;
        announce(run, &run.take_unannounced()).await;
        let mut messages = run.conversation.session().messages();
        for hook in &self.hooks {
            hook.edit_request(run, &mut messages).await?;
        }
        let (mut reply, failure) = stream(run, request(run, messages)).await;
        run.spend(reply.usage);
        for hook in &self.hooks {
            hook.edit_reply(run, &mut reply).await;
        }
        if failure.is_none() {
            run.count_turns(1);
        }
        let message = run.record(Message::Assistant(reply))?;
        run.emit(Event::MessageEnd { message: message.clone() }).await;

        let mut tool_results = Vec::new();
        if let Some(reply) = message.as_assistant() {
            for hook in &self.hooks {
                hook.after_reply(run, reply).await;
            }
            if reply.is_complete() {
                tool_results = self.answer_calls(run, reply.calls().collect()).await;
            }
        }
        announce(run, &tool_results).await;
        for hook in &self.hooks {
            hook.after_turn(run, &message, &tool_results).await;
        }
        run.emit(Event::TurnEnd { message: message.clone(), tool_results }).await;
        failure.map_or(Ok(message), |failure| Err(Interruption::Failed(failure)))
    }

    /// Says the steering or the follow-ups that are due, and returns whether there was anything to say.
    async fn deliver(&self, run: &Run<'_>, follows_up: bool) -> Result<bool, Stop> {
        let inbox = &run.conversation.inbox;
        let mut messages = if follows_up { inbox.take_follow_ups() } else { inbox.take_steering() };
        if messages.is_empty() {
            return Ok(false);
        }
        for message in &mut messages {
            for hook in &self.hooks {
                hook.edit_queued(run, message, follows_up).await?;
            }
        }
        messages.retain(|message| !message.is_empty());
        let has_said = !messages.is_empty();
        messages.into_iter().try_for_each(|content| run.say(Message::user(content)))?;
        run.emit(inbox.update()).await;
        Ok(has_said)
    }
}

/// The calls decide, not the finish reason: some servers say `stop` after calling a tool.
fn is_last_word(reply: &AssistantMessage) -> bool {
    reply.is_complete() && reply.calls().next().is_none()
}

fn request(run: &Run<'_>, messages: Vec<Arc<Message>>) -> Reply {
    let llm = run.llm();
    let filled = run.conversation.context_tokens();
    let room = llm.model().context_window.saturating_sub(filled + filled / 20);
    let session = run.conversation.session();
    llm.reply(Request {
        messages: &messages,
        thinking: run.thinking(),
        session_id: session.id(),
        max_tokens: Some(room.max(MIN_REPLY_TOKENS)),
        cache: true,
    })
}

async fn stream(run: &Run<'_>, mut reply: Reply) -> (AssistantMessage, Option<Failure>) {
    run.emit(Event::MessageStart { message: Arc::new(Message::Assistant(reply.message().clone())) }).await;
    loop {
        let deltas = tokio::select! {
            biased;
            () = run.cancel.cancelled() => return (reply.abort(), None),
            () = run.conversation.inbox.interruption() => return (reply.abort(), None),
            deltas = reply.next() => deltas,
        };
        let Some(deltas) = deltas else { return reply.finish() };
        for delta in deltas {
            run.emit(Event::MessageUpdate { usage: reply.message().usage, delta }).await;
        }
    }
}

async fn announce(run: &Run<'_>, messages: &[Arc<Message>]) {
    for message in messages {
        run.emit(Event::MessageStart { message: message.clone() }).await;
        run.emit(Event::MessageEnd { message: message.clone() }).await;
    }
}
