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
    /// Where the page before this one ends.
    pub earlier: Option<Bookmark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    id: String,
    /// Spares each page a search from the end of the file.
    before: u64,
}

impl Session {
    /// At least `least` messages if there are so many, up to `end` or else the leaf. No call is parted from
    /// its result.
    pub fn page(&self, end: Option<&Bookmark>, least: usize) -> Result<Page, SessionError> {
        let mut page = Page::default();
        let walk = match (end, self.leaf()) {
            (Some(Bookmark { id, before }), _) => Walk::resume(&self.log, id, *before),
            (None, Some(leaf)) => Walk::new(&self.log, Some(leaf)),
            (None, None) => return Ok(page),
        };
        let mut walk = walk.map_err(self.log.error("read"))?;
        while let Some(entry) = walk.step(None).map_err(self.log.error("read"))? {
            let summary = entry.kind.as_compaction().map(|compaction| {
                let (summary, tokens_before) = (compaction.summary.clone(), compaction.tokens_before);
                Arc::new(Message::CompactionSummary(CompactionSummary { summary, tokens_before, timestamp: 0 }))
            });
            let Some(message) = summary.or_else(|| message_of(&entry)) else { continue };
            let starts_a_turn = matches!(*message, Message::User(_) | Message::Assistant(_));
            page.messages.push(message);
            if starts_a_turn && page.messages.len() >= least {
                page.earlier = entry.parent_id.map(|id| Bookmark { id, before: walk.position() });
                break;
            }
        }
        page.messages.reverse();
        Ok(page)
    }
}
