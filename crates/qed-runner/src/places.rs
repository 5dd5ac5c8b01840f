//! Where a mission keeps its files, and their removal.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use qed_files::remove_tree;
use qed_git::{Removal, Repository, Worktree};
use qed_mission::{Fence, Job, TaskState, Work};

use crate::Record;

#[derive(Debug)]
pub struct Places(PathBuf);

impl Record {
    pub fn repository(&self) -> io::Result<Repository> {
        let root = &self.origin.repository;
        let found = Repository::discover(root).filter(|repository| repository.root() == root);
        found.ok_or_else(|| io::Error::other(format!("the mission's repository, {}, is gone", root.display())))
    }
}

impl Places {
    pub(crate) fn new(state_dir: &Path) -> Self {
        Self(qed_files::real(state_dir))
    }

    /// Where a job is done: the id of its task, or else a name with a dot in it.
    pub fn of(job: &Job) -> String {
        Self::of_work(&job.work, job.fence)
    }

    pub(crate) fn of_work(work: &Work, fence: Fence) -> String {
        work.task().map_or_else(|| format!("{}.{fence}", work.kind()), str::to_owned)
    }

    pub fn worktree(&self, mission: &str, place: &str) -> PathBuf {
        self.worktrees(mission).join(place)
    }

    pub fn session(&self, mission: &str, place: &str) -> PathBuf {
        self.files(mission).join(format!("{place}.jsonl"))
    }

    /// The names that [`session`](Self::session) has files for.
    pub(crate) fn sessions(&self, mission: &str) -> Vec<String> {
        let names = fs::read_dir(self.files(mission)).into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter_map(|name| Some(name.to_str()?.strip_suffix(".jsonl")?.to_owned())).collect()
    }

    /// Whoever works in a place, or removes it, holds this file's lock.
    pub fn lock(&self, mission: &str, place: &str) -> io::Result<File> {
        File::options().read(true).append(true).create(true).open(self.file(mission, &format!("{place}.lock"))?)
    }

    /// Its directory exists.
    pub fn file(&self, mission: &str, name: &str) -> io::Result<PathBuf> {
        qed_files::create_private_dir(self.files(mission)).map(|()| self.files(mission).join(name))
    }

    /// Removes the worktrees that nothing will use again. Returns each that is kept, and why.
    pub async fn tidy(&self, record: &Record, goes: impl Fn(&TaskState) -> bool) -> io::Result<Vec<(PathBuf, String)>> {
        let (repository, mut kept) = (record.repository()?, Vec::new());
        for (place, directory) in self.occupied(&record.id) {
            let node = record.mission.task(&place);
            if !node.map_or(!record.is_open(), |node| goes(&node.state)) {
                continue;
            }
            let lock = self.lock(&record.id, &place)?;
            // A job's process ends just after its job.
            if !matches!(crate::wait_for(|| Ok(lock.try_lock().is_ok())).await, Ok(true)) {
                kept.push((directory, "it is in use".into()));
                continue;
            }
            let removal = match (node, Worktree::open(&repository, &directory).await) {
                (Some(node), Some(worktree)) => {
                    worktree
                        .remove(
                            node.commit
                                .as_deref()
                                .filter(|_| matches!(node.state, TaskState::Done | TaskState::Dropped)),
                        )
                        .await
                }
                (Some(_), None) if directory.exists() => Removal::Kept("qed's record of it is damaged".into()),
                _ => {
                    remove_tree(&directory).map_or_else(|error| Removal::Kept(error.to_string()), |()| Removal::Removed)
                }
            };
            match removal {
                Removal::Kept(reason) => kept.push((directory, reason)),
                Removal::Removed => qed_pins::forget(&self.0, &directory)?,
            }
        }
        if !record.is_open() && self.occupied(&record.id).is_empty() {
            remove_tree(&self.worktrees(&record.id))?;
        }
        Ok(kept)
    }

    /// Worktrees too, whatever they hold.
    pub fn erase(&self, mission: &str) -> io::Result<()> {
        self.erase_worktrees(mission).and_then(|()| remove_tree(&self.files(mission)))
    }

    pub(crate) fn erase_worktrees(&self, mission: &str) -> io::Result<()> {
        self.occupied(mission).iter().try_for_each(|(_, directory)| qed_pins::forget(&self.0, directory))?;
        remove_tree(&self.worktrees(mission))
    }

    pub fn has_worktrees(&self, mission: &str) -> bool {
        self.worktrees(mission).exists()
    }

    fn occupied(&self, mission: &str) -> Vec<(String, PathBuf)> {
        let entries = fs::read_dir(self.worktrees(mission)).into_iter().flatten().flatten();
        let directories = entries.filter(|entry| entry.path().join(".git").exists());
        directories.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect()
    }

    fn worktrees(&self, mission: &str) -> PathBuf {
        self.0.join("worktrees").join(mission)
    }

    fn files(&self, mission: &str) -> PathBuf {
        self.0.join("missions").join(mission)
    }
}
