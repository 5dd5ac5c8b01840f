//! Google's formats: `generateContent` at the Gemini API and at Vertex AI, and Interactions.

mod generate;
mod interactions;
mod request;

use super::read::tokens;
use super::{Prompt, Wire};
use crate::draft::Draft;
use crate::{Api, Thinking, Usage};

/// Gemini 3 refuses a reply whose first call has no signature. Google gives this one for calls that it did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn open(api: Api) -> Box<dyn Wire> {
    match api {
        Api::GoogleInteractions => Box::<interactions::Interactions>::default(),
        _ => Box::<generate::Generate>::default(),
    }
}

fn is_gemma_4(id: &str) -> bool {
    id.contains("gemma-4") || id.contains("gemma4")
}

/// For a model that takes a level. None of them can stop thinking, so `off` is the least that all of a family take.
fn thinking_level(prompt: &Prompt<'_>) -> String {
    let level = match (prompt.thinking, is_gemma_4(&prompt.model.id)) {
        (Thinking::Off | Thinking::Minimal, true) => Thinking::Minimal,
        (_, true) => Thinking::High,
        (Thinking::Off, false) => Thinking::Low,
        (level, false) => level,
    };
    prompt.mapped_effort().unwrap_or(level.name()).to_ascii_lowercase()
}

/// Takes running totals, unless they are empty. The prompt includes what was cached, and the answer no thoughts.
fn record(counts: [Option<f64>; 4], draft: &mut Draft) {
    let [prompt, cache_read, answer, reasoning] = counts.map(tokens);
    if prompt + answer + reasoning > 0 {
        let (input, output) = (prompt.saturating_sub(cache_read), answer + reasoning);
        // Google leaves out a count of zero.
        draft.usage = Usage { input, output, cache_read, reasoning, reports_cache_reads: true, ..Usage::default() };
    }
}
