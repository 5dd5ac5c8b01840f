//! Sums of the ledger's lines.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use jiff::civil::Date;
use qed_llm::{CostStatus, Spend};
use serde::Serialize;
use serde_json::{Value, json};

use crate::ledger::Line;

/// Each request is of one of the five kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Total {
    /// US dollars for the requests that have a price.
    pub cost: f64,
    pub requests: u64,
    pub exact_requests: u64,
    pub estimated_requests: u64,
    pub contract_requests: u64,
    pub local_requests: u64,
    pub unpriced_requests: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
}

impl Total {
    pub fn tokens(&self) -> u64 {
        let kinds = [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
        kinds.into_iter().fold(0, u64::saturating_add)
    }

    pub fn spend(&self) -> Spend {
        let Self { cost, contract_requests, unpriced_requests, .. } = *self;
        Spend { dollars: cost, contract_requests, unpriced_requests }
    }

    /// Follows `labels`. The cost is null where a zero would be untrue.
    pub(crate) fn record(&self, mut labels: Value) -> Value {
        if let (Some(record), Value::Object(fields)) = (labels.as_object_mut(), json!(self)) {
            record.extend(fields);
        }
        labels["cost"] = self.spend().known().into();
        labels
    }

    fn of(line: &Line<'_>) -> Self {
        let one_if = |status| u64::from(line.cost_status == status);
        Self {
            cost: line.cost.unwrap_or(0.0),
            requests: 1,
            exact_requests: one_if(CostStatus::Exact),
            estimated_requests: one_if(CostStatus::Estimated),
            contract_requests: one_if(CostStatus::Contract),
            local_requests: one_if(CostStatus::Local),
            unpriced_requests: one_if(CostStatus::Unknown),
            input_tokens: line.input,
            output_tokens: line.output,
            cache_read_tokens: line.cache_read,
            cache_write_tokens: line.cache_write,
        }
    }
}

impl AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        self.cost += other.cost;
        self.requests += other.requests;
        self.exact_requests += other.exact_requests;
        self.estimated_requests += other.estimated_requests;
        self.contract_requests += other.contract_requests;
        self.local_requests += other.local_requests;
        self.unpriced_requests += other.unpriced_requests;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub total: Total,
    pub subagents: Total,
    pub days: BTreeMap<Date, Total>,
    /// By provider, and then by model.
    pub models: BTreeMap<String, BTreeMap<String, Total>>,
    /// Torn, or written by a later version.
    pub unreadable_lines: u64,
}

impl Summary {
    pub fn add(&mut self, line: &Line<'_>, day: Date) {
        let total = Total::of(line);
        self.total += total;
        if qed_session::Session::root_id(&line.session) != line.session {
            self.subagents += total;
        }
        *self.days.entry(day).or_default() += total;
        match self.models.get_mut(&*line.provider).and_then(|models| models.get_mut(&*line.model)) {
            Some(known) => *known += total,
            None => *self.model(&line.provider, &line.model) += total,
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.subagents += other.subagents;
        self.unreadable_lines += other.unreadable_lines;
        other.days.iter().for_each(|(day, total)| *self.days.entry(*day).or_default() += *total);
        other.by_model().for_each(|(provider, model, total)| *self.model(provider, model) += *total);
    }

    pub fn by_model(&self) -> impl Iterator<Item = (&String, &String, &Total)> {
        self.models.iter().flat_map(|(provider, models)| models.iter().map(move |(id, total)| (provider, id, total)))
    }

    fn model(&mut self, provider: &str, model: &str) -> &mut Total {
        self.models.entry(provider.to_owned()).or_default().entry(model.to_owned()).or_default()
    }
}
