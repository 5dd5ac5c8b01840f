//! Missions whose jobs are done on other hosts.

use std::collections::BTreeMap;

use qed_mission::{Ending, Event, Fence, Mission, Phase, Refusal};
use rusqlite::{Connection, params};

use super::{Journal, Origin, Record, Result, Sync, Yield, history, now, to_json};
use crate::Places;
use crate::cluster::{Away, Happening};
use crate::errand::Parcel;

impl Journal {
    /// Takes in the excerpt of another journal's mission, with the reports that its job needs.
    pub(crate) fn host(
        &self,
        id: &str,
        origin: &Origin,
        excerpt: &Mission,
        reports: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.write(Sync::Later, |db| {
            let mission = params![id, now(), to_json(origin)?, to_json(excerpt)?];
            db.execute("INSERT INTO missions VALUES (?1, ?2, ?2, 0, TRUE, ?3, ?4)", mission)?;
            let mut insert = db.prepare("INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, '', 0, NULL, NULL, ?5)")?;
            for job in excerpt.jobs.values() {
                insert.execute(params![id, job.fence as i64, job.work.kind(), job.work.task(), None::<String>])?;
            }
            // Below zero, where no job's fence is.
            for (number, (task, answer)) in (1..).zip(reports) {
                let made = to_json(&Yield { answer: answer.clone(), ..Yield::default() })?;
                insert.execute(params![id, -number, "attempt", task, made])?;
            }
            Ok(())
        })
    }

    /// Leaves a running mission to a cluster. Returns `false`, and does not, while a process here has one of its jobs.
    pub fn depart(&self, id: &str, away: Away) -> Result<bool> {
        self.change(id, Sync::Now, |db, Record { origin, mission, .. }| {
            if origin.away.is_none() && mission.jobs.values().all(|job| job.owner.is_none()) {
                history::say(
                    db,
                    id,
                    None,
                    &format!("moved to {}", away.cluster.address.as_deref().unwrap_or_default()),
                )?;
                origin.away = Some(away.into());
            }
            Ok(origin.away.is_some())
        })
    }

    /// The journal has the mission again, and does what the cluster has not heard of.
    ///
    /// If it was `cut_short`, for that reason, it is held, and each job is charged all that it had borrowed.
    pub fn come_home(&self, id: &str, cut_short: Option<&str>) -> Result<()> {
        self.change(id, Sync::Now, |db, record| {
            let Some(away) = record.origin.away.take() else { return Ok(()) };
            let at = record.updated as u64;
            away.outbox.into_iter().for_each(|event| drop(record.mission.step(at, event)));
            let Some(reason) = cut_short else { return Ok(()) };
            history::say(db, id, None, reason)?;
            let _ = record.mission.step(at, Event::Pause);
            for fence in Vec::from_iter(record.mission.jobs.keys().copied()) {
                let lost = Event::Ended { fence, ending: Ending::Lost };
                history::note(db, record, &lost, None)?;
                record.mission.step(at, lost)?;
            }
            Ok(())
        })
    }

    /// Changes a mission that is away. One that is back is left alone.
    pub fn mirror(&self, id: &str, work: impl FnOnce(&mut Away, &mut Mission)) -> Result<()> {
        self.change(id, Sync::Later, |_, Record { origin, mission, .. }| {
            if let Some(away) = &mut origin.away {
                work(away, mission);
            }
            Ok(())
        })
    }

    pub fn report_on_cluster(&self, id: &str, trouble: Option<String>) -> Result<()> {
        self.mirror(id, |away, _| (away.trouble, away.reports) = (trouble, away.reports + 1))
    }

    /// Takes in those of a job's lines that are new. `after` lines came before them.
    pub fn mirror_log(&self, id: &str, fence: Fence, task: Option<&str>, after: usize, lines: &[String]) -> Result<()> {
        let (record, end) = (self.get(id)?, after + lines.len());
        let had = record.origin.away.as_ref().and_then(|away| away.lines.get(&fence)?.last()).map_or(0, |it| it.end);
        if end <= had {
            return Ok(());
        }
        self.change(id, Sync::Later, |db, record| {
            let Some(away) = &mut record.origin.away else { return Ok(()) };
            let ranges = away.lines.entry(fence).or_default();
            match ranges.last_mut() {
                Some(last) if after <= had => last.end = end,
                _ => ranges.push(after..end),
            }
            lines.iter().skip(had.saturating_sub(after)).try_for_each(|line| history::say(db, id, task, line))
        })
    }

    /// Takes in the next happening. Its parcel must be in the mission's repository by now.
    pub async fn mirror_happening(&self, record: &Record, happening: &Happening) -> Result<()> {
        let (id, mut parcel) = (&record.id, None);
        if let Happening::Ended { fence, work, parcel: Some(commit), .. } = happening {
            let read = parcel.insert(Parcel::read(&record.repository()?, commit).await?);
            self.unpack(record, &Places::of_work(work, *fence), commit, read).await?;
        }
        self.change(id, Sync::Later, |db, record| {
            let Some(away) = &mut record.origin.away else { return Ok(()) };
            away.read += 1;
            match happening {
                Happening::Claimed { at, fence, work, owner } => {
                    let insert = "INSERT OR REPLACE INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL, NULL, NULL)";
                    db.execute(insert, params![id, *fence as i64, work.kind(), work.task(), owner, *at as i64])?;
                    Ok(())
                }
                Happening::Ended { at, fence, work, ending, .. } => {
                    let (had, log) =
                        (away.lines.remove(fence).unwrap_or_default(), parcel.iter().flat_map(|it| &it.log));
                    for (_, line) in log.enumerate().filter(|(at, _)| !had.iter().any(|range| range.contains(at))) {
                        history::say(db, id, work.task(), line)?;
                    }
                    // That of a job which was revoked is evidence of nothing.
                    let made =
                        parcel.as_ref().filter(|it| it.vouch(*fence, ending).is_ok()).map(|it| to_json(&it.made));
                    let update =
                        "UPDATE jobs SET ended = ?3, ending = ?4, yield = ?5 WHERE mission = ?1 AND fence = ?2";
                    db.execute(update, params![id, *fence as i64, *at as i64, to_json(ending)?, made.transpose()?])?;
                    history::say(db, id, work.task(), &ending.to_string())
                }
            }
        })
    }
}

/// Keeps a person's events for the cluster, unless the mission as it was last seen refuses them.
pub(super) fn post(db: &Connection, record: &mut Record, events: impl IntoIterator<Item = Event>) -> Result<()> {
    let mut trial = record.clone();
    let Some(away) = &mut record.origin.away else { return Ok(()) };
    away.outbox.iter().for_each(|event| drop(trial.mission.step(0, event.clone())));
    for event in events {
        match event {
            Event::Cancel if trial.mission.phase == Phase::Cancelled => continue,
            Event::Start { .. } | Event::Raise { .. } | Event::Reopen | Event::Pause | Event::Cancel => {}
            _ => return Err(Refusal::Phase(Phase::Running).into()),
        }
        history::note(db, &trial, &event, None)?;
        trial.mission.step(0, event.clone())?;
        away.outbox.push(event);
    }
    Ok(())
}
