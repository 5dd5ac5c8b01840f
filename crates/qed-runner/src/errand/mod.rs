//! One job, done on a host that has neither the mission's journal nor its checkout.
//!
//! An [`Errand`] goes out and a [`Return`] comes back, both small. All that is large travels as one commit, a
//! [`Parcel`], by any means that moves commits. The host runs `qed mission errand` in a repository that has them.

mod courier;
mod parcel;
mod visit;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_config::Settings;
use qed_mission::{Amounts, Ending, Event, Fence, Hold, Job, Mission, Refusal, TaskState};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::courier::Courier;
pub use self::parcel::Parcel;
pub use self::visit::Visit;
use crate::journal::Result;
use crate::{Journal, JournalError, Places, Record};

/// Rises when a host and its home could no longer understand each other.
pub const PROTOCOL: u32 = 1;

/// What is the same for each errand of a mission.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Posting {
    pub protocol: u32,
    pub mission: String,
    /// At home, where a check may name it by its path.
    pub checkout: Option<PathBuf>,
    /// Where commands run, from the repository's root.
    pub below: PathBuf,
    pub model_flags: Vec<String>,
    pub flags: Vec<String>,
    /// The host stops the job when it has heard nothing from home for this long.
    pub patience: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Errand {
    pub posting: Posting,
    /// From [`Mission::excerpt`].
    pub excerpt: Mission,
    /// The parcel of the task's last attempt.
    pub earlier: Option<String>,
    /// What the tasks that it comes after have said.
    pub reports: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Return {
    pub ending: Ending,
    pub used: Amounts,
    pub parcel: Option<String>,
}

/// A line of the host's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    /// A line of the log.
    Said(String),
    /// The last.
    Done(Return),
}

impl Posting {
    /// The project's standing checks go along, since the host does not have its settings.
    pub fn new(record: &Record, settings: &Settings, patience: Duration) -> Self {
        let origin = &record.origin;
        let standing = [
            format!("--set=checks={}", json!(settings.checks)),
            format!("--set=checkTimeout={}", settings.check_timeout.as_secs_f64()),
        ];
        let travels = |flag: &&String| !flag.starts_with("--set=cluster");
        Self {
            protocol: PROTOCOL,
            mission: record.id.clone(),
            checkout: Some(origin.repository.clone()),
            below: origin.cwd.strip_prefix(&origin.repository).unwrap_or(Path::new("")).to_owned(),
            model_flags: origin.model_flags.clone(),
            flags: origin.flags.iter().filter(travels).cloned().chain(standing).collect(),
            patience,
        }
    }
}

impl Errand {
    pub fn job(&self) -> io::Result<&Job> {
        self.excerpt.jobs.values().next().ok_or_else(|| io::Error::other("the errand has no job"))
    }

    /// What the host's repository must have, with all that they descend from. The first is the mission's head.
    pub fn commits(&self) -> Vec<&str> {
        self.excerpt.jobs.values().map(|job| &job.head).chain(&self.earlier).map(String::as_str).collect()
    }

    /// The tasks whose reports it needs.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        let own = self.excerpt.jobs.values().filter_map(|job| self.excerpt.task(job.work.task()?));
        own.flat_map(|node| &node.task.after)
            .filter(|id| self.excerpt.task(id).is_some_and(|node| node.state == TaskState::Done))
    }
}

impl Return {
    /// For a job that has not begun, and so has spent nothing.
    pub fn unbegun(ending: Ending) -> Self {
        Self { ending, used: Amounts::default(), parcel: None }
    }
}

impl Journal {
    /// Lends a claimed job its slice of the budget. If there is none to lend, says how the job has to end.
    ///
    /// From here on, a job that ends in any way but [`receive`](Self::receive) is charged its whole slice.
    pub async fn send(&self, posting: Posting, fence: Fence) -> Result<Result<Errand, Ending>> {
        let record = self.get(&posting.mission)?;
        let Some(job) = record.mission.jobs.get(&fence) else { return Ok(Err(Ending::Lost)) };
        let earlier = match job.work.task() {
            Some(task) => self.pack_task(&record, task).await?,
            None => None,
        };
        match self.apply(&record.id, Event::Borrow { fence }) {
            Err(JournalError::Refused(refusal)) => return Ok(Err(refusal.into())),
            lent => lent?,
        };
        let excerpt = self.get(&record.id)?.mission.excerpt(fence).ok_or(Refusal::Stale)?;
        let mut errand = Errand { posting, excerpt, earlier, reports: BTreeMap::new() };
        let reports = errand.sources().map(|task| Ok((task.clone(), self.answer(&record.id, task)?)));
        errand.reports = reports.collect::<Result<_>>()?;
        Ok(Ok(errand))
    }

    /// Ends the job, unless it has ended already. The parcel must be in the mission's repository by now.
    pub async fn receive(&self, id: &str, fence: Fence, Return { mut ending, used, parcel }: Return) -> Result<()> {
        let record = self.get(id)?;
        let Some(job) = record.mission.jobs.get(&fence) else { return Ok(()) };
        let mut made = None;
        if let Some(commit) = parcel {
            let parcel = Parcel::read(&record.repository()?, &commit).await?;
            parcel.vouch(fence, &ending)?;
            self.unpack(&record, &Places::of(job), &commit, &parcel).await?;
            made = Some(parcel.made);
        }
        // It names the session where the host had it.
        if let Ending::Held { hold: Hold::Person { reason } } = &mut ending
            && let Some((question, file)) = reason.rsplit_once("qed resume ")
            && let Some(name) = Path::new(file).file_stem()
        {
            *reason = format!("{question}qed resume {}", self.places.session(id, &name.to_string_lossy()).display());
        }
        match self.apply_all(id, [Event::Returned { fence, used, ending }], made.as_ref()) {
            Err(JournalError::Refused(Refusal::Stale)) => Ok(()),
            applied => applied.map(drop),
        }
    }
}
