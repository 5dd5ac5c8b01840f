//! The processes that take jobs. The system drops a dead one's lock, so no lease has to run out.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use qed_files::os::Advisory;
use qed_mission::Job;
use serde::{Deserialize, Serialize};

use crate::Record;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    pub id: String,
    pub pid: u32,
    pub since: i64,
    /// The only mission that it works on.
    pub mission: Option<String>,
    /// With none, it only watches its mission.
    pub slots: usize,
    /// With its system and architecture.
    pub labels: Vec<String>,
    /// Its `PATH`.
    pub path: String,
    /// As `provider/id`. With `None`, it will try any.
    pub models: Option<Vec<String>>,
    /// The programs on its `PATH`, if that is on another machine.
    #[serde(skip)]
    pub tools: Option<BTreeSet<String>>,
    /// It is no process, but a [host](crate::Host) that workers send jobs to.
    #[serde(skip)]
    pub is_host: bool,
}

#[derive(Debug)]
pub struct Crew(PathBuf);

/// Its worker is alive for as long as this is held.
pub struct Badge {
    path: PathBuf,
    _lock: File,
}

impl Worker {
    /// This process.
    pub fn here(labels: impl IntoIterator<Item = String>) -> Self {
        let (pid, built_in) = (std::process::id(), [std::env::consts::OS, std::env::consts::ARCH].map(String::from));
        Self {
            id: format!("{pid}-{:06x}", fastrand::u32(..1 << 24)),
            pid,
            since: crate::journal::now(),
            slots: usize::MAX,
            labels: built_in.into_iter().chain(labels).collect(),
            path: std::env::var("PATH").unwrap_or_default(),
            ..Self::default()
        }
    }

    /// What it would need for a job, and has not got.
    pub fn lacks(&self, record: &Record, job: &Job) -> Vec<String> {
        record.mission.needs_of(job).into_iter().filter(|need| !self.meets(need)).collect()
    }

    pub fn serves(&self, record: &Record) -> bool {
        self.mission.as_ref().map_or(record.origin.away.is_none(), |only| *only == record.id)
    }

    pub fn meets(&self, need: &str) -> bool {
        match (need.strip_prefix('!'), need.split_once(':')) {
            (Some(unwanted), _) => !self.meets(unwanted),
            _ if self.labels.iter().any(|label| label.eq_ignore_ascii_case(need)) => true,
            (_, Some(("tool", program))) if let Some(tools) = &self.tools => tools.contains(program),
            (_, Some(("tool", program))) => {
                std::env::split_paths(&self.path).any(|directory| directory.join(program).is_file())
            }
            (_, Some(("model", pattern))) => {
                // What follows a last colon may be a level of thinking.
                let patterns =
                    [pattern, pattern.rsplit_once(':').map_or(pattern, |(model, _)| model)].map(str::to_lowercase);
                let fits = |model: &String| patterns.iter().any(|pattern| model.to_lowercase().contains(pattern));
                self.models.as_ref().is_none_or(|models| models.iter().any(fits))
            }
            _ => false,
        }
    }
}

impl Crew {
    pub(crate) fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("workers"))
    }

    pub fn join(&self, worker: &Worker) -> io::Result<Badge> {
        self.enrol(worker, &worker.id)
    }

    /// Counts a worker on another host among those that are alive.
    pub fn vouch_for(&self, worker: &Worker) -> io::Result<Badge> {
        self.enrol(worker, &format!("afar-{:016x}", fastrand::u64(..)))
    }

    fn enrol(&self, worker: &Worker, name: &str) -> io::Result<Badge> {
        qed_files::create_private_dir(&self.0)?;
        // Locked before it has its name, or it could pass for a dead worker's.
        let mut draft = tempfile::Builder::new().prefix(".").tempfile_in(&self.0)?;
        draft.write_all(&serde_json::to_vec(worker)?)?;
        draft.as_file().hold()?;
        let path = self.0.join(name);
        Ok(Badge { _lock: draft.persist(&path)?, path })
    }

    /// A job on a host lives and dies with the worker that sent it.
    pub fn is_alive(&self, owner: &str) -> bool {
        let path = self.0.join(owner.split_once(crate::hosts::AT).map_or(owner, |(worker, _)| worker));
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                let _ = fs::remove_file(path);
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            // A lack of descriptors says nothing of the worker.
            Err(error) => !qed_files::is_absent(&error),
        }
    }

    /// Oldest first.
    pub fn alive(&self) -> Vec<Worker> {
        let ids = fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|file| file.file_name().into_string().ok());
        let living = ids.filter(|id| !id.starts_with('.') && self.is_alive(id));
        let mut all: Vec<Worker> =
            living.filter_map(|id| serde_json::from_slice(&fs::read(self.0.join(id)).ok()?).ok()).collect();
        all.sort_by_key(|worker| worker.since);
        all
    }
}

impl Drop for Badge {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
