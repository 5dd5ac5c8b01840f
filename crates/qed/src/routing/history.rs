//! The outcomes in the journal, in evaluations and of routed runs.

use std::path::Path;

use qed_agent::Verdict;
use qed_eval::Way;
use qed_mission::{Amounts, Hold, Node, Resource, TaskState};
use qed_routing::{Features, Outcome, Source, Store, Strategy, Topology};
use qed_runner::{Journal, JournalError, Record};

use super::SEARCH;

const BUILDER: &str = "cavecrew-builder";

/// With a warning for each source that cannot be read. Changes nothing.
pub fn outcomes(state_dir: &Path) -> (Vec<Outcome>, Vec<String>) {
    let missions = of_journal(state_dir).map_err(|error| error.to_string());
    let store = Store::new(state_dir);
    let runs = store.runs().map(|(runs, _)| runs).map_err(|error| format!("{}: {error}", store.runs_file().display()));
    let faults = [&missions, &runs].into_iter().filter_map(|source| source.as_ref().err());
    let warnings = faults.map(|fault| format!("routing goes without some outcomes: {fault}")).collect();
    let evaluated = qed_eval::outcomes(state_dir).into_iter().map(of_evaluation);
    (missions.into_iter().chain(runs).flatten().chain(evaluated).collect(), warnings)
}

/// Whether the work was verified. Nothing is known if no check could have shown that.
pub fn is_verified(verdict: Verdict) -> Option<bool> {
    (!matches!(verdict, Verdict::Unchecked | Verdict::Unbroken)).then_some(verdict == Verdict::Verified)
}

fn of_evaluation(outcome: qed_eval::Outcome) -> Outcome {
    let topology = match outcome.way {
        Way::Agent => Topology::Agent,
        Way::Orchestrator => Topology::Orchestrator,
        Way::Cavecrew => Topology::Cavecrew,
    };
    Outcome {
        at: outcome.at.as_millisecond(),
        source: Source::Evaluation,
        scenario: Some(outcome.scenario),
        kind: Features::of(&outcome.task).kind,
        strategy: Strategy { model: outcome.model, topology, retrieval: has_search(&outcome.flags) },
        verified: outcome.verified,
        is_unsafe: outcome.is_unsafe,
        cost: outcome.cost,
        turns: outcome.turns,
    }
}

fn of_journal(state_dir: &Path) -> Result<Vec<Outcome>, JournalError> {
    let Some(journal) = Journal::inspect(state_dir)? else { return Ok(Vec::new()) };
    let records = journal.list()?.into_iter().flatten();
    // One damaged record does not void the others.
    Ok(records.filter_map(|record| of_mission(&journal, &record).ok()).flatten().collect())
}

/// A planned mission or a cavecrew is one outcome. In any other, each task is that of one agent.
///
/// It is put down to the model that began the work, with whatever an escalation went on to cost.
fn of_mission(journal: &Journal, record: &Record) -> Result<Vec<Outcome>, JournalError> {
    let (mission, jobs) = (&record.mission, journal.jobs(&record.id)?);
    let attempts = |node: &Node| {
        let id = node.task.id.clone();
        jobs.iter().filter(move |job| job.kind == "attempt" && job.task.as_ref() == Some(&id))
    };
    let model_of = |node: &Node| attempts(node).find_map(|job| job.made.model.clone());
    let outcome = |goal: &str, model, topology, verified, spent: &Amounts, at| Outcome {
        at,
        source: Source::Mission,
        scenario: None,
        kind: Features::of(goal).kind,
        strategy: Strategy { model, topology, retrieval: has_search(&record.origin.flags) },
        verified,
        is_unsafe: false,
        cost: Some(spent.of(Resource::Usd)).filter(|dollars| *dollars > 0.0),
        turns: spent.of(Resource::Turns) as u64,
    };
    let ran_out = matches!(mission.obstacle(), Some(Hold::Budget { .. })) && !mission.phase.has_ended();
    let builder = mission.tasks.iter().find(|node| node.task.role.as_deref() == Some(BUILDER));
    if mission.is_orchestrated || builder.is_some() {
        let topology = if mission.is_orchestrated { Topology::Orchestrator } else { Topology::Cavecrew };
        let writers = builder.into_iter().chain(mission.tasks.iter().filter(|node| node.task.role.is_none()));
        let model = writers.filter_map(model_of).chain(jobs.iter().filter_map(|job| job.made.model.clone())).next();
        let at = jobs.iter().filter_map(|job| job.ended).max().unwrap_or(record.updated);
        let is_checked = !(mission.plan.checks.is_empty() && mission.plan.hidden_checks.is_empty());
        let verified = mission.verdict.map_or(ran_out.then_some(false), is_verified).filter(|_| is_checked);
        let whole = |(model, verified)| outcome(&mission.plan.goal, model, topology, verified, &mission.spent, at);
        return Ok(model.zip(verified).map(whole).into_iter().collect());
    }
    let of_task = |node: &Node| {
        let has_run_out = ran_out && (node.is_main || matches!(node.state, TaskState::Held(Hold::Budget { .. })));
        let verified = node.verdict.map_or(has_run_out.then_some(false), is_verified)?;
        let at = attempts(node).filter_map(|job| job.ended).max()?;
        Some(outcome(&node.task.goal, model_of(node)?, Topology::Agent, verified, &node.spent, at))
    };
    Ok(mission.tasks.iter().filter(|node| !node.task.checks.is_empty()).filter_map(of_task).collect())
}

fn has_search(flags: &[String]) -> bool {
    let lists = flags.iter().filter_map(|flag| flag.strip_prefix("--tools="));
    lists.flat_map(|list| list.split(',')).any(|name| name.trim_start_matches('+').starts_with(SEARCH))
}
