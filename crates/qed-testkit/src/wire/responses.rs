//! OpenAI Responses, used without server-side storage.

use serde_json::{Value, json};

use super::stream::{Issued, Stream, fresh_id};
use super::{Format, chat, list, message, openai_call, result, role, string};
use crate::reply::{Part, Refusal, Tokens};
use crate::rules::{
    Verdict, check_at_least, check_choice, check_content, check_data_url, check_effort, check_name, check_schema,
    require,
};
use crate::{Finish, Message, Reply, Request, Role};

/// From `ResponseCreateParams` in OpenAI's SDK.
pub(super) const FIELDS: &str = "access_programs background background_options context_management conversation image \
    include input instructions max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls \
    previous_response_id prompt prompt_cache_key prompt_cache_options prompt_cache_retention reasoning \
    safety_identifier service_tier store stream stream_options temperature text tool_choice tools top_logprobs top_p \
    truncation user";

pub(super) struct Responses;

impl Format for Responses {
    fn serves(&self, route: &str) -> bool {
        route.ends_with("/responses")
    }

    fn fields(&self) -> &'static str {
        FIELDS
    }

    fn tool_names<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        tools(body).map(|tool| string(&tool["name"])).collect()
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        messages(body)
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        check(request, issued)
    }

    fn render(&self, stream: &mut Stream) {
        render(stream);
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        let error = json!({"code": "server_error", "message": message});
        stream.event(json!({"type": "response.failed", "response": {"status": "failed", "error": error}}));
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let Refusal::Overflow { .. } = refusal else { return chat::refuse(refusal) };
        let message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
        let error = json!({"message": message, "type": "invalid_request_error", "code": "context_length_exceeded"});
        Reply::json(json!({"error": error})).status(400)
    }
}

fn kind(item: &Value) -> &str {
    item["type"].as_str().unwrap_or("message")
}

fn summary(reasoning: &Value) -> String {
    message(Role::Assistant, &reasoning["summary"]).text
}

/// Those of the request, and those that come as an item of its input.
fn tools(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["input"]).iter().chain([body]).flat_map(|holder| list(&holder["tools"]))
}

pub(super) fn messages(body: &Value) -> Vec<Message> {
    let mut messages = Vec::from_iter(body["instructions"].as_str().map(|text| message(Role::System, &text.into())));
    for item in list(&body["input"]) {
        let assistant = Message { role: Role::Assistant, ..Message::default() };
        let next = match kind(item) {
            "additional_tools" => continue,
            "function_call_output" => result(&item["call_id"], &item["output"]),
            "function_call" => Message { calls: vec![openai_call(&item["call_id"], item)], ..assistant },
            "reasoning" => {
                Message { thinking: vec![(summary(item), string(&item["encrypted_content"]).into())], ..assistant }
            }
            _ => message(role(&item["role"]), &item["content"]),
        };
        // One reply is a run of items.
        match messages.last_mut().filter(|last| last.role == Role::Assistant && next.role == Role::Assistant) {
            Some(last) => {
                let gap = if last.text.is_empty() || next.text.is_empty() { "" } else { "\n" };
                last.text.extend([gap, &next.text]);
                last.thinking.extend(next.thinking);
                last.calls.extend(next.calls);
            }
            None => messages.push(next),
        }
    }
    messages
}

pub(super) fn check(request: &Request, issued: &Issued) -> Verdict {
    let body = &request.body;
    check_effort(&body["reasoning"]["effort"])?;
    check_at_least(body, "max_output_tokens", 16)?;
    require!(string(&body["prompt_cache_key"]).len() <= 64, "`prompt_cache_key` is longer than 64 characters");
    for tool in tools(body) {
        check_choice("a tool's type", &tool["type"], &["function"])?;
        check_schema(&tool["parameters"])?;
    }
    let items = list(&body["input"]);
    for (index, item) in items.iter().enumerate() {
        check_item(item)?;
        if let Some(id) = item["id"].as_str() {
            let sent = |id: &str| items[..index].iter().any(|earlier| earlier["id"] == id);
            require!(!sent(id), "item id `{id}` is used twice");
            let reasoning = issued.reasoning_of.get(id);
            require!(reasoning.is_none_or(|reasoning| sent(reasoning)), "item `{id}` comes without its reasoning item");
        }
        if kind(item) == "reasoning" {
            let signed = issued.signed(request.model(), &summary(item), string(&item["encrypted_content"]));
            require!(signed, "reasoning item {} was not issued to this model", item["id"]);
            let leads_on =
                |next: &Value| matches!(kind(next), "reasoning" | "function_call") || next["role"] == "assistant";
            require!(items.get(index + 1).is_some_and(leads_on), "reasoning item {} leads to nothing", item["id"]);
        }
    }
    Ok(())
}

fn check_item(item: &Value) -> Verdict {
    let (id_prefix, content) = match kind(item) {
        "message" => {
            check_choice("a role", &item["role"], &["system", "developer", "user", "assistant"])?;
            ("msg", Some(&item["content"]))
        }
        "additional_tools" => return check_choice("the role of additional tools", &item["role"], &["developer"]),
        "function_call" => ("fc", None),
        "function_call_output" => ("fc", Some(&item["output"])),
        "reasoning" => {
            require!(item["id"].is_string() && item["summary"].is_array(), "a reasoning item lacks its id or summary");
            ("rs", None)
        }
        other => return Err(format!("unknown item type `{other}`")),
    };
    if let Some(id) = item["id"].as_str() {
        check_name("item id", id, 64)?;
        require!(id.starts_with(id_prefix), "item id `{id}` does not begin with `{id_prefix}`");
    }
    let Some(content) = content else { return Ok(()) };
    let types = if item["role"] == "assistant" { ["output_text", "refusal"] } else { ["input_text", "input_image"] };
    check_content(content, &types)?;
    let mut images = list(content).iter().filter(|block| block["type"] == "input_image");
    images.try_for_each(|image| check_data_url(&image["image_url"]))
}

