//! Amazon Bedrock's ConverseStream.

mod sigv4;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::stream::{Issued, Stream, fresh_id};
use super::{Format, list, role, string};
use crate::reply::{Part, Refusal};
use crate::rules::{Verdict, check_at_least, check_choice, check_image_type, check_schema, require};
use crate::{Call, Finish, Message, Reply, Request, Role};

pub(super) struct Bedrock;

impl Format for Bedrock {
    fn base_path(&self) -> &'static str {
        ""
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with("/converse-stream")
    }

    /// From `ConverseStreamRequest` in AWS's SDK.
    fn fields(&self) -> &'static str {
        "messages system inferenceConfig toolConfig guardrailConfig additionalModelRequestFields promptVariables \
         additionalModelResponseFieldPaths requestMetadata performanceConfig serviceTier outputConfig"
    }

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.bearer().or_else(|| sigv4::key_id(request))
    }

    /// Still percent-encoded.
    fn model<'a>(&self, request: &'a Request) -> &'a str {
        request.route().split_once("/model/").map_or("", |(_, rest)| rest.trim_end_matches("/converse-stream"))
    }

    fn streams(&self, _: &Request) -> bool {
        true
    }

    fn tool_names<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        members(&body["toolConfig"]["tools"], "toolSpec").map(|tool| string(&tool["name"])).collect()
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        let mut messages = Vec::from_iter(body.get("system").map(|system| message(Role::System, system)));
        for item in list(&body["messages"]) {
            let content = &item["content"];
            messages.extend(members(content, "toolResult").map(|result| Message {
                call_id: string(&result["toolUseId"]).into(),
                ..message(Role::Tool, &result["content"])
            }));
            if list(content).iter().any(|block| !["toolResult", "cachePoint"].contains(&kind(block))) {
                messages.push(message(role(&item["role"]), content));
            }
        }
        messages
    }

    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        let messages = list(&body["messages"]).iter().map(|message| &message["content"]);
        let blocks = [&body["toolConfig"]["tools"], &body["system"]].into_iter().chain(messages).flat_map(list);
        blocks.filter(|block| kind(block) != "cachePoint").map(Value::to_string).collect()
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        let (body, model) = (&request.body, request.model());
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~%".contains(&byte);
        require!(model.bytes().all(is_plain), "the model's id is not encoded as one segment");
        sigv4::verify(request)?;
        check_settings(body)?;
        let messages = list(&body["messages"]);
        require!(messages.last().is_some_and(|last| last["role"] == "user"), "the last message is not the user's");
        require!(messages[0]["role"] == "user", "the first message is not the user's");
        let contents = messages.iter().map(|message| &message["content"]);
        let points = contents.clone().chain([&body["system"]]).flat_map(|content| members(content, "cachePoint"));
        require!(points.count() <= 4, "more than 4 cache points");
        let has_calls = contents.flat_map(|content| members(content, "toolUse")).next().is_some();
        require!(!has_calls || body["toolConfig"].is_object(), "calls without `toolConfig`");
        messages.iter().try_for_each(|message| check_message(message, model, issued))
    }

    fn content_type(&self) -> &'static str {
        "application/vnd.amazon.eventstream"
    }

    fn render(&self, stream: &mut Stream) {
        event(stream, "messageStart", json!({"role": "assistant"}));
        for (index, part) in stream.reply.parts.iter().enumerate() {
            render_block(stream, index, part);
        }
        let reason = match stream.finish() {
            Finish::Stop => "end_turn",
            Finish::ToolUse => "tool_use",
            Finish::Length => "max_tokens",
            Finish::Filtered => "content_filtered",
            Finish::Other(reason) => reason,
        };
        stream.begin_finish();
        event(stream, "messageStop", json!({"stopReason": reason}));
        let usage = stream.tokens().map(|tokens| {
            json!({
                "inputTokens": tokens.input, "outputTokens": tokens.output, "totalTokens": tokens.prompt() + tokens.output,
                "cacheReadInputTokens": tokens.cache_read, "cacheWriteInputTokens": tokens.cache_write,
            })
        });
        let tier = stream.reply.tier.map(|tier| json!({"type": tier}));
        event(stream, "metadata", json!({"usage": usage, "metrics": {"latencyMs": 1}, "serviceTier": tier}));
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        stream.write(&frame("internalServerException", &json!({"message": message})));
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let (status, message) = match refusal {
            Refusal::Other(status, message) => (*status, message.clone()),
            Refusal::BadKey => (403, "The security token included in the request is invalid.".into()),
            Refusal::SpentCredit => (403, "Model access is denied due to INVALID_PAYMENT_INSTRUMENT.".into()),
            Refusal::RateLimit(_) => (429, "Too many tokens, please wait before trying again.".into()),
            Refusal::Overload => (503, "Bedrock is unable to process your request.".into()),
            Refusal::Overflow { tokens, window } => {
                let words = "The model returned the following errors: prompt is too long";
                (400, format!("{words}: {tokens} tokens > {window} maximum"))
            }
        };
        let name = match status {
            401 | 403 => "AccessDeniedException",
            429 => "ThrottlingException",
            503 => "ServiceUnavailableException",
            500.. => "InternalServerException",
            _ => "ValidationException",
        };
        refusal.with_retry_after(status, json!({"message": message})).header("x-amzn-errortype", name)
    }
}

