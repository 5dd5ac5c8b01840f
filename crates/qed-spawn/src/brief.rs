//! What a child is told.

use qed_llm::{Message, Part};
use qed_session::Session;

use crate::batch::Order;
use crate::place::Place;

const MAX_PAST_BYTES: usize = 48_000;
const MAX_RESULT_BYTES: usize = 2000;
const MAX_DEPS_BYTES: usize = 16_000;

pub fn instructions(place: &Place<'_>, has_schema: bool) -> String {
    let mut text = "You are a subagent, with nobody to ask. Your last reply is your report, and all that the agent \
                    who started you will see."
        .to_owned();
    text.extend((!has_schema).then_some(" Begin it with a summary of a few lines."));
    text.extend(place.worktree().map(|_| {
        " You work in a copy of the project, which lacks most files that git ignores. Your changes are brought back \
         when you are done, so commit nothing."
    }));
    text
}

/// `is_first` if the child has not yet been given its task.
pub fn prompt(order: &Order, is_first: bool) -> String {
    let (task, past) = {
        let mut record = order.member.record.lock();
        record.deps.clear();
        (is_first.then(|| record.task.clone()), record.past.take())
    };
    let past = past.iter().map(|past| format!("What led to your task:\n<conversation>\n{past}\n</conversation>"));
    let results = order.deps.iter().map(|dep| dep.account(MAX_DEPS_BYTES / order.deps.len()));
    let results = results.reduce(|all, next| format!("{all}\n\n{next}"));
    let results = results.map(|results| format!("From the subagents before you:\n<results>\n{results}\n</results>"));
    past.chain(results).chain(task).chain(order.message.clone()).collect::<Vec<_>>().join("\n\n")
}

/// The last `turns` prompts and what followed them, as text that any model can take.
pub fn recent_turns(session: &Session, turns: usize) -> Option<String> {
    let (mut told, mut bytes, mut prompts) = (Vec::new(), 0, 0);
    for item in session.context().iter().rev() {
        let Some(text) = spoken(&item.message).filter(|_| prompts < turns) else { continue };
        let is_prompt = matches!(*item.message, Message::User(_));
        prompts += usize::from(is_prompt);
        // The user's words say what it is all for, so they have room when nothing else has.
        let room = (if is_prompt { MAX_PAST_BYTES } else { MAX_PAST_BYTES * 3 / 4 }).saturating_sub(bytes);
        told.extend((room > 0).then(|| clipped(&text, room)));
        bytes += text.len().min(room);
    }
    told.reverse();
    (!told.is_empty()).then(|| told.join("\n\n"))
}

fn spoken(message: &Message) -> Option<String> {
    Some(match message {
        Message::User(user) => format!("User: {}", Part::join(&user.content)),
        Message::Assistant(reply) => {
            let calls = reply.calls().filter(|call| call.name != crate::SPAWN);
            let calls = calls.map(|call| {
                clipped(&format!("\n{} {}", call.name, serde_json::json!(call.arguments)), MAX_RESULT_BYTES)
            });
            let said = reply.text() + &calls.collect::<String>();
            return (!said.trim().is_empty()).then(|| format!("Agent: {}", said.trim()));
        }
        Message::ToolResult(result) => format!("Result: {}", clipped(&Part::join(&result.content), MAX_RESULT_BYTES)),
        Message::CompactionSummary(earlier) => format!("Earlier: {}", earlier.summary),
        _ => return None,
    })
}

fn clipped(text: &str, bytes: usize) -> String {
    qed_harness::clip(text, bytes).into_owned()
}
