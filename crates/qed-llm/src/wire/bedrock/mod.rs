//! Amazon Bedrock's ConverseStream.

mod frames;
mod request;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::read::{self, Text, tokens};
use super::{Framing, Outgoing, Prompt, Wire};
use crate::draft::{Draft, Kind};
use crate::{Api, Failure, rejection};

/// A model's id is one segment of the path, even if it is an ARN.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn open(_: Api) -> Box<dyn Wire> {
    Box::<Converse>::default()
}

#[derive(Default)]
struct Converse {
    /// Encrypted reasoning by block. Each piece is Base64 of its own, so they are joined as bytes.
    redacted: Vec<(usize, Vec<u8>)>,
    /// A bad reason for stopping, held back until the usage has come.
    failure: Option<Failure>,
}

impl Wire for Converse {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let path = format!("/model/{}/converse-stream", utf8_percent_encode(&prompt.model.id, RESERVED));
        Outgoing { path, body: request::body(prompt), ..Outgoing::default() }
    }

    fn framing(&self) -> Option<Box<dyn Framing>> {
        Some(Box::<frames::Frames>::default())
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let event: Event<'_> = read::parse(data)?;
        if let Some(Change { index, start, .. }) = &event.content_block_start
            && let Some(call) = &start.tool_use
        {
            draft.start_call(*index, &call.tool_use_id, &call.name);
        }
        if let Some(Change { index, delta, .. }) = &event.content_block_delta {
            self.add(delta, *index, draft)?;
        }
        if let Some(Change { index, .. }) = event.content_block_stop {
            for block in [Kind::Text, Kind::Thinking].map(|kind| draft.find(kind, index)).into_iter().flatten() {
                draft.close(block);
            }
        }
        if let Some(stop) = &event.message_stop {
            let word = stop["stopReason"].as_str().unwrap_or_default();
            match read::stop_reason(word) {
                Ok(reason) => draft.stop(reason),
                Err(failure) if word.starts_with("malformed") => {
                    self.failure = Some(Failure::transient(failure.message))
                }
                Err(failure) => self.failure = Some(failure),
            }
        }
        if let Some(metadata) = &event.metadata {
            record(metadata, draft);
            self.failure.take().map_or(Ok(()), Err)?;
            if draft.has_stopped() {
                draft.last_event();
            }
        }
        Ok(())
    }

    fn flush(&mut self, draft: &mut Draft) {
        for (block, bytes) in self.redacted.drain(..) {
            draft.sign(block, &BASE64_STANDARD.encode(bytes), true);
        }
    }
}

impl Converse {
    fn add(&mut self, delta: &Content<'_>, slot: u64, draft: &mut Draft) -> Result<(), Failure> {
        if !delta.text.is_empty() {
            let block = draft.text(slot);
            draft.append(block, &delta.text);
        }
        if let Some((call, block)) =
            delta.tool_use.as_ref().and_then(|call| Some((call, draft.find(Kind::Call, slot)?)))
        {
            draft.append(block, &call.input);
        }
        let Some(reasoning) = &delta.reasoning_content else { return Ok(()) };
        if !reasoning.text.is_empty() || !reasoning.signature.is_empty() {
            let block = draft.thinking(slot);
            draft.append(block, &reasoning.text);
            draft.sign(block, &reasoning.signature, false);
        }
        if !reasoning.redacted_content.is_empty() {
            let more = BASE64_STANDARD.decode(&*reasoning.redacted_content).map_err(rejection::garbled)?;
            draft.count(more.len());
            match self.redacted.last_mut().filter(|(block, _)| draft.find(Kind::Thinking, slot) == Some(*block)) {
                Some((_, bytes)) => bytes.extend(more),
                None => self.redacted.push((draft.start_thinking(slot, true), more)),
            }
        }
        Ok(())
    }
}

fn record(metadata: &Value, draft: &mut Draft) {
    let usage = &metadata["usage"];
    let (read, written) = (usage["cacheReadInputTokens"].as_f64(), usage["cacheWriteInputTokens"].as_f64());
    draft.usage.input = tokens(usage["inputTokens"].as_f64());
    draft.usage.output = tokens(usage["outputTokens"].as_f64());
    (draft.usage.cache_read, draft.usage.reports_cache_reads) = (tokens(read), read.is_some());
    (draft.usage.cache_write, draft.usage.reports_cache_writes) = (tokens(written), written.is_some());
    let long = usage["cacheDetails"].as_array().into_iter().flatten().filter(|detail| detail["ttl"] == "1h");
    draft.long_cache_write = long.map(|detail| tokens(detail["inputTokens"].as_f64())).sum();
    draft.served_tier = metadata["serviceTier"]["type"].as_str().map(str::to_owned);
}

/// An exception in mid-stream, judged by the status that it would have had before the stream began.
fn exception(name: &str, reason: &str) -> Failure {
    let status = match name.to_ascii_lowercase().as_str() {
        "validationexception" => 400,
        "throttlingexception" => 429,
        _ => 500,
    };
    let details: Value = serde_json::from_str(reason).unwrap_or_default();
    let reason =
        ["message", "Message", "originalMessage"].iter().find_map(|key| details[key].as_str()).unwrap_or(reason);
    rejection::in_stream(&json!({"message": format!("{name}: {reason}"), "code": status}).to_string())
}

/// Has one of these fields, or none if it is of a type that is not needed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event<'a> {
    #[serde(borrow)]
    content_block_delta: Option<Change<'a>>,
    content_block_start: Option<Change<'a>>,
    content_block_stop: Option<Change<'a>>,
    message_stop: Option<Value>,
    metadata: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change<'a> {
    #[serde(rename = "contentBlockIndex")]
    index: u64,
    #[serde(borrow)]
    start: Content<'a>,
    delta: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    tool_use: Option<Box<ToolUse<'a>>>,
    reasoning_content: Option<Box<Reasoning<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolUse<'a> {
    #[serde(borrow)]
    tool_use_id: Text<'a>,
    name: Text<'a>,
    input: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reasoning<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    signature: Text<'a>,
    redacted_content: Text<'a>,
}
