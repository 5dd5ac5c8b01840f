//! A mission's graph, as it changes.

use std::collections::HashMap;

use qed_agent::{Board, BoardRow, Mark, Verdict};
use qed_mission::{Job, Node, Phase, Resource};

use super::mission::{Standing, task_reason, task_state};
use super::queue::{takers, why_unclaimed};
use super::{headline, spend};
use crate::journal::{Result, now};
use crate::{Journal, LogLine, Record};

/// Follows one mission's log.
#[derive(Default)]
pub struct Watch {
    after: i64,
    /// The last line of each task, and of the mission itself.
    latest: HashMap<Option<String>, String>,
}

impl Watch {
    /// The lines that are new since the last call.
    pub fn news(&mut self, journal: &Journal, id: &str) -> Result<Vec<LogLine>> {
        let lines = journal.log(id, self.after)?;
        self.after = lines.last().map_or(self.after, |line| line.id);
        self.latest.extend(lines.iter().map(|line| (line.task.clone(), line.text.clone())));
        Ok(lines)
    }

    pub fn board(&self, journal: &Journal, record: &Record) -> Board {
        let (mission, crew) = (&record.mission, takers(journal));
        let detail = |job: &Job| match job.owner {
            Some(_) => self.latest.get(&job.work.task().map(str::to_owned)).cloned(),
            None => Some(why_unclaimed(record, job, &crew)),
        };
        let of_task = |node: &Node| {
            let state = task_state(mission, node);
            let mark = match state {
                "running" | "merging" => Mark::Working,
                "held" => Mark::Held,
                "failed" => Mark::Failed,
                "done" => Mark::Done,
                _ => Mark::Waiting,
            };
            let job = mission.jobs.values().find(|job| job.work.task() == Some(&node.task.id));
            let unaccounted = if mark == Mark::Working { (now() - record.updated).max(0) as u64 } else { 0 };
            BoardRow {
                label: node.task.id.clone(),
                after: node.task.after.clone(),
                mark,
                state: node.verdict.filter(|_| mark == Mark::Done).map_or(state.into(), |verdict| verdict.to_string()),
                detail: job.and_then(detail).or_else(|| task_reason(node)).unwrap_or_default(),
                elapsed_ms: (node.spent.of(Resource::Minutes) * 60_000.0) as u64 + unaccounted,
                spend: spend(&node.spent),
            }
        };
        let of_mission = |job: &Job| BoardRow {
            label: format!("({})", job.work.kind()),
            mark: if job.owner.is_some() { Mark::Working } else { Mark::Waiting },
            state: if job.owner.is_some() { "running" } else { "queued" }.into(),
            detail: detail(job).unwrap_or_default(),
            elapsed_ms: (now() as u64).saturating_sub(job.offered_at),
            ..BoardRow::default()
        };
        let own_jobs = mission.jobs.values().filter(|job| job.work.task().is_none());
        Board {
            id: record.id.clone(),
            title: headline(&mission.plan.goal),
            rows: mission.tasks.iter().map(of_task).chain(own_jobs.map(of_mission)).collect(),
            is_final: !record.is_open(),
        }
    }
}

/// A row for each mission. Those that need a person are marked as held.
pub fn missions_at_a_glance(journal: &Journal) -> Result<Vec<BoardRow>> {
    journal.survey()?;
    let crew = journal.crew.alive();
    let describe = |listed: crate::Listed| match listed {
        Ok(record) => {
            let (mission, Standing { state, reason }) = (&record.mission, Standing::of(&record, &crew));
            let mark = match state {
                _ if mission.verdict == Some(Verdict::NeedsReview) => Mark::Held,
                Phase::Running => Mark::Working,
                Phase::Ready => Mark::Waiting,
                Phase::Done => Mark::Done,
                Phase::Failed | Phase::Cancelled => Mark::Failed,
                _ => Mark::Held,
            };
            let goal = headline(&mission.plan.goal);
            BoardRow {
                label: record.id.clone(),
                mark,
                state: mission.verdict.filter(|_| state == Phase::Done).map_or(state.to_string(), |it| it.to_string()),
                detail: reason.map_or_else(|| goal.clone(), |reason| format!("{goal}: {}", headline(&reason))),
                spend: spend(&mission.spent),
                ..BoardRow::default()
            }
        }
        Err((label, detail)) => {
            BoardRow { label, mark: Mark::Held, state: "corrupt".into(), detail, ..BoardRow::default() }
        }
    };
    Ok(journal.list()?.into_iter().map(describe).collect())
}
