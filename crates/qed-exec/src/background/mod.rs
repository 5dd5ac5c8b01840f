//! Owning what commands leave running: knowing of it, recording it, and stopping it.

mod daemons;
mod family;
mod ledger;
mod record;
mod registry;
mod shift;
mod stop;

use std::fmt;
use std::path::PathBuf;

use self::family::Family;
pub(crate) use self::family::{Entry, Identity, MARKER};
pub(crate) use self::ledger::{Serial, ledger};
pub use self::registry::Registry;
use self::shift::Reach;
pub use self::shift::{Shift, stop_background_of};
use crate::tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A command, or something that it left in the background.
    Process,
    Job,
    /// Meant to outlive qed.
    Daemon,
}

/// A process that qed started, and those that belong with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    pub pid: i32,
    pub kind: Kind,
    /// Masked, shortened, and on one line.
    pub command: String,
    pub processes: usize,
    /// The process id of the qed that owns it, while that one runs.
    pub owner: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cleanup {
    pub stopped: Vec<Running>,
    /// Daemons, and whatever could not be stopped, such as another user's process.
    pub left: Vec<Running>,
}

/// What a job consists of, whether or not its first process still runs.
#[derive(Clone, Copy, Debug)]
pub struct Job(pub(crate) Serial);

#[derive(Clone, Debug)]
pub struct Program {
    pub arguments: Vec<String>,
    pub directory: Option<PathBuf>,
}

/// Stops the jobs and all that commands left running, except daemons and what a live [`Process`](crate::Process)
/// still waits for. Call it before the program exits. Each daemon is reported once.
///
/// With nothing running it takes microseconds. Otherwise it blocks until all are gone, for four seconds at most.
pub fn stop_background() -> Cleanup {
    stop_within(&Reach::All)
}

fn stop_within(reach: &Reach<'_>) -> Cleanup {
    let Some(found) = ledger().loose_ends(reach) else { return Cleanup::default() };
    let found: Vec<_> = found.into_iter().map(|family| (ledger().describe(&family), family)).collect();
    if found.iter().any(|(_, family)| family.kind != Kind::Daemon) {
        stop::politely(|| members(ledger().unattended(reach), |family| family.kind != Kind::Daemon));
    }
    let mut cleanup = Cleanup::of(found);
    ledger().settle(reach, &mut cleanup.left);
    cleanup
}

/// Says that this process has children that are not qed's. A child that cannot be traced to a command is then left
/// alone, where it would otherwise pass for an orphan.
pub fn share_process() {
    ledger().is_guest = true;
}

/// Whether this process descends from a command that a qed ran, unless that took pains to hide it.
pub fn is_started_by_qed() -> bool {
    std::env::var_os(MARKER).is_some()
}

impl Job {
    /// Blocks like [`stop_background`], and tells whether all is gone. Spares the daemons that the job only started.
    pub fn stop(self) -> bool {
        let is_gone = stop::politely(|| members(ledger().families(), |family| self.is(family)));
        ledger().kill_group(self.0);
        is_gone
    }

    /// Parents come before their children. Empty where processes cannot be seen.
    pub fn programs(self) -> Vec<Program> {
        let pids = members(ledger().families(), |family| self.is(family)).into_iter().map(|entry| entry.identity.pid);
        pids.map(|pid| Program { arguments: tree::arguments(pid), directory: tree::directory(pid) }).collect()
    }

    fn is(self, family: &Family) -> bool {
        family.serial == self.0 && family.label.is_some()
    }
}

impl Cleanup {
    /// Sorts families, each described while it lived, by whether it still does.
    fn of(families: Vec<(Running, Family)>) -> Self {
        let mut cleanup = Self::default();
        for (running, family) in families {
            let is_alive = family.members.iter().any(|member| member.identity.is_alive());
            if is_alive { &mut cleanup.left } else { &mut cleanup.stopped }.push(running);
        }
        cleanup
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Job => "job",
            Self::Daemon => "daemon",
        }
    }
}

impl fmt::Display for Running {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} ({})", self.kind.name(), self.pid, self.command)
    }
}

/// Kills all that a command started, at once and without waiting: on a dead network mount, dying takes for ever.
pub(crate) fn kill(command: Serial) {
    stop::at_once(Vec::new(), || members(ledger().families(), |family| family.serial == command));
    ledger().kill_group(command);
}

fn members(families: Vec<Family>, is_chosen: impl Fn(&Family) -> bool) -> Vec<Entry> {
    families.into_iter().filter(is_chosen).flat_map(|family| family.members).collect()
}
