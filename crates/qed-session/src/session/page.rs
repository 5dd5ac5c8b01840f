//! A branch a page at a time, from its end, as a person reads it: compacted messages too, and none edited.

use std::sync::Arc;

use qed_llm::{CompactionSummary, Message};
use serde::{Deserialize, Serialize};

use super::Session;
use crate::SessionError;
use crate::context::message_of;
use crate::walk::Walk;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub messages: Vec<Arc<Message>>,
    /// The entry at which the page before this one ends.
    pub earlier: Option<String>,
}

impl Session {
    /// At least `least` messages if there are so many, up to the entry `end` or else the leaf. No call is parted from
    /// its result.
    pub fn page(&self, end: Option<&str>, least: usize) -> Result<Page, SessionError> {
        let mut page = Page::default();
        let Some(end) = end.or(self.leaf()) else { return Ok(page) };
        let mut walk = Walk::new(&self.log, Some(end)).map_err(self.log.error("read"))?;
        while let Some(entry) = walk.step(None).map_err(self.log.error("read"))? {
            let summary = entry.kind.as_compaction().map(|compaction| {
                let (summary, tokens_before) = (compaction.summary.clone(), compaction.tokens_before);
                Arc::new(Message::CompactionSummary(CompactionSummary { summary, tokens_before, timestamp: 0 }))
            });
            let Some(message) = summary.or_else(|| message_of(&entry)) else { continue };
            let starts_a_turn = matches!(*message, Message::User(_) | Message::Assistant(_));
            page.messages.push(message);
            if starts_a_turn && page.messages.len() >= least {
                page.earlier = entry.parent_id;
                break;
            }
        }
        page.messages.reverse();
        Ok(page)
    }
}
