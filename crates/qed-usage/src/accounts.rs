//! The meter that every request goes through.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use qed_agent::{Admission, Hook, Outcome, Run, Status, Stop, async_trait};
use qed_llm::{Allowance, Bill, CostStatus, Departure, Failure, Meter, Model, Request, StopReason, Ticket, Usage};

use crate::Purse;
use crate::budget::Budget;
use crate::ledger::{Ledger, Line, VERSION};
use crate::quotas::Quotas;

/// Also a hook, which ends each run's accounts, and the command `/usage`.
#[derive(Debug)]
pub struct Accounts {
    pub ledger: Arc<Ledger>,
    pub(crate) quotas: Quotas,
    pub purse: Option<Arc<dyn Purse>>,
    budget: Mutex<Budget>,
    /// Why a line was not saved, until the user has heard it.
    trouble: Mutex<Option<std::io::Error>>,
}

impl Accounts {
    pub fn new(ledger: Ledger) -> Self {
        let quotas = Quotas::beside(&ledger);
        Self { ledger: Arc::new(ledger), quotas, purse: None, budget: Mutex::default(), trouble: Mutex::default() }
    }

    pub fn drawing_on(self, purse: Option<Arc<dyn Purse>>) -> Self {
        Self { purse, ..self }
    }

    /// In US dollars, for all the requests that go through this meter, the earlier ones too.
    pub fn set_limit(&self, max_cost: Option<f64>) {
        self.budget.lock().limit = max_cost;
    }

    /// What the limit leaves, if there is one, with nothing taken off for requests in flight.
    pub fn dollars_left(&self) -> Option<f64> {
        self.budget.lock().left()
    }
}

impl Meter for Accounts {
    fn admit(&self, model: &Model, request: &Request<'_>, ticket: &Ticket) -> Result<Allowance, Failure> {
        let own = self.budget.lock().admit(model, request, ticket)?;
        let Some(purse) = &self.purse else { return Ok(own) };
        let shared = purse.admit(model, request, ticket).inspect_err(|_| self.budget.lock().release(&own))?;
        let max_tokens = own.max_tokens.into_iter().chain(shared.max_tokens).min();
        Ok(Allowance { max_tokens, serial: shared.serial, ..own })
    }

    /// A ledger that cannot be written is reported when the request ends.
    fn note_departure(&self, model: &Model, ticket: &Ticket) -> Option<Departure> {
        let line = || unanswered(ticket, &model.provider, &model.id, ticket.unanswered(model));
        Some(Box::new(self.ledger.saves().then(|| self.ledger.note_in_flight(&line()))?.ok()?))
    }

    fn record(&self, bill: &Bill<'_>) {
        let Bill { ticket, reply, status, served_tier, quota } = *bill;
        self.budget.lock().record(bill);
        self.purse.iter().for_each(|purse| purse.record(bill));
        self.quotas.note(&reply.provider, quota);
        let Some(cost_status) = status else { return };
        let Usage { input, output, cache_read, cache_write, reasoning, cost, .. } = reply.usage;
        let unanswered = unanswered(ticket, &reply.provider, &reply.model, cost_status);
        let line = Line {
            stop_reason: reply.stop_reason,
            input,
            output,
            cache_read,
            cache_write,
            reasoning,
            served_tier: served_tier.map(Into::into),
            cost: unanswered.cost.and(Some(cost.total)),
            ..unanswered
        };
        if let Err(error) = self.ledger.append(&line) {
            *self.trouble.lock() = Some(error);
        }
    }
}

/// The line of a request of which nothing was heard.
fn unanswered<'a>(ticket: &'a Ticket, provider: &'a str, model: &'a str, cost_status: CostStatus) -> Line<'a> {
    Line {
        v: VERSION,
        time: Timestamp::now(),
        session: ticket.session_id.as_str().into(),
        provider: provider.into(),
        model: model.into(),
        purpose: ticket.purpose.into(),
        stop_reason: StopReason::Aborted,
        input: 0,
        output: 0,
        cache_read: 0,
        cache_write: 0,
        reasoning: 0,
        requested_tier: ticket.tier,
        served_tier: None,
        cost_status,
        cost: (!matches!(cost_status, CostStatus::Contract | CostStatus::Unknown)).then_some(0.0),
    }
}

#[async_trait]
impl Hook for Accounts {
    async fn before_call(&self, run: &Run<'_>, _: &mut Admission<'_>) -> Result<(), String> {
        let Some(Err(stop)) = self.purse.as_ref().map(|purse| purse.pay_for_call()) else { return Ok(()) };
        run.stop(stop.clone());
        Err(format!("Not run: {stop}."))
    }

    async fn after_run(&self, run: &Run<'_>, outcome: &mut Outcome) {
        let cut = self.budget.lock().take_cut();
        if let (Some(reason), Status::Limit) = (cut, outcome.status) {
            outcome.stop(Stop::limit(reason));
        }
        let (events, trouble) = (&run.conversation.events, self.trouble.lock().take());
        if let Some(error) = trouble {
            events.warn(format!("cannot record the cost in {}: {error}", self.ledger.dir().display())).await;
        }
        if self.ledger.saves()
            && let Err(error) = self.quotas.save().await
        {
            events.warn(error.to_string()).await;
        }
    }
}
