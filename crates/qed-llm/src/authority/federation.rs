//! Anthropic's workload identity federation.

use std::sync::Arc;

use super::Authority;
use crate::models::Variables;

/// `None` if nothing is set up. Asks no server.
pub(crate) fn ambient(_: Variables<'_>) -> Option<Arc<dyn Authority>> {
    None
}
