//! Anthropic Messages.

use serde_json::{Value, json};

use super::stream::{Issued, Stream, fresh_id};
use super::{Format, list, message, result, role, string, without};
use crate::reply::{Part, Refusal};
use crate::rules::{Verdict, check_choice, check_content, check_image_type, check_schema, require};
use crate::{Call, Finish, Message, Reply, Request, Role};

/// From `MessageCreateParams` in Anthropic's SDK.
pub(super) const FIELDS: &str = "max_tokens messages model cache_control container diagnostics inference_geo metadata \
    output_config service_tier stop_sequences stream system temperature thinking tool_choice tools top_k top_p";

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn base_path(&self) -> &'static str {
        ""
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with("/v1/messages")
    }

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.header("x-api-key").or_else(|| request.bearer())
    }

    fn fields(&self) -> &'static str {
        FIELDS
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        messages(body)
    }

    /// Adjacent messages of one role are read as one, so a message may grow by blocks.
    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        let body = without(body, "cache_control");
        let mut prefix = vec![body["tools"].to_string(), body["system"].to_string()];
        for message in list(&body["messages"]) {
            let blocks = message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice);
            prefix.extend(blocks.iter().map(|block| format!("{} {block}", message["role"])));
        }
        prefix
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        check(request, issued)
    }

    fn render(&self, stream: &mut Stream) {
        render(stream);
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        stream.event(json!({"type": "error", "error": {"type": "overloaded_error", "message": message}}));
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let (status, message) = match refusal {
            Refusal::Other(status, message) => (*status, message.clone()),
            Refusal::BadKey => (401, "invalid x-api-key".into()),
            Refusal::SpentCredit => (400, "Your credit balance is too low to access the Anthropic API.".into()),
            Refusal::RateLimit(_) => (429, "This request would exceed the rate limit for your organization.".into()),
            Refusal::Overload => (529, "Overloaded".into()),
            Refusal::Overflow { tokens, window } => {
                (400, format!("prompt is too long: {tokens} tokens > {window} maximum"))
            }
        };
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        refusal.with_retry_after(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
    }
}

fn blocks<'a>(message: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&message["content"]).iter().filter(move |block| block["type"] == kind)
}

pub(super) fn messages(body: &Value) -> Vec<Message> {
    let mut messages = Vec::from_iter(body.get("system").map(|system| message(Role::System, system)));
    for item in list(&body["messages"]) {
        let results = blocks(item, "tool_result").count();
        messages.extend(blocks(item, "tool_result").map(|block| result(&block["tool_use_id"], &block["content"])));
        if results > 0 && results == list(&item["content"]).len() {
            continue;
        }
        let thought = |block: &Value| (string(&block["thinking"]).into(), string(&block["signature"]).into());
        let call = |block: &Value| Call {
            id: string(&block["id"]).into(),
            name: string(&block["name"]).into(),
            arguments: block["input"].clone(),
        };
        messages.push(Message {
            thinking: blocks(item, "thinking").map(thought).collect(),
            calls: blocks(item, "tool_use").map(call).collect(),
            ..message(role(&item["role"]), &item["content"])
        });
    }
    messages
}

pub(super) fn check(request: &Request, issued: &Issued) -> Verdict {
    let body = &request.body;
    require!(request.header("anthropic-version") == Some("2023-06-01"), "no anthropic-version header");
    check_limits(body)?;
    require!(cache_marks(body) <= 4, "more than 4 cache marks");
    list(&body["tools"]).iter().try_for_each(|tool| check_schema(&tool["input_schema"]))?;
    if let Some(system) = body.get("system") {
        check_blocks(system, &["text"])?;
    }
    let messages = list(&body["messages"]);
    require!(messages.first().is_some_and(|first| first["role"] == "user"), "the first message is not the user's");
    require!(messages.last().is_some_and(|last| last["role"] != "assistant"), "the last message is the assistant's");
    for message in messages {
        check_message(message)?;
        for block in blocks(message, "thinking") {
            let signed = issued.signed(request.model(), string(&block["thinking"]), string(&block["signature"]));
            require!(signed, "a thinking block's signature was not issued to this model for this text");
            require!(block.get("cache_control").is_none(), "a cache mark on a thinking block");
        }
    }
    Ok(())
}

