//! Mistral's dialect of Chat Completions.

use serde_json::{Value, json};

use super::stream::{Issued, Stream, fresh_id};
use super::{Format, chat, list, string};
use crate::reply::{Part, Refusal};
use crate::rules::{
    Verdict, check_at_least, check_choice, check_content, check_data_url, check_effort, check_schema, require,
};
use crate::{Finish, Message, Reply, Request};

pub(super) struct Mistral;

impl Format for Mistral {
    fn base_path(&self) -> &'static str {
        ""
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with("/v1/chat/completions")
    }

    /// From `ChatCompletionStreamRequest` in Mistral's SDK.
    fn fields(&self) -> &'static str {
        "model temperature top_p max_tokens stream stop random_seed metadata messages response_format tools \
         tool_choice presence_penalty frequency_penalty n prediction parallel_tool_calls reasoning_effort prompt_mode \
         guardrails prompt_cache_key service_tier safe_prompt"
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        let mut messages = chat::messages(body);
        for (message, item) in messages.iter_mut().zip(list(&body["messages"])) {
            let thoughts = list(&item["content"]).iter().filter(|part| part["type"] == "thinking");
            let read = |part: &Value| (string(&part["thinking"][0]["text"]).into(), string(&part["signature"]).into());
            message.thinking = thoughts.map(read).collect();
        }
        messages
    }

    fn check(&self, request: &Request, _: &Issued) -> Verdict {
        let body = &request.body;
        check_effort(&body["reasoning_effort"])?;
        check_at_least(body, "max_tokens", 1)?;
        if let Some(tier) = body.get("service_tier") {
            check_choice("the service tier", tier, &["auto", "standard_only"])?;
        }
        list(&body["tools"]).iter().try_for_each(|tool| check_schema(&tool["function"]["parameters"]))?;
        let messages = list(&body["messages"]);
        require!(
            messages.last().is_some_and(|last| last["role"] != "assistant"),
            "the last message is the assistant's"
        );
        let interrupts = |pair: &[Value]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
        require!(!messages.windows(2).any(interrupts), "unexpected role `user` after role `tool`");
        messages.iter().try_for_each(check_message)
    }

    fn check_call_id(&self, id: &str) -> Verdict {
        let is_short = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        require!(is_short, "call id `{id}` is not 9 letters and digits");
        Ok(())
    }

    /// Calls come whole, and the usage comes with the finish reason.
    fn render(&self, stream: &mut Stream) {
        let (id, model) = (fresh_id("cmpl"), stream.request.model());
        let chunk = |delta: Value, reason: Option<&str>| {
            let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
            json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice]})
        };
        stream.event(chunk(json!({"role": "assistant", "content": ""}), None));
        let mut index = 0;
        for part in &stream.reply.parts {
            match part {
                Part::Text(pieces) => {
                    pieces.iter().for_each(|text| stream.delta(chunk(json!({"content": text}), None)))
                }
                Part::Thinking { text, signature } => {
                    let part = json!({"type": "thinking", "thinking": [{"type": "text", "text": text}], "signature": signature});
                    stream.delta(chunk(json!({"content": [part]}), None));
                }
                Part::Call { id, name, arguments } => {
                    let id = id.clone().unwrap_or_else(|| fresh_id("ids").replace('_', ""));
                    let call = json!({"id": id, "function": {"name": name, "arguments": arguments}, "index": index});
                    stream.delta(chunk(json!({"content": "", "tool_calls": [call]}), None));
                    index += 1;
                }
            }
        }
        let reason = match stream.finish() {
            Finish::Stop => "stop",
            Finish::ToolUse => "tool_calls",
            Finish::Length => "length",
            Finish::Filtered => "content_filter",
            Finish::Other(reason) => reason,
        };
        let mut last = chunk(json!({"content": ""}), Some(reason));
        if let Some(tokens) = stream.tokens() {
            last["usage"] = json!({
                "prompt_tokens": tokens.prompt(), "completion_tokens": tokens.output,
                "total_tokens": tokens.prompt() + tokens.output, "service_tier": stream.reply.tier,
                "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
            });
        }
        stream.finish_marker(last);
        stream.raw(b"data: [DONE]\n\n");
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        chat::Chat.render_failure(stream, message);
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let (status, kind, code, message) = match refusal {
            Refusal::BadKey => return Reply::json(json!({"detail": "Unauthorized"})).status(401),
            Refusal::SpentCredit => return Reply::json(json!({"detail": "Check your subscription"})).status(402),
            Refusal::Other(status, message) => (*status, "invalid_request_error", None, message.clone()),
            Refusal::RateLimit(_) => (429, "rate_limited", Some("1300"), "Rate limit exceeded".into()),
            Refusal::Overload => {
                let message = "Service tier capacity exceeded for this model.";
                (429, "service_tier_capacity_exceeded", Some("3505"), message.into())
            }
            Refusal::Overflow { tokens, window } => {
                let message = format!(
                    "Prompt contains {tokens} tokens, too large for model with {window} maximum context length"
                );
                (400, "invalid_request_invalid_args", Some("3051"), message)
            }
        };
        let body = json!({"object": "error", "message": message, "type": kind, "param": null, "code": code});
        refusal.with_retry_after(status, body)
    }
}

fn check_message(message: &Value) -> Verdict {
    let (fields, types): (&[&str], &[&str]) = match string(&message["role"]) {
        "system" => (&[], &["text"]),
        "user" => (&[], &["text", "image_url"]),
        "assistant" => (&["tool_calls", "prefix"], &["text", "thinking"]),
        "tool" => (&["tool_call_id", "name"], &["text", "image_url"]),
        other => return Err(format!("unknown role `{other}`")),
    };
    for field in message.as_object().into_iter().flat_map(|fields| fields.keys()) {
        require!(field == "role" || field == "content" || fields.contains(&&**field), "unknown field `{field}`");
    }
    let content = &message["content"];
    if content.is_null() && !list(&message["tool_calls"]).is_empty() {
        return Ok(());
    }
    check_content(content, types)?;
    let mut images = list(content).iter().filter_map(|part| part.get("image_url"));
    images.try_for_each(|image| check_data_url(image.get("url").unwrap_or(image)))
}
