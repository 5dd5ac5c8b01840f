//! Tool calls in plain text, for models that have no native ones.
//!
//! Only requests and streams are translated. The session holds ordinary calls and results, for any model to go on from.

mod parse;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::json;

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
    let lowered = |message: &Arc<Message>| match &**message {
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
    messages.iter().map(lowered).collect()
}

/// Reads calls out of what `wire` streams. `messages` are those before they were lowered.
pub(crate) fn wrap(wire: Box<dyn Wire>, messages: &[Arc<Message>]) -> Box<dyn Wire> {
    if SystemMessage::replay(messages.iter().map(Arc::as_ref)).tools_added.is_empty() {
        return wire;
    }
    let results = messages.iter().filter(|message| matches!(***message, Message::ToolResult(_)));
    Box::new(stream::Listener::new(wire, results.cloned().collect()))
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
    let status = if result.is_error { " failed" } else { "" };
    let (name, text) = (json!(result.tool_name), Part::join(&result.content).replace(RESULT_END, r"<\/tool_response>"));
    let text = Part::text(format!("{RESULT} name={name}{status}>\n{text}\n{RESULT_END}"));
    let images = result.content.iter().filter(|part| part.as_text().is_none()).cloned();
    UserMessage { content: std::iter::once(text).chain(images).collect(), timestamp: result.timestamp }
}
