//! The limit on cost: no request starts unless the most that it can cost still fits.

use std::sync::Arc;

use qed_llm::{
    Allowance, AssistantMessage, Bill, Ceiling, CostStatus, Failure, Message, Model, Request, Spend, StopReason,
    Ticket, estimate_tokens,
};

/// A reply with less room than this is not worth its prompt.
const USEFUL_TOKENS: u64 = 1024;
/// The most that is asked of a model whose own limit is not known, since a server refuses more than it can give.
const SAFE_TOKENS: u64 = 16_384;

/// Counts also while there is no limit, since one may be set later.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    pub limit: Option<f64>,
    spent: f64,
    /// For the requests in flight.
    held: f64,
    /// The last reply ran into an output limit that was lowered for the budget's sake.
    cut_short: bool,
}

/// How large a request and its reply may turn out.
pub struct Outlook {
    pub prompt_tokens: u64,
    /// With no limit sent for a budget's sake.
    pub output_tokens: u64,
    /// The highest limit that can be sent, if the provider takes one.
    highest_limit: Option<u64>,
}

impl Outlook {
    pub fn of(model: &Model, request: &Request<'_>) -> Self {
        let room = request.max_tokens.unwrap_or(u64::MAX);
        Self {
            prompt_tokens: prompt_tokens(request.messages),
            // A limit is sent only to a model that is known to have one.
            output_tokens: model.max_tokens.map_or(model.context_window, |limit| limit.min(room)),
            highest_limit: model
                .compat
                .supports_max_output_tokens
                .then(|| model.max_tokens.unwrap_or(SAFE_TOKENS).min(room)),
        }
    }

    /// The limit to send where only so many tokens are `affordable`. It may be more, since a reply needs some room.
    pub fn limit(&self, affordable: u64) -> Option<u64> {
        self.highest_limit
            .filter(|_| affordable < self.output_tokens)
            .map(|highest| affordable.max(USEFUL_TOKENS).min(highest))
    }

    /// Fails with the reason if there is no price.
    pub fn ceiling(&self, model: &Model, ticket: &Ticket) -> Result<Ceiling, String> {
        ticket.ceiling(model, self.prompt_tokens, self.output_tokens).ok_or_else(|| {
            match ticket.tier.filter(|_| model.prices.is_some()) {
                Some(tier) => format!("{} has no known price at the {tier} tier", model.reference()),
                None => format!("{} has no known price; give it a `cost` in models.json", model.reference()),
            }
        })
    }

    /// What to count for a reply whose provider did not say.
    pub fn guess_output(reply: &AssistantMessage) -> u64 {
        reply.usage.output.max(generous(&Message::Assistant(reply.clone())))
    }
}

impl Budget {
    pub fn admit(&mut self, model: &Model, request: &Request<'_>, ticket: &Ticket) -> Result<Allowance, Failure> {
        let Some(limit) = self.limit else { return Ok(Allowance::default()) };
        let outlook = Outlook::of(model, request);
        let unpriced = |reason| Failure::limit(format!("--max-cost cannot be kept: {reason}"));
        let mut ceiling = outlook.ceiling(model, ticket).map_err(unpriced)?;
        let left = (limit - self.spent - self.held).max(0.0);
        let mut max_tokens = None;
        if ceiling.total() > left {
            let affordable = ceiling.affordable(left);
            max_tokens = outlook.limit(affordable);
            ceiling.output_tokens = max_tokens.unwrap_or(ceiling.output_tokens);
            if affordable < ceiling.output_tokens {
                let (reached, next) = (self.reached(limit), dollars(ceiling.total()));
                return Err(Failure::limit(format!("{reached}, and the next request could cost {next}")));
            }
        }
        self.held += ceiling.total();
        Ok(Allowance { max_tokens, ceiling, serial: 0 })
    }

    pub fn left(&self) -> Option<f64> {
        self.limit.map(|limit| limit - self.spent)
    }

    pub fn release(&mut self, allowance: &Allowance) {
        self.held -= allowance.ceiling.total();
    }

    pub fn record(&mut self, Bill { ticket, reply, status, .. }: &Bill<'_>) {
        let Allowance { max_tokens, ceiling, .. } = ticket.allowance;
        self.release(&ticket.allowance);
        self.cut_short = max_tokens.is_some() && reply.stop_reason == StopReason::Length;
        self.spent += match status {
            Some(CostStatus::Unknown) if self.limit.is_some() => {
                Ceiling { output_tokens: Outlook::guess_output(reply), ..ceiling }.total()
            }
            _ => reply.usage.cost.total,
        };
    }

    /// Why the last reply was cut off, if that was the budget's doing.
    pub fn take_cut(&mut self) -> Option<String> {
        let limit = self.limit.filter(|_| std::mem::take(&mut self.cut_short))?;
        Some(format!("{}, and the answer was cut off to fit", self.reached(limit)))
    }

    fn reached(&self, limit: f64) -> String {
        format!("stopped at the cost limit of {} (--max-cost): {} is spent", dollars(limit), dollars(self.spent))
    }
}

fn dollars(dollars: f64) -> Spend {
    Spend { dollars, ..Spend::default() }
}

/// The provider's last count, unless a compaction came after it, and a guess for the rest.
fn prompt_tokens(messages: &[Arc<Message>]) -> u64 {
    let compacted = messages.iter().find_map(|message| match &**message {
        Message::CompactionSummary(summary) => Some(summary.timestamp),
        _ => None,
    });
    let mut guessed = 0;
    for message in messages.iter().rev() {
        match message.as_assistant() {
            Some(reply) if reply.usage.prompt_tokens() > 0 && Some(reply.timestamp) >= compacted => {
                return reply.usage.context_tokens() + guessed;
            }
            _ => guessed += generous(message),
        }
    }
    guessed
}

/// Code and JSON take more tokens than the prose that the estimate is made for.
fn generous(message: &Message) -> u64 {
    estimate_tokens(message) * 3 / 2
}
