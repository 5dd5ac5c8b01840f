//! Seeing and signalling processes, on Linux.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

use crate::background::{Entry, Identity};
use crate::system::reap;

/// From `<fcntl.h>`: chooses the signal that an `O_ASYNC` descriptor sends.
const F_SETSIG: c_int = 10;

/// Kills a process group when it is dropped, or when qed dies in any way at all.
///
/// It is a pipe whose ends each ask the kernel to send the group `SIGKILL` when the other closes. That takes no
/// watcher process, and the kernel remembers the group itself and not its number.
pub(crate) struct Tether {
    group: Pid,
    ends: Vec<OwnedFd>,
    leader_is_reaped: bool,
}

impl Tether {
    pub(crate) fn new(group: Pid) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let tether = Self { group, ends: vec![reader.into(), writer.into()], leader_is_reaped: false };
        tether.set(libc::F_SETOWN, -group.as_raw_pid())?;
        tether.set(F_SETSIG, libc::SIGKILL)?;
        tether.set(libc::F_SETFL, libc::O_ASYNC)?;
        Ok(tether)
    }

    /// Lets the group outlive the tether.
    pub(crate) fn cut(&mut self) -> io::Result<()> {
        self.set(libc::F_SETFL, 0)
    }

    /// Kills the group now. Its id is not used, for it may have been given out again.
    pub(crate) fn pull(&mut self) {
        self.ends.clear();
    }

    /// Reaps the leader if it has exited, and tells whether the group is gone.
    pub(crate) fn is_slack(&mut self) -> bool {
        self.leader_is_reaped = self.leader_is_reaped || reap(self.group);
        self.leader_is_reaped && process::test_kill_process_group(self.group) == Err(Errno::SRCH)
    }

    #[expect(unsafe_code, reason = "rustix has neither F_SETOWN nor F_SETSIG")]
    fn set(&self, command: c_int, value: c_int) -> io::Result<()> {
        // SAFETY: the descriptors are open, and every command given here takes an integer.
        let failed = self.ends.iter().any(|end| unsafe { libc::fcntl(end.as_raw_fd(), command, value) } == -1);
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// From now on an orphan becomes qed's child, and not init's, so nothing that qed starts can get out of its sight.
pub(crate) fn adopt_orphans() {
    // Refused only by an emulator or a filter, and then the tethers still hold.
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// The children of the main thread, which is the one that the kernel gives orphans to.
pub(crate) fn children() -> Vec<Pid> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if matches!(process::waitid(WaitId::All, peek), Err(Errno::CHILD)) {
        return Vec::new();
    }
    let qed = process::getpid();
    match fs::read_to_string(format!("/proc/self/task/{qed}/children")) {
        Ok(list) => list.split_whitespace().filter_map(parse_pid).collect(),
        // That file is an option of the kernel's build.
        Err(_) => pids().filter(|&pid| stat(pid).is_some_and(|(entry, _)| entry.parent == Some(qed))).collect(),
    }
}

/// Every living process.
pub(crate) fn table() -> Vec<Entry> {
    pids().filter_map(entry).collect()
}

/// `None` once the process has died, reaped or not.
pub(crate) fn entry(pid: Pid) -> Option<Entry> {
    stat(pid).and_then(|(entry, is_dead)| (!is_dead).then_some(entry))
}

/// Whether the signal was sent. It reaches the process meant or none: the descriptor is opened before the check.
pub(crate) fn signal(process: Identity, signal: Signal) -> bool {
    let descriptor = process::pidfd_open(process.pid, PidfdFlags::empty());
    process.is_alive()
        && match descriptor {
            Ok(descriptor) => process::pidfd_send_signal(descriptor, signal).is_ok(),
            // Before Linux 5.3, or with no descriptor to spare, the check has to do alone.
            Err(_) => process::kill_process(process.pid, signal).is_ok(),
        }
}

pub(crate) fn arguments(pid: Pid) -> Vec<String> {
    strings(pid, "cmdline")
}

/// As it was when the program started, unless the program has written over it or keeps it private.
pub(crate) fn environment(pid: Pid) -> Vec<String> {
    strings(pid, "environ")
}

pub(crate) fn directory(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Start times count from the boot that this names.
pub(crate) fn boot() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

/// The entry, and whether the process is dead.
fn stat(pid: Pid) -> Option<(Entry, bool)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name may hold any character, brackets too.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3).copied();
    let entry = Entry {
        identity: Identity { pid, started: field(22)?.parse().ok()? },
        name: name.to_owned(),
        parent: parse_pid(field(4)?),
        group: parse_pid(field(5)?),
        session: parse_pid(field(6)?),
        ignores_term: field(33)?.parse::<u64>().ok()? & (1 << (libc::SIGTERM - 1)) != 0,
    };
    // A process whose first thread has ended looks like a zombie while the others run on.
    Some((entry, matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1")))
}

fn strings(pid: Pid, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

fn pids() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| parse_pid(entry.file_name().to_str()?))
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse::<i32>().ok()?.max(0))
}
