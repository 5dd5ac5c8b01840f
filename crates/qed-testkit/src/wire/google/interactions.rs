//! Interactions, on a Google AI Ultra plan.

use serde_json::{Value, json};

use super::{UNSIGNED, check_fields, check_signature, error};
use crate::reply::{Part, Refusal};
use crate::rules::{Verdict, check_at_least, check_choice, check_content, check_image_type, check_schema, require};
use crate::wire::format::Format;
use crate::wire::stream::{Issued, Stream, fresh_id};
use crate::wire::{list, message, result, string};
use crate::world::merge;
use crate::{Call, Finish, Message, Reply, Request, Role};

pub(crate) struct Interactions;

impl Format for Interactions {
    fn base_path(&self) -> &'static str {
        "/v1beta"
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with("/interactions:createPerUserQuota")
    }

    /// From `CreateModelInteraction`.
    fn fields(&self) -> &'static str {
        "model input system_instruction tools generation_config store stream service_tier labels safety_settings"
    }

    /// The steps of one reply make one message.
    fn messages(&self, body: &Value) -> Vec<Message> {
        let mut messages = Vec::from_iter(body.get("system_instruction").map(|system| message(Role::System, system)));
        for step in list(&body["input"]) {
            let mut reply = Message { role: Role::Assistant, ..Message::default() };
            match string(&step["type"]) {
                "user_input" => messages.push(message(Role::User, &step["content"])),
                "function_result" => messages.push(result(&step["call_id"], &step["result"])),
                kind => {
                    reply = messages.pop_if(|last| last.role == Role::Assistant).unwrap_or(reply);
                    let [id, name, signature] = ["id", "name", "signature"].map(|field| string(&step[field]).into());
                    match kind {
                        "function_call" => reply.calls.push(Call { id, name, arguments: step["arguments"].clone() }),
                        "thought" if signature == UNSIGNED => {}
                        "thought" => reply.thinking.push((message(Role::Assistant, &step["summary"]).text, signature)),
                        _ => reply.text += &message(Role::Assistant, &step["content"]).text,
                    }
                    messages.push(reply);
                }
            }
        }
        messages
    }

    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        let head = [&body["system_instruction"], &body["tools"]];
        head.into_iter().chain(list(&body["input"])).map(Value::to_string).collect()
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        let (body, config) = (&request.body, &request.body["generation_config"]);
        require!(body["store"] == false, "a plan stores nothing, but `store` is not false");
        check_fields(config, "max_output_tokens thinking_level thinking_summaries tool_choice temperature top_p seed")?;
        check_at_least(config, "max_output_tokens", 1)?;
        if let Some(level) = config.get("thinking_level") {
            check_choice("the thinking level", level, &["minimal", "low", "medium", "high", "xhigh"])?;
        }
        for tool in list(&body["tools"]) {
            check_fields(tool, "type name description parameters")?;
            check_choice("a tool's type", &tool["type"], &["function"])?;
            check_schema(&tool["parameters"])?;
        }
        let steps = list(&body["input"]);
        let turn = steps.iter().rposition(|step| step["type"] == "user_input").ok_or("no user input")?;
        let mut signed = false;
        for (at, step) in steps.iter().enumerate() {
            check_step(step)?;
            check_signature(&step["signature"], request, issued)?;
            match string(&step["type"]) {
                "thought" => signed |= step.get("signature").is_some(),
                "function_call" => require!(signed || at < turn, "a call of the current turn follows no signature"),
                "model_output" => {}
                _ => signed = false,
            }
        }
        Ok(())
    }

    fn render(&self, stream: &mut Stream) {
        let mut interaction = json!({"id": fresh_id("v1"), "status": "in_progress", "model": stream.request.model()});
        emit(stream, "interaction.created", json!({"interaction": interaction}));
        for (index, part) in stream.reply.parts.iter().enumerate() {
            render_step(stream, index, part);
        }
        let status = match stream.finish() {
            Finish::Stop => "completed",
            Finish::ToolUse => "requires_action",
            Finish::Length => "incomplete",
            Finish::Filtered => "cancelled",
            Finish::Other(status) => status,
        };
        let usage = stream.tokens().map(|tokens| {
            json!({
                "total_input_tokens": tokens.prompt(), "total_cached_tokens": tokens.cache_read,
                "total_output_tokens": tokens.output - tokens.reasoning, "total_thought_tokens": tokens.reasoning,
                "total_tokens": tokens.prompt() + tokens.output,
            })
        });
        merge(&mut interaction, json!({"status": status, "usage": usage, "service_tier": stream.reply.tier}));
        stream.begin_finish();
        emit(stream, "interaction.completed", json!({"interaction": interaction}));
        stream.write(b"event: done\ndata: [DONE]\n\n");
    }

    fn render_failure(&self, stream: &mut Stream, message: &str) {
        emit(stream, "error", json!({"error": {"code": "api_error", "message": message}}));
    }

    /// An error is an object, a list of one, or an event.
    fn refuse(&self, refusal: &Refusal) -> Reply {
        match refusal {
            Refusal::BadKey => {
                Reply::json(json!([error(401, "Request had invalid authentication credentials.", json!([]))]))
                    .status(401)
            }
            Refusal::SpentCredit => {
                let message = "You've reached your monthly Google AI Ultra allowance in third-party apps.";
                let event = json!({"event_type": "error", "error": {"code": "too_many_requests", "message": message}});
                Reply::raw(format!("event: error\ndata: {event}\n\n")).status(429).header("retry-after", "30")
            }
            _ => super::refuse(refusal),
        }
    }
}

