//! Process groups on macOS, which are killed only while qed lives. The next start finds what a crash has left.

use std::io;

use parking_lot::Mutex;
use rustix::process::{kill_process, test_kill_process_group};

use crate::background::Identity;
use crate::system::{Pid, Signal, reap, signal_group};

static LEADERS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Kills a process group when it is dropped. Its leader stays unreaped until then, so that the id stays its own.
pub(crate) struct Tether {
    group: Pid,
    is_cut: bool,
}

impl Tether {
    pub(crate) fn new(group: Pid) -> io::Result<Self> {
        LEADERS.lock().push(group);
        Ok(Self { group, is_cut: false })
    }

    /// Lets the group outlive the tether.
    pub(crate) fn cut(&mut self) -> io::Result<()> {
        self.is_cut = true;
        Ok(())
    }

    /// Kills the group now.
    pub(crate) fn pull(&mut self) {
        signal_group(self.group, Signal::KILL);
    }

    /// Whether the group is gone, in which case its leader is reaped.
    pub(crate) fn is_slack(&mut self) -> bool {
        let is_gone = test_kill_process_group(self.group).is_err() && reap(self.group);
        self.is_cut |= is_gone;
        is_gone
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        if !self.is_cut {
            self.pull();
        }
        LEADERS.lock().retain(|&leader| leader != self.group);
    }
}

pub(crate) fn is_leader(pid: Pid) -> bool {
    LEADERS.lock().contains(&pid)
}

pub(crate) fn signal(process: Identity, signal: Signal) -> bool {
    process.is_alive() && kill_process(process.pid, signal).is_ok()
}
