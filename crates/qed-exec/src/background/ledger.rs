//! What this qed has started and not yet seen the end of.

use std::collections::HashSet;
use std::io;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::family::{self, Claim, Family};
use super::record::Record;
use super::registry::describe;
use super::shift::{Reach, Roster};
use super::{Entry, Kind, Registry, Running};
use crate::system::{ChildExits, Pid, Signal, getpid, reap, session_of, signal_group};
use crate::tree::{self, Tether};

/// Numbers the commands of one qed, from 1.
pub(crate) type Serial = u64;

/// Stands for the command of an orphan that has shed both its session and its marker.
pub(super) const UNTRACED: Serial = 0;

static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);

pub(crate) fn ledger() -> MutexGuard<'static, Ledger> {
    LEDGER.lock()
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// qed's process id and the time of its first command, which no other qed has.
    owner: String,
    last: Serial,
    /// qed's own session, and those of any children that it inherited through `exec`. No command runs in them.
    foreign_sessions: Vec<Option<Pid>>,
    pub(super) is_guest: bool,
    commands: Vec<Started>,
    pub(crate) roster: Roster,
    claims: Vec<Claim>,
    pub(super) registry: Option<Registry>,
    record: Option<Record>,
    reported: HashSet<i32>,
    reaper: Option<JoinHandle<()>>,
}

struct Started {
    serial: Serial,
    /// Its id also names the command's process group and session.
    leader: Pid,
    tether: Tether,
    /// A `Process` still wants the leader's status, so it must not be reaped.
    is_held: bool,
}

impl Ledger {
    /// Enters the child that `spawn` starts with the given marker. Under one lock, or it could pass for an orphan.
    pub(crate) fn start(&mut self, spawn: impl FnOnce(&str) -> io::Result<Pid>) -> io::Result<Pid> {
        if self.last == 0 {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            self.owner = format!("{}-{:x}", getpid(), now.as_nanos());
            self.foreign_sessions = tree::children().into_iter().chain([getpid()]).map(session_of).collect();
            tree::adopt_orphans();
        }
        self.last += 1;
        let leader = spawn(&format!("{}/{}", self.owner, self.last))?;
        let tether = Tether::new(leader).inspect_err(|_| signal_group(leader, Signal::KILL))?;
        self.commands.push(Started { serial: self.last, leader, tether, is_held: true });
        Ok(leader)
    }

    /// Has the child that `spawn` starts left alone, with all that runs in its session.
    #[cfg(unix)]
    pub(crate) fn disown(&mut self, spawn: impl FnOnce() -> io::Result<Pid>) -> io::Result<Pid> {
        spawn().inspect(|leader| self.foreign_sessions.push(Some(*leader)))
    }

    pub(crate) fn serial_of(&self, leader: Pid) -> Option<Serial> {
        self.commands.iter().rfind(|command| command.leader == leader).map(|command| command.serial)
    }

    /// Makes sure that a crash leaves word of the marker. A state directory that cannot be written stops no command.
    pub(crate) fn open_record(&mut self) {
        if let (None, Some(registry)) = (&self.record, &self.registry) {
            self.record = registry.create_record(&self.owner, &self.claims).ok();
        }
    }

    pub(crate) fn enlist(&mut self, serial: Serial, kind: Kind, text: &str) -> io::Result<()> {
        let Some(command) = self.commands.iter_mut().find(|command| command.serial == serial) else { return Ok(()) };
        if kind == Kind::Daemon {
            command.tether.cut()?;
        }
        // A leader that is gone already still names its job, by an identity that no process has.
        let gone = family::Identity { pid: command.leader, started: 0 };
        let process = tree::entry(command.leader).map_or(gone, |entry| entry.identity);
        let label = self.registry.as_ref().map(|registry| registry.label(text)).unwrap_or_default();
        self.claim(Claim { kind, serial, process, label });
        Ok(())
    }

    /// Nobody waits for the command any more.
    pub(crate) fn release(&mut self, serial: Serial) {
        self.commands.iter_mut().filter(|command| command.serial == serial).for_each(|command| command.is_held = false);
        self.sweep();
        let has_work = !self.claims.is_empty() || self.commands.iter().any(|command| !command.is_held);
        if has_work && self.reaper.as_ref().is_none_or(JoinHandle::is_finished) {
            self.reaper = Handle::try_current().ok().map(|runtime| runtime.spawn(reap_for_ever()));
        }
    }

    /// Kills what is left of the process group that the command started in.
    pub(crate) fn kill_group(&mut self, serial: Serial) {
        for command in self.commands.iter_mut().filter(|command| command.serial == serial) {
            command.tether.pull();
        }
    }

