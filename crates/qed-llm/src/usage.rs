//! Tokens and what they cost.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

/// Each token is counted once: `input` leaves out what was cached, and `output` includes reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    pub total_tokens: u64,
    /// Of the requests that have a price.
    #[serde(deserialize_with = "unless_null")]
    pub cost: Cost,
    #[serde(skip_serializing_if = "is_zero")]
    pub contract_requests: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub unpriced_requests: u64,
    /// The provider gave this count, so a zero is a true one.
    #[serde(skip)]
    pub reports_cache_reads: bool,
    #[serde(skip)]
    pub reports_cache_writes: bool,
}

fn unless_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cost, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// US dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cost {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub total: f64,
}

impl Cost {
    pub(crate) fn times(self, factor: f64) -> Self {
        let [input, output, cache_read, cache_write, total] =
            [self.input, self.output, self.cache_read, self.cache_write, self.total].map(|dollars| dollars * factor);
        Self { input, output, cache_read, cache_write, total }
    }
}

/// What some requests cost, told so that a cost which is not known never passes for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub dollars: f64,
    pub contract_requests: u64,
    pub unpriced_requests: u64,
}

impl Spend {
    /// `None` in place of a zero that would be untrue.
    pub fn known(&self) -> Option<f64> {
        (self.dollars > 0.0 || self.contract_requests + self.unpriced_requests == 0).then_some(self.dollars)
    }

    /// In words, unless there is nothing to tell.
    pub fn told(&self) -> Option<String> {
        (*self != Self::default()).then(|| self.to_string())
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.known().map(|dollars| match dollars {
            ..=0.0 => "$0".to_owned(),
            ..0.00005 => "<$0.0001".to_owned(),
            ..0.1 => format!("${dollars:.4}"),
            _ => format!("${dollars:.2}"),
        });
        let requests = |count: u64, kind| {
            (count > 0).then(|| format!("{count} request{} {kind}", if count == 1 { "" } else { "s" }))
        };
        let parts = [
            dollars,
            requests(self.contract_requests, "on a plan"),
            requests(self.unpriced_requests, "of unknown cost"),
        ];
        formatter.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(" + "))
    }
}

impl Usage {
    pub fn spend(&self) -> Spend {
        let Self { cost, contract_requests, unpriced_requests, .. } = *self;
        Spend { dollars: cost.total, contract_requests, unpriced_requests }
    }

    /// For qed's own JSON, where a cost that is not known is null. pi's formats need a number there.
    pub fn reported(&self) -> Value {
        let mut report = json!(self);
        if self.spend().known().is_none() {
            report["cost"] = Value::Null;
        }
        report
    }

    pub fn prompt_tokens(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    /// How much of the context window the request and its reply filled.
    pub fn context_tokens(&self) -> u64 {
        self.prompt_tokens() + self.output
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.reasoning += other.reasoning;
        self.total_tokens += other.total_tokens;
        self.contract_requests += other.contract_requests;
        self.unpriced_requests += other.unpriced_requests;
        self.cost.input += other.cost.input;
        self.cost.output += other.cost.output;
        self.cost.cache_read += other.cost.cache_read;
        self.cost.cache_write += other.cost.cache_write;
        self.cost.total += other.cost.total;
    }
}
