//! The workflow's state and decisions, apart from Temporal.

use std::time::Duration;

use qed_mission::{Amounts, Ending, Event, Fence, Job, Resource, Work};
use qed_runner::cluster::Happening;
use qed_runner::errand::{Errand, Return};
use qed_runner::{MAX_KILLS, Places, commit_message};

use crate::wire::{self, Charter, Claim, Grant, Merging, News, Outcome, Ticket};

// Temporal ends a run at 51,200 events or 50 MB, and refuses its 2,001st update.
const MAX_CLAIMS: usize = 1500;
const MAX_BYTES: usize = 16 << 20;
/// Jobs that are still at work then are asked to stop, and go on in the next run.
const LAST_EVENT: u32 = 40_000;
/// For the reasons of all tasks, so that the state stays within a payload.
const REASON_BYTES: usize = 200_000;
const PAGE: usize = 50;
/// Shorter than the longest gap that the mission charges for.
const TICK: Duration = Duration::from_secs(20);

pub struct Books {
    pub charter: Charter,
    /// Rises with each change.
    pub version: u64,
    /// Of this run.
    happenings: Vec<Happening>,
    claims: usize,
    bytes: usize,
    events: u32,
}

impl Books {
    pub fn new(charter: Charter) -> Self {
        Self { charter, version: 0, happenings: Vec::new(), claims: 0, bytes: 0, events: 0 }
    }

    /// A refusal changes nothing, and nobody waits to hear of it.
    pub fn step(&mut self, at: u64, event: Event) {
        self.version += 1;
        let _ = self.charter.mission.step(at, event);
    }

    /// Home numbers its events, and may send one twice.
    pub fn hear(&mut self, at: u64, serial: u64, event: Event) {
        if serial >= self.charter.heard {
            self.charter.heard = serial + 1;
            self.step(at, event);
        }
    }

    pub fn claim(&mut self, at: u64, Claim { fence, worker, caps }: Claim) -> Option<Grant> {
        self.claims += 1;
        if self.is_winding_up() || !self.assign(at, fence, worker, caps) {
            return None;
        }
        if let Err(refusal) = self.charter.mission.step(at, Event::Borrow { fence }) {
            self.end(at, fence, Err(refusal.into()));
            return None;
        }
        let Charter { posting, mission, parcels, .. } = &self.charter;
        let earlier = mission.jobs.get(&fence)?.work.task().and_then(|task| parcels.get(task)).cloned();
        let errand =
            Errand { posting: posting.clone(), excerpt: mission.excerpt(fence)?, earlier, reports: Default::default() };
        let sources = errand.sources().filter_map(|task| Some((task.clone(), parcels.get(task)?.clone()))).collect();
        let grant = Grant { errand, sources };
        self.bytes += wire::size(&grant);
        Some(grant)
    }

    /// A job's activity is over. With no outcome, its worker has died or been cut off.
    pub fn settle(&mut self, at: u64, fence: Fence, outcome: Option<Outcome>) {
        let Some(job) = self.charter.mission.jobs.get(&fence) else { return };
        match (outcome, job.owner.is_some()) {
            (None, _) => self.end(at, fence, Err(Ending::Lost)),
            // It is offered again.
            (Some(Outcome { back: None, .. }), false) => {}
            (Some(Outcome { back, .. }), true) => {
                self.end(at, fence, Ok(back.unwrap_or(Return::unbegun(Ending::Lost))))
            }
            // A merge spends nothing, and is spared the claim.
            (Some(Outcome { back: Some(back), worker }), false) => {
                self.assign(at, fence, worker, Amounts::default());
                self.end(at, fence, Ok(back));
            }
        }
    }

    fn assign(&mut self, at: u64, fence: Fence, owner: String, caps: Amounts) -> bool {
        self.version += 1;
        let Some(work) = self.charter.mission.jobs.get(&fence).map(|job| job.work.clone()) else { return false };
        let is_assigned = self.charter.mission.step(at, Event::Claim { fence, owner: owner.clone(), caps }).is_ok();
        self.happenings.extend(is_assigned.then_some(Happening::Claimed { at, fence, work, owner }));
        is_assigned
    }

