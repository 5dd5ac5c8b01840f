//! Brings messages into the run in hand.

use parking_lot::Mutex;
use qed_agent::{Bell, Hook, Outcome, Run, Stop, async_trait};
use qed_llm::{Message, Part};

use super::mark::mark;
use crate::{Agent, Result};

pub(super) struct Courier {
    agent: Agent,
    round: Mutex<Round>,
}

#[derive(Default)]
struct Round {
    /// The last message that the run has. With `None`, an earlier one is still on its way, and no other may pass it.
    after: Option<i64>,
    bell: Option<Bell>,
    /// In the session, and not yet in the journal as such.
    said: Vec<(i64, String)>,
}

impl Courier {
    pub fn new(agent: Agent) -> Self {
        Self { agent, round: Mutex::default() }
    }

    pub fn bring_after(&self, message: Option<i64>) {
        let mut round = self.round.lock();
        round.after = message.map(|message| round.said.last().map_or(message, |(last, _)| message.max(*last)));
    }

    /// Tells the run if a message waits for it, which may cut a reply short.
    pub fn ring(&self) -> Result<()> {
        let round = self.round.lock();
        if let Some(bell) = &round.bell {
            bell.set(self.next(&round)?.is_some());
        }
        Ok(())
    }

    /// The next of those that were said, if `is_it` holds for its text.
    pub fn said(&self, is_it: impl Fn(&str) -> bool) -> Option<(i64, String)> {
        let said = &mut self.round.lock().said;
        said.first().is_some_and(|(_, text)| is_it(text)).then(|| said.remove(0))
    }

    fn next(&self, round: &Round) -> Result<Option<(i64, String)>> {
        let next = round.after.map(|after| self.agent.next_letter(after)).transpose()?.flatten();
        Ok(next.filter(|(_, letter)| letter.steers()).map(|(id, letter)| (id, letter.text)))
    }
}

#[async_trait]
impl Hook for Courier {
    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        if run.is_aside {
            return Ok(());
        }
        let mut round = self.round.lock();
        round.bell.insert(run.conversation.inbox.bell()).set(false);
        while let Some((id, text)) = self.next(&round)? {
            let words = vec![Part::text(&text)];
            mark(&mut run.conversation.session(), &self.agent.id, id, Some(&words))?;
            run.say(Message::user(words))?;
            round.after = Some(id);
            round.said.push((id, text));
        }
        Ok(())
    }

    async fn after_run(&self, _: &Run<'_>, _: &mut Outcome) {
        self.round.lock().bell.take().inspect(|bell| bell.set(false));
    }
}
