//! The processes that take jobs. The system drops a dead one's lock, so no lease has to run out.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use qed_mission::{Job, Work};
use serde::{Deserialize, Serialize};

use crate::Record;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    pub id: String,
    pub pid: u32,
    pub since: i64,
    /// The only mission that it works on.
    pub mission: Option<String>,
    pub slots: usize,
    /// With its system and architecture.
    pub labels: Vec<String>,
    /// Its `PATH`.
    pub path: String,
    /// As `provider/id`. With `None`, it will try any.
    pub models: Option<Vec<String>>,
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
        let model = match &job.work {
            Work::Attempt { task } => record.mission.task(task).and_then(|node| node.task.model.as_ref()),
            _ => None,
        };
        let needs = job.needs.iter().cloned().chain(model.map(|model| format!("model:{model}")));
        needs.filter(|need| !self.meets(need)).collect()
    }

    pub fn serves(&self, record: &Record) -> bool {
        self.mission.as_ref().is_none_or(|only| *only == record.id)
    }

    fn meets(&self, need: &str) -> bool {
        match (need.strip_prefix('!'), need.split_once(':')) {
            (Some(unwanted), _) => !self.meets(unwanted),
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
            _ => self.labels.iter().any(|label| label.eq_ignore_ascii_case(need)),
        }
    }
}

impl Crew {
    pub(crate) fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("workers"))
    }

    pub fn join(&self, worker: &Worker) -> io::Result<Badge> {
        qed_files::create_private_dir(&self.0)?;
        // Locked before it has its name, or it could pass for a dead worker's.
        let mut draft = tempfile::Builder::new().prefix(".").tempfile_in(&self.0)?;
        draft.write_all(&serde_json::to_vec(worker)?)?;
        draft.as_file().lock()?;
        let path = self.0.join(&worker.id);
        Ok(Badge { _lock: draft.persist(&path)?, path })
    }

    pub fn is_alive(&self, id: &str) -> bool {
        let path = self.0.join(id);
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