    /// Without a return, nobody can say what was spent, and the job is charged all that it borrowed.
    fn end(&mut self, at: u64, fence: Fence, back: Result<Return, Ending>) {
        let Some(Job { work, revoked, .. }) = self.charter.mission.jobs.get(&fence).cloned() else { return };
        let (mut ending, used, parcel) = match back {
            Ok(Return { ending, used, parcel }) => (if revoked { Ending::Lost } else { ending }, Some(used), parcel),
            Err(ending) => (ending, None, None),
        };
        let name = work.task().unwrap_or(work.kind()).to_owned();
        let losses = self.charter.losses.remove(&name).unwrap_or_default() + 1;
        match ending {
            Ending::Lost if revoked || self.must_recall() => {}
            Ending::Lost if losses >= MAX_KILLS => ending = Ending::fault("its workers keep being lost"),
            Ending::Lost => drop(self.charter.losses.insert(name, losses)),
            _ => {}
        }
        self.charter.parcels.extend(work.task().map(str::to_owned).zip(parcel.clone()));
        self.bytes += wire::size(&ending);
        self.happenings.push(Happening::Ended { at, fence, work, ending: ending.clone(), parcel });
        let ending = ending.clipped(REASON_BYTES / self.charter.mission.tasks.len().max(1));
        self.step(
            at,
            match used {
                Some(used) => Event::Returned { fence, used, ending },
                None => Event::Ended { fence, ending },
            },
        );
    }

    /// The jobs that are to have an activity. Staging needs the checkout, and is left for home.
    pub fn offers(&self) -> impl Iterator<Item = &Job> {
        let is_due = |job: &&Job| match job.work {
            Work::Stage => false,
            Work::Merge { .. } => true,
            _ => !self.is_winding_up(),
        };
        self.charter.mission.jobs.values().filter(|job| job.owner.is_none()).filter(is_due)
    }

    /// With the name of its queue.
    pub fn ticket(&self, job: &Job) -> (Ticket, String) {
        let Charter { posting, mission, parcels, lease, .. } = &self.charter;
        let merge = match &job.work {
            Work::Merge { task, commit } => Some(Merging {
                head: job.head.clone(),
                commit: commit.clone(),
                parcel: parcels.get(task).cloned().unwrap_or_default(),
                message: mission
                    .task(task)
                    .map(|node| commit_message(&posting.mission, &node.task))
                    .unwrap_or_default(),
            }),
            _ => None,
        };
        let queue = if merge.is_some() { wire::MERGES.into() } else { wire::queue(&mission.needs_of(job)) };
        let place = match job.work {
            Work::Attempt { .. } => format!("tasks/{}/{}", Places::of(job), job.fence),
            _ => format!("{}/{}", job.work.kind(), job.fence),
        };
        (Ticket { fence: job.fence, place, lease: *lease, merge }, queue)
    }

    pub fn is_wanted(&self, fence: Fence) -> bool {
        self.charter.mission.jobs.get(&fence).is_some_and(|job| !job.revoked) && !self.must_recall()
    }

    /// How soon the mission has to be told that time has passed, if anything is at work.
    pub fn next_tick(&self) -> Option<Duration> {
        let mission = &self.charter.mission;
        let left = |job: &Job| {
            let minutes = mission.left(Resource::Minutes, job.work.task()).filter(|_| !job.revoked);
            minutes.map_or(TICK, |minutes| Duration::from_secs_f64((minutes * 60.0).clamp(0.1, TICK.as_secs_f64())))
        };
        mission.jobs.values().filter(|job| job.owner.is_some()).map(left).min()
    }

    pub fn is_at_rest(&self) -> bool {
        self.charter.mission.jobs.values().all(|job| job.work == Work::Stage)
    }

    /// Takes note of the history's length.
    pub fn count(&mut self, events: u32) {
        self.events = events;
    }

    /// An activity cannot move to the next run, so each that has begun is seen to its end first.
    pub fn is_ready_to_renew(&self) -> bool {
        self.is_winding_up() && self.charter.mission.jobs.values().all(|job| job.owner.is_none())
    }

    fn is_winding_up(&self) -> bool {
        let is_long = self.events >= self.charter.history_events && !self.happenings.is_empty();
        is_long || self.claims > MAX_CLAIMS || self.bytes >= MAX_BYTES || self.must_recall()
    }

    fn must_recall(&self) -> bool {
        self.events >= LAST_EVENT
    }

    pub fn news(&self, from: usize) -> News {
        let rest = self.happenings.get(from..).unwrap_or_default();
        let state = (rest.len() <= PAGE).then(|| (self.charter.mission.clone(), self.charter.heard));
        News { happenings: rest.iter().take(PAGE).cloned().collect(), state }
    }
}

#[cfg(test)]
mod tests;
