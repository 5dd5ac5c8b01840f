//! pi's own format, by the types that pi publishes for it.

use serde_json::{Value, json};

use super::stream::{Issued, Stream, fresh_id};
use super::{Format, chat, list, message, result, role, string, without};
use crate::reply::{Part, Refusal};
use crate::rules::{Verdict, check_at_least, check_choice, check_content, check_image_type, check_schema, require};
use crate::{Call, Finish, Message, Reply, Request, Role};

pub(super) struct PiMessages;

fn items(body: &Value) -> &[Value] {
    list(&body["context"]["messages"])
}

fn tools(body: &Value) -> impl Iterator<Item = &Value> {
    items(body).iter().flat_map(|item| list(&item["toolsAdded"]))
}

fn blocks<'a>(item: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&item["content"]).iter().filter(move |block| block["type"] == kind)
}

impl Format for PiMessages {
    fn serves(&self, route: &str) -> bool {
        route.ends_with("/messages")
    }

    fn fields(&self) -> &'static str {
        "model context options"
    }

    fn streams(&self, _: &Request) -> bool {
        true
    }

    fn tool_names<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        tools(body).map(|tool| string(&tool["name"])).collect()
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        let thought = |block: &Value| (string(&block["thinking"]).into(), string(&block["thinkingSignature"]).into());
        let call = |block: &Value| Call {
            id: string(&block["id"]).into(),
            name: string(&block["name"]).into(),
            arguments: block["arguments"].clone(),
        };
        let read = |item: &Value| match string(&item["role"]) {
            "toolResult" => result(&item["toolCallId"], &item["content"]),
            "system" => {
                let sections = item["sections"].as_object().into_iter().flat_map(|sections| sections.values());
                let texts = [&item["content"]].into_iter().chain(sections).map(string).filter(|text| !text.is_empty());
                Message { role: Role::System, text: Vec::from_iter(texts).join("\n\n"), ..Message::default() }
            }
            _ => Message {
                thinking: blocks(item, "thinking").map(thought).collect(),
                calls: blocks(item, "toolCall").map(call).collect(),
                ..message(role(&item["role"]), &item["content"])
            },
        };
        items(body).iter().map(read).collect()
    }

    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        items(body).iter().map(|item| without(item, "timestamp").to_string()).collect()
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        let options = &request.body["options"];
        for name in options.as_object().ok_or("no `options`")?.keys() {
            let known = ["temperature", "maxTokens", "reasoning", "cacheRetention", "sessionId", "toolChoice"];
            check_choice("an option", &name.as_str().into(), &known)?;
        }
        check_at_least(options, "maxTokens", 1)?;
        if let Some(level) = options.get("reasoning") {
            check_choice("the reasoning level", level, &["minimal", "low", "medium", "high", "xhigh", "max"])?;
        }
        tools(&request.body).try_for_each(|tool| check_schema(&tool["parameters"]))?;
        items(&request.body).iter().try_for_each(|item| check_item(item, request.model(), issued))
    }

    fn render(&self, stream: &mut Stream) {
        stream.event(json!({"type": "start"}));
        for (index, part) in stream.reply.parts.iter().enumerate() {
            render_block(stream, index, part);
        }
        let reason = match stream.finish() {
            Finish::Stop => "stop",
            Finish::ToolUse => "toolUse",
            Finish::Length => "length",
            Finish::Filtered => return fail(stream, "Provider stopped with: content_filter"),
            Finish::Other(reason) => return fail(stream, &format!("Provider stopped with: {reason}")),
        };
        let done = json!({"type": "done", "reason": reason, "usage": usage(stream), "responseId": fresh_id("resp")});
        stream.finish_marker(done);
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        fail(stream, &format!("Internal server error: {message}"));
    }

    /// The format fixes only the shape of an error, which is OpenAI's.
    fn refuse(&self, refusal: &Refusal) -> Reply {
        chat::Chat.refuse(refusal)
    }
}

fn check_item(item: &Value, model: &str, issued: &Issued) -> Verdict {
    let (needed, types): (&[&str], &[&str]) = match string(&item["role"]) {
        "system" => (&["content"], &[]),
        "user" => (&[], &["text", "image"]),
        "assistant" => (&["api", "provider", "model", "usage", "stopReason"], &["text", "thinking", "toolCall"]),
        "toolResult" => (&["toolCallId", "toolName", "isError"], &["text", "image"]),
        other => return Err(format!("unknown role `{other}`")),
    };
    for field in needed.iter().chain(&["timestamp"]) {
        require!(!item[field].is_null(), "a message lacks `{field}`");
    }
    if !types.is_empty() {
        check_content(&item["content"], types)?;
    }
    // The server passes on the signatures of any reply that claims to be this model's.
    for block in blocks(item, "thinking").filter(|_| item["model"] == model) {
        let signed = issued.signed(model, string(&block["thinking"]), string(&block["thinkingSignature"]));
        require!(signed, "reasoning was not signed by this model");
    }
    blocks(item, "image").try_for_each(|image| check_image_type(string(&image["mimeType"])))
}

fn render_block(stream: &mut Stream, index: usize, part: &Part) {
    let event = |kind: &str, mut fields: Value| {
        (fields["type"], fields["contentIndex"]) = (kind.into(), index.into());
        fields
    };
    match part {
        Part::Text(pieces) => {
            stream.event(event("text_start", json!({})));
            pieces.iter().for_each(|text| stream.delta(event("text_delta", json!({"delta": text}))));
            stream.event(event("text_end", json!({"content": pieces.concat()})));
        }
        Part::Thinking { text, signature } => {
            stream.event(event("thinking_start", json!({})));
            stream.delta(event("thinking_delta", json!({"delta": text})));
            stream.event(event("thinking_end", json!({"content": text, "contentSignature": signature})));
            stream.issued.sign(stream.request.model(), text, signature);
        }
        Part::Call { id, name, arguments } => {
            let id = id.clone().unwrap_or_else(|| fresh_id("call"));
            stream.event(event("toolcall_start", json!({"id": id, "toolName": name})));
            for piece in stream.fragments(arguments) {
                stream.delta(event("toolcall_delta", json!({"delta": piece})));
            }
            let arguments = serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or(json!({}));
            let call = json!({"type": "toolCall", "id": id, "name": name, "arguments": arguments});
            stream.event(event("toolcall_end", json!({"toolCall": call})));
        }
    }
}

fn fail(stream: &mut Stream, message: &str) {
    stream.finish_marker(json!({"type": "error", "reason": "error", "usage": usage(stream), "errorMessage": message}));
}

fn usage(stream: &Stream) -> Value {
    let (tokens, total) = (stream.tokens().unwrap_or_default(), stream.reply.billed.unwrap_or_default());
    json!({
        "input": tokens.input, "output": tokens.output, "cacheRead": tokens.cache_read, "cacheWrite": tokens.cache_write,
        "reasoning": tokens.reasoning, "totalTokens": tokens.prompt() + tokens.output,
        "cost": {"input": 0, "output": total, "cacheRead": 0, "cacheWrite": 0, "total": total},
    })
}
