//! OpenAI's Responses, used without server-side state: every request carries the whole conversation.

mod request;

use std::cell::Cell;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(super) use self::request::replay;
use super::read::{self, OpenaiUsage, Text, parse};
use super::write::{self, Joined};
use super::{Outgoing, Prompt, Wire, copilot};
use crate::draft::{Draft, Kind};
use crate::{Failure, StopReason, quota, rejection};

#[derive(Default)]
pub(super) struct Responses {
    /// The slot of each item by its id, for servers that send no `output_index`.
    slots: HashMap<String, u64>,
    newest_slot: u64,
    output_limit: Cell<Option<u64>>,
}

impl Wire for Responses {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        self.output_limit.set(request::output_limit(prompt));
        let (headers, body) = (copilot::headers(prompt), request::body(prompt));
        Outgoing { path: "/responses".into(), headers, body, ..Outgoing::default() }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let Some(event) = read::typed_event::<EventKind, Event<'_>>(data)? else { return Ok(()) };
        let slot = event.output_index.or_else(|| self.slots.get(&*event.item_id).copied()).unwrap_or(self.newest_slot);
        let block = match event.kind {
            EventKind::Text => draft.text(slot),
            EventKind::Reasoning => draft.thinking(slot),
            EventKind::SummaryPart => {
                let block = draft.thinking(slot);
                let gap = if draft.streamed(block).is_empty() { "" } else { "\n\n" };
                draft.append(block, gap);
                block
            }
            EventKind::Arguments => {
                let Some(block) = draft.find(Kind::Call, slot) else { return Ok(()) };
                draft.complete(block, &read::arguments(event.arguments)?);
                block
            }
            EventKind::ItemAdded | EventKind::ItemDone => {
                let done = matches!(event.kind, EventKind::ItemDone);
                return event.item.map_or(Ok(()), |item| self.item(item, event.output_index, done, draft));
            }
            EventKind::Created => {
                draft.identify(&event.response.unwrap_or_default().id);
                return Ok(());
            }
            EventKind::Quota => {
                note_quota(data, draft);
                return Ok(());
            }
            EventKind::Completed | EventKind::Incomplete | EventKind::Failed => {
                return self.end(event.kind, &event.response.unwrap_or_default(), data, draft);
            }
        };
        draft.append(block, &event.delta);
        Ok(())
    }
}

#[derive(Clone, Copy, Deserialize)]
enum EventKind {
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text,
    #[serde(rename = "response.reasoning_summary_text.delta", alias = "response.reasoning_text.delta")]
    Reasoning,
    #[serde(rename = "response.reasoning_summary_part.added")]
    SummaryPart,
    #[serde(rename = "response.function_call_arguments.delta", alias = "response.function_call_arguments.done")]
    Arguments,
    #[serde(rename = "response.output_item.added")]
    ItemAdded,
    #[serde(rename = "response.output_item.done")]
    ItemDone,
    #[serde(rename = "response.created")]
    Created,
    #[serde(rename = "codex.rate_limits")]
    Quota,
    #[serde(rename = "response.completed", alias = "response.done")]
    Completed,
    #[serde(rename = "response.incomplete")]
    Incomplete,
    #[serde(rename = "response.failed", alias = "error")]
    Failed,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: EventKind,
    output_index: Option<u64>,
    #[serde(default, borrow)]
    item_id: Text<'a>,
    #[serde(default)]
    delta: Text<'a>,
    arguments: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    response: Option<Box<Response<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    status: Text<'a>,
    output: Option<Vec<Option<&'a RawValue>>>,
    usage: Option<OpenaiUsage>,
    service_tier: Text<'a>,
    incomplete_details: Value,
    provider_metadata: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    call_id: Text<'a>,
    name: Text<'a>,
    phase: Text<'a>,
    encrypted_content: Text<'a>,
    arguments: Option<&'a RawValue>,
    summary: Option<Vec<ItemPart<'a>>>,
    content: Option<Vec<ItemPart<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ItemPart<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    refusal: Text<'a>,
}

