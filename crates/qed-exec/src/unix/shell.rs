//! The system's shells.

use std::ffi::OsString;
use std::path::PathBuf;

/// For a line of POSIX shell.
pub fn sh() -> PathBuf {
    "/bin/sh".into()
}

/// Where bash is looked for before `PATH`.
pub fn usual_bashes() -> Vec<PathBuf> {
    vec!["/bin/bash".into()]
}

/// Directories that no sandboxed command can write to.
pub fn system_path() -> OsString {
    "/usr/sbin:/usr/bin:/sbin:/bin:/run/current-system/sw/bin".into()
}

/// How a script comes to read descriptor `number`: the one to give the shell, and what the script must start with.
pub fn input(number: i32) -> (i32, String) {
    (number, String::new())
}

/// The same for one that it writes. Standard error must be meant to go where standard output does.
pub fn output(number: i32) -> (i32, String) {
    (number, String::new())
}
