//! What qed asks of git, and snapshots of a workspace in git's format.

mod git;
mod repository;
mod snapshots;
mod work;

pub use repository::{Head, Repository, workspace};
pub use snapshots::{Change, ChangeKind, Omission, Protection, Restored, Snapshot, SnapshotError, Snapshots, Touched};
pub use work::{Applied, Committed, Merge, Removal, Staging, Worktree};
