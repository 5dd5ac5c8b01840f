//! Processes on Windows. Each item does what its namesake for Unix describes.
#![expect(unsafe_code, reason = "the standard library has neither job objects nor pseudo-consoles")]

pub(crate) mod job;
pub mod login;
pub mod pipe;
pub mod shell;
pub(crate) mod spawn;
mod terminal;

use std::fs::File;
use std::os::windows::io::{AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

use qed_files::os::check;
use tokio::io::AsyncReadExt;
use tokio::signal::windows::{self, CtrlBreak, CtrlC, CtrlClose};
use windows_sys::Win32::Foundation::{
    ERROR_NOT_ENOUGH_QUOTA, HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, STATUS_QUOTA_EXCEEDED, SetHandleInformation,
};
use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, SetConsoleCtrlHandler, SetStdHandle};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

pub(crate) use self::job::{ChildExits, reap, session_of, signal_group, status};
pub(crate) use self::pipe::Captured;
pub use self::terminal::Terminal;
use crate::{Interruption, MAX_OUTPUT_BYTES};

/// Without the first, a program cannot even load the network or random numbers.
pub(crate) const ESSENTIAL_VARIABLES: [&str; 4] = ["SystemRoot", "SystemDrive", "ComSpec", "PATHEXT"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pid(u32);

impl Pid {
    pub(crate) fn from_raw(raw: i32) -> Option<Self> {
        (raw > 0).then_some(Self(raw.cast_unsigned()))
    }

    pub(crate) fn as_raw_pid(self) -> i32 {
        self.0.cast_signed()
    }
}

impl fmt::Display for Pid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

pub(crate) fn getpid() -> Pid {
    Pid(std::process::id())
}

/// Windows can end a process, but can neither ask it to nor hold it still.
#[derive(Clone, Copy)]
pub(crate) struct Signal {
    pub ends: bool,
}

impl Signal {
    pub(crate) const KILL: Self = Self { ends: true };
    pub(crate) const TERM: Self = Self::KILL;
    pub(crate) const STOP: Self = Self { ends: false };
    pub(crate) const CONT: Self = Self::STOP;
}

/// Every process here ends with a code.
pub trait ExitStatusExt {
    fn signal(&self) -> Option<i32> {
        None
    }
}

impl ExitStatusExt for ExitStatus {}

pub struct Interruptions(CtrlC, CtrlBreak, CtrlClose);

impl Interruptions {
    pub fn new() -> io::Result<Self> {
        Ok(Self(windows::ctrl_c()?, windows::ctrl_break()?, windows::ctrl_close()?))
    }

    pub async fn next(&mut self) -> Interruption {
        tokio::select! {
            _ = self.0.recv() => Interruption::Interrupt,
            _ = self.1.recv() => Interruption::Terminate,
            _ = self.2.recv() => Interruption::HangUp,
        }
    }
}

/// A helper that cannot be bounded does not go on.
pub fn limit(memory_bytes: Option<u64>, cpu_seconds: u64) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_TIME
        | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
        | memory_bytes.map_or(0, |_| JOB_OBJECT_LIMIT_PROCESS_MEMORY);
    limits.BasicLimitInformation.PerProcessUserTimeLimit = (cpu_seconds * 10_000_000).cast_signed();
    limits.ProcessMemoryLimit = memory_bytes.unwrap_or_default() as usize;
    // SAFETY: both handles are open. The job lasts as long as a process is in it.
    let join = |job: OwnedHandle| check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), GetCurrentProcess()) });
    if job::create(&limits).and_then(join).is_err() {
        std::process::exit(1);
    }
}

pub fn exited_with(code: i32) -> ExitStatus {
    std::os::windows::process::ExitStatusExt::from_raw(code.cast_unsigned())
}

pub fn is_out_of_time(status: ExitStatus) -> bool {
    [Some(ERROR_NOT_ENOUGH_QUOTA.cast_signed()), Some(STATUS_QUOTA_EXCEEDED)].contains(&status.code())
}

pub fn lower_priority() {
    // SAFETY: the handle always stands for this process.
    unsafe { SetPriorityClass(GetCurrentProcess(), IDLE_PRIORITY_CLASS) };
}

pub fn hand_over(command: &mut std::process::Command) -> io::Error {
    // The child shares the console, so it hears Ctrl+C itself.
    unsafe extern "system" fn handled(_: u32) -> i32 {
        1
    }
    // SAFETY: the handler touches no memory.
    unsafe { SetConsoleCtrlHandler(Some(handled), 1) };
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

pub fn set_apart(command: &mut std::process::Command) -> &mut std::process::Command {
    command.creation_flags(CREATE_NO_WINDOW)
}

pub fn take_stdin() -> io::Result<File> {
    let (taken, nothing) = (owned(io::stdin().as_raw_handle())?, File::open("NUL")?);
    // SAFETY: both handles are open, and the second is never closed.
    unsafe {
        check(SetStdHandle(STD_INPUT_HANDLE, nothing.into_raw_handle()))?;
        check(SetHandleInformation(taken.as_raw_handle(), HANDLE_FLAG_INHERIT, 0))?;
    }
    Ok(taken.into())
}

/// Reads are always under way here, so there is no asking what the pipe holds.
pub(crate) async fn drain(stream: &mut pipe::Receiver, bytes: &mut Vec<u8>) -> io::Result<()> {
    const SILENCE: Duration = Duration::from_millis(250);
    const LONGEST: Duration = Duration::from_secs(2);
    let began = std::time::Instant::now();
    while bytes.len() <= MAX_OUTPUT_BYTES
        && began.elapsed() < LONGEST
        && tokio::time::timeout(SILENCE, stream.read_buf(bytes)).await.unwrap_or(Ok(0))? > 0
    {}
    Ok(())
}

/// Takes charge of what a call has just returned.
pub(crate) fn owned(handle: RawHandle) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: every caller passes an open handle that nothing else will close.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
