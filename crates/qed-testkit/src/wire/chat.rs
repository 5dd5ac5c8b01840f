//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::stream::{Issued, Stream, fresh_id};
use super::{Format, list, message, openai_call, result, role, string};
use crate::reply::{Part, Refusal, Tokens};
use crate::rules::{
    Verdict, check_at_least, check_choice, check_content, check_data_url, check_effort, check_name, check_schema,
    require,
};
use crate::{Finish, Message, Reply, Request, Role};

/// From `ChatCompletionCreateParams` in OpenAI's SDK.
pub(super) const FIELDS: &str = "messages model audio frequency_penalty function_call functions logit_bias logprobs \
    max_completion_tokens max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty \
    prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier \
    seed service_tier stop store stream stream_options temperature tool_choice tools top_logprobs top_p user \
    verbosity web_search_options";

pub(super) struct Chat;

impl Format for Chat {
    fn serves(&self, route: &str) -> bool {
        route.ends_with("/chat/completions")
    }

    fn fields(&self) -> &'static str {
        FIELDS
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        messages(body)
    }

    fn check(&self, request: &Request, _: &Issued) -> Verdict {
        check(&request.body)
    }

    fn check_call_id(&self, id: &str) -> Verdict {
        check_name("call id", id, 40)
    }

    fn render(&self, stream: &mut Stream) {
        render(stream);
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        stream.event(json!({"error": {"message": message, "type": "server_error", "param": null, "code": null}}));
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        refuse(refusal)
    }
}

/// As OpenAI words them, in both of its formats.
pub(super) fn refuse(refusal: &Refusal) -> Reply {
    let (status, code, message) = match refusal {
        Refusal::Other(status, message) => (*status, None, message.clone()),
        Refusal::BadKey => (401, Some("invalid_api_key"), "Incorrect API key provided.".into()),
        Refusal::SpentCredit => (
            429,
            Some("insufficient_quota"),
            "You exceeded your current quota, please check your plan and billing details.".into(),
        ),
        Refusal::RateLimit(_) => (429, Some("rate_limit_exceeded"), "Rate limit reached for requests.".into()),
        Refusal::Overload => (503, None, "The engine is currently overloaded, please try again later.".into()),
        Refusal::Overflow { tokens, window } => (
            400,
            Some("context_length_exceeded"),
            format!(
                "This model's maximum context length is {window} tokens. However, your messages resulted in \
                 {tokens} tokens. Please reduce the length of the messages."
            ),
        ),
    };
    let kind = match (refusal, status) {
        (Refusal::SpentCredit, _) => "insufficient_quota",
        (_, 429) => "rate_limit_error",
        (_, 500..) => "server_error",
        _ => "invalid_request_error",
    };
    refusal.with_retry_after(status, json!({"error": {"message": message, "type": kind, "param": null, "code": code}}))
}

pub(super) fn messages(body: &Value) -> Vec<Message> {
    let read = |item: &Value| match role(&item["role"]) {
        Role::Tool => result(&item["tool_call_id"], &item["content"]),
        role => Message {
            calls: list(&item["tool_calls"]).iter().map(|call| openai_call(&call["id"], &call["function"])).collect(),
            thinking: Vec::from_iter(item["reasoning_content"].as_str().map(|text| (text.into(), String::new()))),
            ..message(role, &item["content"])
        },
    };
    list(&body["messages"]).iter().map(read).collect()
}

pub(super) fn check(body: &Value) -> Verdict {
    check_effort(&body["reasoning_effort"])?;
    check_at_least(body, "max_tokens", 1)?;
    check_at_least(body, "max_completion_tokens", 1)?;
    require!(body["max_tokens"].is_null() || body["max_completion_tokens"].is_null(), "two output limits");
    require!(string(&body["prompt_cache_key"]).len() <= 64, "`prompt_cache_key` is longer than 64 characters");
    require!(body["parallel_tool_calls"].is_null() || body["tools"].is_array(), "`parallel_tool_calls` without tools");
    for tool in list(&body["tools"]) {
        check_choice("a tool's type", &tool["type"], &["function"])?;
        check_schema(&tool["function"]["parameters"])?;
    }
    list(&body["messages"]).iter().try_for_each(check_message)
}

fn check_message(message: &Value) -> Verdict {
    check_choice("a role", &message["role"], &["system", "developer", "user", "assistant", "tool"])?;
    let content = &message["content"];
    if let Some(calls) = message.get("tool_calls") {
        require!(message["role"] == "assistant", "only the assistant makes calls");
        require!(!list(calls).is_empty(), "`tool_calls` is empty");
        list(calls).iter().try_for_each(|call| check_choice("a call's type", &call["type"], &["function"]))?;
        if content.is_null() || content == "" {
            return Ok(());
        }
    }
    check_content(content, if message["role"] == "user" { &["text", "image_url"] } else { &["text"] })?;
    let mut images = list(content).iter().filter(|block| block["type"] == "image_url");
    images.try_for_each(|image| check_data_url(&image["image_url"]["url"]))
}

pub(super) fn render(stream: &mut Stream) {
    let (id, model) = (fresh_id("chatcmpl"), stream.request.model());
    let tier = stream.reply.tier;
    let chunk = |choices| {
        json!({
            "id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "service_tier": tier,
            "choices": choices,
        })
    };
    let delta = |delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    stream.event(delta(json!({"role": "assistant", "content": ""})));
    let mut index = 0;
    for part in &stream.reply.parts {
        match part {
            Part::Text(pieces) => pieces.iter().for_each(|text| stream.delta(delta(json!({"content": text})))),
            Part::Thinking { text, .. } => stream.delta(delta(json!({"reasoning_content": text}))),
            Part::Call { id, name, arguments } => {
                let id = id.clone().unwrap_or_else(|| fresh_id("call"));
                let call =
                    json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}});
                stream.event(delta(json!({"tool_calls": [call]})));
                for piece in stream.fragments(arguments) {
                    stream.delta(delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})));
                }
                index += 1;
            }
        }
    }
    stream.finish_marker(chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason(stream.finish())}])));
    let wanted = stream.request.body["stream_options"]["include_usage"] == true;
    if let Some(tokens) = stream.tokens().filter(|_| wanted) {
        let mut last = chunk(json!([]));
        last["usage"] = stream.with_cost(usage(tokens));
        stream.event(last);
    }
    stream.raw(b"data: [DONE]\n\n");
}

/// The text of a reply for a client that did not ask for a stream, which only a lenient server allows.
pub(super) fn whole(stream: &Stream) -> Value {
    let texts = stream
        .reply
        .parts
        .iter()
        .map(|part| if let Part::Text(pieces) = part { pieces.concat() } else { String::new() });
    let message = json!({"role": "assistant", "content": String::from_iter(texts)});
    json!({
        "id": fresh_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": stream.request.model(),
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": stream.tokens().map(usage),
    })
}

fn reason(finish: Finish) -> &'static str {
    match finish {
        Finish::Stop => "stop",
        Finish::ToolUse => "tool_calls",
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
        Finish::Other(reason) => reason,
    }
}

fn usage(tokens: Tokens) -> Value {
    json!({
        "prompt_tokens": tokens.prompt(),
        "completion_tokens": tokens.output,
        "total_tokens": tokens.prompt() + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
    })
}
