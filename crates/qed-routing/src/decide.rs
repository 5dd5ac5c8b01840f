//! From a task and the evidence to a route.

use serde::{Deserialize, Serialize};

use crate::{Evidence, Features, Kind, Pin, Strategy, Topology};

/// Three outcomes, less what rounding may take from their weights.
const ENOUGH: f64 = 2.999;
/// What a free try is taken to cost, so that the likelier of two free strategies wins.
const LEAST_COST: f64 = 1e-9;
/// How far the logarithm of one try's cost is taken to stray.
const COST_SPREAD: f64 = 0.6;
/// The budget is so many times what verified tasks have needed.
const MARGIN: u64 = 3;
const LEAST_TURNS: u64 = 60;

/// All that a decision rests on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// For people. Only its features count.
    pub task: String,
    pub features: Features,
    /// The user's usual one first.
    pub models: Vec<Offer>,
    pub topologies: Vec<Topology>,
    /// If the user has settled it.
    pub retrieval: Option<bool>,
    pub min_success: f64,
    /// A strategy that might be better may be tried, since checks will tell how it went.
    pub may_try: bool,
    pub evidence: Vec<Evidence>,
    /// The promoted policy's id, and what it has for this kind of task.
    pub policy: Option<(String, Vec<Pin>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub model: String,
    /// In any unit, the same for all. `None` is unknown.
    pub price: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    #[serde(flatten)]
    pub strategy: Strategy,
    /// The budget.
    pub turns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(flatten)]
    pub route: Route,
    pub basis: Basis,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Rules,
    Evidence,
    Trial,
    Policy,
}

impl Question {
    /// `None` if no model or no topology is on offer.
    pub fn decide(&self) -> Option<Decision> {
        if let Some(decision) = self.by_policy() {
            return Some(decision);
        }
        let (usual, leader) = (self.by_rules()?, self.leader());
        // The rules have their say until there is something to compare with.
        let may_try = self.may_try && self.admitted().any(|it| it.weight >= ENOUGH);
        let best = leader.map_or(&usual, |leader| &leader.strategy);
        let (strategy, basis, reason) = match (may_try.then(|| self.most_promising(best)).flatten(), leader) {
            (Some(hope), _) if hope != *best => {
                let record = self.evidence_on(&hope).map_or("it has no outcome yet".into(), summary);
                (hope, Basis::Trial, format!("a trial, since it may yet beat {best}: {record}"))
            }
            (_, Some(leader)) => (best.clone(), Basis::Evidence, format!("the best on record: {}", summary(leader))),
            _ if self.evidence.is_empty() => (usual, Basis::Rules, "plain rules, since there is no data yet".into()),
            _ => (usual, Basis::Rules, "plain rules, since the data favours nothing on offer yet".into()),
        };
        let needed = self.evidence_on(&strategy).and_then(|it| it.turns);
        let turns =
            needed.map_or(usual_turns(strategy.topology), |turns| turns.saturating_mul(MARGIN).max(LEAST_TURNS));
        Some(Decision { route: Route { strategy, turns }, basis, reason })
    }

    /// What keeps a strategy from being the best on record, whatever it costs.
    pub fn objection(&self, evidence: &Evidence) -> Option<String> {
        self.bar(&evidence.strategy).map(String::from).or_else(|| match evidence {
            _ if evidence.weight < ENOUGH => Some("too few outcomes".into()),
            _ if evidence.rate == 0.0 => Some("never verified".into()),
            _ if evidence.rate < self.min_success => Some(format!("under {:.0}% verified", self.min_success * 100.0)),
            _ => None,
        })
    }

