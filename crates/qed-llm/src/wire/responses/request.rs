//! The body of a Responses request.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Item;
use crate::history::{Input, Piece, Said, Turn};
use crate::wire::Prompt;
use crate::wire::read::parse;
use crate::wire::write::{self, Joined, List, Object, Quoted, data_url};
use crate::{Api, PromptCacheKeyMode};

/// The lowest `max_output_tokens` that the format takes.
const MIN_OUTPUT_TOKENS: u64 = 16;
const MAX_ITEM_ID: usize = 64;
const REFUSED_ON_A_PLAN: [&str; 5] =
    ["max_output_tokens", "prompt_cache_options", "prompt_cache_retention", "temperature", "top_p"];

pub(super) fn body(prompt: &Prompt<'_>) -> Vec<u8> {
    let (model, has_tools) = (prompt.model, !prompt.history.tools.is_empty());
    let reasoning = match prompt.effort().filter(|_| model.reasoning) {
        Some(effort) if prompt.thinks() => Some(json!({"effort": effort, "summary": "auto"})),
        None if model.compat.copilot_headers => None,
        effort => model.reasoning.then(|| json!({"effort": effort.unwrap_or("none")})),
    };
    let mut settings = write::present([
        ("model", Some(json!(prompt.deployment()))),
        ("stream", Some(json!(true))),
        ("store", Some(json!(false))),
        ("max_output_tokens", output_limit(prompt).map(Value::from)),
        ("reasoning", reasoning),
        ("parallel_tool_calls", (model.api == Api::OpenaiCodexResponses && has_tools).then_some(json!(true))),
        ("include", model.reasoning.then(|| json!(["reasoning.encrypted_content"]))),
    ]);
    prompt.add_openai_settings(&mut settings, model.compat.prompt_cache_key_mode != PromptCacheKeyMode::Disabled);
    if is_on_a_plan(prompt) {
        settings.retain(|name, _| !REFUSED_ON_A_PLAN.contains(&name.as_str()));
    }
    write::body(&settings, |body| conversation(body, prompt))
}

pub(super) fn output_limit(prompt: &Prompt<'_>) -> Option<u64> {
    let is_taken = prompt.model.compat.supports_max_output_tokens && !is_on_a_plan(prompt);
    prompt.max_tokens().filter(|_| is_taken).map(|limit| limit.max(MIN_OUTPUT_TOKENS))
}

/// Whether a ChatGPT plan pays, at the Codex backend or by a login to OpenAI's own API.
fn is_on_a_plan(prompt: &Prompt<'_>) -> bool {
    prompt.model.api == Api::OpenaiCodexResponses
        || (prompt.model.provider == "openai" && prompt.credentials.subscription)
}

/// `input` comes last, so that one request begins with all of the one before.
fn conversation(body: &mut Object<'_>, prompt: &Prompt<'_>) {
    let (history, on_a_plan) = (&prompt.history, is_on_a_plan(prompt));
    // OpenAI's own API takes a plan's tools only in a namespace, or as an item.
    let tools_as_item = on_a_plan && prompt.model.api != Api::OpenaiCodexResponses;
    if !history.tools.is_empty() && !tools_as_item {
        tools(body, prompt);
    }
    let mut items = body.list("input");
    if !history.tools.is_empty() && tools_as_item {
        tools(items.object().put("type", "additional_tools").put("role", "developer"), prompt);
    }
    if !history.system.is_empty() {
        let role = if on_a_plan { "developer" } else { prompt.system_role() };
        items.object().put("role", role).put("content", &history.system);
    }
    for turn in &history.turns {
        match turn {
            Turn::Input(given) => input(&mut items, given),
            Turn::Reply(said) => replay(&mut items, said),
        }
    }
}

fn tools(holder: &mut Object<'_>, prompt: &Prompt<'_>) {
    // Left to its default, OpenAI makes the schema strict, and every optional argument required.
    let takes_strict = prompt.model.compat.supports_strict_mode || prompt.model.api != Api::OpenaiResponses;
    let mut tools = holder.list("tools");
    for tool in &prompt.history.tools {
        let mut item = tools.object();
        item.put("type", "function").put("name", &tool.name).put("description", &tool.description);
        item.put("parameters", &tool.parameters).put_some("strict", takes_strict.then_some(false));
    }
}

fn input(items: &mut List<'_>, input: &Input<'_>) {
    for result in &input.results {
        let mut item = items.object();
        item.put("type", "function_call_output").put("call_id", &result.id);
        if result.content.iter().any(Piece::is_image) {
            pieces(&mut item.list("output"), &result.content);
        } else {
            item.put("output", Joined(result.content.iter().filter_map(Piece::as_text), "\n\n"));
        }
    }
    if !input.content.is_empty() {
        pieces(&mut items.object().put("role", "user").list("content"), &input.content);
    }
}

fn pieces(parts: &mut List<'_>, pieces: &[Piece<'_>]) {
    for piece in pieces {
        let mut part = parts.object();
        match piece {
            Piece::Text(text) => part.put("type", "input_text").put("text", text),
            Piece::Image { mime_type, data } => {
                part.put("type", "input_image").put("detail", "auto").put("image_url", data_url(mime_type, data))
            }
        };
    }
}

/// An item that bears its id must come with the reasoning that led to it. Failing that, the reply goes without both.
pub(in crate::wire) fn replay(items: &mut List<'_>, said: &[Said<'_>]) {
    let said = Said::without_trailing_reasoning(said);
    let reasoning = said.iter().filter_map(|said| match said {
        Said::Reasoning { signature, .. } => Some(signature.and_then(self_contained)),
        _ => None,
    });
    let mut reasoning = reasoning.collect::<Option<Vec<_>>>().map(Vec::into_iter);
    let bears_ids = reasoning.is_some();
    let usable = |id: &&str| bears_ids && (1..=MAX_ITEM_ID).contains(&id.len());
    for said in said {
        match said {
            Said::Reasoning { .. } => reasoning.iter_mut().flatten().take(1).for_each(|item| items.push(item)),
            Said::Text { text, signature } => {
                let stored = signature.map(|text| parse::<Value>(text).unwrap_or_else(|_| json!({"id": text})));
                let field = |name| stored.as_ref().and_then(|stored| stored[name].as_str());
                let id = field("id").filter(usable);
                let mut item = items.object();
                item.put("type", "message").put("role", "assistant").put_some("id", id).put("status", "completed");
                let mut content = item.put_some("phase", field("phase")).list("content");
                content.object().put("type", "output_text").put("text", text).list("annotations");
            }
            Said::Call(call) => {
                let id = call.item_id.filter(|id| id.starts_with("fc_")).filter(usable);
                let mut item = items.object();
                item.put("type", "function_call").put_some("id", id).put("call_id", &call.id).put("name", &call.name);
                item.put("arguments", Quoted(call.arguments)).put("status", "completed");
            }
        }
    }
}

/// A stored reasoning item, unless it only points at reasoning that the server was told not to keep.
fn self_contained(signature: &str) -> Option<&RawValue> {
    let json = parse(signature).ok()?;
    let (_, item) = Item::parse(json).ok()??;
    (!item.encrypted_content.is_empty() || item.content.is_some_and(|parts| !parts.is_empty())).then_some(json)
}
