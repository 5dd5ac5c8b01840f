//! Processes on Linux and macOS.

pub mod login;
pub mod pipe;
pub mod shell;
pub(crate) mod spawn;
mod terminal;

use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt;
pub use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{self, Resource, Rlimit, WaitId, WaitIdOptions, WaitOptions};
pub(crate) use rustix::process::{Pid, Signal, getpid};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{self, SignalKind, signal};

pub use self::terminal::Terminal;
use crate::Interruption;

/// The requests to end that reach this process. While it lives, they do not end it.
pub struct Interruptions([unix::Signal; 3]);

impl Interruptions {
    pub fn new() -> io::Result<Self> {
        // With a handler in place, a write past the file size limit fails like any other instead of killing qed.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) -> Interruption {
        let [interrupt, terminate, hang_up] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Interruption::Interrupt,
            _ = terminate.recv() => Interruption::Terminate,
            _ = hang_up.recv() => Interruption::HangUp,
        }
    }
}

/// Bounds this process, as far as the user's own limits are not lower. macOS cannot bound memory.
pub fn limit(memory_bytes: Option<u64>, cpu_seconds: u64) {
    let set = |resource, current, most| _ = process::setrlimit(resource, Rlimit { current, maximum: Some(most) });
    memory_bytes.inspect(|&most| set(Resource::As, Some(most), most));
    set(Resource::Cpu, Some(cpu_seconds), cpu_seconds + 1);
    set(Resource::Core, Some(0), 0);
}

/// A code that does not fit a status stays a failure.
pub fn exited_with(code: i32) -> ExitStatus {
    ExitStatus::from_raw(i32::from(u8::try_from(code).unwrap_or(1)) << 8)
}

/// Whether a process ended for the time that [`limit`] gave it.
pub fn is_out_of_time(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGXCPU)
}

/// Gives way to all other work. On Linux this holds for one thread, and for those that it starts.
pub fn lower_priority() {
    const LOWEST: i32 = 19;
    let _ = process::setpriority_process(None, LOWEST);
    // Where Linux shares the CPU between sessions first, the priority of this process's own session is what counts.
    let _ = std::fs::write("/proc/self/autogroup", LOWEST.to_string());
}

/// Ends this process as `command` ends, which gets its streams and its signals. Returns only a failure to start.
pub fn hand_over(command: &mut std::process::Command) -> io::Error {
    command.exec()
}

/// Keeps a child that is started without [`Command`](crate::Command) from hearing the terminal's Ctrl+C.
pub fn set_apart(command: &mut std::process::Command) -> &mut std::process::Command {
    command.process_group(0)
}

/// Takes the file that is standard input, so that no child gets it.
pub fn take_stdin() -> io::Result<std::fs::File> {
    let taken = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(taken.into())
}

pub(crate) struct ChildExits(unix::Signal);

impl ChildExits {
    pub(crate) fn new() -> io::Result<Self> {
        signal(SignalKind::child()).map(Self)
    }

    pub(crate) async fn recv(&mut self) {
        self.0.recv().await;
    }
}

/// Leaves the child unreaped.
pub(crate) fn status(pid: Pid) -> io::Result<Option<ExitStatus>> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(process::waitid(WaitId::Pid(pid), peek)?.map(|status| {
        let code = status.exit_status().unwrap_or_default();
        ExitStatus::from_raw(status.terminating_signal().unwrap_or(code << 8))
    }))
}

/// Whether the child is gone.
pub(crate) fn reap(pid: Pid) -> bool {
    !matches!(process::waitpid(Some(pid), WaitOptions::NOHANG), Ok(None))
}

/// Fails only if nothing is left of the group, or it is out of reach.
pub(crate) fn signal_group(leader: Pid, signal: Signal) {
    let _ = process::kill_process_group(leader, signal);
}

#[expect(unsafe_code, reason = "rustix's getsid cannot return the 0 of a session that began outside a container")]
pub(crate) fn session_of(pid: Pid) -> Option<Pid> {
    // SAFETY: takes and returns an integer.
    Pid::from_raw(unsafe { libc::getsid(pid.as_raw_pid()) }.max(0))
}

/// A child's stream, made without a runtime.
#[derive(Debug)]
pub(crate) struct Captured(PipeReader);

impl Captured {
    pub(crate) fn new() -> io::Result<(Self, pipe::Handle)> {
        io::pipe().map(|(reader, writer)| (Self(reader), writer.into()))
    }

    pub(crate) fn listen(self) -> io::Result<pipe::Receiver> {
        pipe::Receiver::from_owned_fd(self.0.into())
    }
}

/// Adds what the pipe holds now.
pub(crate) async fn drain(stream: &mut pipe::Receiver, bytes: &mut Vec<u8>) -> io::Result<()> {
    let start = bytes.len();
    bytes.resize(start + rustix::io::ioctl_fionread(&*stream)? as usize, 0);
    stream.read_exact(&mut bytes[start..]).await.map(drop)
}

/// What a process started with no environment is still given.
pub(crate) const ESSENTIAL_VARIABLES: [&str; 0] = [];
