//! One qed's file in the registry: the boot's id on the first line, then a claim on each.
//!
//! Its name is the owner's part of the marker. The owner holds a lock on it, which the kernel drops however the owner
//! ends. It is never synced: a crash of the whole system leaves no process to clean up.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use qed_files::os::{self, Advisory, Facts};

use super::family::{self, Claim, Family};
use super::{Entry, Identity, Kind};
use crate::system::Pid;
use crate::tree;

pub(super) struct Record {
    pub path: PathBuf,
    file: File,
}

/// A record as another process finds it.
pub(super) struct Found {
    /// Locked by this process, unless it is live.
    pub record: Record,
    pub owner: String,
    pub is_live: bool,
    /// `None` if it is of another boot, of which no process remains.
    pub claims: Option<Vec<Claim>>,
}

impl Record {
    /// Fails with `NotFound` if another qed tidied the directory or the still unlocked file away.
    pub(super) fn create(path: PathBuf, claims: &[Claim]) -> io::Result<Self> {
        let boot = tree::boot()? + "\n";
        let mut file = os::open_private(OpenOptions::new().read(true).append(true).create(true), &path)?;
        file.hold()?;
        if Facts::of_open(&file)?.links == 0 {
            return Err(io::ErrorKind::NotFound.into());
        }
        file.write_all((boot + &lines(claims)).as_bytes())?;
        Ok(Self { path, file })
    }

    pub(super) fn append<'a>(&mut self, claims: impl IntoIterator<Item = &'a Claim>) -> io::Result<()> {
        self.file.write_all(lines(claims).as_bytes())
    }
}

impl Found {
    pub(super) fn open(path: PathBuf, boot: &str) -> io::Result<Self> {
        let mut file = OpenOptions::new().read(true).append(true).open(&path)?;
        let is_live = match file.try_hold() {
            Ok(()) => false,
            Err(TryLockError::WouldBlock) => true,
            Err(TryLockError::Error(error)) => return Err(error),
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.lines();
        let claims = (lines.next() == Some(boot)).then(|| lines.filter_map(parse).collect());
        let owner = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { record: Record { path, file }, owner, is_live, claims })
    }

    pub(super) fn live_owner(&self) -> Option<i32> {
        self.owner.split('-').next().filter(|_| self.is_live)?.parse().ok()
    }

    pub(super) fn families(&self, table: impl FnOnce() -> Vec<Entry>) -> Vec<Family> {
        let Some(claims) = &self.claims else { return Vec::new() };
        family::families(table(), claims, &[], |entry| family::trace(entry.identity, &self.owner, claims))
    }
}

fn lines<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> String {
    let line = |Claim { kind, serial, process, label }: &Claim| {
        format!("{} {serial} {} {} {label}\n", kind.name(), process.pid, process.started)
    };
    claims.into_iter().map(line).collect()
}

/// The blank before the label shows that the start time was written whole.
fn parse(line: &str) -> Option<Claim> {
    let [kind, serial, pid, started, label] = line.splitn(5, ' ').collect::<Vec<_>>().try_into().ok()?;
    Some(Claim {
        kind: [Kind::Process, Kind::Job, Kind::Daemon].into_iter().find(|known| known.name() == kind)?,
        serial: serial.parse().ok()?,
        process: Identity { pid: Pid::from_raw(pid.parse::<i32>().ok()?.max(0))?, started: started.parse().ok()? },
        label: label.to_owned(),
    })
}
