//! What the decoders share: borrowed fields that forgive `null`, and the words that servers end a reply with.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::de::{Deserialize, Deserializer, Error, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::draft::Draft;
use crate::{Failure, FailureKind, StopReason, Usage, rejection};

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(rejection::garbled)
}

/// Parses an event whose `type` is a `K`. Keep-alives, and types that `K` lacks, give `None` whatever their shape.
pub(super) fn typed_event<'a, K: Deserialize<'a>, E: Deserialize<'a>>(data: &'a str) -> Result<Option<E>, Failure> {
    #[derive(serde::Deserialize)]
    struct Typed<'a> {
        #[serde(rename = "type", borrow)]
        kind: Option<&'a RawValue>,
        error: Option<&'a RawValue>,
    }
    if !data.starts_with('{') {
        return Ok(None);
    }
    parse(data).map(Some).or_else(|garbled| match parse(data)? {
        Typed { kind: None, error: Some(_) } => Err(rejection::in_stream(data)),
        Typed { kind: Some(kind), .. } if parse::<K>(kind.get()).is_ok() => Err(garbled),
        Typed { .. } => Ok(None),
    })
}

/// A string that is borrowed unless it has escapes. `null` reads as empty.
#[derive(Default)]
pub(super) struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(TextVisitor).map(Self)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Cow<'de, str>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_none<E: Error>(self) -> Result<Self::Value, E> {
        Ok("".into())
    }

    /// As bytes, because half of a surrogate pair would fail a `str`, and with it the whole reply.
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(String::from_utf8_lossy(bytes))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned().into())
    }
}

/// The text of a call's arguments, which should come as a string but from some servers come as the object itself.
pub(super) fn arguments(field: Option<&RawValue>) -> Result<Text<'_>, Failure> {
    match field.map_or("", RawValue::get) {
        quoted if quoted.starts_with('"') => parse(quoted),
        bare => Ok(Text(bare.into())),
    }
}

/// A number of tokens, kept small enough that no sum of them overflows.
pub(super) fn tokens(count: Option<f64>) -> u64 {
    u64::from(count.unwrap_or_default() as u32)
}

/// What a provider says among its token counts of how it served and charged a request. Servers differ in the types.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct Charge {
    service_tier: Value,
    /// OpenRouter's and Vercel's, in dollars.
    cost: Value,
    /// With the user's own key at the provider behind the gateway, `cost` is only the gateway's fee.
    is_byok: Value,
    cost_details: Value,
    /// xAI's.
    cost_in_usd_ticks: Value,
}

impl Charge {
    const TICKS_PER_DOLLAR: f64 = 1e10;

    pub fn record(&self, draft: &mut Draft) {
        served_tier(self.service_tier.as_str().unwrap_or_default(), draft);
        let upstream =
            if self.is_byok == true { amount(&self.cost_details["upstream_inference_cost"]) } else { Some(0.0) };
        let cost = amount(&self.cost).zip(upstream).map(|(own, upstream)| own + upstream);
        let ticks = || amount(&self.cost_in_usd_ticks).map(|ticks| ticks / Self::TICKS_PER_DOLLAR);
        draft.billed = cost.or_else(ticks).or(draft.billed);
    }
}

/// Vercel's gateway states the cost apart from the usage, where the format has no place for it.
pub(super) fn gateway_cost(provider_metadata: &Value, draft: &mut Draft) {
    let gateway = &provider_metadata["gateway"];
    // It is 0 when the provider behind the gateway bills the user's own key.
    draft.billed = draft.billed.or(amount(&gateway["cost"]).filter(|&cost| cost > 0.0));
}

fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|amount| amount.is_finite() && *amount >= 0.0)
}

pub(super) fn served_tier(word: &str, draft: &mut Draft) {
    if !word.is_empty() {
        draft.served_tier = Some(word.to_owned());
    }
}

/// Usage in either OpenAI format, whose input includes what was cached.
#[derive(Default, serde::Deserialize)]
pub(super) struct OpenaiUsage {
    prompt_tokens: Option<f64>,
    input_tokens: Option<f64>,
    completion_tokens: Option<f64>,
    output_tokens: Option<f64>,
    total_tokens: Option<f64>,
    prompt_tokens_details: Option<TokenDetails>,
    input_tokens_details: Option<TokenDetails>,
    completion_tokens_details: Option<TokenDetails>,
    output_tokens_details: Option<TokenDetails>,
    /// DeepSeek's name for cached tokens.
    prompt_cache_hit_tokens: Option<f64>,
    /// Moonshot's place for them.
    cached_tokens: Option<f64>,
    /// Mistral's.
    num_cached_tokens: Option<f64>,
    #[serde(flatten)]
    charge: Charge,
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
struct TokenDetails {
    cached_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

impl OpenaiUsage {
    /// Replaces the counts so far, unless this report is an empty one.
    pub fn record(&self, draft: &mut Draft) {
        let prompt = tokens(self.prompt_tokens.or(self.input_tokens));
        let of_input = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let of_output = self.completion_tokens_details.or(self.output_tokens_details).unwrap_or_default();
        let cached =
            of_input.cached_tokens.or(self.prompt_cache_hit_tokens).or(self.cached_tokens).or(self.num_cached_tokens);
        let cache_read = tokens(cached);
        let cache_write = tokens(of_input.cache_write_tokens);
        // xAI and Gemini count reasoning in the total, but not in the output.
        let rest_of_total = if prompt > 0 { tokens(self.total_tokens).saturating_sub(prompt) } else { 0 };
        let output = tokens(self.completion_tokens.or(self.output_tokens)).max(rest_of_total);
        if prompt + output > 0 {
            let (input, reasoning) =
                (prompt.saturating_sub(cache_read + cache_write), tokens(of_output.reasoning_tokens));
            draft.usage = Usage { input, output, cache_read, cache_write, reasoning, ..Usage::default() };
            draft.usage.reports_cache_reads = cached.is_some();
            draft.usage.reports_cache_writes = of_input.cache_write_tokens.is_some();
            self.charge.record(draft);
        }
    }
}

/// Gateways pass on the words of whatever stands behind them, so all formats share one table.
pub(super) fn stop_reason(word: &str) -> Result<StopReason, Failure> {
    let kind = match word.to_ascii_lowercase().as_str() {
        "stop" | "end" | "end_turn" | "eos" | "eos_token" | "stop_sequence" | "pause_turn" | "complete" => {
            return Ok(StopReason::Stop);
        }
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => return Ok(StopReason::ToolUse),
        "length" | "max_tokens" | "max_output_tokens" | "model_length" => return Ok(StopReason::Length),
        "model_context_window_exceeded" => FailureKind::Overflow { window: None },
        "error" | "network_error" | "abort" | "insufficient_system_resource" => FailureKind::Transient { wait: None },
        _ => FailureKind::Fatal,
    };
    Err(Failure { kind, message: format!("the reply was stopped with the reason `{word}`") })
}
