//! What every hosted provider demands of a request. Each wire format adds rules of its own.

use std::collections::VecDeque;

use serde_json::Value;

use crate::wire::{Issued, list, string};
use crate::{Message, Request, Role, Wire};

/// The reason for refusing a request, if there is one.
pub(crate) type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err(format!($($reason)+));
        }
    };
}
pub(crate) use require;

#[derive(Default)]
pub(crate) struct Policy {
    pub lenient: bool,
    pub keyless: bool,
    pub extra_fields: Vec<String>,
}

impl Policy {
    pub fn check(&self, wire: Wire, request: &Request, issued: &Issued) -> Verdict {
        if self.lenient {
            return Ok(());
        }
        let (format, body) = (wire.format(), &request.body);
        require!(self.keyless || request.key().is_some_and(|key| !key.is_empty()), "no API key");
        let content_type = request.header("content-type").unwrap_or_default();
        require!(content_type.starts_with("application/json"), "content-type is not application/json");
        for field in body.as_object().ok_or("the body is not a JSON object")?.keys() {
            let known = format.fields().split_whitespace().any(|known| known == field);
            require!(known || self.extra_fields.contains(field), "unknown field `{field}`");
        }
        require!(!request.model().is_empty(), "no model");
        require!(format.streams(request), "no stream is asked for");
        check_tools(wire, request)?;
        format.check(request, issued)?;
        let messages = request.messages();
        require!(messages.iter().any(|message| message.role != Role::System), "no messages");
        let calls = messages.iter().flat_map(|message| &message.calls);
        format.check_call_ids(&Vec::from_iter(calls.map(|call| call.id.as_str())))?;
        check_calls(&messages)
    }
}

fn check_tools(wire: Wire, request: &Request) -> Verdict {
    let (body, names) = (&request.body, request.tool_names());
    require!(body.get("tools").is_some() || body.get("tool_choice").is_none(), "`tool_choice` without tools");
    require!(body.get("tools").is_none() || !names.is_empty(), "`tools` is empty");
    for (index, name) in names.iter().enumerate() {
        check_name("tool name", name, 64)?;
        // In pi's own format, a later system message may replace a tool.
        require!(wire == Wire::PiMessages || !names[..index].contains(name), "tool `{name}` is declared twice");
    }
    Ok(())
}

/// Each call is answered once, in order, before anything else is said.
fn check_calls(messages: &[Message]) -> Verdict {
    let mut waiting = VecDeque::new();
    for message in messages {
        if message.role == Role::Tool {
            let id = &message.call_id;
            require!(waiting.pop_front() == Some(id), "result `{id}` does not answer the next open call");
            require!(!message.text.is_empty() || message.images > 0, "result `{id}` is empty");
        } else if !waiting.is_empty() {
            break;
        }
        for call in &message.calls {
            require!(!call.name.is_empty(), "call `{}` names no tool", call.id);
            require!(call.arguments.is_object(), "the arguments of call `{}` are not a JSON object", call.id);
            waiting.push_back(&call.id);
        }
    }
    waiting.front().map_or(Ok(()), |id| Err(format!("call `{id}` is not followed by its result")))
}

pub(crate) fn check_name(what: &str, name: &str, longest: usize) -> Verdict {
    require!((1..=longest).contains(&name.len()), "{what} `{name}` is not 1 to {longest} characters long");
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    require!(name.bytes().all(allowed), "{what} `{name}` has a forbidden character");
    Ok(())
}

pub(crate) fn check_choice(what: &str, value: &Value, choices: &[&str]) -> Verdict {
    require!(choices.contains(&string(value)), "{what} is {value}, not one of {choices:?}");
    Ok(())
}

pub(crate) fn check_schema(schema: &Value) -> Verdict {
    require!(schema["type"] == "object", "a tool's schema is not of type object");
    Ok(())
}

/// Content is a string or a list of blocks of the given types, and nothing in it is empty.
pub(crate) fn check_content(content: &Value, types: &[&str]) -> Verdict {
    require!(!string(content).is_empty() || !list(content).is_empty(), "empty content");
    for block in list(content) {
        check_choice("a block's type", &block["type"], types)?;
        require!(!string(&block["type"]).ends_with("text") || !string(&block["text"]).is_empty(), "empty text block");
    }
    Ok(())
}

pub(crate) fn check_image_type(media_type: &str) -> Verdict {
    check_choice("an image's type", &media_type.into(), &["image/png", "image/jpeg", "image/gif", "image/webp"])
}

pub(crate) fn check_data_url(url: &Value) -> Verdict {
    let parts = string(url).strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    check_image_type(parts.filter(|(_, data)| !data.is_empty()).ok_or("an image is not a base64 data URL")?.0)
}

pub(crate) fn check_effort(effort: &Value) -> Verdict {
    let efforts = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
    if effort.is_null() { Ok(()) } else { check_choice("the reasoning effort", effort, &efforts) }
}

pub(crate) fn check_at_least(body: &Value, field: &str, least: u64) -> Verdict {
    let value = &body[field];
    require!(value.is_null() || value.as_u64() >= Some(least), "`{field}` is {value}, not an integer from {least} up");
    Ok(())
}
