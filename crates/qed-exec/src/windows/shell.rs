//! The shells of Git for Windows. Each item does what its namesake for Unix describes.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use qed_files::os::system_root;

/// With none installed, the place where it belongs, so that the error names it.
pub fn sh() -> PathBuf {
    crate::find_bash().unwrap_or_else(|| r"C:\Program Files\Git\bin\bash.exe".into())
}

pub fn usual_bashes() -> Vec<PathBuf> {
    let programs = ["ProgramFiles", "ProgramFiles(x86)"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    // It is in `cmd`, `bin` or `mingw64\bin`.
    let git = crate::find_program("git");
    let beside_git = git.iter().flat_map(|git| git.ancestors().skip(2).take(2)).map(PathBuf::from);
    programs.map(|programs| programs.join("Git")).chain(beside_git).map(|root| root.join(r"bin\bash.exe")).collect()
}

pub fn system_path() -> OsString {
    system_root().join("System32").into()
}

/// This bash takes only the standard three from a program that is not of its own kind.
pub fn input(number: i32) -> (i32, String) {
    (0, format!("exec {number}<&0 </dev/null; "))
}

pub fn output(number: i32) -> (i32, String) {
    (2, format!("exec {number}>&2 2>&1; "))
}
