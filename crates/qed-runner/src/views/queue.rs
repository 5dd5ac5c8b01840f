//! Who works on what, what waits, and why.

use std::cmp::Reverse;
use std::sync::Arc;

use qed_agent::Report;
use qed_mission::{Job, Node, Phase, TaskState};
use serde_json::json;

use super::ago;
use super::mission::{task_reason, task_state};
use crate::journal::Result;
use crate::{Journal, Record, Worker};

pub fn workers(journal: &Journal) -> Result<Report> {
    let records = journal.survey()?;
    let describe = |worker: Worker| {
        let own = jobs(&records).filter(|(_, job)| job.owner.as_ref() == Some(&worker.id));
        let own: Vec<_> = own.map(|(record, job)| format!("{}/{}", record.id, name(job))).collect();
        let Worker { id, pid, since, mission, labels, slots, .. } = worker;
        let slots = (slots < usize::MAX).then_some(slots);
        let data = json!({"id": id, "pid": pid, "since": since, "mission": mission, "labels": labels, "slots": slots, "jobs": own});
        ([id, ago(since), mission.unwrap_or("any".into()), labels.join(","), own.join(" ")], data)
    };
    let (rows, data): (Vec<_>, Vec<_>) = journal.crew.alive().into_iter().map(describe).unzip();
    Ok(Report::table(["worker", "started", "missions", "labels", "jobs"], rows, data.into()))
}

/// The jobs that wait for a worker, in the order in which they will be taken.
pub fn queue(journal: &Journal) -> Result<Report> {
    let (records, crew) = (journal.survey()?, journal.crew.alive());
    let describe = |(record, job): (&Arc<Record>, &Job)| {
        let (priority, reason) = (record.mission.plan.priority, why_unclaimed(record, job, &crew));
        let data = json!({
            "mission": record.id, "job": job.work.kind(), "task": job.work.task(), "priority": priority, "needs": job.needs,
            "since": job.offered_at, "reason": reason,
        });
        ([record.id.clone(), name(job), priority.to_string(), ago(job.offered_at as i64), reason], data)
    };
    let (rows, data): (Vec<_>, Vec<_>) = unclaimed(&records).into_iter().map(describe).unzip();
    Ok(Report::table(["mission", "job", "priority", "queued", "why"], rows, data.into()))
}

pub fn assignments(journal: &Journal) -> Result<Report> {
    let records = journal.survey()?;
    let describe = |(record, job): (&Arc<Record>, &Job)| {
        let (id, owner) = (&record.id, job.owner.clone()?);
        let data = json!({"mission": id, "job": job.work.kind(), "task": job.work.task(), "fence": job.fence, "worker": owner});
        Some(([id.clone(), name(job), job.fence.to_string(), owner], data))
    };
    let (rows, data): (Vec<_>, Vec<_>) = jobs(&records).filter_map(describe).unzip();
    Ok(Report::table(["mission", "job", "fence", "worker"], rows, data.into()))
}

/// Why each task is where it is.
pub fn explain(journal: &Journal, record: &Record, task: Option<&str>) -> Report {
    let (mission, crew) = (&record.mission, journal.crew.alive());
    let of_job = |job: &Job| {
        job.owner.as_ref().map_or_else(|| why_unclaimed(record, job, &crew), |owner| format!("worker {owner} has it"))
    };
    let of_task = |node: &Node| {
        let is_awaited = |id: &&str| mission.task(id).is_some_and(|earlier| !earlier.is_settled());
        let awaited: Vec<_> = node.task.after.iter().map(String::as_str).filter(is_awaited).collect();
        let reason = match (&node.state, mission.jobs.values().find(|job| job.work.task() == Some(&node.task.id))) {
            (_, Some(job)) => of_job(job),
            (TaskState::Waiting, _) if !awaited.is_empty() => format!("it comes after {}", awaited.join(", ")),
            (TaskState::Waiting, _) if let Some(hold) = &mission.hold => hold.to_string(),
            (TaskState::Waiting, _) if mission.phase != Phase::Running => format!("the mission is {}", mission.phase),
            (TaskState::Waiting, _) => format!("the budget `fanOut` lets {} work at once", mission.fan_out()),
            (TaskState::Crowded, _) => "other tasks have reserved what is left of the budget".into(),
            (TaskState::Accepted, _) => "it waits its turn to be merged".into(),
            _ => task_reason(node).unwrap_or_default(),
        };
        [node.task.id.clone(), task_state(mission, node).into(), reason]
    };
    let own_jobs = mission.jobs.values().filter(|job| job.work.task().is_none());
    let own_jobs =
        own_jobs.map(|job| [name(job), if job.owner.is_some() { "running" } else { "queued" }.into(), of_job(job)]);
    let rows: Vec<_> =
        mission.tasks.iter().map(of_task).chain(own_jobs).filter(|row| task.is_none_or(|id| row[0] == id)).collect();
    let data =
        rows.iter().map(|[task, state, reason]| json!({"task": task, "state": state, "reason": reason})).collect();
    Report::table(["task", "state", "why"], rows, data)
}

/// Why each job waits that none of the workers could take.
pub fn unfit(journal: &Journal, record: &Record) -> Vec<String> {
    let mut waiting = record.mission.jobs.values().filter(|job| job.owner.is_none()).peekable();
    let crew = waiting.peek().map(|_| journal.crew.alive()).unwrap_or_default();
    let is_unfit =
        |job: &&Job| !crew.iter().any(|worker| worker.serves(record) && worker.lacks(record, job).is_empty());
    waiting.filter(is_unfit).map(|job| format!("{} waits: {}", name(job), why_unclaimed(record, job, &crew))).collect()
}

pub(crate) fn why_unclaimed(record: &Record, job: &Job, crew: &[Worker]) -> String {
    let lacking: Vec<_> =
        crew.iter().filter(|worker| worker.serves(record)).map(|worker| (worker, worker.lacks(record, job))).collect();
    if lacking.iter().any(|(_, lacks)| lacks.is_empty()) {
        return "it waits for a free worker".into();
    }
    let told: Vec<_> =
        lacking.iter().map(|(worker, lacks)| format!("{} lacks {}", worker.id, lacks.join(", "))).collect();
    match (told.is_empty(), job.needs.is_empty()) {
        (true, true) => "no worker is running".into(),
        (true, false) => format!("no worker is running; it needs {}", job.needs.join(", ")),
        (false, _) => format!("no worker fits: {}", told.join("; ")),
    }
}

/// By priority, and then by age.
pub(crate) fn unclaimed(records: &[Arc<Record>]) -> Vec<(&Arc<Record>, &Job)> {
    let mut jobs: Vec<_> = jobs(records).filter(|(_, job)| job.owner.is_none()).collect();
    jobs.sort_by_key(|(record, job)| {
        (Reverse(record.mission.plan.priority), job.offered_at, record.created, job.fence)
    });
    jobs
}

fn jobs(records: &[Arc<Record>]) -> impl Iterator<Item = (&Arc<Record>, &Job)> {
    records.iter().flat_map(|record| record.mission.jobs.values().map(move |job| (record, job)))
}

fn name(job: &Job) -> String {
    job.work.task().map_or_else(|| format!("({})", job.work.kind()), str::to_owned)
}
