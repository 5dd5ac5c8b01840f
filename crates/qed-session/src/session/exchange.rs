//! Earlier requests, which are a function of the session like the next one.

use std::cell::Cell;

use memchr::memmem::Finder;
use qed_llm::{AssistantMessage, ContextCache, Exchange, Message};

use super::Session;
use crate::{Entry, EntryKind, SessionError, line};

impl Session {
    /// How the last request stood to the one before it.
    pub fn context_cache(&self) -> Result<Option<ContextCache>, SessionError> {
        let previous = self.exchange(1)?;
        Ok(self.exchange(0)?.and_then(|last| last.compared_to(previous.as_ref())))
    }

    /// The request that was answered in full `back` such requests before the last, on any branch.
    pub fn exchange(&self, back: usize) -> Result<Option<Exchange>, SessionError> {
        let passed = Cell::new(0);
        let is_reply = |entry: &Entry| {
            entry.kind.message().and_then(Message::as_assistant).is_some_and(AssistantMessage::is_complete)
                && passed.replace(passed.get() + 1) == back
        };
        let search = || {
            let needle = Finder::new("\"assistant\"");
            self.log.backwards()?.find_map(&needle, |text| line::parse_entry(text).filter(is_reply))
        };
        let Some(reply) = search().map_err(self.log.error("read"))? else { return Ok(None) };

        let mut since = self.context.entries.iter().rev().take_while(|entry| entry.id != reply.id);
        let rewritten =
            since.any(|entry| matches!(entry.kind, EntryKind::Compaction(_) | EntryKind::ContextEdit { .. }));
        let earlier;
        let items = match self.context().iter().rposition(|item| item.entry_id == reply.id) {
            Some(at) if !rewritten => &self.context()[..=at],
            _ => {
                earlier = self.context_at(Some(&reply.id), Vec::new())?;
                &earlier.items
            }
        };
        Ok(Some(Exchange::new(items.iter().map(|item| item.message.clone()).collect(), None)))
    }
}