    /// Reaps the dead, claims new orphans, and forgets the commands that are over.
    pub(crate) fn sweep(&mut self) {
        self.forget_finished();
        let children = tree::children();
        for &pid in &children {
            let is_held = self.commands.iter().any(|command| command.leader == pid && command.is_held);
            if is_held || self.is_foreign(pid, session_of(pid)) {
                continue;
            }
            if reap(pid) {
                self.claims.retain(|claim| claim.process.pid != pid || claim.kind != Kind::Process);
            } else if !self.claims.iter().any(|claim| claim.process.pid == pid)
                && let Some(orphan) = tree::entry(pid)
            {
                self.claim(Claim::process(self.origin(&orphan), orphan.identity));
            }
        }
        if !children.is_empty() {
            self.forget_finished();
        }
    }

    pub(super) fn families(&self) -> Vec<Family> {
        let qed = getpid();
        let tethered: Vec<_> = self.commands.iter().map(|command| command.leader).collect();
        family::families(tree::table(), &self.claims, &tethered, |entry| {
            (entry.parent == Some(qed) && !self.is_foreign(entry.identity.pid, entry.session))
                .then(|| self.origin(entry))
        })
    }

    /// All within reach but the commands that are still waited for.
    pub(super) fn unattended(&self, reach: &Reach<'_>) -> Vec<Family> {
        let mut families = self.families();
        families.retain(|family| self.roster.reaches(reach, family.serial));
        families.retain(|family| !self.commands.iter().any(|one| one.serial == family.serial && self.is_attended(one)));
        families
    }

    /// The same, without a look at the system's processes if nothing is left. `None` if nothing was ever started.
    pub(super) fn loose_ends(&mut self, reach: &Reach<'_>) -> Option<Vec<Family>> {
        (self.last > 0).then(|| {
            self.sweep();
            let is_clear = self.claims.is_empty() && self.commands.iter().all(|command| command.is_held);
            if is_clear { Vec::new() } else { self.unattended(reach) }
        })
    }

    pub(super) fn describe(&self, family: &Family) -> Running {
        describe(self.registry.as_ref(), family, None)
    }

    /// Closes the books after a stop, and keeps in `left` only what has not been reported before.
    pub(super) fn settle(&mut self, reach: &Reach<'_>, left: &mut Vec<Running>) {
        let over = self.commands.iter().filter(|command| !self.is_attended(command)).map(|command| command.serial);
        for serial in over.filter(|serial| self.roster.reaches(reach, *serial)).collect::<Vec<_>>() {
            if !self.claims.iter().any(|claim| claim.serial == serial && claim.kind == Kind::Daemon) {
                self.kill_group(serial);
            }
        }
        let remaining = self.loose_ends(reach).unwrap_or_default();
        left.retain(|running| self.reported.insert(running.pid));
        if !self.roster.reaches_all(reach) || self.commands.iter().any(|command| self.is_attended(command)) {
            return;
        }
        let serials = remaining.iter().map(|family| family.serial);
        let serials: HashSet<_> = serials.chain(self.commands.iter().map(|command| command.serial)).collect();
        self.claims.retain(|claim| serials.contains(&claim.serial));
        if let (Some(record), Some(registry)) = (self.record.take(), &self.registry) {
            // What cannot be filed stays where the next start finds it.
            let _ = registry.close_record(record, &remaining);
        }
    }

    fn is_attended(&self, command: &Started) -> bool {
        let is_job = |claim: &Claim| claim.serial == command.serial && claim.kind != Kind::Process;
        command.is_held && !self.claims.iter().any(is_job)
    }

    fn is_foreign(&self, child: Pid, session: Option<Pid>) -> bool {
        let is_ours = || {
            session.is_some_and(|session| self.serial_of(session).is_some())
                || self.claims.iter().any(|claim| claim.process.pid == child)
                || tree::entry(child).is_some_and(|entry| self.origin(&entry) != UNTRACED)
        };
        self.foreign_sessions.contains(&session) || (self.is_guest && !is_ours())
    }

    fn origin(&self, child: &Entry) -> Serial {
        let by_session = child.session.and_then(|session| self.serial_of(session));
        by_session.or_else(|| family::trace(child.identity, &self.owner, &self.claims)).unwrap_or(UNTRACED)
    }

    fn claim(&mut self, claim: Claim) {
        self.open_record();
        if let Some(record) = &mut self.record {
            // The marker is on record already, and finds nearly everything by itself.
            let _ = record.append([&claim]);
        }
        self.claims.push(claim);
    }

    fn forget_finished(&mut self) {
        self.commands.retain_mut(|command| command.is_held || !command.tether.is_slack());
    }
}

/// An orphan that dies between commands must not linger as a zombie, which would still answer `kill -0`.
async fn reap_for_ever() {
    let Ok(mut child_exits) = ChildExits::new() else { return };
    loop {
        ledger().sweep();
        child_exits.recv().await;
    }
}
