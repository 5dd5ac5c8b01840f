//! A worktree, furnished by the mission's `carry` and `setup`. What they bring is no part of anyone's work.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_git::{Committed, Worktree};
use qed_pins::Move;
use serde::{Deserialize, Serialize};

use crate::{Journal, Record};

pub struct Bench {
    pub worktree: Worktree,
    /// Where commands run.
    pub cwd: PathBuf,
    pub notes: Notes,
    /// It holds the notes.
    lock: File,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// Once `setup` has succeeded: the files as it left them, as a commit, and those that it changed.
    furnished: Option<(String, BTreeSet<PathBuf>)>,
    /// The files of a conflict that no markers could show.
    pub unmarked: Vec<PathBuf>,
    /// Work from another host, of which the worktree is still to be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    arrived: Option<Files>,
}

/// A worktree as two commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Files {
    pub start: String,
    pub work: String,
    unmarked: Vec<PathBuf>,
}

impl Bench {
    /// A worktree that is not there yet is made from `commit`.
    pub async fn open(journal: &Journal, record: &Record, place: &str, commit: &str) -> io::Result<Self> {
        let (repository, directory) = (record.repository()?, journal.places.worktree(&record.id, place));
        let (lock, Notes { furnished, unmarked, arrived }) = take_turn(journal, record, place).await?;
        let (worktree, notes) = match Worktree::open(&repository, &directory).await {
            Some(worktree) => (worktree, Notes { furnished, unmarked, arrived: None }),
            None => {
                if arrived.is_none() {
                    lock.set_len(0)?;
                }
                let paths = record.mission.plan.carry.iter();
                let carry = paths.flat_map(|path| [path.clone(), below(record).join(path).display().to_string()]);
                let start = arrived.as_ref().map_or(commit, |files| &files.start);
                let worktree = Worktree::create(&repository, &directory, start, &carry.collect::<Vec<_>>()).await?;
                let moved = Move { from: repository.root().to_owned(), to: worktree.root().to_owned() };
                worktree.carried().try_for_each(|path| moved.carried(path))?;
                (worktree, Notes::default())
            }
        };
        let mut bench = Self { cwd: worktree.root().iter().chain(below(record)).collect(), worktree, notes, lock };
        if let Some(Files { work, unmarked, .. }) = arrived {
            bench.worktree.restore(&work).await?;
            bench.notes.unmarked = unmarked;
            bench.save()?;
        }
        std::fs::create_dir_all(&bench.cwd).map(|()| bench)
    }

    pub(crate) fn cwd(journal: &Journal, record: &Record, place: &str) -> PathBuf {
        journal.places.worktree(&record.id, place).iter().chain(below(record)).collect()
    }

    /// The work in a place, if there is any. `accepted` is its commit, if it has one.
    pub(crate) async fn files(
        journal: &Journal,
        record: &Record,
        place: &str,
        accepted: Option<&str>,
    ) -> io::Result<Option<Files>> {
        let arrived = take_turn(journal, record, place).await?.1.arrived;
        if arrived.is_some() || !journal.places.worktree(&record.id, place).exists() {
            return Ok(arrived);
        }
        let mut bench = Self::open(journal, record, place, &record.mission.head).await?;
        let work = match accepted {
            Some(commit) => commit.to_owned(),
            None => bench.commit(record, "Unfinished work", &[]).await?.commit,
        };
        Ok(Some(Files { start: bench.worktree.start().to_owned(), work, unmarked: bench.notes.unmarked }))
    }

    /// The worktree is made of `files` when it is next opened.
    pub(crate) async fn replace(journal: &Journal, record: &Record, place: &str, files: &Files) -> io::Result<()> {
        let (lock, _) = take_turn(journal, record, place).await?;
        if let Some(stale) = Worktree::open(&record.repository()?, &journal.places.worktree(&record.id, place)).await {
            stale.discard().await?;
        }
        save(&lock, &Notes { arrived: Some(files.clone()), ..Notes::default() })
    }

    pub fn is_set_up(&self) -> bool {
        self.notes.furnished.is_some()
    }

    /// `setup` has succeeded. `before` is a commit of the files as it found them.
    pub async fn furnished_since(&mut self, record: &Record, before: &str) -> io::Result<()> {
        let after = self.worktree.commit("After setup").await?.commit;
        let made = record.repository()?.differences(before, &after).await?;
        self.notes.furnished = Some((after, made));
        self.save()
    }

    /// The work as a commit, without what only `setup`, the checks or Python's cache have written.
    pub async fn commit(&mut self, record: &Record, message: &str, by_products: &[PathBuf]) -> io::Result<Committed> {
        let committed = self.worktree.commit(message).await?;
        let is_litter = |path: &&PathBuf| by_products.contains(path) || path.iter().any(|name| name == "__pycache__");
        let mut strays: BTreeSet<_> = committed.changed.iter().filter(is_litter).cloned().collect();
        if !strays.is_empty() {
            strays = self.worktree.new_among(strays).await?;
        }
        if let Some((furnished, made)) = self.notes.furnished.take_if(|(_, made)| !made.is_empty()) {
            strays.extend(&made - &record.repository()?.differences(&furnished, &committed.commit).await?);
            self.save()?;
        }
        if strays.is_empty() {
            return Ok(committed);
        }
        self.worktree.revert(&strays).await?;
        self.worktree.commit(message).await
    }

    /// Gives up the work, and with it what `setup` made.
    pub async fn reset(&mut self) -> io::Result<()> {
        self.notes = Notes::default();
        self.save()?;
        self.worktree.reset().await
    }

    /// Brings in what others have merged.
    pub async fn rebase(&mut self, onto: &str) -> io::Result<()> {
        if self.worktree.start() != onto {
            let mut conflicts = self.worktree.rebase(onto).await?;
            let marked = self.worktree.unresolved(&conflicts).await?;
            conflicts.retain(|path| !marked.contains(path) && !self.notes.unmarked.contains(path));
            self.notes.unmarked.append(&mut conflicts);
            self.notes.furnished = None;
        }
        self.save()
    }

    fn save(&self) -> io::Result<()> {
        save(&self.lock, &self.notes)
    }
}

async fn take_turn(journal: &Journal, record: &Record, place: &str) -> io::Result<(File, Notes)> {
    // A job that was given up for dead may take a moment to be so.
    let lock = journal.places.lock(&record.id, place)?;
    while lock.try_lock().is_err() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let notes = serde_json::from_str(&io::read_to_string(&lock)?).unwrap_or_default();
    Ok((lock, notes))
}

fn save(mut lock: &File, notes: &Notes) -> io::Result<()> {
    lock.set_len(0)?;
    lock.write_all(&serde_json::to_vec(notes)?)
}

fn below(record: &Record) -> &Path {
    record.origin.cwd.strip_prefix(&record.origin.repository).unwrap_or(Path::new(""))
}
