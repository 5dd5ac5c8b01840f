//! The one way qed starts, reads and stops a process.
//!
//! Every child leads a session of its own and reads `/dev/null`, so it can never take the user's terminal. It dies
//! with its [`Process`], and on Linux and Windows also when qed itself is killed.

mod background;
mod command;
#[cfg(any(test, windows))]
mod command_line;
pub mod helper;
mod process;
mod programs;
mod sandbox;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg_attr(target_os = "linux", path = "tree/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "tree/portable.rs")]
mod tree;

pub use background::{
    Cleanup, Job, Kind, Program, Registry, Running, Shift, is_started_by_qed, share_process, stop_background,
    stop_background_of,
};
pub use command::Command;
pub use process::{MAX_OUTPUT_BYTES, Output, Process};
pub use programs::{find_bash, find_program, find_programs};
pub use sandbox::{Sandbox, SandboxError, SandboxMode, SandboxSettings};
pub use system::{
    ExitStatusExt, Interruptions, Terminal, exited_with, hand_over, login, lower_priority, pipe, set_apart, shell,
    take_stdin,
};

/// A request to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Interrupt,
    Terminate,
    /// The terminal is gone.
    HangUp,
}
