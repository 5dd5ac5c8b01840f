//! Seeing processes on macOS and Windows.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

#[cfg(unix)]
#[path = "macos.rs"]
mod groups;

use self::groups::is_leader;
pub(crate) use self::groups::{Tether, signal};
use crate::background::{Entry, Identity};
#[cfg(windows)]
use crate::system::job as groups;
use crate::system::{Pid, getpid, session_of};

/// Neither system gives orphans to qed, so [`table`] only shows them as its children.
pub(crate) fn adopt_orphans() {}

pub(crate) fn children() -> Vec<Pid> {
    Vec::new()
}

/// Every living process.
pub(crate) fn table() -> Vec<Entry> {
    let mut table: Vec<_> = look(ProcessesToUpdate::All, false).processes().values().filter_map(describe).collect();
    let known: HashMap<_, _> = table.iter().map(|it| (it.identity.pid, (it.identity.started, it.session))).collect();
    for entry in &mut table {
        // Windows goes on naming a dead parent, whose id may since have gone to another process.
        let parent = entry.parent.and_then(|pid| known.get(&pid)).filter(|it| it.0 <= entry.identity.started);
        if entry.session.is_some_and(is_leader) && parent.is_none_or(|parent| parent.1 != entry.session) {
            entry.parent = Some(getpid());
        } else if parent.is_none_or(|parent| cfg!(windows) && parent.1 != entry.session) {
            entry.parent = None;
        }
    }
    table
}

pub(crate) fn entry(pid: Pid) -> Option<Entry> {
    describe(look(ProcessesToUpdate::Some(&[theirs(pid)]), false).process(theirs(pid))?)
}

pub(crate) fn arguments(pid: Pid) -> Vec<String> {
    detail(pid, |process| texts(process.cmd()))
}

pub(crate) fn environment(pid: Pid) -> Vec<String> {
    detail(pid, |process| texts(process.environ()))
}

pub(crate) fn directory(pid: Pid) -> Option<PathBuf> {
    detail(pid, |process| process.cwd().map(PathBuf::from))
}

/// Start times count from 1970, so no record of an earlier boot can name a process of this one.
pub(crate) fn boot() -> io::Result<String> {
    Ok("1970".to_owned())
}

fn describe(process: &Process) -> Option<Entry> {
    let ours = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed().max(0));
    let pid = ours(process.pid()).filter(|_| process.status() != ProcessStatus::Zombie)?;
    let (name, session) = (process.name().to_string_lossy(), session_of(pid));
    Some(Entry {
        identity: Identity { pid, started: process.start_time() },
        name: name.trim_end_matches(".exe").to_owned(),
        parent: process.parent().and_then(ours),
        #[cfg(unix)]
        group: rustix::process::getpgid(Some(pid)).ok(),
        #[cfg(windows)]
        group: session,
        session,
        ignores_term: false,
    })
}

/// One look serves many questions, since each costs a list of all processes.
fn detail<T: Default>(pid: Pid, read: impl FnOnce(&Process) -> T) -> T {
    const FRESH: Duration = Duration::from_millis(500);
    static SEEN: Mutex<Option<(System, Instant)>> = Mutex::new(None);
    let mut seen = SEEN.lock();
    seen.take_if(|(system, at)| at.elapsed() > FRESH || system.process(theirs(pid)).is_none());
    let (system, _) = seen.get_or_insert_with(|| (look(ProcessesToUpdate::All, true), Instant::now()));
    system.process(theirs(pid)).map(read).unwrap_or_default()
}

fn look(which: ProcessesToUpdate<'_>, in_detail: bool) -> System {
    let (mut system, update) = (System::new(), if in_detail { UpdateKind::Always } else { UpdateKind::Never });
    let wanted = ProcessRefreshKind::nothing().with_cmd(update).with_environ(update).with_cwd(update);
    system.refresh_processes_specifics(which, true, wanted);
    system
}

fn theirs(pid: Pid) -> sysinfo::Pid {
    sysinfo::Pid::from_u32(pid.as_raw_pid().cast_unsigned())
}

fn texts(strings: &[OsString]) -> Vec<String> {
    strings.iter().map(|text| text.to_string_lossy().into_owned()).collect()
}
