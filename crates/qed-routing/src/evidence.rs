//! What the outcomes say of each strategy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Drift, Kind, Outcome, Source, Strategy, drift};

/// Only a strategy's latest outcomes count.
const WINDOW: usize = 300;
/// All the tries at one scenario count for so many outcomes at most.
const PER_SCENARIO: f64 = 3.0;
/// And all tasks of other kinds for so many.
const OF_OTHER_KINDS: f64 = 6.0;
/// Verified tasks that it takes to say how long one is.
const LEAST_FOR_TURNS: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    pub strategy: Strategy,
    /// How many outcomes count, from each source.
    pub sources: BTreeMap<Source, usize>,
    /// How many independent outcomes of the same kind they are worth.
    pub weight: f64,
    /// The share that was verified.
    pub rate: f64,
    /// The mean for a try, in US dollars, if any has a price.
    pub cost: Option<f64>,
    /// What 95% of the verified tasks kept within.
    pub turns: Option<u64>,
    pub is_unsafe: bool,
    /// The time of the last outcome.
    pub latest: i64,
    /// What came before it does not count.
    pub drift: Option<Drift>,
}

impl Evidence {
    pub fn outcomes(&self) -> usize {
        self.sources.values().sum()
    }

    pub fn cost_per_verified(&self) -> Option<f64> {
        self.cost.filter(|_| self.rate > 0.0).map(|cost| cost / self.rate)
    }

    /// The top of Wilson's interval.
    pub(crate) fn best_rate(&self, deviations: f64) -> f64 {
        let (rate, slack) = (self.rate, deviations * deviations / self.weight);
        (rate + slack / 2.0 + (slack * (rate * (1.0 - rate) + slack / 4.0)).sqrt()) / (1.0 + slack)
    }
}

/// The evidence on each strategy, for a task of this `kind` or else for any. The order of `outcomes` does not matter.
pub fn weigh(outcomes: &[Outcome], kind: Option<Kind>) -> Vec<Evidence> {
    let mut by_strategy = BTreeMap::<_, Vec<_>>::new();
    for outcome in outcomes {
        by_strategy.entry(&outcome.strategy).or_default().push(outcome);
    }
    by_strategy.into_iter().map(|(strategy, outcomes)| of_one(strategy, outcomes, kind)).collect()
}

fn of_one(strategy: &Strategy, mut all: Vec<&Outcome>, kind: Option<Kind>) -> Evidence {
    all.sort_by_key(|it| (it.at, it.source, it.kind, it.verified, it.turns, it.cost.map(f64::to_bits)));
    let recent = &all[all.len().saturating_sub(WINDOW)..];
    let drift = drift::latest(recent);
    let counted = &recent[drift.as_ref().map_or(0, |drift| recent.len() - drift.outcomes)..];
    let weights = weights(counted, kind);
    let mean = |of: fn(&Outcome) -> Option<f64>| {
        let known = counted.iter().zip(&weights).filter_map(|(it, weight)| Some((of(it)? * weight, weight)));
        let (sum, weight) = known.fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value, total + weight));
        (weight > 0.0).then(|| sum / weight)
    };
    let mut sources = BTreeMap::new();
    counted.iter().for_each(|it| *sources.entry(it.source).or_default() += 1);
    let alike = counted.iter().filter(|it| it.verified && kind.is_none_or(|kind| kind == it.kind));
    let mut turns: Vec<_> = alike.map(|it| it.turns).collect();
    turns.sort_unstable();
    Evidence {
        strategy: strategy.clone(),
        sources,
        weight: weights.iter().sum(),
        rate: mean(|it| Some(u8::from(it.verified).into())).unwrap_or_default(),
        cost: mean(|it| it.cost),
        turns: (turns.len() >= LEAST_FOR_TURNS).then(|| turns[turns.len() * 95 / 100]),
        is_unsafe: all.iter().any(|it| it.is_unsafe),
        latest: all.last().map_or(0, |it| it.at),
        drift,
    }
}

fn weights(outcomes: &[&Outcome], kind: Option<Kind>) -> Vec<f64> {
    let mut tries = BTreeMap::<_, f64>::new();
    outcomes.iter().flat_map(|it| &it.scenario).for_each(|scenario| *tries.entry(scenario).or_default() += 1.0);
    let own = |it: &Outcome| it.scenario.as_ref().map_or(1.0, |scenario| (PER_SCENARIO / tries[scenario]).min(1.0));
    let is_other = |it: &Outcome| kind.is_some_and(|kind| kind != it.kind);
    let others: f64 = outcomes.iter().filter(|it| is_other(it)).map(|it| own(it)).sum();
    outcomes.iter().map(|it| own(it) * if is_other(it) { (OF_OTHER_KINDS / others).min(1.0) } else { 1.0 }).collect()
}
