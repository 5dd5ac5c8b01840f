//! Wires up the ledger, the cost limit and the cache statistics.

use std::sync::Arc;

use qed_agent::CommandError;
use qed_config::Config;
use qed_llm::Meter;
use qed_usage::{Accounts, CacheWatch, ContextAudit, Ledger};

use super::plugins::Plugins;
use crate::cli::Flags;

/// Returns the meter that every request goes through.
pub fn plug_in(plugins: &mut Plugins, flags: &Flags, config: &Config) -> Result<Option<Arc<dyn Meter>>, CommandError> {
    let ledger = Ledger::new(&config.dirs.state, !flags.session.incognito);
    let accounts = Arc::new(Accounts::new(ledger, config.settings.max_cost));
    plugins.hooks.push(accounts.clone());
    plugins.hooks.push(Arc::new(CacheWatch::new(config.settings.notices.cache_misses)));
    plugins.commands.add(accounts.clone());
    plugins.commands.add(Arc::new(ContextAudit));
    plugins.tools.push(Arc::new(ContextAudit));
    Ok(Some(accounts))
}
