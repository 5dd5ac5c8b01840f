//! Where the summarised part of a context ends and the kept part begins.

use qed_llm::{Message, estimate_tokens};
use qed_session::ContextItem;

/// In tokens.
pub struct Budget {
    /// A context larger than this is due for compaction.
    pub limit: u64,
    /// What a context may reach for one request, with the results that the model has yet to see.
    pub ceiling: u64,
    keep: u64,
    /// For results that the model has yet to see.
    unseen: u64,
}

impl Budget {
    /// The defaults suit large windows, so a small one gets the same in proportion.
    pub fn within(window: u64, reserve: u64, keep: u64) -> Self {
        let limit = window - reserve.min(window / 2);
        Self { limit, ceiling: limit.max(window / 8 * 7), keep: keep.min(limit / 3), unseen: window / 5 * 3 }
    }
}

pub fn is_fixed(message: &Message) -> bool {
    matches!(message, Message::System(_) | Message::CompactionSummary(_))
}

/// The index of the first item to keep, which is `context.len()` to keep none. A result is never parted from its
/// call, and a prompt that awaits its answer is always kept.
pub fn choose(context: &[ContextItem], budget: &Budget) -> Option<usize> {
    let failed = |message: &Message| message.as_assistant().is_some_and(|reply| !reply.is_complete());
    let movable: Vec<(usize, &Message, u64)> = (context.iter().enumerate())
        .filter(|(_, item)| !is_fixed(&item.message) && !failed(&item.message))
        .map(|(index, item)| (index, &*item.message, estimate_tokens(&item.message)))
        .collect();
    let total: u64 = movable.iter().map(|(.., tokens)| tokens).sum();
    let keep = budget.keep.min(total / 2);

    let (mut cut, mut kept) = (context.len(), 0);
    for &(index, message, tokens) in movable.iter().rev() {
        kept += tokens;
        let room = match message {
            Message::ToolResult(_) => continue,
            _ if cut < context.len() => keep,
            Message::Assistant(_) => budget.unseen,
            _ => u64::MAX,
        };
        if kept > room {
            break;
        }
        cut = index;
    }
    movable.first().is_some_and(|(first, ..)| *first < cut).then_some(cut)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use qed_llm::{AssistantMessage, Block, Part, ToolCall, ToolResultMessage};

    use super::*;

    fn random_context(random: &mut fastrand::Rng) -> Vec<ContextItem> {
        let mut messages = Vec::new();
        for _ in 0..random.usize(1..12) {
            let text = |random: &mut fastrand::Rng| vec![Part::text("word ".repeat(random.usize(1..3000)))];
            if messages.is_empty() || random.bool() {
                messages.push(Message::user(text(random)));
                continue;
            }
            let calls = random.usize(0..4);
            let content = vec![Block::ToolCall(ToolCall::default()); calls];
            messages.push(Message::Assistant(AssistantMessage { content, ..Default::default() }));
            for _ in 0..calls {
                messages.push(Message::ToolResult(ToolResultMessage { content: text(random), ..Default::default() }));
            }
        }
        messages
            .into_iter()
            .map(|message| ContextItem { entry_id: String::new(), message: Arc::new(message) })
            .collect()
    }

    #[test]
    fn a_cut_removes_something_and_keeps_pairs_and_the_open_prompt() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut cuts = 0;
        for _ in 0..300 {
            let context = random_context(&mut random);
            let budget = Budget::within(random.u64(1000..40_000), 16_384, 20_000);
            let Some(cut) = choose(&context, &budget) else { continue };
            cuts += 1;
            assert!(cut > 0);
            match context.get(cut) {
                Some(first_kept) => assert!(!matches!(*first_kept.message, Message::ToolResult(_))),
                None => assert!(!matches!(*context[cut - 1].message, Message::User(_))),
            }
        }
        assert!(cuts > 200);
    }
}
