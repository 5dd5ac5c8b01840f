//! pi's own format, which its gateway Radius speaks: messages as a session stores them, and deltas in return.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::read::{self, Text, tokens};
use super::write::{self, List, Object};
use super::{Cache, Outgoing, Prompt, Wire};
use crate::draft::{Draft, Kind};
use crate::history::{Piece, Said, Turn};
use crate::{Api, Failure, Model, StopReason, Usage, rejection};

pub(super) fn open(_: Api) -> Box<dyn Wire> {
    Box::new(PiMessages)
}

struct PiMessages;

impl Wire for PiMessages {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let retention = match prompt.cache {
            Cache::None => Some("none"),
            Cache::Short => None,
            Cache::Long => Some("long"),
        };
        let options = write::present([
            ("maxTokens", prompt.max_tokens().map(Value::from)),
            ("reasoning", prompt.thinks().then(|| prompt.thinking.name().into())),
            ("cacheRetention", retention.map(Value::from)),
            ("sessionId", Some(prompt.session_id).filter(|id| !id.is_empty()).map(Value::from)),
        ]);
        let settings = write::present([("model", Some(json!(prompt.model.id))), ("options", Some(options.into()))]);
        let body = write::body(&settings, |body| conversation(&mut body.object("context").list("messages"), prompt));
        let headers = vec![("accept", "text/event-stream".into())];
        Outgoing { path: "/messages".into(), headers, body, ..Outgoing::default() }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let Some(event) = read::typed_event::<EventKind, Event<'_>>(data)? else { return Ok(()) };
        let slot = event.content_index.unwrap_or_default();
        let block = match event.kind {
            EventKind::TextStart | EventKind::TextDelta | EventKind::TextEnd => draft.text(slot),
            EventKind::ThinkingStart | EventKind::ThinkingDelta | EventKind::ThinkingEnd => draft.thinking(slot),
            EventKind::ToolcallStart => draft.start_call(slot, &event.id, &event.tool_name),
            EventKind::ToolcallDelta | EventKind::ToolcallEnd => {
                draft.find(Kind::Call, slot).ok_or_else(|| rejection::garbled("a call that has not begun"))?
            }
            EventKind::Done | EventKind::Error => return end(&read::parse(data)?, draft),
        };
        draft.append(block, &event.delta);
        if event.redacted == Some(true) {
            draft.redact(block);
        }
        if let Some(call) = &event.tool_call {
            // A server gives `{}` for arguments that it could not parse, and the model should hear why.
            draft.complete(block, call.arguments.map(RawValue::get).filter(|&json| json != "{}").unwrap_or_default());
            draft.sign(block, &call.thought_signature, true);
        } else if matches!(event.kind, EventKind::TextEnd | EventKind::ThinkingEnd) {
            draft.complete(block, &event.content);
            draft.sign(block, &event.content_signature, true);
            draft.close(block);
        }
        Ok(())
    }
}

fn end(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    draft.identify(event["responseId"].as_str().unwrap_or_default());
    let usage = &event["usage"];
    let [input, output, cache_read, cache_write, reasoning, long] =
        ["input", "output", "cacheRead", "cacheWrite", "reasoning", "cacheWrite1h"]
            .map(|name| tokens(usage[name].as_f64()));
    draft.usage = Usage { input, output, cache_read, cache_write, reasoning, ..Usage::default() };
    draft.long_cache_write = long;
    // The field is always there, and zero from a server that knows no prices.
    draft.billed = usage["cost"]["total"].as_f64().filter(|&dollars| dollars > 0.0);
    if event["type"] == "error" {
        let reason = event["errorMessage"].as_str().unwrap_or("the server gave up on the reply");
        return Err(rejection::in_stream(&json!({"message": reason}).to_string()));
    }
    draft.stop(if event["reason"] == "length" { StopReason::Length } else { StopReason::Stop });
    draft.last_event();
    Ok(())
}

/// Times and usage are required but never reach the model. They are zero, so that a request repeats the one before.
fn message<'a>(messages: &'a mut List<'_>, role: &str) -> Object<'a> {
    let mut message = messages.object();
    message.put("role", role).put("timestamp", 0);
    message
}

fn conversation(messages: &mut List<'_>, prompt: &Prompt<'_>) {
    let history = &prompt.history;
    if !history.system.is_empty() || !history.tools.is_empty() {
        let tools = Some(&history.tools).filter(|tools| !tools.is_empty());
        message(messages, "system").put("content", &history.system).put_some("toolsAdded", tools);
    }
    for turn in &history.turns {
        match turn {
            Turn::Input(input) => {
                for result in &input.results {
                    let mut message = message(messages, "toolResult");
                    message.put("toolCallId", &result.id).put("toolName", &result.name).put("isError", result.is_error);
                    pieces(&mut message.list("content"), &result.content);
                }
                if !input.content.is_empty() {
                    pieces(&mut message(messages, "user").list("content"), &input.content);
                }
            }
            Turn::Reply(said) => reply(&mut message(messages, "assistant"), said, prompt.model),
        }
    }
}

fn pieces(blocks: &mut List<'_>, pieces: &[Piece<'_>]) {
    for piece in pieces {
        let mut block = blocks.object();
        match piece {
            Piece::Text(text) => block.put("type", "text").put("text", text),
            Piece::Image { mime_type, data } => block.put("type", "image").put("data", data).put("mimeType", mime_type),
        };
    }
}

/// Every reply goes as this model's own, since what only another could read has been taken out.
fn reply(message: &mut Object<'_>, said: &[Said<'_>], model: &Model) {
    let reason = if said.iter().any(|said| said.as_call().is_some()) { StopReason::ToolUse } else { StopReason::Stop };
    message.put("api", model.api.name()).put("provider", &model.provider).put("model", &model.id);
    let mut blocks = message.put("usage", Usage::default()).put("stopReason", reason).list("content");
    for said in said {
        let mut block = blocks.object();
        match said {
            Said::Text { text, signature } => {
                block.put("type", "text").put("text", text).put_some("textSignature", *signature)
            }
            Said::Reasoning { text, signature, redacted } => {
                block.put("type", "thinking").put("thinking", text).put_some("thinkingSignature", *signature);
                block.put_some("redacted", redacted.then_some(true))
            }
            Said::Call(call) => {
                block.put("type", "toolCall").put("id", &call.id).put("name", &call.name);
                block.put("arguments", call.arguments).put_some("thoughtSignature", call.signature)
            }
        };
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventKind {
    TextStart,
    TextDelta,
    TextEnd,
    ThinkingStart,
    ThinkingDelta,
    ThinkingEnd,
    ToolcallStart,
    ToolcallDelta,
    ToolcallEnd,
    Done,
    Error,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: EventKind,
    content_index: Option<u64>,
    #[serde(default, borrow)]
    delta: Text<'a>,
    #[serde(default)]
    content: Text<'a>,
    #[serde(default)]
    content_signature: Text<'a>,
    redacted: Option<bool>,
    #[serde(default)]
    id: Text<'a>,
    #[serde(default)]
    tool_name: Text<'a>,
    tool_call: Option<Box<WholeCall<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WholeCall<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    thought_signature: Text<'a>,
}
