//! Finding programs.

use std::env;
use std::path::{Path, PathBuf};

use qed_files::os;

/// In `PATH`, less its relative entries, which would let a project stand in for any program.
pub fn find_programs(name: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    directories.into_iter().filter(|it| it.is_absolute()).filter_map(move |it| os::executable(it.join(&name)))
}

pub fn find_program(name: impl AsRef<Path>) -> Option<PathBuf> {
    find_programs(name).next()
}

pub fn find_bash() -> Option<PathBuf> {
    // The one that comes with Windows runs commands in another system, where paths and processes are not these.
    let is_native = |bash: &PathBuf| {
        let folder = bash.parent().and_then(Path::file_name).unwrap_or_default();
        !cfg!(windows) || !["System32", "WindowsApps"].iter().any(|own| folder.eq_ignore_ascii_case(own))
    };
    (crate::shell::usual_bashes().into_iter().find(|bash| bash.is_file()))
        .or_else(|| find_programs("bash").find(is_native))
}
