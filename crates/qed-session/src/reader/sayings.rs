//! A branch as a person reads it: without thinking, results or bookkeeping.

use qed_llm::Message;
use serde::{Deserialize, Serialize};

use super::Reader;
use crate::{Entry, EntryKind, NodeKind, SessionError, call_line};

const CALL_CHARS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saying(pub NodeKind, pub String);

impl Reader {
    /// The entries from the `prompts`th prompt before the end, each as `make` has it, the oldest first.
    pub fn last<T>(&self, mut prompts: usize, make: impl Fn(Entry) -> T) -> Result<Vec<T>, SessionError> {
        let (mut made, mut entries) = (Vec::new(), self.backwards()?);
        while prompts > 0
            && let Some(entry) = entries.next().transpose()?
        {
            prompts -= usize::from(matches!(entry.kind.message(), Some(Message::User(_))));
            made.push(make(entry));
        }
        made.reverse();
        Ok(made)
    }
}

impl Saying {
    pub fn all_of(entry: &EntryKind) -> Vec<Self> {
        let kind = NodeKind::of(entry);
        let text = match (kind, entry.message()) {
            (NodeKind::Calls | NodeKind::Result | NodeKind::Record, _) => None,
            (_, Some(Message::BashExecution(run))) => Some(run.command.clone()),
            _ => Some(entry.text()),
        };
        let calls = entry.message().and_then(Message::as_assistant).into_iter().flat_map(|reply| reply.calls());
        let calls = calls.map(|call| Self(NodeKind::Calls, call_line(call, CALL_CHARS)));
        text.map(|text| Self(kind, text.trim().to_owned())).into_iter().chain(calls).collect()
    }
}
