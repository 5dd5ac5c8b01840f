//! What a check rests on, and whether the work changed it.
//!
//! `table` and `reach` say which files are pinned, and `parts` which parts of them. `survey` covers what no snapshot
//! holds. `examine` finds the changes, `copy` makes a tree without them, and `review` remembers them until a person
//! has seen them.

mod content;
mod copy;
mod examine;
mod examined;
mod parts;
mod pins;
mod reach;
mod review;
mod survey;
mod table;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};
use qed_git::{SnapshotError, Snapshots};

pub use copy::{Copy, Move};
pub use examined::{Examined, Pinned, Variant};
pub use parts::rust::graft_rust_tests;
pub use pins::{Left, Pins};
pub use review::{Watch, accept, forget};

#[derive(Clone, Debug)]
pub struct Site {
    pub snapshots: Arc<Snapshots>,
    pub workspace: PathBuf,
    /// Where the checks run.
    pub cwd: PathBuf,
    /// Without one nothing is remembered, as suits a range of commits.
    pub state_dir: Option<PathBuf>,
}

impl Site {
    fn relative_cwd(&self) -> &Path {
        self.cwd.strip_prefix(&self.workspace).unwrap_or(Path::new(""))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PinError {
    #[error("cannot put back {}", .0.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "))]
    CannotPutBack(Vec<PathBuf>),
    #[error("--unpin: {0}")]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Result<T, E = PinError> = std::result::Result<T, E>;

/// Like git's patterns, one without a slash matches at any depth, and `*` stops at a slash.
fn globs(patterns: &[String]) -> Result<GlobSet> {
    let compile = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build();
    let glob = |pattern: &String| match pattern.trim_end_matches('/') {
        anchored if anchored.contains('/') => compile(anchored.trim_start_matches("./")),
        name => compile(&format!("**/{name}")),
    };
    Ok(GlobSet::new(patterns.iter().map(glob).collect::<Result<Vec<_>, _>>()?)?)
}

/// Whether a file's name alone makes it a test, or part of a runner's set-up.
pub fn is_pinned_by_name(path: &std::path::Path) -> bool {
    matches!(table::role(path, |_| true), Some(table::Role::Test | table::Role::Hook))
}
