//! A conversation's events as the fleet's: whole, bounded, masked and free of control codes.

use std::collections::HashMap;

use qed_agent::{Event, Question, ToolOutput};
use qed_llm::{Delta, Part};
use qed_secrets::Secrets;
use serde_json::{Value, json};

use crate::{Happening, Output};

const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_DATA_BYTES: usize = 16 << 10;
const MAX_PARTS: usize = 64;
const CUT: &str = "\n[cut]";

pub(super) struct Activities {
    pub secrets: Secrets,
    /// No two processes give out the same ids.
    prefix: String,
    count: u64,
    /// By what they are of.
    open: HashMap<String, String>,
}

impl Activities {
    pub fn new(secrets: Secrets, prefix: String) -> Self {
        Self { secrets, prefix, count: 0, open: HashMap::new() }
    }

    /// Each with its activity's id.
    pub fn of(&mut self, event: &Event) -> Vec<(String, Happening)> {
        let (key, happening) = match event {
            Event::MessageUpdate { delta, .. } => match delta {
                Delta::ThinkingStart { content_index } => {
                    return vec![self.start(format!("thinking {content_index}"), Happening::ThinkingStarted)];
                }
                Delta::ThinkingEnd { content_index, content } => {
                    (format!("thinking {content_index}"), Happening::ThinkingFinished { content: self.text(content) })
                }
                Delta::TextDelta { delta, .. } if !self.open.contains_key("message") && !delta.trim().is_empty() => {
                    return vec![self.start("message".into(), Happening::MessageStarted)];
                }
                _ => return Vec::new(),
            },
            Event::MessageEnd { message } => {
                let (started, reply) = (self.open.remove("message"), message.as_assistant());
                let Some(reply) = reply.filter(|reply| !reply.text().trim().is_empty()) else { return Vec::new() };
                let id = started.clone().unwrap_or_else(|| self.fresh_id());
                let finished =
                    Happening::MessageFinished { text: self.text(&reply.text()), stop_reason: reply.stop_reason };
                let happenings = started.is_none().then_some(Happening::MessageStarted).into_iter().chain([finished]);
                return happenings.map(|happening| (id.clone(), happening)).collect();
            }
            Event::ToolExecutionStart { tool_call_id, tool_name, args, .. } => {
                let (tool_name, (args, args_truncated)) = (self.text(tool_name), self.data(json!(args)));
                let started = Happening::ToolStarted { tool_name, args, args_truncated };
                return vec![self.start(format!("call {tool_call_id}"), started)];
            }
            Event::ToolExecutionEnd { tool_call_id, tool_name, result, is_error, .. } => {
                let (tool_name, output) = (self.text(tool_name), self.output(result));
                (format!("call {tool_call_id}"), Happening::ToolFinished { tool_name, is_error: *is_error, output })
            }
            Event::CheckEnd { check, phase, passed, summary } => {
                let (check, summary) = (self.text(check), self.text(summary));
                (String::new(), Happening::CheckFinished { check, phase: *phase, passed: *passed, summary })
            }
            Event::Warning { message } | Event::Notice { message } => {
                (String::new(), Happening::Warning { message: self.text(message) })
            }
            Event::AutoRetryStart(retry) => {
                let message = self.text(&format!("trying again: {}", retry.error_message));
                (String::new(), Happening::Warning { message })
            }
            _ => return Vec::new(),
        };
        vec![(self.open.remove(&key).unwrap_or_else(|| self.fresh_id()), happening)]
    }

    pub fn fresh_id(&mut self) -> String {
        self.count += 1;
        format!("{}-{}", self.prefix, self.count)
    }

    pub fn text(&self, text: &str) -> String {
        self.within(text, MAX_TEXT_BYTES).0
    }

    pub fn question(&self, question: &Question) -> String {
        let asked = match question {
            Question::Approve(approval) => format!("it needs a yes for: {}", approval.subject),
            Question::Secret(prompt) | Question::Text(prompt) => format!("it asks: {prompt}"),
            Question::Decide(dossier) => format!("it needs a decision: {}", dossier.title),
            Question::Edit(document) => format!("it needs {} edited", document.name),
            Question::Choose(choices) => {
                format!("it asks: {}", Vec::from_iter(choices.iter().map(|choice| &*choice.question)).join(" "))
            }
        };
        self.within(&asked, 2000).0
    }

    fn start(&mut self, key: String, happening: Happening) -> (String, Happening) {
        let id = self.fresh_id();
        self.open.insert(key, id.clone());
        (id, happening)
    }

    /// Masked before it is cut, since half a secret would not be recognised.
    fn within(&self, text: &str, limit: usize) -> (String, bool) {
        let mut text = qed_draw::harmless(&self.secrets.mask(text)).into_owned();
        let is_cut = text.len() > limit;
        if is_cut {
            text.truncate(text.floor_char_boundary(limit.saturating_sub(CUT.len())));
            text += CUT;
        }
        (text, is_cut)
    }

    /// Null in place of what is too large.
    fn data(&self, value: Value) -> (Value, bool) {
        if value.to_string().len() > MAX_DATA_BYTES { (Value::Null, true) } else { (self.clean(value), false) }
    }

    fn clean(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.clean(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, field)| (self.text(&key), self.clean(field))).collect()
            }
            other => other,
        }
    }

    fn output(&self, result: &ToolOutput) -> Output {
        let (details, details_truncated) = self.data(result.details.clone().unwrap_or_default());
        let (mut content, mut room, mut truncated) = (Vec::new(), MAX_TEXT_BYTES, result.content.len() > MAX_PARTS);
        for part in result.content.iter().take(MAX_PARTS) {
            match part {
                Part::Image { data, mime_type } => {
                    let bytes = data.trim_end_matches('=').len() * 3 / 4;
                    content.push(json!({"type": "image", "mimeType": self.within(mime_type, 100).0, "bytes": bytes}));
                }
                Part::Text { text } => {
                    let (text, is_cut) = self.within(text, room);
                    room = room.saturating_sub(text.len());
                    content.push(json!({"type": "text", "text": text}));
                    if is_cut {
                        truncated = true;
                        break;
                    }
                }
            }
        }
        Output { content, details, details_truncated, truncated }
    }
}
