//! Tool calls in plain text, for models that have no native ones.
//!
//! Only requests and streams are translated. The session holds ordinary calls and results, for any model to go on from.

mod parse;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::json;

use crate::history::NO_RESULT;
use crate::wire::Wire;
use crate::{Block, Message, Part, SystemMessage, ToolResultMessage, ToolSpec, UserMessage};

/// The tags that most open models were trained on.
const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const RESULT: &str = "<tool_response";
const RESULT_END: &str = "</tool_response>";

const SECTION: &str = "tools";
/// Small models copy a placeholder as it is, so the example is a real call, and a harmless one, wherever it can be.
const EXAMPLE: &str = r#"{"name": "read", "arguments": {"path": "example.txt"}}"#;
const TEMPLATE: &str = r#"{"name": "<tool>", "arguments": {"<field>": "<value>"}}"#;

/// The conversation with its tools, calls and results spelled out. Each message depends only on those before it, so
/// requests still only grow.
pub(crate) fn lower(messages: &[Arc<Message>]) -> Vec<Arc<Message>> {
    let mut told = SystemMessage::default();
    let mut lowered = |message: &Arc<Message>| match &**message {
        Message::System(patch) => {
            told.apply(patch);
            let mut patch = patch.clone();
            if patch.tools_added.drain(..).count() + patch.tools_removed.drain(..).count() > 0 {
                patch.sections.insert(SECTION.to_owned(), describe(&told.tools_added));
            }
            Arc::new(Message::System(patch))
        }
        Message::Assistant(reply) if reply.calls().next().is_some() && reply.is_complete() => {
            let mut reply = reply.clone();
            let calls = reply.calls().map(|call| json!({"name": call.name, "arguments": call.arguments}));
            let text: String = calls.map(|call| format!("\n{OPEN}\n{call}\n{CLOSE}")).collect();
            let text = (reply.text().trim_end().to_owned() + &text).trim_start().to_owned();
            reply.content = vec![Block::Text { text, text_signature: None }];
            Arc::new(Message::Assistant(reply))
        }
        Message::ToolResult(result) => Arc::new(Message::User(response(result))),
        _ => message.clone(),
    };
    let mut all = Vec::with_capacity(messages.len());
    for turn in messages.chunk_by(|_, next| next.as_assistant().is_none()) {
        let last_result = turn.iter().rposition(|message| matches!(**message, Message::ToolResult(_)));
        let (exchange, rest) = turn.split_at(last_result.unwrap_or(0) + 1);
        all.extend(exchange.iter().map(&mut lowered));
        all.extend(unanswered(exchange));
        all.extend(rest.iter().map(&mut lowered));
    }
    all
}

/// A note for each call of the reply that opens `exchange` whose result was lost, as in a crash.
fn unanswered(exchange: &[Arc<Message>]) -> impl Iterator<Item = Arc<Message>> {
    let is_answered = |id: &str| {
        exchange.iter().any(|message| matches!(&**message, Message::ToolResult(to) if to.tool_call_id == id))
    };
    let reply = exchange[0].as_assistant().filter(|reply| reply.is_complete());
    reply.into_iter().flat_map(move |reply| {
        reply.calls().filter(move |call| !is_answered(&call.id)).map(|call| {
            let content = vec![tagged(&call.name, true, NO_RESULT)];
            Arc::new(Message::User(UserMessage { content, timestamp: reply.timestamp }))
        })
    })
}

/// Reads calls out of what `wire` streams. `messages` are those before they were lowered.
pub(crate) fn wrap(wire: Box<dyn Wire>, messages: &[Arc<Message>]) -> Box<dyn Wire> {
    if SystemMessage::replay(messages.iter().map(Arc::as_ref)).tools_added.is_empty() {
        return wire;
    }
    Box::new(stream::Listener::new(wire, messages.to_vec()))
}

fn describe(tools: &[ToolSpec]) -> Option<String> {
    let lines: String = tools.iter().map(|tool| format!("{}\n", json!(tool))).collect();
    let example = if tools.iter().any(|tool| tool.name == "read") { EXAMPLE } else { TEMPLATE };
    (!tools.is_empty()).then(|| {
        format!(
            "You have these tools:\n<tools>\n{lines}</tools>\nTo use one, write its name and arguments as JSON between \
             tags, then stop and wait for the result. When you need no more tools, answer in plain words. A call \
             looks like this:\n{OPEN}\n{example}\n{CLOSE}"
        )
    })
}

fn response(result: &ToolResultMessage) -> UserMessage {
    let text = tagged(&result.tool_name, result.is_error, &Part::join(&result.content));
    let images = result.content.iter().filter(|part| part.as_text().is_none()).cloned();
    UserMessage { content: std::iter::once(text).chain(images).collect(), timestamp: result.timestamp }
}

fn tagged(tool: &str, failed: bool, text: &str) -> Part {
    let status = if failed { " failed" } else { "" };
    let (name, text) = (json!(tool), text.replace(RESULT_END, r"<\/tool_response>"));
    Part::text(format!("{RESULT} name={name}{status}>\n{text}\n{RESULT_END}"))
}
