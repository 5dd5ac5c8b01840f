//! Finds the point at which a strategy's outcomes changed.
//!
//! It compares two accounts of a run of yes-or-no results: one rate throughout, or one before some point and another
//! after it. Each kind of task from each source or pack has rates of its own, so a change in the mix of work is no drift.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Outcome;

/// How much likelier the results must be with a change than without.
const ODDS: f64 = 150.0;
/// Outcomes on each side of a change.
const LEAST: usize = 5;
/// A smaller change of cost is not worth the evidence that it would void.
const COST_RATIO: f64 = 1.25;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub measure: Measure,
    /// The time of the first outcome after the change.
    pub since: i64,
    /// How many have come since.
    pub outcomes: usize,
    pub before: f64,
    pub after: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    Success,
    Cost,
}

/// The latest change in one strategy's `outcomes`, which are in order of time.
pub(crate) fn latest(outcomes: &[&Outcome]) -> Option<Drift> {
    let strata = strata(outcomes);
    let found = [of_success(outcomes, &strata), of_cost(outcomes, &strata)];
    let found = found.into_iter().flatten().min_by_key(|drift| drift.outcomes)?;
    latest(&outcomes[outcomes.len() - found.outcomes..]).or(Some(found))
}

fn of_success(outcomes: &[&Outcome], strata: &[usize]) -> Option<Drift> {
    let at = change(&Vec::from_iter(outcomes.iter().zip(strata).map(|(it, stratum)| Some((*stratum, it.verified)))))?;
    describe(outcomes, at, Measure::Success, |it| Some(u8::from(it.verified).into()))
}

/// The question put to each outcome is whether it cost more than is usual for its stratum.
fn of_cost(outcomes: &[&Outcome], strata: &[usize]) -> Option<Drift> {
    let costs = outcomes.iter().zip(strata).map(|(it, stratum)| Some((*stratum, it.cost.filter(|it| *it > 0.0)?.ln())));
    let mut totals = vec![(0.0, 0.0); strata.len()];
    for (stratum, cost) in costs.clone().flatten() {
        let (sum, count) = &mut totals[stratum];
        (*sum, *count) = (*sum + cost, *count + 1.0);
    }
    let is_dear = |(stratum, cost): (usize, f64)| (stratum, cost > totals[stratum].0 / totals[stratum].1);
    let at = change(&Vec::from_iter(costs.map(|cost| cost.map(is_dear))))?;
    let is_large = |drift: &Drift| drift.before.max(drift.after) >= COST_RATIO * drift.before.min(drift.after);
    describe(outcomes, at, Measure::Cost, |it| it.cost).filter(is_large)
}

/// For each outcome, the position of the first that is like it.
fn strata(outcomes: &[&Outcome]) -> Vec<usize> {
    let mut firsts = BTreeMap::new();
    let first = outcomes.iter().enumerate().map(|(at, it)| {
        let pack = it.scenario.as_deref().and_then(|scenario| scenario.split('/').next());
        *firsts.entry((it.source, it.kind, pack)).or_insert(at)
    });
    first.collect()
}

/// The likeliest point of change, if the odds favour one, taken over all points.
fn change(results: &[Option<(usize, bool)>]) -> Option<usize> {
    let total = results.len();
    let points = LEAST..=total.checked_sub(LEAST)?;
    let (before, after) = (log_chances(results.iter()), log_chances(results.iter().rev()));
    let odds: Vec<_> = points.map(|at| (at, (before[at] + after[total - at] - before[total]).exp())).collect();
    let (best, _) = odds.iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
    (odds.iter().map(|(_, odds)| odds).sum::<f64>() / odds.len() as f64 >= ODDS).then_some(*best)
}

/// The chance of each prefix under steady rates that are not known, by Laplace's rule of succession.
fn log_chances<'a>(results: impl ExactSizeIterator<Item = &'a Option<(usize, bool)>>) -> Vec<f64> {
    let (mut counts, mut sum, mut chances) = (vec![[1.0_f64; 2]; results.len()], 0.0, vec![0.0]);
    for result in results {
        if let Some((stratum, yes)) = *result {
            let counts = &mut counts[stratum];
            sum += (counts[usize::from(yes)] / (counts[0] + counts[1])).ln();
            counts[usize::from(yes)] += 1.0;
        }
        chances.push(sum);
    }
    chances
}

fn describe(outcomes: &[&Outcome], at: usize, measure: Measure, of: fn(&Outcome) -> Option<f64>) -> Option<Drift> {
    let mean = |side: &[&Outcome]| {
        let values: Vec<_> = side.iter().filter_map(|it| of(it)).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    };
    let (before, after) = outcomes.split_at(at);
    Some(Drift { measure, since: after[0].at, outcomes: after.len(), before: mean(before)?, after: mean(after)? })
}

impl Drift {
    pub fn is_for_the_worse(&self) -> bool {
        (self.after > self.before) == (self.measure == Measure::Cost)
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { before, after, outcomes, .. } = self;
        match self.measure {
            Measure::Success => write!(formatter, "success went from {:.0}% to {:.0}%", before * 100.0, after * 100.0),
            Measure::Cost => write!(formatter, "the cost of a try went from ${before:.4} to ${after:.4}"),
        }?;
        write!(formatter, " over the last {outcomes} outcomes")
    }
}