/// A block is an object with one field, which names its kind.
fn kind(block: &Value) -> &str {
    block
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.keys().next())
        .map_or("", String::as_str)
}

fn members<'a>(blocks: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    list(blocks).iter().filter_map(move |block| block.get(kind))
}

fn message(role: Role, content: &Value) -> Message {
    let thoughts = members(content, "reasoningContent").filter_map(|reasoning| reasoning.get("reasoningText"));
    let call = |call: &Value| Call {
        id: string(&call["toolUseId"]).into(),
        name: string(&call["name"]).into(),
        arguments: call["input"].clone(),
    };
    Message {
        role,
        text: Vec::from_iter(members(content, "text").map(string)).join("\n"),
        thinking: thoughts
            .map(|thought| (string(&thought["text"]).into(), string(&thought["signature"]).into()))
            .collect(),
        calls: members(content, "toolUse").map(call).collect(),
        images: members(content, "image").count(),
        ..Message::default()
    }
}

fn check_settings(body: &Value) -> Verdict {
    check_at_least(&body["inferenceConfig"], "maxTokens", 1)?;
    if let Some(budget) = body["additionalModelRequestFields"]["thinking"]["budget_tokens"].as_u64() {
        let limit = body["inferenceConfig"]["maxTokens"].as_u64().unwrap_or(4096);
        require!((1024..limit).contains(&budget), "the thinking budget is below 1024 or not below `maxTokens`");
    }
    if let Some(tier) = body.get("serviceTier") {
        check_choice("the service tier", &tier["type"], &["default", "flex", "priority", "reserved"])?;
    }
    if let Some(config) = body.get("toolConfig") {
        check_blocks(&config["tools"], &["toolSpec", "cachePoint"])?;
    }
    body.get("system").map_or(Ok(()), |system| check_blocks(system, &["text", "cachePoint"]))
}

fn check_message(message: &Value, model: &str, issued: &Issued) -> Verdict {
    let content = &message["content"];
    match string(&message["role"]) {
        "user" => check_blocks(content, &["text", "image", "toolResult", "cachePoint"])?,
        "assistant" => check_blocks(content, &["text", "reasoningContent", "toolUse"])?,
        other => return Err(format!("unknown role `{other}`")),
    }
    require!(list(content).is_sorted_by_key(|block| kind(block) != "toolResult"), "a result comes after other content");
    for (text, signature) in self::message(Role::Assistant, content).thinking {
        let needs_none = signature.is_empty() && !model.contains("claude");
        require!(needs_none || issued.signed(model, &text, &signature), "reasoning was not signed by this model");
    }
    Ok(())
}

