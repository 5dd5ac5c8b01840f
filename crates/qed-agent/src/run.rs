//! The state of the work on one prompt, shared by the loop and its hooks.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use qed_llm::{AssistantMessage, Failure, Llm, Message, Part, Request, SystemMessage, Thinking, Usage};
use tokio_util::sync::CancellationToken;

use crate::{Conversation, Event, Stop};

pub struct Run<'a> {
    pub conversation: &'a Conversation,
    pub cancel: CancellationToken,
    /// A question on the side, which is not held to the conversation's goal.
    pub is_aside: bool,
    /// Its prompt is the answer to any question that was left open, which is not asked again.
    pub is_answer: bool,
    stop: OnceLock<Stop>,
    state: Mutex<State>,
}

struct State {
    llm: Llm,
    thinking: Thinking,
    turns: u32,
    usage: Usage,
    recorded: Vec<Arc<Message>>,
    unannounced: Vec<Arc<Message>>,
    is_concluded: bool,
}

impl<'a> Run<'a> {
    pub fn new(conversation: &'a Conversation, llm: Llm, thinking: Thinking, cancel: &CancellationToken) -> Self {
        let (usage, recorded, unannounced) = Default::default();
        let state = State { llm, thinking, turns: 0, usage, recorded, unannounced, is_concluded: false };
        Self {
            conversation,
            cancel: cancel.child_token(),
            is_aside: false,
            is_answer: false,
            stop: OnceLock::new(),
            state: Mutex::new(state),
        }
    }

    pub fn llm(&self) -> Llm {
        self.state.lock().llm.clone()
    }

    /// Takes effect with the next request.
    pub fn set_llm(&self, llm: Llm) {
        self.state.lock().llm = llm;
    }

    pub fn thinking(&self) -> Thinking {
        self.state.lock().thinking
    }

    /// Takes effect with the next request.
    pub fn set_thinking(&self, thinking: Thinking) {
        self.state.lock().thinking = thinking;
    }

    /// Replies so far, with those of subagents. Failed attempts and summaries do not count.
    pub fn turns(&self) -> u32 {
        self.state.lock().turns
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    /// Counts what was spent on the run's behalf.
    pub fn spend(&self, usage: Usage) {
        self.state.lock().usage += usage;
    }

    /// Saves a message for the model to answer. Front ends see it when the next turn starts.
    pub fn say(&self, message: Message) -> Result<(), Stop> {
        let message = self.record(message)?;
        self.state.lock().unannounced.push(message);
        Ok(())
    }

    /// Takes this turn for the last, though it made calls: their results are the answer.
    pub fn conclude(&self) {
        self.state.lock().is_concluded = true;
    }

    pub(crate) fn take_conclusion(&self) -> bool {
        std::mem::take(&mut self.state.lock().is_concluded)
    }

    /// Lets running calls finish, and starts nothing more. The first reason given is the one reported.
    pub fn stop(&self, stop: Stop) {
        if !self.cancel.is_cancelled() {
            let _ = self.stop.set(stop);
        }
    }

    /// Stops, and cuts short whatever is running.
    pub fn abort(&self, stop: Stop) {
        self.stop(stop);
        self.cancel.cancel();
    }

    /// Fails if the run was stopped or cancelled.
    pub fn proceed(&self) -> Result<(), Stop> {
        match self.stop.get() {
            Some(stop) => Err(stop.clone()),
            None if self.cancel.is_cancelled() => Err(Stop::cancelled()),
            None => Ok(()),
        }
    }

    pub async fn emit(&self, event: Event) {
        self.conversation.events.emit(event).await;
    }

    /// Asks `llm` one question on the side. Nothing is saved, and only its cost counts to the run.
    pub async fn consult(
        &self,
        llm: &Llm,
        role: &str,
        question: String,
        max_tokens: u64,
    ) -> Result<Result<AssistantMessage, Failure>, Stop> {
        let role = Message::System(SystemMessage { content: role.into(), ..SystemMessage::default() });
        let mut reply = llm.reply(Request {
            messages: &[role, Message::user(vec![Part::text(question)])].map(Arc::new),
            thinking: llm.model().clamp(Thinking::Off),
            session_id: self.conversation.session().id(),
            max_tokens: Some(max_tokens),
            cache: false,
        });
        self.cancel.run_until_cancelled(async { while reply.next().await.is_some() {} }).await;
        let (reply, failure) = reply.finish();
        self.spend(reply.usage);
        self.proceed()?;
        Ok(failure.map_or(Ok(reply), Err))
    }

    /// The messages saved since the last call.
    pub fn take_recorded(&self) -> Vec<Arc<Message>> {
        std::mem::take(&mut self.state.lock().recorded)
    }

    pub(crate) fn record(&self, message: Message) -> Result<Arc<Message>, Stop> {
        let message = Arc::new(message);
        self.conversation.session().append_message(message.clone())?;
        self.state.lock().recorded.push(message.clone());
        Ok(message)
    }

    pub fn count_turns(&self, turns: u32) {
        self.state.lock().turns += turns;
    }

    pub(crate) fn awaits_answer(&self) -> bool {
        !self.state.lock().unannounced.is_empty()
    }

    pub(crate) fn take_unannounced(&self) -> Vec<Arc<Message>> {
        std::mem::take(&mut self.state.lock().unannounced)
    }
}
