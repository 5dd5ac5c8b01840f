//! Decisions, policies and the outcomes of routed runs, in the state directory.
//!
//! A decision or a policy is a file named by its digest, so one that has been changed since is known to be.

use std::fs::{self, File};
use std::io::{self, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Decision, Outcome, Policy, Question};

const ID_DIGITS: usize = 12;
const KEPT_DECISIONS: usize = 500;
const MEND_PROMOTIONS: &str = "delete the file, and promote a policy again";

pub struct Store {
    dir: PathBuf,
    pub decisions: Shelf<Saved>,
    pub policies: Shelf<Policy>,
}

pub struct Shelf<T> {
    dir: PathBuf,
    holds: PhantomData<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    pub decision: Decision,
    pub question: Question,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}; {fix}", file.display())]
pub struct Damage {
    pub file: PathBuf,
    pub problem: String,
    pub fix: &'static str,
}

impl Store {
    /// Touches nothing.
    pub fn new(state_dir: &Path) -> Self {
        let dir = state_dir.join("routing");
        let decisions = Shelf { dir: dir.join("decisions"), holds: PhantomData };
        Self { decisions, policies: Shelf { dir: dir.join("policies"), holds: PhantomData }, dir }
    }

    /// Returns its id, and forgets the oldest.
    pub fn save(&self, saved: &Saved) -> io::Result<String> {
        let id = self.decisions.put(saved)?;
        for old in self.decisions.ids().iter().skip(KEPT_DECISIONS) {
            // Another process may have been first.
            let _ = fs::remove_file(self.decisions.file(old));
        }
        Ok(id)
    }

    pub fn runs_file(&self) -> PathBuf {
        self.dir.join("runs.jsonl")
    }

    /// One write in append mode, which starts its own line whatever a crash has left before it.
    pub fn record(&self, outcome: &Outcome) -> io::Result<()> {
        qed_files::create_private_dir(&self.dir)?;
        let line = format!("\n{}", serde_json::to_string(outcome)?);
        File::options().append(true).create(true).open(self.runs_file())?.write_all(line.as_bytes())
    }

    /// With the number of lines that could not be read.
    pub fn runs(&self) -> io::Result<(Vec<Outcome>, usize)> {
        let bytes = match fs::read(self.runs_file()) {
            Err(error) if qed_files::is_absent(&error) => Vec::new(),
            read => read?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
        let parsed = lines.clone().filter_map(|line| serde_json::from_str::<Outcome>(line).ok());
        let outcomes: Vec<_> = parsed.filter(|it| it.cost.is_none_or(|cost| cost >= 0.0)).collect();
        let unread = lines.count() - outcomes.len();
        Ok((outcomes, unread))
    }

    pub fn promotions_file(&self) -> PathBuf {
        self.dir.join("promoted.json")
    }

    /// The policies that have been promoted and not rolled back. The last is in force.
    pub fn promotions(&self) -> Result<Vec<String>, Damage> {
        let file = self.promotions_file();
        let read = match fs::read(&file) {
            Err(error) if qed_files::is_absent(&error) => return Ok(Vec::new()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        read.map_err(|error| Damage { file, problem: error.to_string(), fix: MEND_PROMOTIONS })
    }

    pub fn change_promotions(&self, change: impl FnOnce(&mut Vec<String>)) -> io::Result<()> {
        qed_files::create_private_dir(&self.dir)?;
        let _turn = qed_files::Lock::acquire(self.promotions_file())?;
        let mut ids = self.promotions().map_err(io::Error::other)?;
        change(&mut ids);
        qed_files::write_private(self.promotions_file(), &serde_json::to_vec(&ids)?)
    }

    pub fn promoted(&self) -> Result<Option<(String, Policy)>, Damage> {
        let Some(id) = self.promotions()?.pop() else { return Ok(None) };
        let policy = self.policies.get(&id).map_err(|it| Damage { fix: "run `qed routing policy rollback`", ..it })?;
        Ok(Some((id, policy)))
    }
}

impl<T: Serialize + DeserializeOwned> Shelf<T> {
    /// Returns its id.
    pub fn put(&self, item: &T) -> io::Result<String> {
        let bytes = serde_json::to_vec_pretty(item)?;
        let id = digest(&bytes);
        qed_files::create_private_dir(&self.dir)?;
        qed_files::write_private(self.file(&id), &bytes).map(|()| id)
    }

    pub fn get(&self, id: &str) -> Result<T, Damage> {
        let file = self.file(id);
        let read = fs::read(&file).and_then(|bytes| match digest(&bytes) == id {
            true => Ok(serde_json::from_slice(&bytes)?),
            false => Err(io::Error::other("it has been changed since it was saved")),
        });
        read.map_err(|error| Damage { file, problem: error.to_string(), fix: "delete the file" })
    }

    /// Newest first.
    pub fn ids(&self) -> Vec<String> {
        let dated = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.strip_suffix(".json")?.to_owned();
            Some((entry.metadata().ok()?.modified().ok()?, id))
        };
        let mut found: Vec<_> = fs::read_dir(&self.dir).into_iter().flatten().flatten().filter_map(dated).collect();
        found.sort();
        found.into_iter().rev().map(|(_, id)| id).collect()
    }

    pub fn file(&self, id: &str) -> PathBuf {
        self.dir.join(format!("{id}.json"))
    }
}

fn digest(bytes: &[u8]) -> String {
    qed_files::short_sha256(bytes, ID_DIGITS)
}