pub(super) fn render(stream: &mut Stream) {
    let mut response = json!({
        "id": fresh_id("resp"), "object": "response", "created_at": 1, "model": stream.request.model(),
        "status": "in_progress", "output": [],
    });
    stream.event(json!({"type": "response.created", "response": response}));
    let mut output = Vec::new();
    let mut reasoning = None;
    for (index, part) in stream.reply.parts.iter().enumerate() {
        let item = match part {
            Part::Text(pieces) => render_text(stream, index, pieces),
            Part::Thinking { text, signature } => render_reasoning(stream, index, text, signature),
            Part::Call { id, name, arguments } => render_call(stream, index, id.as_deref(), name, arguments),
        };
        let id = string(&item["id"]).to_owned();
        if kind(&item) == "reasoning" {
            reasoning = Some(id);
        } else if let Some(reasoning) = &reasoning {
            stream.issued.reasoning_of.insert(id, reasoning.clone());
        }
        stream.event(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        output.push(item);
    }
    let cut_short = match stream.finish() {
        Finish::Stop | Finish::ToolUse => None,
        Finish::Length => Some("max_output_tokens"),
        Finish::Filtered => Some("content_filter"),
        Finish::Other(reason) => Some(reason),
    };
    let status = if cut_short.is_some() { "incomplete" } else { "completed" };
    response["status"] = status.into();
    response["incomplete_details"] = cut_short.map(|reason| json!({"reason": reason})).into();
    response["output"] = output.into();
    response["usage"] = stream.tokens().map(|tokens| stream.with_cost(usage(tokens))).into();
    response["service_tier"] = stream.reply.tier.into();
    stream.finish_marker(json!({"type": format!("response.{status}"), "response": response}));
}

/// Announces an item, and returns a maker of the events about it.
fn open(stream: &mut Stream, index: usize, item: &Value) -> impl Fn(&str, Value) -> Value + use<> {
    stream.event(json!({"type": "response.output_item.added", "output_index": index, "item": item}));
    let id = item["id"].clone();
    move |name, fields| {
        let mut event = json!({"type": format!("response.{name}"), "item_id": id, "output_index": index});
        crate::world::merge(&mut event, fields);
        event
    }
}

fn render_text(stream: &mut Stream, index: usize, pieces: &[String]) -> Value {
    let mut item =
        json!({"type": "message", "id": fresh_id("msg"), "role": "assistant", "status": "in_progress", "content": []});
    let event = open(stream, index, &item);
    let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let text = pieces.concat();
    stream.event(event("content_part.added", json!({"content_index": 0, "part": part("")})));
    for piece in pieces {
        stream.delta(event("output_text.delta", json!({"content_index": 0, "delta": piece})));
    }
    stream.event(event("output_text.done", json!({"content_index": 0, "text": text})));
    stream.event(event("content_part.done", json!({"content_index": 0, "part": part(&text)})));
    item["content"] = json!([part(&text)]);
    item["status"] = "completed".into();
    item
}

fn render_reasoning(stream: &mut Stream, index: usize, text: &str, signature: &str) -> Value {
    let mut item = json!({"type": "reasoning", "id": fresh_id("rs"), "summary": []});
    let event = open(stream, index, &item);
    if !text.is_empty() {
        let part = |text: &str| json!({"type": "summary_text", "text": text});
        stream.event(event("reasoning_summary_part.added", json!({"summary_index": 0, "part": part("")})));
        stream.delta(event("reasoning_summary_text.delta", json!({"summary_index": 0, "delta": text})));
        stream.event(event("reasoning_summary_text.done", json!({"summary_index": 0, "text": text})));
        stream.event(event("reasoning_summary_part.done", json!({"summary_index": 0, "part": part(text)})));
        item["summary"] = json!([part(text)]);
    }
    if list(&stream.request.body["include"]).contains(&json!("reasoning.encrypted_content")) {
        item["encrypted_content"] = signature.into();
        stream.issued.sign(stream.request.model(), text, signature);
    }
    item
}

fn render_call(stream: &mut Stream, index: usize, call_id: Option<&str>, name: &str, arguments: &str) -> Value {
    let mut item = json!({
        "type": "function_call", "id": fresh_id("fc"), "call_id": call_id.map_or_else(|| fresh_id("call"), Into::into),
        "name": name, "arguments": "", "status": "in_progress",
    });
    let event = open(stream, index, &item);
    for piece in stream.fragments(arguments) {
        stream.delta(event("function_call_arguments.delta", json!({"delta": piece})));
    }
    stream.event(event("function_call_arguments.done", json!({"name": name, "arguments": arguments})));
    item["arguments"] = arguments.into();
    item["status"] = "completed".into();
    item
}

fn usage(tokens: Tokens) -> Value {
    json!({
        "input_tokens": tokens.prompt(),
        "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.prompt() + tokens.output,
    })
}
