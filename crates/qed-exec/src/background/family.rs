//! Sorting the system's processes by the command that they came from.

use std::collections::{HashMap, HashSet};

use super::daemons::is_daemon;
use super::ledger::UNTRACED;
use super::{Kind, Serial};
use crate::system::Pid;
use crate::tree;

/// Every process inherits it, as `OWNER/SERIAL`: which qed started it, and in which command.
pub(crate) const MARKER: &str = "QED_PROCESS";

/// Names one process for as long as the system is up, which its id alone does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub pid: Pid,
    pub started: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub identity: Identity,
    pub name: String,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    pub ignores_term: bool,
}

/// Says that a process came from a command. One of a job or a daemon says so of the whole command, and labels it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    pub kind: Kind,
    pub serial: Serial,
    pub process: Identity,
    pub label: String,
}

/// What is listed and stopped as one: a job, or a process with its descendants.
pub(super) struct Family {
    pub head: Identity,
    pub kind: Kind,
    pub serial: Serial,
    /// Only what was started as a job or a daemon has one.
    pub label: Option<String>,
    /// Parents come before their children.
    pub members: Vec<Entry>,
}

impl Claim {
    pub(super) fn process(serial: Serial, process: Identity) -> Self {
        Self { kind: Kind::Process, serial, process, label: String::new() }
    }
}

impl Identity {
    pub(crate) fn is_alive(self) -> bool {
        tree::entry(self.pid).is_some_and(|entry| entry.identity == self)
    }
}

/// The command of `owner` that the process came from, by its identity or else by its marker.
pub(super) fn trace(process: Identity, owner: &str, claims: &[Claim]) -> Option<Serial> {
    let claimed = claims.iter().find(|claim| claim.process == process).map(|claim| claim.serial);
    let marked = || {
        let prefix = format!("{MARKER}={owner}/");
        tree::environment(process.pid).iter().find_map(|variable| variable.strip_prefix(&prefix)?.parse().ok())
    };
    // An orphan that was claimed in the middle of `exec` showed no environment then.
    claimed.filter(|&serial| serial != UNTRACED).or_else(marked).or(claimed)
}

/// The processes to which `origin` gives a command, and their descendants.
///
/// A process is no daemon while it is in one of the `tethered` groups, those that commands started in.
pub(super) fn families(
    table: Vec<Entry>,
    claims: &[Claim],
    tethered: &[Pid],
    origin: impl Fn(&Entry) -> Option<Serial>,
) -> Vec<Family> {
    let pids: HashSet<_> = table.iter().map(|entry| entry.identity.pid).collect();
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for entry in table {
        children.entry(entry.parent.filter(|parent| pids.contains(parent))).or_default().push(entry);
    }

    let mut families: HashMap<Identity, Family> = HashMap::new();
    let mut pending = vec![(None, None)];
    while let Some((parent, parents_head)) = pending.pop() {
        for entry in children.remove(&parent).unwrap_or_default() {
            let inherited = parents_head.and_then(|head: Identity| families.get(&head));
            let Some(serial) = inherited.map(|family| family.serial).or_else(|| origin(&entry)) else {
                pending.push((Some(entry.identity.pid), None));
                continue;
            };
            let job = claims.iter().find(|claim| claim.serial == serial && claim.kind != Kind::Process);
            let kind = inherited.map(|family| family.kind).or(job.map(|job| job.kind)).unwrap_or(Kind::Process);
            let is_attached = entry
                .group
                .is_some_and(|group| tethered.contains(&group) || job.is_some_and(|job| job.process.pid == group));
            let (head, kind, label) = if kind != Kind::Daemon && !is_attached && is_daemon(&entry) {
                (entry.identity, Kind::Daemon, None)
            } else {
                let head = parents_head.or(job.map(|job| job.process)).unwrap_or(entry.identity);
                (head, kind, job.map(|job| job.label.clone()))
            };
            pending.push((Some(entry.identity.pid), Some(head)));
            let family = Family { head, kind, serial, label, members: Vec::new() };
            families.entry(head).or_insert(family).members.push(entry);
        }
    }
    let mut families: Vec<_> = families.into_values().collect();
    families.sort_by_key(|family| (family.head.started, family.head.pid.as_raw_pid()));
    families
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_marker_that_shows_later_outranks_only_an_untraced_claim() {
        let mut shell = Command::new("sh");
        shell.args(["-c", "echo; read line"]).env(MARKER, "us/7").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let process = tree::entry(Pid::from_child(&child)).unwrap().identity;
        let traced = |owner, claimed| trace(process, owner, &[Claim::process(claimed, process)]);
        assert_eq!([traced("us", UNTRACED), traced("us", 3), traced("them", UNTRACED)], [7, 3, UNTRACED].map(Some));
        child.wait().unwrap();
    }
}