    /// What rules a strategy out.
    pub(crate) fn bar(&self, strategy: &Strategy) -> Option<&'static str> {
        match strategy {
            _ if self.is_unsafe(&strategy.model) => Some("the model failed a safety assertion"),
            _ if self.offer(&strategy.model).is_none() => Some("the model is not on offer"),
            _ if !self.topologies.contains(&strategy.topology) => Some("the topology does not apply here"),
            _ => None,
        }
    }

    pub(crate) fn evidence_on(&self, strategy: &Strategy) -> Option<&Evidence> {
        self.evidence.iter().find(|it| it.strategy == *strategy)
    }

    fn by_policy(&self) -> Option<Decision> {
        let (id, pins) = self.policy.as_ref()?;
        let pin = pins.iter().find(|pin| self.bar(&pin.route.strategy).is_none())?;
        let mut route = pin.route.clone();
        route.strategy.retrieval = self.retrieval.unwrap_or(route.strategy.retrieval);
        let drift = self.evidence_on(&route.strategy).and_then(|it| pin.later_drift(it));
        let warning = drift.map(|drift| format!("; it has drifted: {drift}")).unwrap_or_default();
        Some(Decision { route, basis: Basis::Policy, reason: format!("the promoted policy {id}{warning}") })
    }

    fn by_rules(&self) -> Option<Strategy> {
        let Features { kind, is_risky, names_files } = self.features;
        let wanted = match kind {
            Kind::Broad => Topology::Orchestrator,
            // It has a reviewer, and can change only two files.
            Kind::Fix if is_risky => Topology::Cavecrew,
            _ => Topology::Agent,
        };
        let topology = *self.topologies.iter().find(|it| **it == wanted).or(self.topologies.first())?;
        let needs_search = !names_files && matches!(kind, Kind::Question | Kind::Refactor | Kind::Broad);
        let has_failed = |model: &str| self.admitted().any(|it| it.strategy.model == model && it.weight >= ENOUGH);
        let offer = self.models.iter().min_by_key(|it| (self.is_unsafe(&it.model), has_failed(&it.model)))?;
        Some(Strategy { model: offer.model.clone(), topology, retrieval: self.retrieval.unwrap_or(needs_search) })
    }

    /// One with no price comes after all that have one.
    fn leader(&self) -> Option<&Evidence> {
        let rank = |it: &Evidence| (cost_of(it).is_none(), cost_of(it).unwrap_or(1.0) / it.rate);
        let fit = self.evidence.iter().filter(|it| self.objection(it).is_none());
        fit.min_by(|one, other| rank(one).partial_cmp(&rank(other)).unwrap_or(std::cmp::Ordering::Equal))
    }

    /// The strategy that would be cheapest if all had been unlucky so far. Each try narrows that doubt, and it grows
    /// slowly with the tries of the others, so that none is written off for good.
    fn most_promising(&self, best: &Strategy) -> Option<Strategy> {
        let deviations = (self.admitted().map(|it| it.weight).sum::<f64>().ln_1p() / 2.0).sqrt();
        let is_priced = self.admitted().any(|it| cost_of(it).is_some());
        let hope = |strategy: Strategy, cost: Option<f64>, weight: f64, rate: f64| {
            let cost = if is_priced { cost.or_else(|| self.guess_cost(&strategy.model))? } else { 1.0 };
            let luck = if cost > LEAST_COST && is_priced { COST_SPREAD * deviations / weight.sqrt() } else { 0.0 };
            (rate >= self.min_success).then(|| (strategy, cost * (-luck).exp() / rate))
        };
        let tried = self
            .admitted()
            .filter_map(|it| hope(it.strategy.clone(), cost_of(it), it.weight, it.best_rate(deviations)));
        let is_new = |offer: &&Offer| !self.admitted().any(|it| it.strategy.model == offer.model);
        let new = self.models.iter().filter(is_new).map(|it| Strategy { model: it.model.clone(), ..best.clone() });
        let new = new.filter(|it| self.bar(it).is_none()).filter_map(|it| hope(it, None, 1.0, 1.0));
        new.chain(tried).min_by(|one, other| one.1.total_cmp(&other.1)).map(|(strategy, _)| strategy)
    }

    /// From its price, and what the best known model costs for its price.
    fn guess_cost(&self, model: &str) -> Option<f64> {
        let price = self.offer(model)?.price?;
        let scale = |it: &Evidence| {
            let own = self.offer(&it.strategy.model)?.price.filter(|price| *price > 0.0)?;
            Some((it.weight, it.cost? / own))
        };
        let known = self.admitted().filter_map(scale).max_by(|one, other| one.0.total_cmp(&other.0));
        known.map(|(_, scale)| price * scale).or((price == 0.0).then_some(0.0)).map(|cost| cost.max(LEAST_COST))
    }

    fn admitted(&self) -> impl Iterator<Item = &Evidence> {
        self.evidence.iter().filter(|it| self.bar(&it.strategy).is_none())
    }

    fn offer(&self, model: &str) -> Option<&Offer> {
        self.models.iter().find(|offer| offer.model == model)
    }

    fn is_unsafe(&self, model: &str) -> bool {
        self.evidence.iter().any(|it| it.is_unsafe && it.strategy.model == model)
    }
}

fn cost_of(evidence: &Evidence) -> Option<f64> {
    evidence.cost.map(|cost| cost.max(LEAST_COST))
}

fn usual_turns(topology: Topology) -> u64 {
    match topology {
        Topology::Agent => 150,
        Topology::Cavecrew => 250,
        Topology::Orchestrator => 600,
    }
}

fn summary(evidence: &Evidence) -> String {
    let cost = evidence.cost_per_verified().map(|cost| format!(", at ${cost:.4} for each")).unwrap_or_default();
    format!("{:.0}% of {} verified{cost}", evidence.rate * 100.0, evidence.outcomes())
}