impl<'a> Item<'a> {
    /// `None` for the kinds of item that qed never asks for.
    fn parse(json: &'a RawValue) -> Result<Option<(Kind, Self)>, Failure> {
        #[derive(Deserialize)]
        struct Typed<'a> {
            #[serde(rename = "type", default, borrow)]
            kind: Text<'a>,
        }
        let kind = match &*parse::<Typed<'_>>(json.get())?.kind {
            "message" => Kind::Text,
            "reasoning" => Kind::Thinking,
            "function_call" => Kind::Call,
            _ => return Ok(None),
        };
        Ok(Some((kind, parse(json.get())?)))
    }

    fn start(&self, kind: Kind, slot: u64, draft: &mut Draft) -> usize {
        match kind {
            Kind::Text => draft.start_text(slot),
            Kind::Thinking => draft.start_thinking(slot, false),
            Kind::Call if self.id.is_empty() || self.call_id.is_empty() => {
                draft.start_call(slot, &self.call_id, &self.name)
            }
            Kind::Call => draft.start_call(slot, &format!("{}|{}", &*self.call_id, &*self.id), &self.name),
        }
    }

    /// A reasoning item is its own signature. That of a message holds its id and phase.
    fn complete(&self, kind: Kind, json: &RawValue, block: usize, draft: &mut Draft) -> Result<(), Failure> {
        let joined = |parts: &Option<Vec<ItemPart<'_>>>, gap| {
            let texts = parts.iter().flatten().flat_map(|part| [&*part.text, &*part.refusal]);
            Joined(texts.filter(|text| !text.is_empty()), gap).to_string()
        };
        match kind {
            Kind::Text => {
                draft.complete(block, &joined(&self.content, ""));
                let phase = (!self.phase.is_empty()).then(|| json!(*self.phase));
                let signature =
                    write::present([("v", Some(json!(1))), ("id", Some(json!(*self.id))), ("phase", phase)]);
                draft.sign(block, &Value::from(signature).to_string(), true);
            }
            Kind::Thinking => {
                draft.complete(block, &joined(&self.content, "\n\n"));
                draft.complete(block, &joined(&self.summary, "\n\n"));
                draft.sign(block, json.get(), true);
            }
            Kind::Call => draft.complete(block, &read::arguments(self.arguments)?),
        }
        draft.close(block);
        Ok(())
    }
}

impl Responses {
    fn item(&mut self, json: &RawValue, index: Option<u64>, done: bool, draft: &mut Draft) -> Result<(), Failure> {
        let Some((kind, item)) = Item::parse(json)? else { return Ok(()) };
        let known = index.or_else(|| self.slots.get(&*item.id).copied());
        // An item without index or id that was announced can only be the newest.
        let slot = known.or_else(|| (done && item.id.is_empty()).then_some(self.newest_slot));
        let slot = slot.unwrap_or(draft.message().content.len() as u64);
        let block = draft.find(kind, slot).filter(|_| done).unwrap_or_else(|| item.start(kind, slot, draft));
        draft.count(item.id.len());
        self.slots.insert(item.id.to_owned(), slot);
        self.newest_slot = slot;
        if done { item.complete(kind, json, block, draft) } else { Ok(()) }
    }

    fn end(
        &mut self,
        ending: EventKind,
        response: &Response<'_>,
        data: &str,
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        draft.identify(&response.id);
        response.usage.iter().for_each(|usage| usage.record(draft));
        read::served_tier(&response.service_tier, draft);
        read::gateway_cost(&response.provider_metadata, draft);
        if matches!(ending, EventKind::Failed) || matches!(&*response.status, "failed" | "cancelled") {
            note_quota(data, draft);
            return Err(rejection::in_stream(data));
        }
        let streamed_nothing = draft.message().content.is_empty();
        for (index, &json) in (0..).zip(response.output.iter().flatten().flatten()) {
            if streamed_nothing {
                self.item(json, Some(index), true, draft)?;
            } else if let Some((Kind::Thinking, item)) = Item::parse(json)?
                && !item.encrypted_content.is_empty()
                && let Some(block) = self.slots.get(&*item.id).and_then(|&slot| draft.find(Kind::Thinking, slot))
            {
                // Azure sends the encrypted reasoning only here.
                draft.sign(block, json.get(), true);
            }
        }
        if matches!(ending, EventKind::Incomplete) || &*response.status == "incomplete" {
            draft.stop(read::stop_reason(response.incomplete_details["reason"].as_str().unwrap_or("length"))?);
        } else if self.output_limit.get() == Some(draft.usage.output) {
            // llama.cpp calls a reply that it cut off completed.
            draft.stop(StopReason::Length);
        }
        draft.last_event();
        Ok(())
    }
}

fn note_quota(event: &str, draft: &mut Draft) {
    let windows = quota::in_event(&parse(event).unwrap_or_default());
    if !windows.is_empty() {
        draft.quota = windows;
    }
}
