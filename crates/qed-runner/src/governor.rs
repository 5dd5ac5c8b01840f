//! Reserves from a mission's budget before each request and call of one job.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::Stop;
use qed_llm::{Allowance, Bill, Ceiling, CostStatus, Failure, Meter, Model, Request, StopReason, Ticket};
use qed_mission::Resource::{Depth, Retries, Tokens, ToolCalls, Turns, Usd};
use qed_mission::{Amounts, Ending, Event, Fence, Hold, Resource};
use qed_usage::{Outlook, Purse};

use crate::{Journal, JournalError};

#[derive(Debug)]
pub struct Governor {
    journal: Arc<Journal>,
    mission: String,
    fence: Fence,
    task: Option<String>,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    serial: u64,
    open: HashMap<u64, Reserved>,
    /// How the job has to end, since the first refusal.
    ending: Option<Ending>,
}

#[derive(Debug)]
struct Reserved {
    prompt_tokens: u64,
    ceiling: Ceiling,
    /// The budget for whose sake the output was limited.
    scarce: Option<Resource>,
}

impl Governor {
    pub fn new(journal: Arc<Journal>, mission: &str, fence: Fence, task: Option<&str>) -> Self {
        Self { journal, mission: mission.into(), fence, task: task.map(Into::into), books: Mutex::default() }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.books.lock().ending.clone()
    }

    pub fn pay_for_retry(&self) -> Result<(), Stop> {
        self.pay(Retries)
    }

    fn pay(&self, resource: Resource) -> Result<(), Stop> {
        let (fence, serial, one) = (self.fence, self.next_serial(), Amounts::from([(resource, 1.0)]));
        let events =
            [Event::Reserve { fence, serial, amounts: one.clone() }, Event::Settle { fence, serial, used: one }];
        self.journal.apply_all(&self.mission, events, None).map(drop).map_err(|error| self.refused(error).into())
    }

    fn next_serial(&self) -> u64 {
        let mut books = self.books.lock();
        books.serial += 1;
        books.serial
    }

    fn refused(&self, error: JournalError) -> Failure {
        let reason = error.to_string();
        let ending = match error {
            JournalError::Refused(refusal) => refusal.into(),
            _ => Ending::fault(&reason),
        };
        self.stop(ending, reason)
    }

    fn stop(&self, ending: Ending, reason: String) -> Failure {
        self.books.lock().ending.get_or_insert(ending);
        Failure::limit(reason)
    }
}

impl Meter for Governor {
    fn admit(&self, model: &Model, request: &Request<'_>, ticket: &Ticket) -> Result<Allowance, Failure> {
        let record = self.journal.get(&self.mission).map_err(|error| self.refused(error))?;
        // Half at most, so that the others can go on, and so that a job that is lost does not take it all.
        let sharers = record.mission.jobs.values().filter(|job| job.holds.is_empty()).count().max(2) as f64;
        let share = |resource| record.mission.left(resource, self.task.as_deref()).map(|left| left / sharers);
        let outlook = Outlook::of(model, request);
        let ceiling = share(Usd).map(|_| outlook.ceiling(model, ticket)).transpose().map_err(|reason| {
            let reason = format!("the budget `usd` cannot be kept: {reason}");
            self.stop(Ending::fault(&reason), reason)
        })?;
        let by_cost = ceiling.zip(share(Usd)).map(|(ceiling, dollars)| (ceiling.affordable(dollars), Usd));
        let by_count = share(Tokens).map(|tokens| ((tokens as u64).saturating_sub(outlook.prompt_tokens), Tokens));
        let lowered = by_cost
            .into_iter()
            .chain(by_count)
            .min()
            .and_then(|(tokens, scarce)| Some((outlook.limit(tokens)?, scarce)));
        let (max_tokens, scarce) = lowered.unzip();

        let ceiling =
            Ceiling { output_tokens: max_tokens.unwrap_or(outlook.output_tokens), ..ceiling.unwrap_or_default() };
        let tokens = by_count.map_or(0, |_| outlook.prompt_tokens + ceiling.output_tokens);
        let (serial, amounts) =
            (self.next_serial(), [(Turns, 1.0), (Tokens, tokens as f64), (Usd, ceiling.total())].into());
        let reserve = Event::Reserve { fence: self.fence, serial, amounts };
        self.journal.apply(&self.mission, reserve).map_err(|error| self.refused(error))?;
        self.books.lock().open.insert(serial, Reserved { prompt_tokens: outlook.prompt_tokens, ceiling, scarce });
        Ok(Allowance { max_tokens, ceiling, serial })
    }

    fn record(&self, &Bill { ticket, reply, status, .. }: &Bill<'_>) {
        let serial = ticket.allowance.serial;
        let Some(Reserved { prompt_tokens, ceiling, scarce }) = self.books.lock().open.remove(&serial) else { return };
        let guess = || Ceiling { output_tokens: Outlook::guess_output(reply), ..ceiling };
        let tokens = if reply.usage.prompt_tokens() > 0 {
            reply.usage.context_tokens()
        } else {
            prompt_tokens + guess().output_tokens
        };
        let dollars = if status == Some(CostStatus::Unknown) { guess().total() } else { reply.usage.cost.total };
        let used = status.map(|_| [(Turns, 1.0), (Tokens, tokens as f64), (Usd, dollars)].into()).unwrap_or_default();
        // If this cannot be written, all that was reserved is charged when the job ends.
        let _ = self.journal.apply(&self.mission, Event::Settle { fence: self.fence, serial, used });
        if let Some(resource) = scarce.filter(|_| reply.stop_reason == StopReason::Length) {
            let has_own = |id: &String| {
                let record = self.journal.get(&self.mission);
                record.is_ok_and(|it| it.mission.left(resource, Some(id)) != it.mission.left(resource, None))
            };
            let hold = Hold::Budget { resource, task: self.task.clone().filter(has_own) };
            self.books.lock().ending.get_or_insert(Ending::Held { hold });
        }
    }
}

impl Purse for Governor {
    fn pay_for_call(&self) -> Result<(), Stop> {
        self.pay(ToolCalls)
    }

    fn fan_out(&self) -> usize {
        self.journal.get(&self.mission).map_or(0, |record| record.mission.fan_out())
    }

    fn depth(&self) -> Option<usize> {
        let Ok(record) = self.journal.get(&self.mission) else { return Some(0) };
        let own = self.task.as_ref().and_then(|id| record.mission.task(id)).map(|node| node.task.budget.clone());
        record
            .mission
            .budget()
            .tightened(&own.unwrap_or_default())
            .cap(Depth)
            .map(|levels| (levels as usize).saturating_sub(1))
    }
}
