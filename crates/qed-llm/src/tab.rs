//! Meters a request that another program sends.

use std::sync::Arc;

use crate::meter::Statement;
use crate::{AssistantMessage, Bill, CostStatus, Departure, Failure, Meter, Model, Request, StopReason, Ticket, Usage};

/// Recorded when it is dropped: without a reply, as a request of unknown cost.
pub struct Tab {
    meter: Arc<dyn Meter>,
    model: Model,
    ticket: Ticket,
    reply: AssistantMessage,
    status: Option<CostStatus>,
    _departure: Option<Departure>,
}

impl Tab {
    pub fn open(
        meter: Arc<dyn Meter>,
        model: Model,
        request: &Request<'_>,
        purpose: &'static str,
    ) -> Result<Self, Failure> {
        let mut ticket =
            Ticket { session_id: request.session_id.into(), purpose, prepaid: model.plan, ..Ticket::default() };
        ticket.allowance = meter.admit(&model, request, &ticket)?;
        let (provider, id) = (model.provider.clone(), model.id.clone());
        let reply = AssistantMessage { provider, model: id, stop_reason: StopReason::Aborted, ..Default::default() };
        let _departure = meter.note_departure(&model, &ticket);
        Ok(Self { meter, model, ticket, reply, status: Some(CostStatus::Unknown), _departure })
    }

    /// The limit that the request must be sent with.
    pub fn max_tokens(&self) -> Option<u64> {
        self.ticket.allowance.max_tokens
    }

    pub fn close(mut self, AssistantMessage { content, usage: told, stop_reason, .. }: AssistantMessage) {
        let statement = Statement { usage: told, long_cache_write: 0, billed: None, served_tier: None };
        let (usage, status) = match self.ticket.price(&self.model, &statement) {
            // The sender may know of a price that tokens do not show, as that of a picture or a service tier.
            (listed, CostStatus::Estimated | CostStatus::Unknown) if told.cost.total > listed.cost.total => {
                (Usage { cost: told.cost, unpriced_requests: 0, ..listed }, CostStatus::Estimated)
            }
            priced => priced,
        };
        let was_refused = stop_reason == StopReason::Error && content.is_empty() && told.context_tokens() == 0;
        self.status = (!was_refused).then_some(status);
        (self.reply.content, self.reply.usage, self.reply.stop_reason) = (content, usage, stop_reason);
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        let Self { meter, ticket, reply, status, .. } = self;
        meter.record(&Bill { ticket, reply, status: *status, served_tier: None, quota: &[] });
    }
}