fn check_limits(body: &Value) -> Verdict {
    let max_tokens = body["max_tokens"].as_u64().filter(|&limit| limit > 0).ok_or("no `max_tokens`")?;
    let Some(thinking) = body.get("thinking") else { return Ok(()) };
    check_choice("`thinking.type`", &thinking["type"], &["enabled", "disabled", "adaptive", "between_tools"])?;
    if thinking["type"] == "enabled" {
        let budget = thinking["budget_tokens"].as_u64().unwrap_or(0);
        require!((1024..max_tokens).contains(&budget), "the thinking budget is below 1024 or not below `max_tokens`");
    }
    let default_temperature = body["temperature"].as_f64().is_none_or(|temperature| temperature == 1.0);
    require!(thinking["type"] == "disabled" || default_temperature, "a temperature together with thinking");
    Ok(())
}

fn check_message(message: &Value) -> Verdict {
    let types: &[&str] = match string(&message["role"]) {
        "user" => &["text", "image", "tool_result"],
        "assistant" => &["text", "thinking", "redacted_thinking", "tool_use"],
        "system" => &["text"],
        other => return Err(format!("unknown role `{other}`")),
    };
    check_blocks(&message["content"], types)?;
    let results_first = list(&message["content"]).is_sorted_by_key(|block| block["type"] != "tool_result");
    require!(results_first, "a tool result comes after other content");
    blocks(message, "tool_result").try_for_each(|result| check_blocks(&result["content"], &["text", "image"]))
}

fn check_blocks(content: &Value, types: &[&str]) -> Verdict {
    check_content(content, types)?;
    for block in list(content) {
        require!(block["type"] != "text" || !string(&block["text"]).trim().is_empty(), "a blank text block");
        if block["type"] == "image" {
            check_image_type(string(&block["source"]["media_type"]))?;
            require!((1..=5 << 20).contains(&string(&block["source"]["data"]).len()), "an image is empty or over 5 MB");
        }
    }
    Ok(())
}

/// Looks only where a mark can sit, since a tool's schema or arguments may use the same word.
fn cache_marks(value: &Value) -> usize {
    let inner = ["tools", "system", "messages", "content"].into_iter().flat_map(|field| list(&value[field]));
    usize::from(value["cache_control"].is_object()) + inner.map(cache_marks).sum::<usize>()
}

pub(super) fn render(stream: &mut Stream) {
    let tokens = stream.tokens();
    let usage = tokens.map(|tokens| {
        json!({
            "input_tokens": tokens.input, "output_tokens": 1, "service_tier": stream.reply.tier,
            "cache_read_input_tokens": tokens.cache_read, "cache_creation_input_tokens": tokens.cache_write,
        })
    });
    stream.event(json!({"type": "message_start", "message": {
        "id": fresh_id("msg"), "type": "message", "role": "assistant", "model": stream.request.model(),
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage.unwrap_or(json!({})),
    }}));
    stream.event(json!({"type": "ping"}));
    for (index, part) in stream.reply.parts.iter().enumerate() {
        render_block(stream, index, part);
    }
    let reason = match stream.finish() {
        Finish::Stop => "end_turn",
        Finish::ToolUse => "tool_use",
        Finish::Length => "max_tokens",
        Finish::Filtered => "refusal",
        Finish::Other(reason) => reason,
    };
    stream.finish_marker(json!({
        "type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": null},
        "usage": tokens.map_or(json!({}), |tokens| stream.with_cost(json!({"output_tokens": tokens.output}))),
    }));
    stream.event(json!({"type": "message_stop"}));
}

fn render_block(stream: &mut Stream, index: usize, part: &Part) {
    let start = |block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    match part {
        Part::Text(pieces) => {
            stream.event(start(json!({"type": "text", "text": ""})));
            pieces.iter().for_each(|text| stream.delta(delta(json!({"type": "text_delta", "text": text}))));
        }
        Part::Thinking { text, signature } => {
            stream.event(start(json!({"type": "thinking", "thinking": "", "signature": ""})));
            stream.delta(delta(json!({"type": "thinking_delta", "thinking": text})));
            stream.event(delta(json!({"type": "signature_delta", "signature": signature})));
            stream.issued.sign(stream.request.model(), text, signature);
        }
        Part::Call { id, name, arguments } => {
            let id = id.clone().unwrap_or_else(|| fresh_id("toolu"));
            stream.event(start(json!({"type": "tool_use", "id": id, "name": name, "input": {}})));
            for piece in stream.fragments(arguments) {
                stream.delta(delta(json!({"type": "input_json_delta", "partial_json": piece})));
            }
        }
    }
    stream.event(json!({"type": "content_block_stop", "index": index}));
}
