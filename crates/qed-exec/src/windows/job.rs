//! Each command runs in a job object, which holds all that it starts, and ends it when qed ends in any way at all.

use std::collections::HashMap;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::{io, ptr};

use parking_lot::Mutex;
use qed_files::os::check;
use tokio::sync::watch;
use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

use super::{Pid, Signal, owned};
use crate::background::Identity;

/// What a shell would report of a process that was killed.
const KILLED: u32 = 137;

/// By the id of the first process, which its open handle keeps from being given out again.
static JOBS: LazyLock<Mutex<HashMap<Pid, Job>>> = LazyLock::new(Mutex::default);
static EXITS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

struct Job {
    job: OwnedHandle,
    leader: OwnedHandle,
}

pub(super) fn create(limits: &JOBOBJECT_EXTENDED_LIMIT_INFORMATION) -> io::Result<OwnedHandle> {
    // SAFETY: both arguments are optional.
    let job = owned(unsafe { CreateJobObjectW(ptr::null(), ptr::null()) })?;
    set_limits(&job, limits).map(|()| job)
}

pub(super) fn create_tethered() -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    create(&limits)
}

fn set_limits(job: &OwnedHandle, limits: &JOBOBJECT_EXTENDED_LIMIT_INFORMATION) -> io::Result<()> {
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(limits) as u32);
    // SAFETY: the structure is the one of that class.
    check(unsafe { SetInformationJobObject(job.as_raw_handle(), class, ptr::from_ref(limits).cast(), size) })
}

pub(super) fn enter(pid: Pid, leader: OwnedHandle, job: OwnedHandle) -> io::Result<()> {
    let watched = leader.try_clone()?;
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(watched.as_raw_handle(), INFINITE) };
        EXITS.send_replace(());
    })?;
    JOBS.lock().insert(pid, Job { job, leader });
    Ok(())
}

pub(crate) struct ChildExits(watch::Receiver<()>);

impl ChildExits {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(EXITS.subscribe()))
    }

    pub(crate) async fn recv(&mut self) {
        // The sender is never dropped.
        let _ = self.0.changed().await;
    }
}

pub(crate) fn status(pid: Pid) -> io::Result<Option<ExitStatus>> {
    let jobs = JOBS.lock();
    let (leader, mut code) = (jobs.get(&pid).ok_or(io::ErrorKind::NotFound)?.leader.as_raw_handle(), 0);
    // SAFETY: the handle is open for as long as the lock is held.
    unsafe {
        if WaitForSingleObject(leader, 0) != WAIT_OBJECT_0 {
            return Ok(None);
        }
        check(GetExitCodeProcess(leader, &mut code))?;
    }
    Ok(Some(ExitStatus::from_raw(code)))
}

pub(crate) fn reap(pid: Pid) -> bool {
    !matches!(status(pid), Ok(None))
}

pub(crate) fn signal_group(leader: Pid, signal: Signal) {
    if let Some(Job { job, .. }) = JOBS.lock().get(&leader).filter(|_| signal.ends) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(job.as_raw_handle(), KILLED) };
    }
}

/// Whether it reached the process meant. The handle is opened before the check, so it can reach no other.
pub(crate) fn signal(process: Identity, signal: Signal) -> bool {
    open(process.pid, PROCESS_TERMINATE)
        .is_ok_and(|handle| process.is_alive() && (!signal.ends || end(&handle).is_ok()))
}

pub(super) fn open(pid: Pid, right: u32) -> io::Result<OwnedHandle> {
    // SAFETY: takes only integers.
    owned(unsafe { OpenProcess(right, 0, pid.0) })
}

pub(super) fn end(process: &OwnedHandle) -> io::Result<()> {
    // SAFETY: the handle is open.
    check(unsafe { TerminateProcess(process.as_raw_handle(), KILLED) })
}

/// The first process of the command whose job it is in.
pub(crate) fn session_of(pid: Pid) -> Option<Pid> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    JOBS.lock().iter().find_map(|(&leader, Job { job, .. })| {
        let mut is_in = 0;
        // SAFETY: both handles are open.
        unsafe { IsProcessInJob(process.as_raw_handle(), job.as_raw_handle(), &mut is_in) };
        (is_in != 0).then_some(leader)
    })
}

pub(crate) fn is_leader(pid: Pid) -> bool {
    JOBS.lock().contains_key(&pid)
}

/// Ends a job when it is dropped.
pub(crate) struct Tether(Pid);

impl Tether {
    pub(crate) fn new(leader: Pid) -> io::Result<Self> {
        Ok(Self(leader))
    }

    pub(crate) fn cut(&mut self) -> io::Result<()> {
        JOBS.lock().get(&self.0).map_or(Ok(()), |Job { job, .. }| set_limits(job, &Default::default()))
    }

    pub(crate) fn pull(&mut self) {
        signal_group(self.0, Signal::KILL);
    }

    pub(crate) fn is_slack(&mut self) -> bool {
        JOBS.lock().get(&self.0).is_none_or(|Job { job, .. }| {
            let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
            let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
            // SAFETY: the structure is the one of that class.
            let told = unsafe {
                QueryInformationJobObject(job.as_raw_handle(), class, (&raw mut counts).cast(), size, ptr::null_mut())
            };
            told != 0 && counts.ActiveProcesses == 0
        })
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        JOBS.lock().remove(&self.0);
    }
}
