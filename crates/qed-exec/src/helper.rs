//! Work that could crash or hang is done by a helper: this same program, started with a hidden argument.

use std::env::{self, ArgsOs};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

pub use crate::system::{is_out_of_time, limit};

static CAN_HELP: AtomicBool = AtomicBool::new(false);

/// The arguments after `argument`, if that is what this process was started with. Ask first thing in `main`.
pub fn started_with(argument: &str) -> Option<ArgsOs> {
    CAN_HELP.store(true, Ordering::Relaxed);
    let mut arguments = env::args_os();
    (arguments.nth(1)? == argument).then_some(arguments)
}

/// Fails in a program that never looks for the argument, where a helper would do that program's own work again.
pub fn this_program() -> io::Result<PathBuf> {
    if !CAN_HELP.load(Ordering::Relaxed) {
        return Err(io::Error::other("this takes a helper process, and the program has not called qed::serve_helpers"));
    }
    // The link still works after an update has replaced the file.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}
