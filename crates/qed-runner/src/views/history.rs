//! What a mission's jobs did, proved and said.

use qed_agent::{Body, Report};
use qed_mission::Ending;
use serde_json::{Value, json};

use super::{ago, headline, lapse};
use crate::journal::{Result, now};
use crate::{JobRecord, Journal, LogLine, Record};

pub fn attempts(journal: &Journal, id: &str, task: Option<&str>) -> Result<Report> {
    let jobs = jobs_of(journal, id, task)?;
    let row = |job: &JobRecord| {
        let (task, time) = (job.task.clone().unwrap_or_default(), lapse(job.ended.unwrap_or_else(now) - job.started));
        let ending = job.ending.as_ref().map_or("running".into(), |ending| headline(&ending.to_string()));
        [job.fence.to_string(), job.kind.clone(), task, job.owner.clone(), ago(job.started), time, ending]
    };
    let data = jobs.iter().map(|job| {
        let mut data = json!(job);
        data["model"] = json!(job.made.model);
        data
    });
    Ok(Report::table(
        ["fence", "job", "task", "worker", "started", "took", "ending"],
        jobs.iter().map(row),
        data.collect(),
    ))
}

/// Every receipt, oldest first. Those that name no task are for a merged tree.
pub fn evidence(journal: &Journal, id: &str, task: Option<&str>) -> Result<Report> {
    let describe = |JobRecord { fence, task, made, ending, .. }| {
        let Report { body: Body::Text(text), data } = made.receipt.filter(|_| ending != Some(Ending::Lost))? else {
            return None;
        };
        let title = task.as_ref().map_or("the merged tree".into(), |task| format!("task {task}"));
        Some((format!("{title}, fence {fence}\n{text}"), json!({"fence": fence, "task": task, "receipt": data})))
    };
    let (texts, data): (Vec<_>, Vec<_>) = jobs_of(journal, id, task)?.into_iter().filter_map(describe).unzip();
    Ok(Report::text(if texts.is_empty() { "No check has run.".into() } else { texts.join("\n\n") }, data.into()))
}

/// What the agents reported, which unlike evidence is only their word.
pub fn result(journal: &Journal, record: &Record, task: Option<&str>) -> Result<Report> {
    let mut shown = super::show(journal, record);
    let mut text = match &shown.body {
        Body::Text(facts) if task.is_none() => format!("```\n{facts}\n```\n"),
        _ => String::new(),
    };
    let mut tasks = shown.data["tasks"].as_array_mut().map(std::mem::take).unwrap_or_default();
    tasks.retain(|data| task.is_none_or(|id| data["id"] == id));
    for data in &mut tasks {
        let [id, state] = ["id", "state"].map(|key| data[key].as_str().unwrap_or_default().to_owned());
        let answer = journal.answer(&record.id, &id)?;
        text += &format!("\n## {id}: {state}\n\n{}\n", answer.trim());
        data["report"] = answer.into();
    }
    shown.data["tasks"] = Value::Array(tasks);
    Ok(Report { body: Body::Markdown(text.trim().to_owned()), ..shown })
}

pub fn log_line(line: &LogLine) -> String {
    let time =
        jiff::Timestamp::from_millisecond(line.at).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
    let task = line.task.as_ref().map(|task| format!("{task}: ")).unwrap_or_default();
    format!("{} {task}{}", time.strftime("%T"), line.text)
}

fn jobs_of(journal: &Journal, id: &str, task: Option<&str>) -> Result<Vec<JobRecord>> {
    let mut jobs = journal.jobs(id)?;
    jobs.retain(|job| task.is_none() || job.task.as_deref() == task);
    Ok(jobs)
}
