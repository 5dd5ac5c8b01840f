//! A worktree, furnished by the mission's `carry` and `setup`. What they bring is no part of anyone's work.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_agent::{CancellationToken, CommandError, Stop};
use qed_config::Config;
use qed_git::{Committed, Worktree};
use qed_pins::Move;
use qed_runner::{Journal, Record};
use serde::{Deserialize, Serialize};

use crate::cli::Flags;
use crate::setup::Safety;

const SETUP_OUTPUT_BYTES: usize = 1500;

pub struct Bench {
    pub worktree: Worktree,
    /// The settings of the user's checkout, for work in the worktree.
    pub config: Config,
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
}

impl Bench {
    /// A worktree that is not there yet is made from `commit`.
    pub async fn open(
        journal: &Journal,
        record: &Record,
        place: &str,
        commit: &str,
        mut config: Config,
    ) -> io::Result<Self> {
        let (repository, directory) = (record.repository()?, journal.places.worktree(&record.id, place));
        // A job that was given up for dead may take a moment to be so.
        let lock = journal.places.lock(&record.id, place)?;
        while lock.try_lock().is_err() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let below = record.origin.cwd.strip_prefix(repository.root()).unwrap_or(Path::new(""));
        let worktree = match Worktree::open(&repository, &directory).await {
            Some(worktree) => worktree,
            None => {
                lock.set_len(0)?;
                let carry = record
                    .mission
                    .plan
                    .carry
                    .iter()
                    .flat_map(|path| [path.clone(), below.join(path).display().to_string()]);
                let worktree = Worktree::create(&repository, &directory, commit, &carry.collect::<Vec<_>>()).await?;
                let moved = Move { from: repository.root().to_owned(), to: worktree.root().to_owned() };
                worktree.carried().try_for_each(|path| moved.carried(path))?;
                worktree
            }
        };
        config.cwd = worktree.root().iter().chain(below).collect();
        std::fs::create_dir_all(&config.cwd)?;
        let notes = serde_json::from_str(&io::read_to_string(&lock)?).unwrap_or_default();
        Ok(Self { worktree, config, notes, lock })
    }

    pub fn is_set_up(&self) -> bool {
        self.notes.furnished.is_some()
    }

    /// The inner error is the script's own failure.
    pub async fn set_up(
        &mut self,
        record: &Record,
        script: &str,
        flags: &Flags,
        cancel: &CancellationToken,
    ) -> Result<Result<(), String>, CommandError> {
        let safety = Safety::new(flags, &self.config)?;
        let before = self.worktree.commit("Before setup").await.map_err(CommandError::failed)?.commit;
        let command =
            qed_exec::Command::new("bash").args(["-e", "-c", script]).cwd(&self.config.cwd).sandbox(&safety.sandbox);
        let output = cancel.run_until_cancelled(command.output(self.config.settings.check_timeout)).await;
        let output = match output.ok_or_else(Stop::cancelled)? {
            Ok(output) => output,
            Err(error) => return Ok(Err(format!("setup failed: {error}"))),
        };
        if !output.status.success() {
            let said =
                safety.secrets.mask(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat())).into_owned();
            let end = &said[said.ceil_char_boundary(said.len().saturating_sub(SETUP_OUTPUT_BYTES))..];
            return Ok(Err(format!("setup failed with {}: {}", output.status, end.trim())));
        }
        let note = async {
            let after = self.worktree.commit("After setup").await?.commit;
            let made = record.repository()?.differences(&before, &after).await?;
            self.notes.furnished = Some((after, made));
            self.save()
        };
        note.await.map(Ok).map_err(CommandError::failed)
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
        self.lock.set_len(0)?;
        (&self.lock).write_all(&serde_json::to_vec(&self.notes)?)
    }
}
