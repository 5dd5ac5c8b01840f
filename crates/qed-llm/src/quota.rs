//! How much of a subscription's allowance is used.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaWindow {
    pub name: String,
    pub used_percent: f64,
    pub minutes: Option<u64>,
    /// Milliseconds since the Unix epoch.
    pub resets_at: Option<u64>,
}
