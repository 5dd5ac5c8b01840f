//! Anthropic's Messages.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::read::{self, Charge, Text, tokens};
use super::write::{self, List, Object};
use super::{Outgoing, Prompt, Wire, copilot};
use crate::draft::{Draft, Kind};
use crate::history::{Input, Outcome, Piece, Said, Turn};
use crate::{Failure, Thinking, rejection};

/// The format demands a limit, so a model that names none gets this one.
pub(super) const DEFAULT_MAX_TOKENS: u64 = 16_384;
const MIN_THINKING_BUDGET: u64 = 1024;

#[derive(Default)]
pub(super) struct Messages {
    /// Arguments that came whole with the start of their block. They count unless others are streamed.
    opening_arguments: Vec<(usize, String)>,
}

impl Wire for Messages {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let max_tokens = prompt.max_tokens().unwrap_or(prompt.room.min(DEFAULT_MAX_TOKENS));
        let Reasoning { thinking, output_config, beta } = reasoning(prompt, max_tokens);
        let settings = write::present([
            ("model", Some(json!(prompt.model.id))),
            ("stream", Some(json!(true))),
            ("max_tokens", Some(json!(max_tokens))),
            ("thinking", thinking),
            ("output_config", output_config),
            ("service_tier", prompt.tier.map(Value::from)),
        ]);
        let mut headers = copilot::headers(prompt);
        headers.push(("anthropic-version", "2023-06-01".into()));
        headers.extend(beta.map(|beta| ("anthropic-beta", beta.into())));
        // Gateways document their base URL with the version, Anthropic without it.
        let path = if prompt.model.base_url.ends_with("/v1") { "/messages" } else { "/v1/messages" };
        let body = write::body(&settings, |body| conversation(body, prompt));
        Outgoing { path: path.into(), query: Vec::new(), key_header: Some("x-api-key"), headers, body }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let Some(event) = read::typed_event::<EventKind, Event<'_>>(data)? else { return Ok(()) };
        let slot = event.index.unwrap_or_default();
        match (event.kind, &event.message, &event.content_block, &event.delta) {
            (EventKind::MessageStart, Some(message), ..) => {
                draft.identify(&message.id);
                message.usage.iter().for_each(|usage| usage.record(draft));
            }
            (EventKind::ContentBlockStart, _, Some(block), _) => self.start(block, slot, draft),
            (EventKind::ContentBlockDelta, .., Some(change)) => change.add_to(slot, draft),
            (EventKind::ContentBlockStop, ..) => {
                for block in [Kind::Text, Kind::Thinking].map(|kind| draft.find(kind, slot)).into_iter().flatten() {
                    draft.close(block);
                }
            }
            (EventKind::MessageDelta, .., change) => {
                event.usage.iter().for_each(|usage| usage.record(draft));
                event.provider_metadata.iter().for_each(|metadata| read::gateway_cost(metadata, draft));
                if let Some(change) = change.as_ref().filter(|change| !change.stop_reason.is_empty()) {
                    draft.stop(read::stop_reason(&change.stop_reason)?);
                }
            }
            (EventKind::MessageStop, ..) => draft.last_event(),
            (EventKind::Error, ..) => return Err(rejection::in_stream(data)),
            _ => {}
        }
        Ok(())
    }

    fn flush(&mut self, draft: &mut Draft) {
        for (block, arguments) in self.opening_arguments.drain(..) {
            if draft.streamed(block).is_empty() {
                draft.append(block, &arguments);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Reasoning {
    pub thinking: Option<Value>,
    pub output_config: Option<Value>,
    pub beta: Option<&'static str>,
}

pub(super) fn reasoning(prompt: &Prompt<'_>, max_tokens: u64) -> Reasoning {
    let compat = &prompt.model.compat;
    if prompt.thinks() && compat.force_adaptive_thinking {
        let effort = prompt.mapped_effort().unwrap_or(prompt.thinking.max(Thinking::Low).name());
        let (mut thinking, mut beta) = (json!({"type": "adaptive", "display": "summarized"}), None);
        if compat.supports_mid_convo_effort {
            // These models tie reasoning to all that came before it, and would refuse what a compaction keeps.
            thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
            beta = Some("thinking-binding-controls-2026-08-01");
        }
        return Reasoning { thinking: Some(thinking), output_config: Some(json!({"effort": effort})), beta };
    }
    let budget = prompt.budget_within(max_tokens).max(MIN_THINKING_BUDGET);
    if prompt.thinks() && budget < max_tokens {
        let thinking = Some(json!({"type": "enabled", "budget_tokens": budget}));
        return Reasoning { thinking, output_config: None, beta: Some("interleaved-thinking-2025-05-14") };
    }
    Reasoning { thinking: prompt.model.reasoning.then(|| json!({"type": "disabled"})), ..Reasoning::default() }
}

fn conversation(body: &mut Object<'_>, prompt: &Prompt<'_>) {
    let (history, compat) = (&prompt.history, &prompt.model.compat);
    if !history.tools.is_empty() {
        let mut tools = body.list("tools");
        for (at, tool) in history.tools.iter().enumerate() {
            let marked = compat.supports_cache_control_on_tools && at + 1 == history.tools.len();
            let mut item = tools.object();
            item.put("name", &tool.name)
                .put("description", &tool.description)
                .put("input_schema", input_schema(&tool.parameters));
            item.put_some("eager_input_streaming", compat.supports_eager_tool_input_streaming.then_some(true));
            item.put_some("cache_control", prompt.cache_mark(None).filter(|_| marked));
        }
    }
    if !history.system.is_empty() {
        pieces(&mut body.list("system"), &[Piece::Text(history.system.as_str().into())], prompt.cache_mark(None));
    }
    let mut messages = body.list("messages");
    for (index, turn) in history.turns.iter().enumerate() {
        let mut message = messages.object();
        match turn {
            Turn::Input(given) => {
                input(&mut message.put("role", "user").list("content"), given, prompt.cache_mark(Some(index)));
            }
            Turn::Reply(said) => {
                reply(&mut message.put("role", "assistant").list("content"), said, compat.allow_empty_signature);
            }
        }
    }
}

/// A result that is an error holds only text, so its images follow the results.
fn input(blocks: &mut List<'_>, input: &Input<'_>, mut mark: Option<Value>) {
    let images = input.results.iter().filter(|result| result.is_error).flat_map(Outcome::captioned_images);
    let rest: Vec<_> = images.chain(input.content.iter().map(Piece::reborrow)).collect();
    for (at, result) in input.results.iter().enumerate() {
        let mut block = blocks.object();
        block.put("type", "tool_result").put("tool_use_id", &result.id).put("is_error", result.is_error);
        let text_only = result.is_error.then(|| result.without_images());
        pieces(&mut block.list("content"), text_only.as_ref().unwrap_or(&result.content), None);
        block.put_some("cache_control", mark.take_if(|_| rest.is_empty() && at + 1 == input.results.len()));
    }
    pieces(blocks, &rest, mark);
}

fn pieces(blocks: &mut List<'_>, pieces: &[Piece<'_>], mark: Option<Value>) {
    for (at, piece) in pieces.iter().enumerate() {
        let mut block = blocks.object();
        match piece {
            Piece::Text(text) => _ = block.put("type", "text").put("text", text),
            Piece::Image { mime_type, data } => {
                block.put("type", "image");
                block.object("source").put("type", "base64").put("media_type", mime_type).put("data", data);
            }
        }
        block.put_some("cache_control", mark.as_ref().filter(|_| at + 1 == pieces.len()));
    }
}

fn reply(blocks: &mut List<'_>, said: &[Said<'_>], takes_unsigned: bool) {
    for said in Said::without_trailing_reasoning(said) {
        match said {
            Said::Text { text, .. } => _ = blocks.object().put("type", "text").put("text", text),
            Said::Reasoning { signature: Some(data), redacted: true, .. } => {
                blocks.object().put("type", "redacted_thinking").put("data", data);
            }
            Said::Reasoning { text, signature, .. } if signature.is_some() || takes_unsigned => {
                blocks.object().put("type", "thinking").put("thinking", text).put("signature", signature.unwrap_or(""));
            }
            Said::Reasoning { .. } => {}
            Said::Call(call) => {
                let mut block = blocks.object();
                block.put("type", "tool_use").put("id", &call.id).put("name", &call.name).put("input", call.arguments);
            }
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventKind {
    MessageStart,
    ContentBlockStart,
    ContentBlockDelta,
    ContentBlockStop,
    MessageDelta,
    MessageStop,
    Error,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: EventKind,
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Content<'a>>,
    content_block: Option<Box<Content<'a>>>,
    message: Option<Box<Head<'a>>>,
    usage: Option<Box<Counts>>,
    provider_metadata: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    usage: Option<Counts>,
}

/// The start of a block, a change to one, or a change to the message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(rename = "type", borrow)]
    kind: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
    data: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Option<&'a RawValue>,
}

impl Messages {
    fn start(&mut self, content: &Content<'_>, slot: u64, draft: &mut Draft) {
        match &*content.kind {
            "text" => _ = draft.start_text(slot),
            "thinking" => _ = draft.start_thinking(slot, false),
            "redacted_thinking" => {
                let block = draft.start_thinking(slot, true);
                draft.sign(block, &content.data, true);
            }
            "tool_use" => {
                let block = draft.start_call(slot, &content.id, &content.name);
                let arguments = content.input.map_or("", RawValue::get);
                draft.count(arguments.len());
                self.opening_arguments.push((block, arguments.to_owned()));
            }
            _ => return,
        }
        content.add_to(slot, draft);
    }
}

impl Content<'_> {
    fn add_to(&self, slot: u64, draft: &mut Draft) {
        if !self.thinking.is_empty() || !self.signature.is_empty() {
            let block = draft.thinking(slot);
            draft.append(block, &self.thinking);
            draft.sign(block, &self.signature, false);
        }
        if !self.text.is_empty() {
            let block = draft.text(slot);
            draft.append(block, &self.text);
        }
        if !self.partial_json.is_empty()
            && let Some(block) = draft.find(Kind::Call, slot)
        {
            draft.append(block, &self.partial_json);
        }
    }
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cache_read_input_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
    #[serde(default)]
    cache_creation: Value,
    #[serde(default)]
    output_tokens_details: Value,
    #[serde(flatten)]
    charge: Charge,
}

impl Counts {
    /// Each report gives running totals, and may leave out or zero those that have not changed.
    fn record(&self, draft: &mut Draft) {
        self.charge.record(draft);
        draft.usage.reports_cache_reads |= self.cache_read_input_tokens.is_some();
        draft.usage.reports_cache_writes |= self.cache_creation_input_tokens.is_some();
        for (total, count) in [
            (&mut draft.usage.input, self.input_tokens),
            (&mut draft.usage.output, self.output_tokens),
            (&mut draft.usage.cache_read, self.cache_read_input_tokens),
            (&mut draft.usage.cache_write, self.cache_creation_input_tokens),
            (&mut draft.usage.reasoning, self.output_tokens_details["thinking_tokens"].as_f64()),
            (&mut draft.long_cache_write, self.cache_creation["ephemeral_1h_input_tokens"].as_f64()),
        ] {
            if tokens(count) > 0 {
                *total = tokens(count);
            }
        }
    }
}

/// Claude refuses a whole request over one schema that has these keywords at its root.
pub(super) fn input_schema(schema: &Value) -> Cow<'_, Value> {
    let mut schema = Cow::Borrowed(schema);
    for keyword in ["allOf", "anyOf", "oneOf"] {
        if schema.get(keyword).is_some() {
            schema.to_mut().as_object_mut().map(|keywords| keywords.shift_remove(keyword));
        }
    }
    schema
}
