//! What every qed of this user has running, as the state directory tells it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_files::create_private_dir;

use super::family::{Claim, Family, MARKER};
use super::record::{Found, Record};
use super::{Cleanup, Entry, Kind, Running, ledger, members, stop};
use crate::system::getpid;
use crate::tree;

const MAX_LABEL_CHARS: usize = 100;
/// Each failure takes another qed that ends in the same few microseconds.
const CREATE_ATTEMPTS: usize = 5;

#[derive(Clone)]
pub struct Registry {
    /// A record for each qed that runs commands. The directory goes with the last, so a start need not read it.
    running: PathBuf,
    /// The records of those that ended and left something running.
    left: PathBuf,
    mask: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

impl Registry {
    /// Touches no file. Every command line passes through `mask` before it is written or shown.
    pub fn new(state_dir: &Path, mask: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self { running: state_dir.join("running"), left: state_dir.join("daemons"), mask: Arc::new(mask) }
    }

    /// Records here what this process starts from now on.
    pub fn install(self) {
        ledger().registry = Some(self);
    }

    /// Stops what a qed that crashed left running, except daemons. With no record there, it is one system call.
    pub fn recover(&self) -> io::Result<Cleanup> {
        let (live, dead): (Vec<_>, Vec<_>) = records(&self.running)?.into_iter().partition(|found| found.is_live);
        let mut cleanup = Cleanup::default();
        // Cleaning up from inside the wreck would end this qed's own terminal or pipeline.
        let is_outside = |found: &Found| !std::env::var(MARKER).is_ok_and(|marker| marker.starts_with(&found.owner));
        for found in dead.into_iter().filter(is_outside) {
            let families = || found.families(|| table_without(&live));
            let before = families().into_iter().map(|family| (describe(Some(self), &family, None), family)).collect();
            stop::politely(|| members(families(), |family| family.kind != Kind::Daemon));
            let (Cleanup { stopped, left }, remaining) = (Cleanup::of(before), families());
            cleanup.stopped.extend(stopped);
            cleanup.left.extend(left);
            self.close_record(found.record, &remaining)?;
        }
        Ok(cleanup)
    }

    pub fn list(&self) -> io::Result<Vec<Running>> {
        Ok(self.survey(&self.all_records()?).into_iter().map(|(running, _)| running).collect())
    }

    /// Stops those of [`list`](Self::list) that are chosen, daemons too.
    pub fn stop(&self, is_chosen: impl Fn(&Running) -> bool) -> io::Result<Cleanup> {
        let records = self.all_records()?;
        let mut chosen = self.survey(&records);
        chosen.retain(|(running, _)| is_chosen(running));
        stop::politely(|| {
            let families = self.survey(&records).into_iter().map(|(_, family)| family).collect();
            members(families, |family| chosen.iter().any(|(_, chosen)| chosen.head == family.head))
        });
        drop(records);
        self.prune()?;
        Ok(Cleanup::of(chosen))
    }

    pub(super) fn create_record(&self, owner: &str, claims: &[Claim]) -> io::Result<Record> {
        let mut attempts = 1;
        loop {
            match create_private_dir(&self.running).and_then(|()| Record::create(self.running.join(owner), claims)) {
                Err(error) if error.kind() == ErrorKind::NotFound && attempts < CREATE_ATTEMPTS => attempts += 1,
                result => return result,
            }
        }
    }

    pub(super) fn close_record(&self, mut record: Record, remaining: &[Family]) -> io::Result<()> {
        let closed = if remaining.is_empty() {
            fs::remove_file(&record.path)
        } else {
            let claims = remaining
                .iter()
                .flat_map(|family| family.members.iter().map(|member| Claim::process(family.serial, member.identity)));
            record.append(&claims.collect::<Vec<_>>())?;
            self.prune()?;
            create_private_dir(&self.left)?;
            fs::rename(&record.path, self.left.join(record.path.file_name().unwrap_or_default()))
        };
        // Refused while another qed has a record there.
        let _ = fs::remove_dir(&self.running);
        // Another start may have recovered the same record a moment before.
        closed.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// Masks before it shortens, or the cut could leave half a secret that no mask knows.
    pub(super) fn label(&self, command: &str) -> String {
        let masked = (self.mask)(command);
        let words = masked.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let line = words.collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(MAX_LABEL_CHARS) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }

    fn all_records(&self) -> io::Result<Vec<Found>> {
        tree::boot()?;
        Ok(records(&self.running)?.into_iter().chain(records(&self.left)?).collect())
    }

    fn survey(&self, records: &[Found]) -> Vec<(Running, Family)> {
        let table = table_without(records);
        let mut all: Vec<(Running, Family)> = Vec::new();
        for found in records {
            for family in found.families(|| table.clone()) {
                // A qed that left a daemon and then went on has a record in both places.
                if !all.iter().any(|(_, seen)| seen.head == family.head) {
                    all.push((describe(Some(self), &family, found.live_owner()), family));
                }
            }
        }
        all.sort_by_key(|(running, family)| (family.head.started, running.pid));
        all
    }

    /// Forgets the daemons that have ended.
    fn prune(&self) -> io::Result<()> {
        for found in records(&self.left)? {
            let has_claimed = found.claims.iter().flatten().any(|claim| claim.process.is_alive());
            if !has_claimed && found.families(tree::table).is_empty() {
                // Another qed may be pruning too.
                let _ = fs::remove_file(&found.record.path);
            }
        }
        Ok(())
    }
}

/// Without a registry there is no mask, so only the program's name is given.
pub(super) fn describe(registry: Option<&Registry>, family: &Family, owner: Option<i32>) -> Running {
    let command_line = || registry.map(|registry| registry.label(&tree::arguments(family.head.pid).join(" ")));
    let command = family.label.clone().or_else(command_line).filter(|command| !command.is_empty());
    let name = || family.members.first().map(|member| member.name.escape_debug().to_string());
    Running {
        pid: family.head.pid.as_raw_pid(),
        kind: family.kind,
        command: command.or_else(name).unwrap_or_default(),
        processes: family.members.len(),
        owner,
    }
}

fn records(directory: &Path) -> io::Result<Vec<Found>> {
    let files = match fs::read_dir(directory) {
        Err(error) if qed_files::is_absent(&error) => return Ok(Vec::new()),
        files => files?,
    };
    let boot = tree::boot()?;
    // One that cannot be opened has just been closed, or is another user's.
    Ok(files.flatten().filter_map(|file| Found::open(file.path(), &boot).ok()).collect())
}

/// Leaves out this qed and those that are live, so that neither they nor their commands pass for another's.
fn table_without(records: &[Found]) -> Vec<Entry> {
    let spared: Vec<_> = records.iter().filter_map(Found::live_owner).chain([getpid().as_raw_pid()]).collect();
    let mut table = tree::table();
    table.retain(|entry| !spared.contains(&entry.identity.pid.as_raw_pid()));
    table
}
