//! The best routes of one moment, kept so that a person can hold routing to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Basis, Drift, Evidence, Kind, Question, Route, Topology};

/// A pinned route may cost so many times the best before that is a fault.
const TOLERANCE: f64 = 1.1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// For each kind of task, the best route in each topology, and the best of those first.
    pub routes: BTreeMap<Kind, Vec<Pin>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    #[serde(flatten)]
    pub route: Route,
    pub cost_per_verified: Option<f64>,
    /// If it was made after a drift, the time of its last outcome. More outcomes may move that drift's start a little.
    pub known_drift: Option<i64>,
}

impl Policy {
    /// `ask` gives the question for a kind of task. A kind that the evidence does not settle is left out.
    pub fn generate(ask: impl Fn(Kind) -> Question) -> Self {
        let routes = Kind::ALL.into_iter().map(|kind| (kind, pins(ask(kind))));
        Self { routes: routes.filter(|(_, pins)| !pins.is_empty()).collect() }
    }

    /// What the evidence now has against it, each with the kinds of task that it concerns.
    pub fn faults(&self, ask: impl Fn(Kind) -> Question) -> Vec<String> {
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for (kind, pinned) in &self.routes {
            let question = ask(*kind);
            let best = pins(question.clone());
            for pin in pinned {
                if let Some(fault) = pin.fault(&question, &best) {
                    faults.entry(format!("{}: {fault}", pin.route.strategy)).or_default().push(kind.to_string());
                }
            }
        }
        faults.into_iter().map(|(fault, kinds)| format!("{fault} ({})", kinds.join(", "))).collect()
    }
}

fn pins(question: Question) -> Vec<Pin> {
    let mut question = Question { may_try: false, policy: None, topologies: Topology::ALL.into(), ..question };
    let mut pins = Vec::new();
    while let Some(decision) = question.decide().filter(|it| it.basis == Basis::Evidence) {
        let evidence = question.evidence_on(&decision.route.strategy);
        let cost_per_verified = evidence.and_then(Evidence::cost_per_verified);
        let known_drift = evidence.and_then(|it| it.drift.as_ref().map(|_| it.latest));
        question.topologies.retain(|it| *it != decision.route.strategy.topology);
        pins.push(Pin { route: decision.route, cost_per_verified, known_drift });
    }
    pins
}

impl Pin {
    pub(crate) fn later_drift<'a>(&self, evidence: &'a Evidence) -> Option<&'a Drift> {
        evidence.drift.as_ref().filter(|drift| drift.is_for_the_worse() && Some(drift.since) > self.known_drift)
    }

    fn fault(&self, question: &Question, best: &[Self]) -> Option<String> {
        let strategy = &self.route.strategy;
        let Some(evidence) = question.evidence_on(strategy) else {
            return Some(question.bar(strategy).unwrap_or("it has no outcomes").into());
        };
        let beaten = || {
            let rival = best.iter().find(|it| it.route.strategy.topology == strategy.topology)?;
            let is_beaten = evidence.cost_per_verified()? > TOLERANCE * rival.cost_per_verified?;
            is_beaten.then(|| format!("{} now costs less for each verified task", rival.route.strategy))
        };
        question.objection(evidence).or_else(|| self.later_drift(evidence).map(Drift::to_string)).or_else(beaten)
    }
}
