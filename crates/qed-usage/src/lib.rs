//! What requests cost, and what fills the cache and the window.

mod accounts;
mod audit;
mod budget;
mod ledger;
mod purse;
mod quotas;
mod report;
mod summary;
mod watch;

use qed_agent::{CommandSpec, Host};

pub use crate::accounts::Accounts;
pub use crate::audit::ContextAudit;
pub use crate::budget::Outlook;
pub use crate::ledger::{Ledger, Line, VERSION};
pub use crate::purse::Purse;
pub use crate::summary::Total;
pub use crate::watch::CacheWatch;

pub const COMMANDS: &[CommandSpec] = &[report::SPEC, audit::SPEC];

/// The context window of the session's model, if it has one and that can still be found.
async fn window(host: &dyn Host) -> Option<u64> {
    let (provider, id) = host.conversation().session().model()?;
    Some(host.llm(Some(&format!("{provider}/{id}"))).await.ok()?.model().context_window)
}

/// How full the window is.
fn fullness(tokens: u64, window: Option<u64>) -> String {
    use qed_draw::units::tokens as short;
    match window {
        Some(window) => {
            format!("{} of {} tokens, {} left", short(tokens), short(window), short(window.saturating_sub(tokens)))
        }
        None => format!("{} tokens", short(tokens)),
    }
}

/// Up to twenty cells, and never none for a share above zero.
fn bar(part: f64, whole: f64) -> String {
    "█".repeat((20.0 * part / whole).ceil().clamp(0.0, 20.0) as usize)
}
