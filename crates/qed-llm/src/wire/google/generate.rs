//! `streamGenerateContent`, whose every event is a whole response with the next parts of the reply.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{record, request};
use crate::draft::Draft;
use crate::wire::read::{self, Text};
use crate::wire::{Outgoing, Prompt, Wire};
use crate::{Failure, StopReason, rejection};

#[derive(Default)]
pub(super) struct Generate {
    open: Option<Prose>,
}

/// The block of text or reasoning that the next part of its kind continues.
struct Prose {
    block: usize,
    thought: bool,
    signature: String,
}

impl Wire for Generate {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        request::encode(prompt)
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        if !data.starts_with('{') {
            return Ok(());
        }
        let response: Response<'_> = read::parse(data)?;
        if response.error.is_some() {
            return Err(rejection::in_stream(data));
        }
        draft.identify(&response.response_id);
        response.usage_metadata.iter().for_each(|usage| usage.record(draft));
        if let Some(feedback) = response.prompt_feedback.filter(|feedback| !feedback.block_reason.is_empty()) {
            let message = explained("the prompt was blocked", &feedback.block_reason, &feedback.block_reason_message);
            return Err(Failure::fatal(message));
        }
        let Some(candidate) = response.candidates.into_iter().flatten().next() else { return Ok(()) };
        for part in candidate.content.iter().flat_map(|content| content.parts.iter().flatten()) {
            self.add(part, draft)?;
        }
        let stopped = || explained("the reply was stopped", &candidate.finish_reason, &candidate.finish_message);
        match &*candidate.finish_reason {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            "STOP" => draft.stop(StopReason::Stop),
            "MAX_TOKENS" | "CONTINUATION" => draft.stop(StopReason::Length),
            // The model wrote something that the server could not take, and may well not do so again.
            "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" => {
                return Err(Failure::transient(stopped()));
            }
            _ => return Err(Failure::fatal(stopped())),
        }
        Ok(())
    }
}

fn explained(what: &str, reason: &str, detail: &str) -> String {
    format!("{what} with the reason `{reason}`{}{detail}", if detail.is_empty() { "" } else { ": " })
}

impl Generate {
    fn add(&mut self, part: &Part<'_>, draft: &mut Draft) -> Result<(), Failure> {
        let (thought, signature) = (part.thought == Some(true), &*part.thought_signature);
        if let Some(call) = &part.function_call {
            self.open.take().iter().for_each(|prose| draft.close(prose.block));
            let block = draft.start_call(0, &call.id, &call.name);
            draft.append(block, &read::arguments(call.args)?);
            draft.sign(block, signature, true);
        } else if !part.text.is_empty() || !signature.is_empty() {
            // A block holds one signature, and none may be lost.
            let clashes = |held: &str| !held.is_empty() && !signature.is_empty() && held != signature;
            if let Some(ended) = self.open.take_if(|prose| prose.thought != thought || clashes(&prose.signature)) {
                draft.close(ended.block);
            }
            let prose = self.open.get_or_insert_with(|| {
                let block = if thought { draft.start_thinking(0, false) } else { draft.start_text(0) };
                Prose { block, thought, signature: String::new() }
            });
            draft.append(prose.block, &part.text);
            if prose.signature.is_empty() {
                draft.sign(prose.block, signature, true);
                signature.clone_into(&mut prose.signature);
            }
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response<'a> {
    #[serde(borrow)]
    response_id: Text<'a>,
    candidates: Option<Vec<Candidate<'a>>>,
    prompt_feedback: Option<Feedback<'a>>,
    usage_metadata: Option<Counts<'a>>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Text<'a>,
    finish_message: Text<'a>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<Part<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thought: Option<bool>,
    thought_signature: Text<'a>,
    function_call: Option<Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    name: Text<'a>,
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Feedback<'a> {
    #[serde(borrow)]
    block_reason: Text<'a>,
    block_reason_message: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts<'a> {
    prompt_token_count: Option<f64>,
    cached_content_token_count: Option<f64>,
    candidates_token_count: Option<f64>,
    thoughts_token_count: Option<f64>,
    #[serde(borrow)]
    service_tier: Text<'a>,
    /// Vertex's name for the tier.
    traffic_type: Text<'a>,
}

impl Counts<'_> {
    fn record(&self, draft: &mut Draft) {
        let (answer, thoughts) = (self.candidates_token_count, self.thoughts_token_count);
        record([self.prompt_token_count, self.cached_content_token_count, answer, thoughts], draft);
        let tier = match &*self.traffic_type {
            "" | "TRAFFIC_TYPE_UNSPECIFIED" => &self.service_tier,
            "ON_DEMAND" => "standard",
            other => other.trim_start_matches("ON_DEMAND_"),
        };
        read::served_tier(&tier.to_ascii_lowercase(), draft);
    }
}
