//! Messages that extensions send, until it is their time.

use std::sync::Arc;

use qed_agent::{Event, Run, Stop};
use qed_llm::{Message, Part};
use serde::Deserialize;

use crate::extensions::Extensions;
use crate::sidecar::Incoming;

const MAX_WAITING: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum When {
    /// Before the next request. It starts a run if there is none.
    Steer,
    /// Once the model is done. It starts a run if there is none.
    FollowUp,
    /// As soon as it would not come between a call and its result.
    Quietly,
    /// With the next prompt.
    NextTurn,
}

#[derive(Deserialize)]
pub struct Sent {
    message: Message,
    when: When,
}

#[derive(Default)]
pub struct Outbox(Vec<Sent>);

impl Sent {
    fn triggers(&self) -> bool {
        matches!(self.when, When::Steer | When::FollowUp)
    }
}

impl Outbox {
    pub fn has_trigger(&self) -> bool {
        self.0.iter().any(Sent::triggers)
    }

    pub fn drop_triggers(&mut self) -> usize {
        self.0.extract_if(.., |sent| sent.triggers()).count()
    }

    /// The prompt of a run that is called for. It is empty for a custom message, which stays to be said in that run.
    pub fn take_prompt(&mut self) -> Option<Vec<Part>> {
        let at = self.0.iter().position(Sent::triggers)?;
        if let Message::User(user) = &mut self.0[at].message {
            let content = std::mem::take(&mut user.content);
            self.0.remove(at);
            return Some(content);
        }
        self.0[at].when = When::NextTurn;
        Some(Vec::new())
    }

    pub fn take(&mut self, due: &[When]) -> Vec<Message> {
        self.0.extract_if(.., |sent| due.contains(&sent.when)).map(|sent| sent.message).collect()
    }

    /// The last that will be said with the next prompt.
    pub fn opening(&self) -> Option<&Message> {
        self.0.iter().rfind(|sent| sent.when == When::NextTurn).map(|sent| &sent.message)
    }
}

impl Extensions {
    pub(crate) fn send(&self, sent: Sent) -> Result<(), String> {
        let mut state = self.state.lock();
        if sent.when == When::Quietly && state.run.is_none() {
            drop(state);
            return self.save(sent.message);
        }
        if state.outbox.0.len() >= MAX_WAITING {
            return Err(format!("{MAX_WAITING} messages are waiting already"));
        }
        let wakes = sent.triggers() && state.run.is_none();
        state.outbox.0.push(sent);
        drop(state);
        if wakes {
            self.add_errand(Incoming::named("converse"));
        }
        Ok(())
    }

    /// Outside a run.
    pub(crate) fn save(&self, message: Message) -> Result<(), String> {
        let (conversation, message) = (&self.context().conversation, Arc::new(message));
        conversation.session().append_message(message.clone()).map_err(|error| error.to_string())?;
        conversation.events.offer(Event::MessageStart { message: message.clone() });
        conversation.events.offer(Event::MessageEnd { message });
        Ok(())
    }

    pub(crate) fn say(&self, run: &Run<'_>, due: &[When]) -> Result<(), Stop> {
        let messages = self.state.lock().outbox.take(due);
        messages.into_iter().try_for_each(|message| run.say(message))
    }
}
