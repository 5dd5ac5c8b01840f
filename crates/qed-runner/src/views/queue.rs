//! Who works on what, what waits, and why.

use std::cmp::Reverse;
use std::sync::Arc;

use qed_agent::Report;
use qed_mission::{Job, Node, Phase, TaskState};
use serde_json::json;

use super::ago;
use super::mission::{task_reason, task_state};
use crate::journal::Result;
use crate::{Host, Journal, Record, Worker};

/// The workers of a cluster take this long to learn of a new need, and to say that they meet it.
const ROLL_CALL_MS: i64 = 4000;

/// `afar` are those of a cluster.
pub fn workers(journal: &Journal, afar: Vec<Worker>) -> Result<Report> {
    let (records, mut crew) = (journal.survey()?, journal.crew.alive());
    crew.retain(|worker| worker.slots > 0 && afar.iter().all(|other| other.id != worker.id));
    let describe = |worker: Worker| {
        let own = jobs(&records).filter(|(_, job)| job.owner.as_ref() == Some(&worker.id));
        let own: Vec<_> = own.map(|(record, job)| format!("{}/{}", record.id, name(job))).collect();
        let Worker { id, pid, since, mission, labels, slots, .. } = worker;
        let slots = (slots < usize::MAX).then_some(slots);
        let data = json!({"id": id, "pid": pid, "since": since, "mission": mission, "labels": labels, "slots": slots, "jobs": own});
        ([id, ago(since), mission.unwrap_or("any".into()), labels.join(","), own.join(" ")], data)
    };
    let describe_host = |host: Host| {
        let (own, Worker { id, labels, slots, .. }) = (held_by(&host, &records), host.worker());
        let data = json!({"id": id, "host": host.address.destination, "labels": labels, "slots": slots, "jobs": own});
        ([id, "through ssh".into(), "any".into(), labels.join(","), own.join(" ")], data)
    };
    let (local, hosts) =
        (crew.into_iter().chain(afar).map(describe), journal.hosts.all().into_iter().map(describe_host));
    let (rows, data): (Vec<_>, Vec<_>) = local.chain(hosts).unzip();
    Ok(Report::table(["worker", "started", "missions", "labels", "jobs"], rows, data.into()))
}

/// How the last try to reach each host went, and its jobs.
pub fn hosts(journal: &Journal, hosts: &[Host]) -> Result<Report> {
    let records = journal.survey()?;
    let describe = |host @ Host { name, slots, tried_at, trouble, .. }: &Host| {
        let (own, state) = (held_by(host, &records), if trouble.is_some() { "failed" } else { "ready" });
        let data =
            json!({"name": name, "state": state, "triedAt": tried_at, "trouble": trouble, "slots": slots, "jobs": own});
        ([name.clone(), state.into(), ago(*tried_at), own.join(" "), trouble.clone().unwrap_or_default()], data)
    };
    let (rows, data): (Vec<_>, Vec<_>) = hosts.iter().map(describe).unzip();
    Ok(Report::table(["host", "state", "tried", "jobs", "why"], rows, data.into()))
}

fn held_by(host: &Host, records: &[Arc<Record>]) -> Vec<String> {
    host.jobs(records).map(|(record, job)| format!("{}/{}", record.id, name(job))).collect()
}

/// The workers that are alive, and the hosts that they can send jobs to.
pub(super) fn takers(journal: &Journal) -> Vec<Worker> {
    journal.crew.alive().into_iter().chain(journal.hosts.all().iter().map(Host::worker)).collect()
}

/// The jobs that wait for a worker, in the order in which they will be taken.
pub fn queue(journal: &Journal) -> Result<Report> {
    let (records, crew) = (journal.survey()?, takers(journal));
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
    let (mission, crew) = (&record.mission, takers(journal));
    let of_job = |job: &Job| match (Host::of(job), &job.owner) {
        (Some(host), _) => format!("the host {host} has it"),
        (_, Some(owner)) => format!("worker {owner} has it"),
        _ => why_unclaimed(record, job, &crew),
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
    let crew = waiting.peek().map(|_| takers(journal)).unwrap_or_default();
    let fits = |worker: &Worker, job| worker.slots > 0 && worker.serves(record) && worker.lacks(record, job).is_empty();
    let away = record.origin.away.as_deref();
    let is_news = |job: &Job| away.is_some() && (job.offered_at as i64) + ROLL_CALL_MS > crate::journal::now();
    let unfit = waiting.filter(|job| !is_news(job) && !crew.iter().any(|worker| fits(worker, job)));
    let reasons = unfit.map(|job| format!("{} waits: {}", name(job), why_unclaimed(record, job, &crew)));
    reasons.chain(away.and_then(|away| away.trouble.clone())).collect()
}

pub(crate) fn why_unclaimed(record: &Record, job: &Job, crew: &[Worker]) -> String {
    let lacking: Vec<_> = crew
        .iter()
        .filter(|worker| worker.slots > 0 && worker.serves(record))
        .map(|worker| (worker, worker.lacks(record, job)))
        .collect();
    let is_served = lacking.iter().any(|(worker, _)| !worker.is_host);
    match lacking.iter().find(|(_, lacks)| lacks.is_empty()) {
        Some((worker, _)) if !worker.is_host => return "it waits for a free worker".into(),
        Some((host, _)) if is_served => return format!("it waits for a free slot on a host such as {}", host.id),
        Some((host, _)) if !job.needs.is_empty() => return format!("no worker is running to send it to {}", host.id),
        _ => {}
    }
    let told: Vec<_> =
        lacking.iter().map(|(worker, lacks)| format!("{} lacks {}", worker.id, lacks.join(", "))).collect();
    match (is_served, job.needs.is_empty()) {
        (false, true) => "no worker is running".into(),
        (false, false) if told.is_empty() => format!("no worker is running; it needs {}", job.needs.join(", ")),
        (false, false) => format!("no worker is running, and no host fits: {}", told.join("; ")),
        (true, _) => format!("no worker fits: {}", told.join("; ")),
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
