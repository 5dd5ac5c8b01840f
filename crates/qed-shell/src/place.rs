//! Where a command starts.

use std::env;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Place {
    pub cwd: PathBuf,
    /// What `~` and `$HOME` stand for.
    pub home: Option<PathBuf>,
    /// What `$TMPDIR` stands for, if it is set.
    pub tmp: Option<PathBuf>,
    /// What `$QED_TASK` stands for, in a mission.
    pub task: Option<PathBuf>,
}

impl Place {
    pub fn new(cwd: impl Into<PathBuf>) -> Self {
        let [tmp, task] = ["TMPDIR", "QED_TASK"].map(|name| env::var_os(name).map(PathBuf::from));
        Self { cwd: cwd.into(), home: env::home_dir(), tmp, task }
    }
}
