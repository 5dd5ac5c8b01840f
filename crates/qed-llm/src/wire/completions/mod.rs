//! OpenAI's Chat Completions, which most other servers also speak, each in its own way.

mod effort;
mod request;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) use self::request::{calls, content};
use super::read::{self, OpenaiUsage, Text, parse};
use super::{Outgoing, Prompt, Wire, copilot, write};
use crate::draft::{Draft, Kind};
use crate::{Failure, JsonObject, rejection};

/// Where servers put reasoning. The name is kept as the block's signature, so that it goes back in the same place.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// A reply has one block of text and one of reasoning, however they interleave.
const ONLY: u64 = 0;

#[derive(Default)]
pub(super) struct Completions {
    calls: Vec<Started>,
    /// OpenRouter's signed reasoning.
    details: Vec<JsonObject>,
    /// Copilot's, and the field in which its readable part came.
    opaque: Option<String>,
    reasoning_field: Option<&'static str>,
}

struct Started {
    index: Option<u64>,
    id: String,
    block: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    service_tier: Option<&'a RawValue>,
    #[serde(borrow)]
    choices: Option<Vec<Option<Choice<'a>>>>,
    usage: Option<Box<OpenaiUsage>>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Change<'a>>,
    #[serde(borrow)]
    finish_reason: Text<'a>,
    usage: Option<Box<OpenaiUsage>>,
    error: Option<IgnoredAny>,
}

/// Raw values are parsed only if present, which keeps the common chunk small and quick.
#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    reasoning_content: Option<&'a RawValue>,
    reasoning: Option<&'a RawValue>,
    reasoning_text: Option<&'a RawValue>,
    reasoning_details: Option<&'a RawValue>,
    reasoning_opaque: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Option<Fragment<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fragment<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(borrow)]
    function: Option<Function<'a>>,
    extra_content: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    arguments: Option<&'a RawValue>,
}

/// Mistral's reasoning models send content as a list of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ContentPart<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Vec<ContentPart<'a>>,
    signature: Text<'a>,
}

impl Wire for Completions {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let (headers, body) = (copilot::headers(prompt), request::body(prompt));
        Outgoing { path: "/chat/completions".into(), headers, body, ..Outgoing::default() }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        if !data.starts_with('{') {
            if data == "[DONE]" {
                draft.last_event();
            }
            return Ok(());
        }
        let chunk: Chunk<'_> = parse(data)?;
        if draft.message().response_id.is_none() {
            draft.identify(&text_of(chunk.id));
        }
        let choice = chunk.choices.as_ref().and_then(|choices| choices.first()?.as_ref());
        if let Some(usage) = chunk.usage.as_ref().or_else(|| choice?.usage.as_ref()) {
            usage.record(draft);
        }
        if chunk.usage.is_some() || choice.is_some_and(|choice| !choice.finish_reason.is_empty()) {
            read::served_tier(&text_of(chunk.service_tier), draft);
        }
        if chunk.error.is_some() || choice.is_some_and(|choice| choice.error.is_some()) {
            return Err(rejection::in_stream(data));
        }
        let Some(choice) = choice else { return Ok(()) };
        if let Some(change) = &choice.delta {
            self.apply(change, draft)?;
        }
        if !choice.finish_reason.is_empty() {
            draft.stop(read::stop_reason(&choice.finish_reason)?);
        }
        Ok(())
    }

    fn flush(&mut self, draft: &mut Draft) {
        let signature = match self.opaque.take() {
            _ if !self.details.is_empty() => Value::from(std::mem::take(&mut self.details)),
            Some(opaque) => {
                let field = self.reasoning_field.map(Value::from);
                write::present([("field", field), ("reasoning_opaque", Some(opaque.into()))]).into()
            }
            None => return,
        };
        let block = draft.thinking(ONLY);
        draft.sign(block, &signature.to_string(), true);
    }
}

impl Completions {
    fn apply(&mut self, change: &Change<'_>, draft: &mut Draft) -> Result<(), Failure> {
        // Some servers send the same reasoning under two names.
        let fields = [change.reasoning_content, change.reasoning, change.reasoning_text];
        for (name, field) in REASONING_FIELDS.into_iter().zip(fields) {
            if let Some(text) = field.map(|_| text_of(field)).filter(|text| !text.is_empty()) {
                self.reasoning_field.get_or_insert(name);
                let is_first = draft.find(Kind::Thinking, ONLY).is_none();
                let block = draft.thinking(ONLY);
                draft.sign(block, if is_first { name } else { "" }, true);
                draft.append(block, &text);
                break;
            }
        }
        if let Some(opaque) = change.reasoning_opaque.map(|field| text_of(Some(field))).filter(|text| !text.is_empty())
        {
            draft.thinking(ONLY);
            self.opaque = Some(opaque.to_owned());
        }
        if let Some(details) = change.reasoning_details {
            draft.count(details.get().len());
            for detail in parse::<Vec<JsonObject>>(details.get()).unwrap_or_default() {
                draft.thinking(ONLY);
                self.add_detail(detail);
            }
        }
        for content in [change.content, change.refusal].into_iter().flatten() {
            add_content(content.get(), draft)?;
        }
        change.tool_calls.iter().flatten().flatten().try_for_each(|fragment| self.add_fragment(fragment, draft))
    }

