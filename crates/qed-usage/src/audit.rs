//! What fills the context window, heaviest first: `/context` for a person, and `context_audit` for the model.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use qed_agent::{
    Arguments, CallContext, Command, CommandError, CommandSpec, Effect, Host, Needs, Report, Tool, ToolOutput,
    async_trait,
};
use qed_draw::{table, units};
use qed_llm::{JsonObject, Message, Part, SystemMessage, ToolCall, estimate_tokens};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{bar, fullness, window};

pub(crate) const SPEC: CommandSpec =
    CommandSpec { name: "context", usage: "[N]", summary: "What fills the context window", needs: Needs::Reading };
const SHOWN: usize = 15;
const LABEL_CHARS: usize = 48;

pub struct ContextAudit;

#[derive(Serialize)]
struct Item {
    kind: Kind,
    name: String,
    /// Its place in the context, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<usize>,
    tokens: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    System,
    Tool,
    Message,
}

#[async_trait]
impl Command for ContextAudit {
    fn specs(&self) -> &'static [CommandSpec] {
        &[SPEC]
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let (shown, window, conversation) = (arguments.count()?, window(host).await, host.conversation());
        let mut messages = conversation.session().messages();
        let mut tokens = conversation.context_tokens();
        if messages.is_empty() {
            messages.push(Arc::new(Message::System(host.opening())));
            tokens = estimate_tokens(&messages[0]);
        }
        let items = items(&messages);
        let cache = conversation.session().context_cache()?;
        let mut text = listing(&items, shown.unwrap_or(SHOWN), &fullness(tokens, window));
        if let Some(miss) = cache.as_ref().and_then(|cache| cache.miss.as_ref()) {
            text += &format!("\n\nThe last request missed the cache: {miss}");
        }
        let items = &items[..shown.unwrap_or(usize::MAX).min(items.len())];
        let data = json!({"context_tokens": tokens, "context_window": window, "items": items, "contextCache": cache});
        Ok(Report::text(text, data))
    }
}

#[async_trait]
impl Tool for ContextAudit {
    fn name(&self) -> &str {
        "context_audit"
    }

    fn description(&self) -> String {
        "List what fills your context window, heaviest first.".into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"limit": {"type": "integer", "description": "How many items to list"}}})
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Nothing
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        let asked = arguments.get("limit").and_then(Value::as_u64).map_or(SHOWN, |limit| limit as usize);
        // A row, at four bytes a character and with its bar, stays below this.
        let shown = asked.min(call.max_result_bytes / (8 * LABEL_CHARS));
        let messages = call.conversation.session().messages();
        ToolOutput::text(listing(&items(&messages), shown, &fullness(call.conversation.context_tokens(), None)))
    }
}

fn items(messages: &[Arc<Message>]) -> Vec<Item> {
    let head_end = SystemMessage::head_end(messages);
    let head = SystemMessage::replay(messages[..head_end].iter().map(|message| &**message));
    let in_head =
        |kind, name, patch| Item { kind, name, message: None, tokens: estimate_tokens(&Message::System(patch)) };
    let sections = [("prompt".to_owned(), Some(head.content))].into_iter().chain(head.sections);
    let sections = sections.filter_map(|(name, text)| {
        let content = text.filter(|text| !text.is_empty())?;
        Some(in_head(Kind::System, name, SystemMessage { content, ..SystemMessage::default() }))
    });
    let tools = head.tools_added.into_iter().map(|tool| {
        in_head(Kind::Tool, tool.name.clone(), SystemMessage { tools_added: vec![tool], ..SystemMessage::default() })
    });
    let mut items = Vec::from_iter(sections.chain(tools).chain(history(messages, head_end)));
    items.sort_by_key(|item| Reverse(item.tokens));
    items
}

fn history(messages: &[Arc<Message>], head_end: usize) -> impl Iterator<Item = Item> {
    let mut calls = HashMap::new();
    messages.iter().enumerate().filter_map(move |(at, message)| {
        let (kind, detail) = match &**message {
            Message::System(_) if at < head_end => return None,
            Message::System(patch) => (Kind::System, Vec::from_iter(patch.sections.keys().cloned()).join(", ")),
            Message::User(user) => (Kind::Message, Part::join(&user.content)),
            Message::Custom(note) => (Kind::Message, note.custom_type.clone()),
            Message::Assistant(reply) => {
                calls.extend(reply.calls().map(|call| (&call.id, call)));
                (Kind::Message, reply.calls().next().map_or_else(|| reply.text(), title))
            }
            Message::ToolResult(result) => {
                (Kind::Message, calls.get(&result.tool_call_id).map_or(result.tool_name.clone(), |call| title(call)))
            }
            _ => (Kind::Message, String::new()),
        };
        let words = [message.role()].into_iter().chain(detail.split_whitespace());
        let name = words.flat_map(|word| [" ", word]).flat_map(str::chars).skip(1).take(LABEL_CHARS).collect();
        Some(Item { kind, name, message: Some(at + 1), tokens: estimate_tokens(message) })
    })
}

fn title(call: &ToolCall) -> String {
    let subject = call.arguments.values().find_map(Value::as_str).unwrap_or_default();
    format!("{} {subject:.LABEL_CHARS$}", call.name)
}

fn listing(items: &[Item], shown: usize, fullness: &str) -> String {
    let Some(heaviest) = items.first() else { return "The context is empty".into() };
    let sum = |items: &mut dyn Iterator<Item = &Item>| units::tokens(items.map(|item| item.tokens).sum());
    let [system, tools, messages] =
        [Kind::System, Kind::Tool, Kind::Message].map(|kind| sum(&mut items.iter().filter(|item| item.kind == kind)));
    let (listed, rest) = items.split_at(shown.min(items.len()));
    let mut rows = Vec::from_iter(listed.iter().map(|item| {
        let what = match (item.message, item.kind) {
            (Some(number), _) => format!("message {number}"),
            (None, Kind::Tool) => "tool".into(),
            (None, _) => "system".into(),
        };
        vec![units::tokens(item.tokens), what, item.name.clone(), bar(item.tokens as f64, heaviest.tokens as f64)]
    }));
    rows.extend((!rest.is_empty()).then(|| vec![sum(&mut rest.iter()), format!("{} more", rest.len())]));
    let table = table(&[], &rows, None);
    format!("{fullness}\nEstimated: system {system}, tools {tools}, messages {messages}\n\n{}", table.trim_end())
}
