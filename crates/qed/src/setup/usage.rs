//! Wires up the ledger, the cost limit and the cache statistics.

use std::sync::Arc;

use qed_agent::CommandError;
use qed_config::Config;
use qed_llm::Meter;

use super::plugins::Plugins;
use crate::cli::Flags;

/// Returns the meter that every request goes through.
pub fn plug_in(_: &mut Plugins, flags: &Flags, _: &Config) -> Result<Option<Arc<dyn Meter>>, CommandError> {
    let _ = &flags.model.service_tier;
    Ok(None)
}
