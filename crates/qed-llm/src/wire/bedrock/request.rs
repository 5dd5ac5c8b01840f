//! The body of a ConverseStream request.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::history::{Input, Outcome, Piece, Said, Turn};
use crate::wire::write::{self, List, Object};
use crate::wire::{Prompt, anthropic};
use crate::{JsonObject, Model, Thinking, ToolSpec};

/// The Claude models from before prompt caching, which refuse a cache point.
const UNCACHED: [&str; 4] = ["claude-3-haiku", "claude-3-sonnet", "claude-3-opus", "claude-3-5-sonnet"];

/// Converse has one shape for all models, but each maker's take a different part of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Claude,
    Nova,
    GptOss,
    Gpt,
    Other,
}

impl Family {
    /// The ARN of an application's inference profile tells nothing, so the model's name counts as well.
    fn of(model: &Model) -> Self {
        let names = format!("{} {}", model.id, model.name).to_ascii_lowercase();
        let words = [("claude", Self::Claude), ("nova", Self::Nova), ("gpt-oss", Self::GptOss), ("gpt-", Self::Gpt)];
        words.into_iter().find(|(word, _)| names.contains(word)).map_or(Self::Other, |(_, family)| family)
    }

    /// Whether a result may have a status, hold images, and share its message with other content.
    fn takes_rich_results(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
}

pub(super) fn body(prompt: &Prompt<'_>) -> Vec<u8> {
    let (model, history, family) = (prompt.model, &prompt.history, Family::of(prompt.model));
    let (max_tokens, reasoning) = limits(prompt, family);
    let settings = write::present([
        ("inferenceConfig", max_tokens.map(|limit| json!({"maxTokens": limit}))),
        ("additionalModelRequestFields", reasoning),
        ("serviceTier", prompt.tier.map(|tier| json!({"type": tier}))),
    ]);
    let caches = (family == Family::Claude && !UNCACHED.iter().any(|old| model.id.contains(old)))
        || std::env::var_os("AWS_BEDROCK_FORCE_CACHE").is_some_and(|value| value == "1");
    let cache_point = |blocks: &mut List<'_>, index| {
        if let Some(mark) = prompt.cache_mark(index).filter(|_| caches) {
            blocks.object().object("cachePoint").put("type", "default").put_some("ttl", mark.get("ttl"));
        }
    };
    write::body(&settings, |body| {
        tools(body, prompt);
        if !history.system.is_empty() {
            let mut system = body.list("system");
            system.object().put("text", &history.system);
            cache_point(&mut system, None);
        }
        let mut messages = body.list("messages");
        for (index, turn) in history.turns.iter().enumerate() {
            match turn {
                Turn::Input(given) => input(&mut messages, given, family, |blocks| cache_point(blocks, Some(index))),
                Turn::Reply(said) => {
                    reply(&mut messages.object().put("role", "assistant").list("content"), said, model)
                }
            }
        }
    })
}

/// The output limit, and the maker's own fields that say how hard to think.
fn limits(prompt: &Prompt<'_>, family: Family) -> (Option<u64>, Option<Value>) {
    let effort = |most| prompt.mapped_effort().unwrap_or(prompt.thinking.clamp(Thinking::Low, most).name());
    let fields = match family {
        Family::Claude => {
            let max_tokens = prompt.max_tokens().unwrap_or(prompt.room.min(anthropic::DEFAULT_MAX_TOKENS));
            return (Some(max_tokens), claude_thinking(prompt, max_tokens));
        }
        Family::GptOss => prompt.thinks().then(|| json!({"reasoning_effort": effort(Thinking::High)})),
        Family::Gpt => prompt.thinks().then(|| json!({"reasoning": {"effort": effort(Thinking::Max)}})),
        Family::Nova | Family::Other => prompt.mapped_effort().map(|effort| json!({"reasoning_effort": effort})),
    };
    (prompt.max_tokens(), fields)
}

fn claude_thinking(prompt: &Prompt<'_>, max_tokens: u64) -> Option<Value> {
    let anthropic::Reasoning { thinking, output_config, mut beta } = anthropic::reasoning(prompt, max_tokens);
    let mut thinking = thinking?;
    // GovCloud lags behind, and refuses these fields.
    if let Some(fields) = thinking.as_object_mut().filter(|_| prompt.model.id.contains("us-gov")) {
        fields.shift_remove("display");
        beta.take_if(|_| fields.shift_remove("block_binding").is_some());
    }
    let beta = beta.map(|beta| json!([beta]));
    Some(
        write::present([("thinking", Some(thinking)), ("output_config", output_config), ("anthropic_beta", beta)])
            .into(),
    )
}

