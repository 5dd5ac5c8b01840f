//! The one way qed starts, reads and stops a process.
//!
//! Every child leads a session of its own and reads `/dev/null`, so it can never take the user's terminal. It dies
//! with its [`Process`], and on Linux also when qed itself is killed.

mod background;
mod command;
pub mod helper;
mod process;
mod sandbox;
mod spawn;
mod terminal;
#[cfg_attr(target_os = "linux", path = "tree/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "tree/portable.rs")]
mod tree;

pub use background::{
    Cleanup, Job, Kind, Program, Registry, Running, is_started_by_qed, share_process, stop_background,
};
pub use command::Command;
pub use process::{MAX_OUTPUT_BYTES, Output, Process};
pub use sandbox::{Sandbox, SandboxError, SandboxMode, SandboxSettings};
pub use terminal::Terminal;
