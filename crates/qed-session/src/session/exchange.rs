//! The last request that a model answered, which is a function of the session like any other.

use std::sync::Arc;

use memchr::memmem::Finder;
use qed_llm::{AssistantMessage, Message};

use super::Session;
use crate::{Entry, EntryKind, SessionError, line};

impl Session {
    /// The messages of the last request that was answered in full, on any branch, followed by its reply.
    pub fn last_exchange(&self) -> Result<Option<Vec<Arc<Message>>>, SessionError> {
        let is_reply = |entry: &Entry| {
            entry.kind.as_message().and_then(Message::as_assistant).is_some_and(AssistantMessage::is_complete)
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
        Ok(Some(items.iter().map(|item| item.message.clone()).collect()))
    }
}
