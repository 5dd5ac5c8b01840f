//! Makes room without a model's help, by swapping old tool results for references to the store.

use std::sync::Arc;

use qed_agent::{Conversation, Stop};
use qed_llm::{Message, Part, SystemMessage, ToolResultMessage, estimate_tokens};
use qed_session::{ContextItem, EntryKind, Replacement, Session, Store};
use serde_json::json;

use super::cut::Budget;

const OPENING: &str = "[Moved out of the context";
/// What stands in for a result, at most.
const REFERENCE_TOKENS: u64 = 40;
const MIN_RESULT_TOKENS: u64 = 3 * REFERENCE_TOKENS;

/// Returns whether that made enough room. If it would not, nothing is swapped.
pub fn swap(conversation: &Conversation, budget: &Budget, store: &Store) -> Result<bool, Stop> {
    let tokens = conversation.context_tokens();
    let mut session = conversation.session();
    let chosen = choose(session.context(), tokens, budget);
    for (target_id, text) in &chosen {
        let reference = (store.put_pinned(text.as_bytes()))
            .map_err(|error| Stop::error(format!("cannot store an old result: {error}")))?;
        let note = format!("{OPENING} to save room: {} bytes. To see them, `read` {reference}]", text.len());
        let replacement = Some(Replacement { content: json!([Part::text(note)]) });
        session.append(EntryKind::ContextEdit { target_id: target_id.clone(), replacement })?;
    }
    Ok(!chosen.is_empty())
}

/// The message, or the result that it stands in for. Any other edit holds, as it may have been made to hide something.
pub fn unswapped(session: &Session, item: &ContextItem) -> Arc<Message> {
    let text = as_result(&item.message).and_then(|result| result.content.first()?.as_text());
    let original = text.filter(|text| text.starts_with(OPENING)).and_then(|_| session.unedited(&item.entry_id));
    original.map_or_else(|| item.message.clone(), |original| Arc::new(original.clone()))
}

/// The oldest results that the model has seen, as entry ids and texts. A swap spoils the provider's cache, so one
/// batch frees half the limit if it can, and a quarter at least.
fn choose(context: &[ContextItem], mut tokens: u64, budget: &Budget) -> Vec<(String, String)> {
    let tools = SystemMessage::replay(context.iter().map(|item| &*item.message)).tools_added;
    let is_answered = |item: &ContextItem| item.message.as_assistant().is_some_and(|reply| reply.is_complete());
    let (seen, unseen) = context.split_at(context.iter().rposition(is_answered).unwrap_or(0));
    let mut chosen = Vec::new();
    for item in seen {
        let Some(result) = as_result(&item.message) else { continue };
        let size = estimate_tokens(&item.message);
        let is_text = result.content.iter().all(|part| part.as_text().is_some());
        if tokens > budget.limit / 2 && size >= MIN_RESULT_TOKENS && is_text {
            tokens = tokens.saturating_sub(size - REFERENCE_TOKENS);
            chosen.push((item.entry_id.clone(), Part::join(&result.content)));
        }
    }
    // New results stay even in a compaction, so they need only fit.
    let new = unseen.iter().filter(|item| as_result(&item.message).is_some());
    let new: u64 = new.map(|item| estimate_tokens(&item.message)).sum();
    let is_enough = tokens <= budget.ceiling && tokens.saturating_sub(new) <= budget.limit / 4 * 3;
    if is_enough && tools.iter().any(|tool| tool.name == "read") { chosen } else { Vec::new() }
}

fn as_result(message: &Message) -> Option<&ToolResultMessage> {
    match message {
        Message::ToolResult(result) => Some(result),
        _ => None,
    }
}
