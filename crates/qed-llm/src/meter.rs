//! Sees every request, to limit and to record what it costs.

use std::any::Any;
use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::tier::Tariff;
use crate::{AssistantMessage, Cost, Failure, Model, QuotaWindow, Request, Tier, Usage};

/// What a write to the cache that is kept for an hour costs, as a multiple of the price of input.
const LONG_WRITE: f64 = 2.0;

pub trait Meter: Debug + Send + Sync {
    /// Before a request is encoded.
    fn admit(&self, model: &Model, request: &Request<'_>, ticket: &Ticket) -> Result<Allowance, Failure>;

    /// Just before it is sent.
    fn note_departure(&self, _model: &Model, _ticket: &Ticket) -> Option<Departure> {
        None
    }

    /// Once a request has ended, however it did.
    fn record(&self, bill: &Bill<'_>);
}

/// What a meter has noted in case the process is killed. It is dropped once the request is recorded.
pub type Departure = Box<dyn Any + Send + Sync>;

/// What a meter lets a request use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    /// Takes the place of the model's own limit.
    pub max_tokens: Option<u64>,
    pub ceiling: Ceiling,
    /// Names what was reserved from a budget that other processes share.
    pub serial: u64,
}

/// The most that a request can cost, in US dollars.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ceiling {
    pub prompt: f64,
    pub output_token: f64,
    pub output_tokens: u64,
}

impl Ceiling {
    pub fn total(&self) -> f64 {
        self.prompt + self.output_token * self.output_tokens as f64
    }

    /// The tokens of output that `dollars` pay for, after the prompt.
    pub fn affordable(&self, dollars: f64) -> u64 {
        if self.total() <= dollars { self.output_tokens } else { ((dollars - self.prompt) / self.output_token) as u64 }
    }
}

/// What is kept of a request until its reply has ended.
#[derive(Debug, Default)]
pub struct Ticket {
    pub session_id: String,
    pub purpose: &'static str,
    pub tier: Option<Tier>,
    pub allowance: Allowance,
    /// A plan pays.
    pub(crate) prepaid: bool,
    pub(crate) long_cache: bool,
}

pub struct Bill<'a> {
    pub ticket: &'a Ticket,
    pub reply: &'a AssistantMessage,
    /// `None` if the request never got as far as a model.
    pub status: Option<CostStatus>,
    /// Our name for it, or else the provider's.
    pub served_tier: Option<&'a str>,
    pub quota: &'a [QuotaWindow],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CostStatus {
    /// The provider said.
    Exact,
    /// From the provider's count of tokens and a list price.
    Estimated,
    /// Paid for by a plan or a commitment.
    Contract,
    Local,
    Unknown,
}

/// What a provider said of a request.
pub(crate) struct Statement<'a> {
    pub usage: Usage,
    pub long_cache_write: u64,
    pub billed: Option<f64>,
    pub served_tier: Option<&'a str>,
}

impl Ticket {
    /// If none of the prompt is found in the cache, and all of it is written there. `None` if there is no price.
    pub fn ceiling(&self, model: &Model, prompt_tokens: u64, output_tokens: u64) -> Option<Ceiling> {
        let factor = match Tariff::asked(model, self.tier) {
            _ if model.local || self.prepaid => return Some(Ceiling::default()),
            // A provider that is short of capacity serves the standard tier, at its price.
            Tariff::Times(factor) => factor.max(1.0),
            Tariff::Contract => 1.0,
            Tariff::Unknown => return None,
        };
        model.prices.as_ref()?;
        let as_input = model.cost(&Usage { input: prompt_tokens, output: 1, ..Usage::default() });
        let as_write = model.cost(&Usage { cache_write: prompt_tokens, ..Usage::default() }).cache_write;
        let long_write = if self.long_cache && as_write > 0.0 { LONG_WRITE * as_input.input } else { 0.0 };
        let prompt = factor * as_input.input.max(as_write).max(long_write);
        Some(Ceiling { prompt, output_token: factor * as_input.output, output_tokens })
    }

    /// How a request counts of which nothing was heard.
    pub fn unanswered(&self, model: &Model) -> CostStatus {
        self.price(model, &Statement { usage: Usage::default(), long_cache_write: 0, billed: None, served_tier: None })
            .1
    }

    pub(crate) fn price(&self, model: &Model, statement: &Statement<'_>) -> (Usage, CostStatus) {
        let tariff = match (statement.served_tier, Tariff::asked(model, self.tier)) {
            (Some(word), _) => Tariff::served(model, word).0,
            // Only the provider knows whether committed capacity was left.
            (None, Tariff::Contract) => Tariff::Unknown,
            (None, asked) => asked,
        };
        let listed = list_price(model, statement);
        let (cost, status) = match (statement.billed.filter(|dollars| *dollars >= 0.0), tariff) {
            _ if model.local => (Cost::default(), CostStatus::Local),
            _ if self.prepaid => (Cost::default(), CostStatus::Contract),
            (Some(total), _) => {
                let shares = if listed.total > 0.0 { listed.times(total / listed.total) } else { listed };
                (Cost { total, ..shares }, CostStatus::Exact)
            }
            (None, Tariff::Contract) => (Cost::default(), CostStatus::Contract),
            (None, Tariff::Times(factor)) if model.prices.is_some() && statement.usage.prompt_tokens() > 0 => {
                (listed.times(factor), CostStatus::Estimated)
            }
            (None, _) => (Cost::default(), CostStatus::Unknown),
        };
        let usage = Usage {
            total_tokens: statement.usage.context_tokens(),
            cost,
            contract_requests: (status == CostStatus::Contract).into(),
            unpriced_requests: (status == CostStatus::Unknown).into(),
            ..statement.usage
        };
        (usage, status)
    }
}

fn list_price(model: &Model, &Statement { usage, long_cache_write, .. }: &Statement<'_>) -> Cost {
    let mut cost = model.cost(&usage);
    let long = long_cache_write.min(usage.cache_write);
    if long > 0 {
        // A prompt of the same size, and so in the same price tier, with the long writes as its input.
        let cache_read = usage.input + usage.cache_read;
        let split = model.cost(&Usage { input: long, cache_read, cache_write: usage.cache_write - long, ..usage });
        cost.cache_write = split.cache_write + LONG_WRITE * split.input;
        cost.total = cost.input + cost.output + cost.cache_read + cost.cache_write;
    }
    cost
}