fn check_step(step: &Value) -> Verdict {
    let (fields, content) = match string(&step["type"]) {
        "user_input" | "model_output" => ("type content", Some(&step["content"])),
        "thought" => ("type signature summary", step.get("summary")),
        "function_call" => ("type id name arguments", None),
        "function_result" => ("type call_id name result is_error", Some(&step["result"])),
        other => return Err(format!("unknown step `{other}`")),
    };
    check_fields(step, fields)?;
    let Some(content) = content else { return Ok(()) };
    check_content(content, &["text", "image"])?;
    let mut images = list(content).iter().filter(|item| item["type"] == "image");
    images.try_for_each(|image| {
        check_fields(image, "type mime_type data").and(check_image_type(string(&image["mime_type"])))
    })
}

fn emit(stream: &mut Stream, kind: &str, mut event: Value) {
    event["event_type"] = kind.into();
    stream.write(format!("event: {kind}\ndata: {event}\n\n").as_bytes());
}

fn render_step(stream: &mut Stream, index: usize, part: &Part) {
    let text = |text: &String| json!({"type": "text", "text": text});
    let (step, deltas) = match part {
        Part::Text(pieces) => (json!({"type": "model_output"}), pieces.iter().map(text).collect()),
        Part::Thinking { text: summary, .. } => {
            (json!({"type": "thought"}), vec![json!({"type": "thought_summary", "content": text(summary)})])
        }
        Part::Call { id, name, arguments } => {
            let id = id.clone().unwrap_or_else(|| fresh_id("fc"));
            let pieces = stream.fragments(arguments).into_iter();
            let deltas = pieces.map(|piece| json!({"type": "arguments_delta", "arguments": piece}));
            (json!({"type": "function_call", "id": id, "name": name, "arguments": {}}), deltas.collect())
        }
    };
    emit(stream, "step.start", json!({"index": index, "step": step}));
    for delta in deltas {
        emit(stream, "step.delta", json!({"index": index, "delta": delta}));
        stream.end_delta();
    }
    if let Part::Thinking { signature, .. } = part {
        let delta = json!({"type": "thought_signature", "signature": signature});
        emit(stream, "step.delta", json!({"index": index, "delta": delta}));
        stream.issued.sign(stream.request.model(), "", signature);
    }
    emit(stream, "step.stop", json!({"index": index}));
}
