//! What awaits a person's review, kept for each workspace under the state directory.

mod commits;
mod runs;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::commits::Watch;
pub use self::runs::OpenRun;
use qed_git::blocking;

use crate::Result;
use crate::content::{self, Content, by_path};
use crate::examine::Findings;
use crate::table::Role;

const VERSION: u32 = 1;

pub type Entries = BTreeMap<PathBuf, Entry>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub role: Role,
    pub original: Content,
    /// A digest of the checks under which it was found. No others can show it to be harmless.
    pub checks: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    pub counts: (u64, u64),
    /// What the run changed, so that a person can accept the drop by committing that.
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(with = "by_path")]
    pub entries: Entries,
    #[serde(with = "by_path")]
    pub strays: BTreeMap<PathBuf, Content>,
    pub floors: BTreeMap<String, Floor>,
    /// Why nobody can tell what awaits review.
    pub doubt: Option<String>,
    /// The commits that were there when the agent last stopped. `None` while it works, and after it was killed.
    tips: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

impl Ledger {
    fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.strays.is_empty() && self.floors.is_empty() && self.doubt.is_none()
    }

    /// An older original stays.
    pub fn add(&mut self, findings: Findings, checks: &str) {
        for (path, finding) in findings {
            let entry = Entry { role: finding.role, original: finding.original, checks: checks.to_owned() };
            self.entries.entry(path).or_insert(entry);
        }
    }
}

/// One workspace's directory.
#[derive(Clone, Debug)]
pub struct Desk {
    pub directory: PathBuf,
}

/// The ledger, which no other process changes until this is dropped.
pub struct Locked {
    pub ledger: Ledger,
    saved: Ledger,
    file: PathBuf,
    _lock: File,
}

impl Desk {
    pub fn of(state_dir: &Path, workspace: &Path) -> Self {
        // Spelt part by part, so that a final slash makes no difference.
        let workspace: PathBuf = workspace.iter().collect();
        Self { directory: state_dir.join("review").join(content::digest(workspace.as_os_str().as_encoded_bytes())) }
    }

    pub fn file(&self) -> PathBuf {
        self.directory.join("ledger.json")
    }

    pub async fn open(&self) -> Result<Locked> {
        let desk = self.clone();
        blocking(move || Ok(desk.lock()?)).await
    }

    fn lock(&self) -> io::Result<Locked> {
        qed_files::create_private_dir(&self.directory)?;
        let lock = File::create(self.directory.join("lock"))?;
        lock.lock()?;
        let ledger = match read(&self.file()) {
            Ok(ledger) => ledger,
            Err(error) if qed_files::is_absent(&error) => Ledger::default(),
            Err(error) => Ledger {
                doubt: Some(format!("the record of what awaits review is unreadable ({error})")),
                ..Ledger::default()
            },
        };
        Ok(Locked { saved: ledger.clone(), ledger, file: self.file(), _lock: lock })
    }
}

impl Locked {
    pub fn save(&mut self) -> io::Result<()> {
        if self.ledger.is_empty() && !self.saved.is_empty() {
            fs::remove_file(&self.file)?;
        } else if !self.ledger.is_empty() && self.ledger != self.saved {
            qed_files::write_private(&self.file, &encode(&self.ledger)?)?;
        }
        self.saved = self.ledger.clone();
        Ok(())
    }
}

fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned { version: VERSION, record })?)
}

fn read<T: serde::de::DeserializeOwned>(file: &Path) -> io::Result<T> {
    match serde_json::from_slice(&fs::read(file)?)? {
        Versioned { version: VERSION, record } => Ok(record),
        Versioned { version, .. } => Err(io::Error::other(format!("it is of version {version}, not {VERSION}"))),
    }
}

/// Accepts all that awaits review in a workspace, and returns a line for each thing.
pub fn accept(state_dir: &Path, workspace: &Path) -> Result<Vec<String>> {
    let desk = Desk::of(state_dir, workspace);
    if !desk.directory.exists() {
        return Ok(Vec::new());
    }
    let mut locked = desk.lock()?;
    let Ledger { entries, strays, floors, doubt, .. } = std::mem::take(&mut locked.ledger);
    let mut accepted: Vec<_> = entries.keys().map(|path| path.display().to_string()).collect();
    accepted.extend(strays.keys().map(|path| format!("{} (out of scope)", path.display())));
    accepted.extend(floors.keys().map(|check| format!("fewer tests run by {check}")));
    accepted.extend(doubt);
    for (file, _) in desk.runs()?.into_iter().filter(|(_, is_over)| *is_over) {
        fs::remove_file(file)?;
        accepted.push("the changes of a run that was cut short".into());
    }
    locked.save()?;
    Ok(accepted)
}

/// Removes all that is kept about a workspace that is gone for good.
pub fn forget(state_dir: &Path, workspace: &Path) -> std::io::Result<()> {
    qed_files::remove_tree(&Desk::of(state_dir, workspace).directory)
}
