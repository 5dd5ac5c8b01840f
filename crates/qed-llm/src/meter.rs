//! Sees every request, to limit and to record what it costs.

use std::fmt::Debug;

use crate::{AssistantMessage, Failure, Llm, QuotaWindow, Request};

pub trait Meter: Debug + Send + Sync {
    /// Before a request is encoded. It may lower `max_tokens`.
    fn admit(&self, llm: &Llm, request: &mut Request<'_>) -> Result<(), Failure>;

    /// Once a request that was sent has ended, however it did.
    fn record(&self, bill: &Bill<'_>);
}

pub struct Bill<'a> {
    pub llm: &'a Llm,
    pub ticket: &'a Ticket,
    pub reply: &'a AssistantMessage,
    pub billed: Option<f64>,
    pub served_tier: Option<&'a str>,
    pub quota: &'a [QuotaWindow],
}

/// What is kept of a request until its reply has ended.
#[derive(Default)]
pub struct Ticket {
    pub session_id: String,
}
