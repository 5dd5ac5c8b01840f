//! Interactions, as a Google AI Ultra plan serves it. Nothing is stored, so each request holds every step.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{UNSIGNED, record, thinking_level};
use crate::draft::{Draft, Kind};
use crate::history::{History, Input, Piece, Said, Turn};
use crate::wire::read::{self, Text};
use crate::wire::write::{self, Joined, List, Object};
use crate::wire::{Outgoing, Prompt, Wire};
use crate::{Failure, FailureKind, StopReason, rejection};

#[derive(Default)]
pub(super) struct Interactions {
    /// Arguments that came whole with the start of their step. They count unless others are streamed.
    opening_arguments: Vec<(usize, String)>,
}

impl Wire for Interactions {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let generation = write::present([
            ("max_output_tokens", prompt.max_tokens().map(Value::from)),
            ("thinking_level", prompt.model.reasoning.then(|| thinking_level(prompt).into())),
            ("thinking_summaries", prompt.thinks().then(|| "auto".into())),
        ]);
        let settings = write::present([
            ("model", Some(json!(prompt.model.id))),
            ("store", Some(json!(false))),
            ("stream", Some(json!(true))),
            ("generation_config", Some(generation.into())),
            ("service_tier", prompt.tier.map(Value::from)),
        ]);
        Outgoing {
            path: "/interactions:createPerUserQuota".to_owned(),
            headers: vec![("accept", "text/event-stream".to_owned())],
            body: write::body(&settings, |body| conversation(body, &prompt.history)),
            ..Outgoing::default()
        }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        if !data.starts_with('{') {
            return Ok(());
        }
        let event: Event<'_> = read::parse(data)?;
        let slot = event.index.unwrap_or_default();
        match (&*event.event_type, &event.step, &event.delta, &event.interaction) {
            _ if event.error.is_some() => return Err(rejection::in_stream(data)),
            ("step.start", Some(step), ..) => self.start(step, slot, draft)?,
            ("step.delta", _, Some(delta), _) => delta.add_to(slot, draft)?,
            ("step.stop", ..) => {
                for block in [Kind::Text, Kind::Thinking].map(|kind| draft.find(kind, slot)).into_iter().flatten() {
                    draft.close(block);
                }
            }
            ("interaction.completed", .., Some(interaction)) => interaction.conclude(draft)?,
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

fn conversation(body: &mut Object<'_>, history: &History<'_>) {
    body.put_some("system_instruction", Some(&history.system).filter(|system| !system.is_empty()));
    if !history.tools.is_empty() {
        let mut tools = body.list("tools");
        for tool in &history.tools {
            let mut item = tools.object();
            item.put("type", "function").put("name", &tool.name);
            item.put("description", &tool.description).put("parameters", &tool.parameters);
        }
    }
    let mut steps = body.list("input");
    for turn in &history.turns {
        match turn {
            Turn::Input(given) => input(&mut steps, given),
            Turn::Reply(said) => reply(&mut steps, said),
        }
    }
}

fn input(steps: &mut List<'_>, input: &Input<'_>) {
    for outcome in &input.results {
        let mut step = steps.object();
        step.put("type", "function_result").put("call_id", &outcome.id).put("name", &outcome.name);
        step.put_some("is_error", outcome.is_error.then_some(true));
        if outcome.content.iter().any(Piece::is_image) {
            pieces(&mut step.list("result"), &outcome.content);
        } else {
            step.put("result", Joined(outcome.content.iter().filter_map(Piece::as_text), "\n"));
        }
    }
    if !input.content.is_empty() {
        pieces(&mut steps.object().put("type", "user_input").list("content"), &input.content);
    }
}

fn pieces(content: &mut List<'_>, pieces: &[Piece<'_>]) {
    for piece in pieces {
        let mut item = content.object();
        match piece {
            Piece::Text(text) => item.put("type", "text").put("text", text),
            Piece::Image { mime_type, data } => item.put("type", "image").put("mime_type", mime_type).put("data", data),
        };
    }
}

fn reply(steps: &mut List<'_>, said: &[Said<'_>]) {
    let mut signed = false;
    for said in said {
        match said {
            Said::Text { text, .. } => {
                pieces(&mut steps.object().put("type", "model_output").list("content"), &[Piece::Text((*text).into())]);
            }
            Said::Reasoning { text, signature, .. } => {
                signed |= signature.is_some();
                let mut step = steps.object();
                step.put("type", "thought").put_some("signature", *signature);
                if !text.is_empty() {
                    pieces(&mut step.list("summary"), &[Piece::Text((*text).into())]);
                }
            }
            Said::Call(call) => {
                if !std::mem::replace(&mut signed, true) {
                    steps.object().put("type", "thought").put("signature", UNSIGNED);
                }
                let mut step = steps.object();
                step.put("type", "function_call").put("id", &call.id);
                step.put("name", &call.name).put("arguments", call.arguments);
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    event_type: Text<'a>,
    index: Option<u64>,
    step: Option<Box<Content<'a>>>,
    delta: Option<Content<'a>>,
    interaction: Option<Box<Interaction<'a>>>,
    error: Option<&'a RawValue>,
}

/// The start of a step, a change to one, or an item of either.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(rename = "type", borrow)]
    kind: Text<'a>,
    text: Text<'a>,
    signature: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    arguments: Option<&'a RawValue>,
    /// A list in a step, and one item in a change.
    #[serde(alias = "summary")]
    content: Option<&'a RawValue>,
}

impl Interactions {
    fn start(&mut self, step: &Content<'_>, slot: u64, draft: &mut Draft) -> Result<(), Failure> {
        let block = match &*step.kind {
            "model_output" => draft.start_text(slot),
            "thought" => draft.start_thinking(slot, false),
            "function_call" => {
                let (block, arguments) =
                    (draft.start_call(slot, &step.id, &step.name), read::arguments(step.arguments)?);
                draft.count(arguments.len());
                self.opening_arguments.push((block, arguments.to_owned()));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let items: Vec<Content<'_>> = read::parse(step.content.map_or("[]", RawValue::get))?;
        items.iter().for_each(|item| draft.append(block, &item.text));
        draft.sign(block, &step.signature, false);
        Ok(())
    }
}

impl Content<'_> {
    fn add_to(&self, slot: u64, draft: &mut Draft) -> Result<(), Failure> {
        let (block, more) = match &*self.kind {
            "text" => (draft.text(slot), &self.text),
            "thought_summary" | "thought_signature" => {
                (draft.thinking(slot), &read::parse::<Content<'_>>(self.content.map_or("{}", RawValue::get))?.text)
            }
            "arguments_delta" => match draft.find(Kind::Call, slot) {
                Some(block) => (block, &read::arguments(self.arguments)?),
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        draft.append(block, more);
        draft.sign(block, &self.signature, false);
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Interaction<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    status: Text<'a>,
    service_tier: Text<'a>,
    usage: Value,
}

impl Interaction<'_> {
    fn conclude(&self, draft: &mut Draft) -> Result<(), Failure> {
        let counts = ["total_input_tokens", "total_cached_tokens", "total_output_tokens", "total_thought_tokens"];
        record(counts.map(|name| self.usage[name].as_f64()), draft);
        read::served_tier(&self.service_tier, draft);
        draft.identify(&self.id);
        draft.stop(match &*self.status {
            "completed" | "requires_action" => StopReason::Stop,
            "incomplete" | "requires_continuation" => StopReason::Length,
            status => {
                let kind = if status == "failed" { FailureKind::Transient { wait: None } } else { FailureKind::Fatal };
                return Err(Failure { kind, message: format!("the reply ended with the status `{status}`") });
            }
        });
        draft.last_event();
        Ok(())
    }
}
