//! How missions stand.

use qed_agent::Report;
use qed_mission::{Hold, Mission, Node, Phase, Resource, TaskState, Work};
use serde_json::{Value, json};

use super::{ago, amount, headline, spend};
use crate::journal::Result;
use crate::{Journal, Record, Worker};

/// A mission's state as it is told. One that no living process serves is not called running.
pub struct Standing {
    pub state: Phase,
    pub reason: Option<String>,
}

impl Standing {
    pub fn of(record: &Record, crew: &[Worker]) -> Self {
        let mission = &record.mission;
        match mission.phase {
            Phase::Running if let Some(away) = &record.origin.away => {
                let is_followed = crew.iter().any(|worker| worker.serves(record));
                let behind = away.trouble.as_deref().or((!is_followed).then_some("nothing here follows it"));
                Self {
                    state: Phase::Running,
                    reason: behind.map(|why| format!("it is on a cluster, and this may be behind: {why}")),
                }
            }
            Phase::Running if !crew.iter().any(|worker| worker.serves(record)) => {
                Self { state: Phase::Held, reason: Some("no process is working on it".into()) }
            }
            Phase::Held => Self { state: Phase::Held, reason: mission.obstacle().map(Hold::to_string) },
            Phase::Draft => {
                Self { state: Phase::Draft, reason: Some("nothing runs until a person has signed it".into()) }
            }
            state => Self { state, reason: mission.reason.clone() },
        }
    }

    /// Whether there is anything to wait for.
    pub fn is_moving(journal: &Journal, record: &Record) -> bool {
        record.is_open() && journal.crew.alive().iter().any(|worker| worker.serves(record))
    }

    /// The command that a person would want next.
    pub fn next_step(&self, record: &Record) -> Option<String> {
        let Record { id, mission, .. } = record;
        Some(match (self.state, mission.obstacle()) {
            (Phase::Held, Some(Hold::Budget { resource, task })) => {
                let is_capped =
                    mission.caps.cap(*resource).is_some_and(|cap| mission.budget().cap(*resource) == Some(cap));
                match task {
                    Some(task) => format!("qed mission resume {id} --task {task} --budget {resource}=N"),
                    None if is_capped => {
                        format!("raise the operator's cap (see `qed governance policy`), then: qed mission resume {id}")
                    }
                    None => format!("qed mission resume {id} --budget {resource}=N"),
                }
            }
            (Phase::Held, None) => format!("qed mission run {id}, or qed worker run"),
            (Phase::Draft, _) => format!("qed mission sign {id}"),
            (Phase::Review, _) => format!("read `git diff --cached`, then: qed mission accept {id} (or discard)"),
            (Phase::Done, _) if mission.review.accepted.is_some() => return None,
            (Phase::Ready, _) => format!("qed mission run {id}"),
            (Phase::Held | Phase::Failed | Phase::Cancelled, _) => format!("qed mission resume {id}"),
            (Phase::Done, _) if mission.base == mission.head => return None,
            (Phase::Done, _) if mission.status().exit_code() == 0 => format!("qed mission apply {id}"),
            (Phase::Done, _) => format!("qed mission diff {id}"),
            (Phase::Running, _) => format!("qed mission tree {id} --follow"),
        })
    }
}

pub(super) fn task_state(mission: &Mission, node: &Node) -> &'static str {
    let is_own = |work: &Work| work.task() == Some(&node.task.id);
    let is_claimed = || mission.jobs.values().any(|job| is_own(&job.work) && job.owner.is_some());
    match node.state {
        TaskState::Working if is_claimed() => "running",
        TaskState::Working => "queued",
        TaskState::Accepted if node.is_rival => "finished",
        TaskState::Accepted | TaskState::Merging => "merging",
        TaskState::Held(_) => "held",
        TaskState::Done => "done",
        TaskState::Failed => "failed",
        TaskState::Dropped => "dropped",
        _ if mission.phase == Phase::Cancelled => "cancelled",
        _ if mission.phase == Phase::Failed => "skipped",
        TaskState::Waiting | TaskState::Crowded => "waiting",
    }
}

pub(super) fn task_reason(node: &Node) -> Option<String> {
    match &node.state {
        TaskState::Held(hold) => Some(hold.to_string()),
        _ => node.reason.clone().or(node.setback.as_ref().map(|setback| setback.reason.clone())),
    }
}

fn summary(record: &Record, standing: &Standing) -> Value {
    let Record { id, mission, .. } = record;
    let commit = |hash: &String| (!hash.is_empty()).then(|| hash.clone());
    json!({
        "id": id, "goal": mission.plan.goal, "state": standing.state, "verdict": mission.verdict, "reason": standing.reason,
        "repository": record.origin.repository, "branch": commit(&mission.head).map(|_| record.branch()),
        "base": commit(&mission.base), "head": commit(&mission.head), "priority": mission.plan.priority,
        "budget": mission.budget(), "spent": mission.spent, "created": record.created, "updated": record.updated,
    })
}