fn check_blocks(blocks: &Value, kinds: &[&str]) -> Verdict {
    require!(list(blocks).first().is_some_and(|first| kind(first) != "cachePoint"), "empty content");
    for block in list(blocks) {
        check_choice("a block's kind", &kind(block).into(), kinds)?;
        let member = &block[kind(block)];
        match kind(block) {
            "text" => require!(!string(member).trim().is_empty(), "a blank text block"),
            "cachePoint" => check_choice("a cache point's type", &member["type"], &["default"])?,
            "toolUse" => require!(member["input"].get("").is_none(), "an argument with an empty name"),
            "toolResult" if member["status"] == "error" => check_blocks(&member["content"], &["text", "json"])?,
            "toolResult" => check_blocks(&member["content"], &["text", "json", "image"])?,
            "toolSpec" => {
                require!(member["description"] != "", "a tool's description is empty");
                check_schema(&member["inputSchema"]["json"])?;
            }
            "image" => {
                check_image_type(&format!("image/{}", string(&member["format"])))?;
                let bytes = BASE64_STANDARD.decode(string(&member["source"]["bytes"])).unwrap_or_default();
                require!(!bytes.is_empty(), "an image is not Base64");
            }
            _ => {}
        }
    }
    Ok(())
}

/// Only a call has an event for its start.
fn render_block(stream: &mut Stream, index: usize, part: &Part) {
    let change = |stream: &mut Stream, delta| {
        event(stream, "contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
    };
    let delta = |stream: &mut Stream, delta| {
        change(stream, delta);
        stream.end_delta();
    };
    match part {
        Part::Text(pieces) => pieces.iter().for_each(|text| delta(stream, json!({"text": text}))),
        Part::Thinking { text, signature } => {
            delta(stream, json!({"reasoningContent": {"text": text}}));
            change(stream, json!({"reasoningContent": {"signature": signature}}));
            stream.issued.sign(stream.request.model(), text, signature);
        }
        Part::Call { id, name, arguments } => {
            let call = json!({"toolUseId": id.clone().unwrap_or_else(|| fresh_id("tooluse")), "name": name});
            event(stream, "contentBlockStart", json!({"contentBlockIndex": index, "start": {"toolUse": call}}));
            stream.fragments(arguments).iter().for_each(|piece| delta(stream, json!({"toolUse": {"input": piece}})));
        }
    }
    event(stream, "contentBlockStop", json!({"contentBlockIndex": index}));
}

/// Bedrock pads each event, so that its length tells nothing.
fn event(stream: &mut Stream, name: &str, mut payload: Value) {
    payload["p"] = "abcdefgh".into();
    stream.write(&frame(name, &payload));
}

impl Reply {
    /// A raw reply from Bedrock: each event's or exception's name, and its payload.
    pub fn frames(events: &[(&str, Value)]) -> Self {
        Self::raw(Vec::from_iter(events.iter().flat_map(|(name, payload)| frame(name, payload))))
    }
}

/// One frame of AWS's event stream.
fn frame(name: &str, payload: &Value) -> Vec<u8> {
    const STRING: u8 = 7;
    let kind = if name.ends_with("Exception") { "exception" } else { "event" };
    let mut headers = Vec::new();
    for (key, value) in
        [(&*format!(":{kind}-type"), name), (":content-type", "application/json"), (":message-type", kind)]
    {
        let length = (value.len() as u16).to_be_bytes();
        headers.extend([&[key.len() as u8], key.as_bytes(), &[STRING], &length, value.as_bytes()].concat());
    }
    let payload = payload.to_string().into_bytes();
    let with_checksum = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
    with_checksum([with_checksum(lengths.concat()), headers, payload].concat())
}
