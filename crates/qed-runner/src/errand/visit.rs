//! The host's side. A journal of its own holds the errand, so that the job is done as it would be at home.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use qed_git::Repository;
use qed_mission::{Ending, Hold, Job, METERED};

use super::{Errand, PROTOCOL, Parcel, Return};
use crate::journal::Result;
use crate::{Bench, Journal, Origin, Places, Record};

const MAX_REASON_BYTES: usize = 4000;

/// Its files go with it.
pub struct Visit {
    pub journal: Journal,
    pub record: Arc<Record>,
    pub job: Job,
    /// The state directory of its journal.
    pub directory: PathBuf,
    state_dir: PathBuf,
    _lock: File,
}

impl Visit {
    pub async fn open(state_dir: &Path, repository: &Repository, errand: &Errand) -> Result<Self> {
        let (posting, job) = (&errand.posting, errand.job()?.clone());
        if posting.protocol != PROTOCOL {
            return Err(io::Error::other("this host's qed and the mission's are of versions that do not fit").into());
        }
        let (id, place) = (&posting.mission, Places::of(&job));
        let is_below = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        if ![posting.below.as_path(), id.as_ref(), place.as_ref()].into_iter().all(is_below) {
            return Err(io::Error::other("the errand names a place outside its own").into());
        }
        let origin = Origin {
            repository: repository.root().to_owned(),
            cwd: repository.root().iter().chain(&posting.below).collect(),
            home: posting.checkout.clone(),
            model_flags: posting.model_flags.clone(),
            flags: posting.flags.clone(),
            ..Origin::default()
        };
        fs::create_dir_all(&origin.cwd)?;
        let (directory, _lock) = make_room(state_dir, &format!("{id}.{}.", job.fence))?;
        let journal = Journal::open_passing(&directory)?;
        journal.host(id, &origin, &errand.excerpt, &errand.reports)?;
        let visit = Self { record: journal.get(id)?, journal, job, directory, state_dir: state_dir.to_owned(), _lock };
        if let Some(commit) = &errand.earlier {
            let parcel = Parcel { ending: None, ..Parcel::read(repository, commit).await? };
            visit.journal.unpack(&visit.record, &place, commit, &parcel).await?;
        }
        Ok(visit)
    }

    /// `otherwise` is how the job has ended, if its process has not said.
    pub async fn close(self, otherwise: Ending) -> Result<Return> {
        let Self { journal, record, job, .. } = &self;
        let (id, fence) = (&record.id, job.fence);
        journal.end(id, fence, otherwise, None)?;
        let row = journal.jobs(id)?.into_iter().find(|row| row.fence == fence);
        let (ending, made) = row.map(|row| (row.ending, row.made)).unwrap_or_default();
        let ending = match ending.unwrap_or(Ending::Lost) {
            Ending::Held { hold: Hold::Budget { resource, .. } } => Ending::Outgrown { resource },
            ending => ending.clipped(MAX_REASON_BYTES),
        };
        let spent = &journal.get(id)?.mission.spent;
        let used = METERED.map(|resource| (resource, spent.of(resource))).into();

        let pack = async {
            let accepted = if let Ending::Worked { commit, .. } = &ending { commit.as_deref() } else { None };
            let files = match job.work.task() {
                Some(task) => Bench::files(journal, record, task, accepted).await?,
                None => None,
            };
            let (log, sessions) =
                (self.log(0)?.into_iter().map(|(_, text)| text).collect(), journal.places.sessions(id));
            Result::<_>::Ok(
                Parcel { fence, ending: Some(ending.clone()), made, log, files, sessions }
                    .seal(journal, record)
                    .await?,
            )
        };
        Ok(match pack.await {
            Ok(parcel) => Return { ending, used, parcel: Some(parcel) },
            Err(error) => {
                Return { ending: Ending::fault(format!("cannot pack the work: {error}")), used, parcel: None }
            }
        })
    }

    /// The lines that follow the one with the id `after`. That of the ending is left for home to write.
    pub fn log(&self, after: i64) -> Result<Vec<(i64, String)>> {
        let mut lines = self.journal.log(&self.record.id, after)?;
        if !self.journal.get(&self.record.id)?.is_open() {
            lines = self.journal.log(&self.record.id, after)?;
            lines.pop();
        }
        Ok(lines.into_iter().map(|line| (line.id, line.text)).collect())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        // The next visit clears away what this cannot.
        let _ = clear(&self.state_dir, &self.directory);
    }
}

/// A new directory and its lock. Those of visits whose processes have died are removed.
fn make_room(state_dir: &Path, prefix: &str) -> io::Result<(PathBuf, File)> {
    let all = qed_files::real(state_dir).join("errands");
    qed_files::create_private_dir(&all)?;
    let turn = qed_files::os::open_to_lock(&all)?;
    turn.lock()?;
    for directory in fs::read_dir(&all)?.flatten().map(|entry| entry.path()) {
        if qed_files::os::open_to_lock(&directory).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = clear(state_dir, &directory);
        }
    }
    let directory = tempfile::Builder::new().prefix(prefix).tempdir_in(&all)?.keep();
    let lock = qed_files::os::open_to_lock(&directory)?;
    lock.lock().map(|()| (directory, lock))
}

fn clear(state_dir: &Path, directory: &Path) -> io::Result<()> {
    let inside = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    inside(directory.join("worktrees"))
        .flat_map(inside)
        .try_for_each(|worktree| qed_pins::forget(state_dir, &worktree))?;
    qed_files::remove_tree(directory)
}
