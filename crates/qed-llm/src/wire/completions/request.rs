//! The body of a Chat Completions request.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{REASONING_FIELDS, effort};
use crate::history::{Input, Outcome, Piece, Said, Turn};
use crate::wire::Prompt;
use crate::wire::write::{self, Joined, List, Object, Quoted, data_url};
use crate::{JsonObject, MaxTokensField, PromptCacheKeyMode};

pub(super) fn body(prompt: &Prompt<'_>) -> Vec<u8> {
    let history = &prompt.history;
    let used_tools =
        || history.turns.iter().any(|turn| matches!(turn, Turn::Input(input) if !input.results.is_empty()));
    write::body(&settings(prompt), |body| {
        if !history.tools.is_empty() || (prompt.model.compat.requires_tools_with_tool_history && used_tools()) {
            let mut tools = body.list("tools");
            for tool in &history.tools {
                tools.object().put("type", "function").put("function", tool);
            }
        }
        let mut messages = body.list("messages");
        if !history.system.is_empty() {
            let system = [Piece::Text(history.system.as_str().into())];
            content(messages.object().put("role", prompt.system_role()), &system, prompt, prompt.cache_mark(None));
        }
        for (index, turn) in history.turns.iter().enumerate() {
            match turn {
                Turn::Input(given) => input(&mut messages, given, prompt, prompt.cache_mark(Some(index))),
                Turn::Reply(said) => reply(&mut messages.object(), said, prompt),
            }
        }
    })
}

fn settings(prompt: &Prompt<'_>) -> JsonObject {
    let compat = &prompt.model.compat;
    let limit_field = match compat.max_tokens_field {
        MaxTokensField::MaxTokens => "max_tokens",
        MaxTokensField::MaxCompletionTokens => "max_completion_tokens",
    };
    let (routing, gateway) = (&compat.open_router_routing, &compat.vercel_gateway_routing);
    let mut settings = write::present([
        ("model", Some(json!(prompt.deployment()))),
        ("stream", Some(json!(true))),
        ("stream_options", compat.supports_usage_in_streaming.then(|| json!({"include_usage": true}))),
        ("store", compat.supports_store.then_some(json!(false))),
        (limit_field, prompt.max_tokens().map(Value::from)),
        ("provider", (!routing.is_empty()).then(|| json!(routing))),
        ("providerOptions", (!gateway.is_empty()).then(|| json!({"gateway": gateway}))),
    ]);
    settings.extend(effort::settings(prompt));
    prompt.add_openai_settings(&mut settings, compat.prompt_cache_key_mode == PromptCacheKeyMode::Enabled);
    settings
}

/// A tool message holds only text, so the images among the results open the user message that follows.
fn input(messages: &mut List<'_>, input: &Input<'_>, prompt: &Prompt<'_>, mut mark: Option<Value>) {
    let compat = &prompt.model.compat;
    let images = input.results.iter().flat_map(Outcome::captioned_images);
    let user: Vec<_> = images.chain(input.content.iter().map(Piece::reborrow)).collect();

    for (at, result) in input.results.iter().enumerate() {
        let mut message = messages.object();
        message.put("role", "tool").put("tool_call_id", &result.id);
        message.put_some("name", compat.requires_tool_result_name.then_some(&result.name));
        let is_last = user.is_empty() && at + 1 == input.results.len();
        content(&mut message, &result.without_images(), prompt, mark.take_if(|_| is_last));
    }
    if !user.is_empty() {
        if compat.requires_assistant_after_tool_result && !input.results.is_empty() {
            messages.object().put("role", "assistant").put("content", "(Results received.)");
        }
        content(messages.object().put("role", "user"), &user, prompt, mark);
    }
}

/// A string where that will do, since not every server takes a list of parts.
pub(in crate::wire) fn content(
    message: &mut Object<'_>,
    pieces: &[Piece<'_>],
    prompt: &Prompt<'_>,
    mark: Option<Value>,
) {
    let takes_marks = prompt.model.compat.cache_control_format.is_some();
    if !takes_marks && !pieces.iter().any(Piece::is_image) {
        message.put("content", Joined(pieces.iter().filter_map(Piece::as_text), "\n\n"));
        return;
    }
    let mut parts = message.list("content");
    for (at, piece) in pieces.iter().enumerate() {
        let mut part = parts.object();
        match piece {
            Piece::Text(text) => _ = part.put("type", "text").put("text", text),
            Piece::Image { mime_type, data } => {
                part.put("type", "image_url").object("image_url").put("url", data_url(mime_type, data));
            }
        }
        part.put_some("cache_control", mark.as_ref().filter(|_| takes_marks && at + 1 == pieces.len()));
    }
}

fn reply(message: &mut Object<'_>, said: &[Said<'_>], prompt: &Prompt<'_>) {
    let compat = &prompt.model.compat;
    let texts = said.iter().filter_map(|said| match *said {
        Said::Text { text, .. } => Some(text),
        Said::Reasoning { text, .. } if compat.requires_thinking_as_text && !text.is_empty() => Some(text),
        _ => None,
    });
    let needs_string = compat.requires_non_null_assistant_content || compat.requires_assistant_after_tool_result;
    let has_content = needs_string || texts.clone().next().is_some();
    message.put("role", "assistant").put("content", has_content.then_some(Joined(texts, "\n\n")));

    let field = reasoning(message, said, compat.requires_thinking_as_text);
    if compat.requires_reasoning_content_on_assistant_messages
        && prompt.model.reasoning
        && field != Some("reasoning_content")
    {
        message.put("reasoning_content", "");
    }
    calls(message, said);
}

pub(in crate::wire) fn calls(message: &mut Object<'_>, said: &[Said<'_>]) {
    if said.iter().any(|said| said.as_call().is_some()) {
        let mut calls = message.list("tool_calls");
        for call in said.iter().filter_map(Said::as_call) {
            let mut item = calls.object();
            item.put("id", &call.id).put("type", "function");
            item.object("function").put("name", &call.name).put("arguments", Quoted(call.arguments));
            // Old sessions keep OpenRouter's reasoning here, as JSON. Anything else is Gemini's signature.
            if let Some(signature) = call.signature.filter(|signature| !signature.starts_with('{')) {
                item.object("extra_content").object("google").put("thought_signature", signature);
            }
        }
    }
}

/// Sends reasoning back as its signature says: a list is `reasoning_details`, a name is the field it came in, and an
/// object holds such a name beside Copilot's `reasoning_opaque`.
fn reasoning<'a>(message: &mut Object<'_>, said: &[Said<'a>], sent_as_text: bool) -> Option<&'a str> {
    let thoughts = said.iter().filter_map(|said| match *said {
        Said::Reasoning { text, signature, .. } => Some((text, signature?)),
        _ => None,
    });
    let mut signatures = thoughts.clone().map(|(_, signature)| signature);
    let mut lists = signatures.clone().filter(|signature| signature.starts_with('['));
    if let Some(details) = lists.find_map(|list| serde_json::from_str::<&RawValue>(list).ok()) {
        message.put("reasoning_details", details);
        return None;
    }
    let object = signatures.clone().rfind(|signature| signature.starts_with('{'));
    let object: Value = object.and_then(|object| serde_json::from_str(object).ok()).unwrap_or_default();
    message.put_some("reasoning_opaque", object["reasoning_opaque"].as_str());
    let known = |name: &str| REASONING_FIELDS.into_iter().find(|field| *field == name && !sent_as_text);
    let field = object["field"].as_str().and_then(known).or_else(|| signatures.find_map(known))?;
    message.put(field, Joined(thoughts.map(|(text, _)| text), "\n"));
    Some(field)
}