    fn add_fragment(&mut self, fragment: &Fragment<'_>, draft: &mut Draft) -> Result<(), Failure> {
        let function = fragment.function.as_ref();
        let name = function.map_or("", |function| &function.name);
        let arguments = read::arguments(function.and_then(|function| function.arguments))?;
        let block = match self.continued_call(fragment, name, &arguments, draft) {
            Some(block) => block,
            None if name.is_empty() && fragment.id.is_empty() && arguments.is_empty() => return Ok(()),
            None => {
                let block = draft.start_call(ONLY, &fragment.id, name);
                self.calls.push(Started { index: fragment.index, id: fragment.id.to_owned(), block });
                block
            }
        };
        if let Some(known) = draft.name_mut(block).filter(|known| known.is_empty()) {
            known.push_str(name);
        }
        draft.append(block, &arguments);
        let signature = fragment.extra_content.as_ref().and_then(|extra| extra["google"]["thought_signature"].as_str());
        draft.sign(block, signature.unwrap_or_default(), true);
        Ok(())
    }

    /// The call that a fragment belongs to, if it begins none. Servers omit, repeat and reuse both index and id.
    fn continued_call(&self, fragment: &Fragment<'_>, name: &str, arguments: &str, draft: &mut Draft) -> Option<usize> {
        let id = &*fragment.id;
        let mut newest_first = self.calls.iter().rev();
        let call = match fragment.index {
            Some(_) => newest_first.find(|call| call.index == fragment.index),
            None if id.is_empty() => newest_first.next(),
            None => newest_first.find(|call| call.id == id),
        };
        if name.is_empty() {
            return call
                .or_else(|| self.calls.last().filter(|last| id.is_empty() || id == last.id))
                .map(|call| call.block);
        }
        let call = call?;
        let is_object = |text: &str| text.starts_with('{') && text.ends_with('}') && parse::<IgnoredAny>(text).is_ok();
        let begins_another = (!id.is_empty() && !call.id.is_empty() && id != call.id)
            || draft.name_mut(call.block).is_some_and(|known| !known.is_empty() && known != name)
            || (is_object(arguments) && is_object(draft.streamed(call.block)));
        (!begins_another).then_some(call.block)
    }

    /// Text and summaries arrive in pieces, and must go back whole for their signature to hold.
    fn add_detail(&mut self, detail: JsonObject) {
        let prose = ["text", "summary"].into_iter().find(|field| {
            detail.get("type").and_then(Value::as_str).and_then(|kind| kind.strip_prefix("reasoning.")) == Some(field)
        });
        let agrees = |last: &JsonObject, field| last.get(field).zip(detail.get(field)).is_none_or(|(a, b)| a == b);
        let continued = self.details.last_mut().filter(|last| agrees(last, "type") && agrees(last, "index"));
        let (Some(prose), Some(last)) = (prose, continued) else { return self.details.push(detail) };
        for (name, value) in detail {
            let is_prose = name == prose;
            match (last.entry(name).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if is_prose || text.is_empty() => text.push_str(&more),
                (unset @ Value::Null, value) => *unset = value,
                _ => {}
            }
        }
    }
}

/// Empty unless the field is a string.
fn text_of(field: Option<&RawValue>) -> Text<'_> {
    field.and_then(|field| parse(field.get()).ok()).unwrap_or_default()
}

fn add_content(json: &str, draft: &mut Draft) -> Result<(), Failure> {
    let add = |draft: &mut Draft, text: &str, block: fn(&mut Draft, u64) -> usize| {
        if !text.is_empty() {
            let index = block(draft, ONLY);
            draft.append(index, text);
        }
    };
    if !json.starts_with('[') {
        return parse::<Text<'_>>(json).map(|text| add(draft, &text, Draft::text));
    }
    for part in parse::<Vec<ContentPart<'_>>>(json)? {
        part.thinking.iter().for_each(|thought| add(draft, &thought.text, Draft::thinking));
        if !part.signature.is_empty() {
            let block = draft.thinking(ONLY);
            draft.sign(block, &part.signature, true);
        }
        add(draft, &part.text, Draft::text);
    }
    Ok(())
}
