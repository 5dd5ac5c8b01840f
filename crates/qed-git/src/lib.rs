//! What qed asks of git, and snapshots of a workspace in git's format.

mod git;
mod repository;
mod snapshots;
mod work;

pub use repository::{Head, Repository, workspace};
pub use snapshots::{Change, ChangeKind, Omission, Protection, Restored, Snapshot, SnapshotError, Snapshots, Touched};
pub use work::{Applied, Committed, Merge, Removal, Staging, Worktree};

/// Does work on files off the thread that runs the loop.
pub async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<std::io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
}
