//! `qed update --models`.

use qed_agent::{CommandError, Report};
use qed_config::Config;
use qed_harness::Models;
use qed_llm::Refreshed;
use serde_json::json;

/// Fails if any source does, but what the others said is kept.
pub async fn models(config: &Config) -> Result<Report, CommandError> {
    let sources = Models::load(config)?.refresh().await?;
    let text = Vec::from_iter(sources.iter().map(Refreshed::to_string)).join("\n");
    let counts =
        sources.into_iter().map(|Refreshed { source, models }| Some(json!({"source": source, "models": models.ok()?})));
    match counts.collect() {
        Some(counts) => Ok(Report::text(text, counts)),
        None => Err(CommandError::failed(text)),
    }
}