fn tools(body: &mut Object<'_>, prompt: &Prompt<'_>) {
    let history = &prompt.history;
    let used_tools = |turn: &Turn<'_>| matches!(turn, Turn::Input(input) if !input.results.is_empty());
    let placeholder;
    let tools = match history.tools.as_slice() {
        [] if !history.turns.iter().any(used_tools) => return,
        // A conversation that holds calls is refused unless some tool is declared.
        [] => {
            let (name, description) = ("none".into(), "There are no tools now. Do not call this.".into());
            placeholder = [ToolSpec { name, description, parameters: json!({"type": "object", "properties": {}}) }];
            &placeholder
        }
        tools => tools,
    };
    let mut config = body.object("toolConfig");
    let mut list = config.list("tools");
    for tool in tools {
        let mut item = list.object();
        let mut spec = item.object("toolSpec");
        spec.put("name", &tool.name).put_some("description", Some(&tool.description).filter(|text| !text.is_empty()));
        spec.object("inputSchema").put("json", anthropic::input_schema(&tool.parameters));
    }
}

fn input(messages: &mut List<'_>, input: &Input<'_>, family: Family, cache_point: impl FnOnce(&mut List<'_>)) {
    let rich = family.takes_rich_results();
    let images = input.results.iter().filter(|result| result.is_error || !rich).flat_map(Outcome::captioned_images);
    let rest: Vec<_> = images.chain(input.content.iter().map(Piece::reborrow)).collect();
    let apart = !rich && !rest.is_empty() && !input.results.is_empty();
    if apart {
        results(&mut messages.object().put("role", "user").list("content"), &input.results, rich);
        messages.push(json!({"role": "assistant", "content": [{"text": "(Results received.)"}]}));
    }
    let mut message = messages.object();
    let mut blocks = message.put("role", "user").list("content");
    if !apart {
        results(&mut blocks, &input.results, rich);
    }
    pieces(&mut blocks, &rest);
    cache_point(&mut blocks);
}

fn results(blocks: &mut List<'_>, results: &[Outcome<'_>], rich: bool) {
    for result in results {
        let mut block = blocks.object();
        let mut block = block.object("toolResult");
        let text_only = (result.is_error || !rich).then(|| result.without_images());
        pieces(&mut block.put("toolUseId", &result.id).list("content"), text_only.as_ref().unwrap_or(&result.content));
        block.put_some("status", rich.then_some(if result.is_error { "error" } else { "success" }));
    }
}

fn pieces(blocks: &mut List<'_>, pieces: &[Piece<'_>]) {
    for piece in pieces {
        match piece {
            Piece::Text(text) => _ = blocks.object().put("text", text),
            Piece::Image { mime_type, data } => {
                let format = mime_type.trim_start_matches("image/").replace("jpg", "jpeg");
                blocks.object().object("image").put("format", format).object("source").put("bytes", data);
            }
        }
    }
}

fn reply(blocks: &mut List<'_>, said: &[Said<'_>], model: &Model) {
    let is_claude = || Family::of(model) == Family::Claude;
    for said in Said::without_trailing_reasoning(said) {
        match *said {
            Said::Text { text, .. } => _ = blocks.object().put("text", text),
            Said::Reasoning { .. } if !model.compat.supports_reasoning_replay => {}
            Said::Reasoning { signature: Some(data), redacted: true, .. } => {
                blocks.object().object("reasoningContent").put("redactedContent", data);
            }
            Said::Reasoning { signature: None, .. } if is_claude() => {}
            Said::Reasoning { text, signature, .. } => {
                // Other makers' models refuse a signature. An id without a dot names no maker, so may be Claude's.
                let signature = signature.filter(|_| !model.id.contains('.') || is_claude());
                let mut block = blocks.object();
                let mut content = block.object("reasoningContent");
                content.object("reasoningText").put("text", text).put_some("signature", signature);
            }
            Said::Call(ref call) => {
                let mut block = blocks.object();
                let mut block = block.object("toolUse");
                block.put("toolUseId", &call.id).put("name", &call.name).put("input", Document::Fields(call.arguments));
            }
        }
    }
}

/// JSON without its empty keys. A model can write one, and Bedrock would then refuse every later request.
enum Document<'a> {
    Fields(&'a JsonObject),
    Any(&'a Value),
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Fields(fields) | Self::Any(Value::Object(fields)) => {
                let named = fields.iter().filter(|(name, _)| !name.is_empty());
                serializer.collect_map(named.map(|(name, value)| (name, Self::Any(value))))
            }
            Self::Any(Value::Array(items)) => serializer.collect_seq(items.iter().map(Self::Any)),
            Self::Any(plain) => plain.serialize(serializer),
        }
    }
}