fn progress(mission: &Mission) -> String {
    let count =
        |is_counted: fn(&TaskState) -> bool| mission.tasks.iter().filter(|node| is_counted(&node.state)).count();
    format!("{}/{}", count(|state| *state == TaskState::Done), count(|state| *state != TaskState::Dropped))
}

pub fn list(journal: &Journal) -> Result<Report> {
    journal.survey()?;
    let crew = journal.crew.alive();
    let describe = |listed: crate::Listed| match listed {
        Ok(record) => {
            let (mission, standing) = (&record.mission, Standing::of(&record, &crew));
            let verdict = mission.verdict.map(|verdict| verdict.to_string()).unwrap_or_default();
            let (cost, goal) = (spend(&mission.spent).told().unwrap_or_default(), headline(&mission.plan.goal));
            let row = [
                record.id.clone(),
                standing.state.to_string(),
                verdict,
                progress(mission),
                cost,
                ago(record.updated),
                goal,
            ];
            (row, summary(&record, &standing))
        }
        Err((id, fault)) => {
            let data = json!({"id": id, "state": "corrupt", "verdict": null, "reason": fault});
            ([id, "corrupt".into(), String::new(), String::new(), String::new(), String::new(), fault], data)
        }
    };
    let (rows, data): (Vec<_>, Vec<_>) = journal.list()?.into_iter().map(describe).unzip();
    if rows.is_empty() {
        return Ok(Report::text("There are no missions. `qed mission create FILE` makes one.", json!([])));
    }
    Ok(Report::table(["id", "state", "verdict", "tasks", "cost", "changed", "goal"], rows, data.into()))
}

pub fn show(journal: &Journal, record: &Record) -> Report {
    let (mission, standing) = (&record.mission, Standing::of(record, &journal.crew.alive()));
    let task = |node: &Node| {
        let existing = |path: std::path::PathBuf| path.exists().then_some(path);
        let Node { task, .. } = node;
        json!({
            "id": task.id, "goal": task.goal, "state": task_state(mission, node), "verdict": node.verdict,
            "reason": task_reason(node), "after": task.after, "checks": task.checks, "scope": task.scope, "needs": task.needs,
            "role": task.role, "optional": task.optional, "escalated": node.is_escalated, "retries": node.retries,
            "budget": task.budget, "spent": node.spent, "commit": node.commit,
            "session": existing(journal.places.session(&record.id, &task.id)),
            "worktree": existing(journal.places.worktree(&record.id, &task.id)),
        })
    };
    let mut data = summary(record, &standing);
    data["gates"] = json!(mission.plan.gates);
    data["contractHash"] = json!(mission.contract.as_ref().map(|_| mission.contract_hash()));
    data["signature"] = json!(mission.signature);
    data["closed"] = json!(mission.review.closed);
    data["checks"] = json!(mission.plan.checks);
    data["tasks"] = mission.tasks.iter().map(task).collect();

    let budget = mission.budget();
    let used = mission.spent.iter().filter(|(resource, spent)| {
        *spent >= 0.05 || budget.cap(*resource).is_some() || *resource == Resource::Usd && *spent > 0.0
    });
    let used = used.map(|(resource, spent)| {
        let cap = budget.cap(resource).map(|cap| format!(" of {}", amount(resource, cap))).unwrap_or_default();
        format!("{resource} {}{cap}", amount(resource, spent))
    });
    let facts = [
        ("verdict", mission.verdict.map(|verdict| format!("{verdict}: {}", verdict.meaning()))),
        ("mission", Some(format!("{}, {}", record.id, standing.state))),
        ("because", standing.reason.clone()),
        ("review", mission.review.closed.map(|closing| format!("{closing:?}").to_lowercase())),
        ("goal", Some(headline(&mission.plan.goal))),
        ("tasks", Some(format!("{} done", progress(mission)))),
        ("branch", (!mission.head.is_empty()).then(|| format!("{} at {:.12}", record.branch(), mission.head))),
        ("spent", used.reduce(|all, next| format!("{all}, {next}"))),
        ("next", standing.next_step(record)),
    ];
    Report::facts(facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))), data)
}

/// Each budget of each mission.
pub fn status(records: &[std::sync::Arc<Record>]) -> Report {
    let budgets = records.iter().flat_map(|record| Resource::ALL.map(|resource| (record, resource)));
    let describe = |(record, resource): (&std::sync::Arc<Record>, Resource)| {
        let mission = &record.mission;
        let (cap, spent, reserved) =
            (mission.budget().cap(resource), mission.spent.of(resource), mission.held(resource, None));
        let [told_spent, told_reserved] = [spent, reserved].map(|it| amount(resource, it));
        let row = [
            record.id.clone(),
            resource.to_string(),
            told_spent,
            told_reserved,
            cap.map_or("-".into(), |cap| amount(resource, cap)),
        ];
        let data = json!({"mission": record.id, "budget": resource, "spent": spent, "reserved": reserved, "cap": cap});
        (cap.is_some() || spent + reserved > 0.0).then_some((row, data))
    };
    let (rows, data): (Vec<_>, Vec<_>) = budgets.filter_map(describe).unzip();
    Report::table(["mission", "budget", "spent", "reserved", "cap"], rows, data.into())
}
