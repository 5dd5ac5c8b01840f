//! Decisions and evidence, for people.

use qed_agent::{Body, Report};
use qed_routing::{Decision, Evidence, Features, Question, Saved};
use serde_json::{Value, json};

pub const NO_DATA: &str = "There are no outcomes yet, so plain rules decide. They come from missions, from live \
    evaluations, and from runs with --model auto and a check.";

pub fn announcement(Saved { decision, .. }: &Saved, id: Option<&str>) -> String {
    let Decision { route, reason, .. } = decision;
    let id = id.map(|id| format!(" {id}")).unwrap_or_default();
    format!("Route{id}: {}, within {} turns; {reason}", route.strategy, route.turns)
}

pub fn facts(Saved { decision, question }: &Saved, id: Option<&str>) -> [(&'static str, String); 8] {
    let (Features { kind, is_risky, names_files }, strategy) = (question.features, &decision.route.strategy);
    let traits =
        [(is_risky, ", risky"), (names_files, ", names files")].map(|(holds, name)| if holds { name } else { "" });
    [
        ("Decision", id.unwrap_or("not saved").to_owned()),
        ("Task", question.task.clone()),
        ("Kind", format!("{kind}{}", traits.concat())),
        ("Model", strategy.model.clone()),
        ("Topology", strategy.topology.to_string()),
        ("Retrieval", if strategy.retrieval { "on" } else { "off" }.to_owned()),
        ("Budget", format!("{} turns", decision.route.turns)),
        ("Why", decision.reason.clone()),
    ]
}

pub fn decision(saved: &Saved, id: Option<&str>) -> Report {
    let mut data = json!(saved.decision);
    (data["id"], data["task"], data["features"]) =
        (json!(id), json!(saved.question.task), json!(saved.question.features));
    Report::facts(facts(saved, id), data)
}

/// The best first.
pub fn ranking(question: &Question) -> Report {
    let mut ranked: Vec<_> = question.evidence.iter().map(|it| (it, question.objection(it))).collect();
    let cost = |evidence: &Evidence| evidence.cost_per_verified().unwrap_or(f64::INFINITY);
    ranked.sort_by(|(one, against_one), (other, against_other)| {
        let by_standing = against_one.is_some().cmp(&against_other.is_some());
        by_standing.then(cost(one).total_cmp(&cost(other))).then(other.rate.total_cmp(&one.rate))
    });
    let record = |(evidence, objection): &(&Evidence, Option<String>)| {
        let mut record = json!(evidence);
        (record["costPerVerified"], record["objection"]) = (json!(evidence.cost_per_verified()), json!(objection));
        record
    };
    let row = |(evidence, objection): &(&Evidence, Option<String>)| {
        let sources: Vec<_> = evidence.sources.iter().map(|(source, count)| format!("{count} {source}")).collect();
        let drift = evidence.drift.as_ref().map(|_| "drifted".to_owned());
        [
            evidence.strategy.to_string(),
            sources.join(", "),
            format!("{:.0}%", evidence.rate * 100.0),
            dollars(evidence.cost_per_verified()),
            Vec::from_iter(objection.clone().into_iter().chain(drift)).join("; "),
        ]
    };
    let data = ranked.iter().map(record).collect();
    match ranked.is_empty() {
        true => Report::text(NO_DATA, data),
        false => {
            Report::table(["strategy", "outcomes", "verified", "per verified", "note"], ranked.iter().map(row), data)
        }
    }
}

pub fn dollars(amount: Option<f64>) -> String {
    amount.map_or("-".into(), |amount| format!("${amount:.4}"))
}

pub fn blank_line() -> Report {
    Report { body: Body::Text(String::new()), data: Value::Null }
}
