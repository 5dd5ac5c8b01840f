//! Snapshots of a workspace, kept as git trees in an object store of qed's own.
//!
//! Taking one reads the user's index and borrows the committed objects that it names, so only what differs is copied.
//! It is done in this process: `git add` would convert and filter the content, and would need several passes over a
//! large tree.
//! Reading one back is left to git, which alone can open the user's packs.

mod capture;
mod committed;
mod conversions;
mod ignores;
mod index;
mod name;
mod notes;
mod oid;
mod protection;
mod read;
mod recent;
mod restore;
mod scan;
mod stamp;
mod store;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use qed_files::os::Canonical;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use self::capture::Capture;
use self::committed::LastRoot;
pub(crate) use self::ignores::{is_generated, is_output_if_ignored};
use self::notes::Notes;
pub use self::notes::Omission;
use self::oid::Format;
pub use self::protection::Protection;
pub use self::read::{Change, ChangeKind};
use self::recent::Recent;
pub use self::recent::Touched;
pub use self::restore::Restored;
use self::scan::Site;
use self::store::Store;
use crate::Repository;
use crate::blocking;

/// The state of a workspace at one time. Two are equal if their files are.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    tree: String,
    /// The blob with what a tree cannot say. A commit has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    notes: Option<String>,
}

impl Snapshot {
    /// A commit holds only what git tracks, as git converted it.
    pub fn is_commit(&self) -> bool {
        self.notes.is_none()
    }

    /// The hash of a git tree that holds the files byte for byte.
    pub fn id(&self) -> &str {
        &self.tree
    }

    /// Equal, and so are permissions, empty directories and what was left out.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        self == other && self.notes == other.notes
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("no snapshots are taken of the home directory or above it; work in a project's directory")]
    NoWorkspace,
    #[error("the files that git does not hold take more than {0} MiB, a quarter of undo.maxBytes")]
    TooLarge(u64),
    #[error("part of the snapshot is gone: it was pruned, or git dropped an object that it shared ({0})")]
    Gone(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Result<T, E = SnapshotError> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Snapshots {
    workspace: Option<PathBuf>,
    state_dir: Option<PathBuf>,
    temporary: OnceLock<TempDir>,
    max_bytes: u64,
    own_files: Mutex<Vec<PathBuf>>,
    latest: Mutex<Latest>,
    created: SystemTime,
    recent: Mutex<Option<Recent>>,
    last_root: LastRoot,
}

#[derive(Clone, Debug, Default)]
enum Latest {
    #[default]
    None,
    Taken(Arc<Notes>),
    Failed,
}

impl Snapshots {
    /// Touches nothing. `max_bytes` bounds the snapshots of all workspaces under `state_dir`.
    pub fn new(state_dir: &Path, workspace: Option<PathBuf>, max_bytes: u64) -> Self {
        let snapshots = Self { state_dir: Some(state_dir.to_owned()), ..Self::temporary(workspace, max_bytes) };
        snapshots.leave_out(state_dir);
        snapshots
    }

    /// Snapshots that last until this is dropped.
    pub fn temporary(workspace: Option<PathBuf>, max_bytes: u64) -> Self {
        let (temporary, own_files, latest, recent, last_root) = Default::default();
        let created = SystemTime::now();
        Self { workspace, state_dir: None, temporary, max_bytes, own_files, latest, created, recent, last_root }
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// The repository whose root is the workspace.
    pub fn repository(&self) -> Option<Repository> {
        Repository::at(self.workspace()?)
    }

    /// Keeps a file or directory of qed's own out of every snapshot, should it lie in the workspace.
    pub fn leave_out(&self, path: &Path) {
        let mut own_files = self.own_files.lock();
        if !own_files.iter().any(|known| known == path) {
            own_files.push(path.to_owned());
        }
    }

    pub async fn take(&self) -> Result<Snapshot> {
        let (began, taken) = (SystemTime::now(), self.capture().await);
        *self.recent.lock() = None;
        let (taken, latest) = match taken {
            Ok((snapshot, notes, files)) => {
                *self.recent.lock() = Some(Recent { began, snapshot: snapshot.clone(), files });
                (Ok(snapshot), Latest::Taken(Arc::new(notes)))
            }
            Err(error) => (Err(error), Latest::Failed),
        };
        *self.latest.lock() = latest;
        taken
    }

    /// The files of a commit, as git stores them.
    pub async fn of_commit(&self, revision: &str) -> Result<Snapshot> {
        let repository = self.repository().ok_or_else(|| io::Error::other("the workspace is not a git repository"))?;
        let found =
            repository.lines(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]).await;
        let tree = found.map_err(|error| match revision {
            "HEAD" if error.to_string().contains("Needed a single revision") => {
                io::Error::other("this branch has no commit yet")
            }
            _ => io::Error::other(format!("cannot find the commit `{revision}`: {error}")),
        })?;
        Ok(Snapshot { tree: tree.concat(), notes: None })
    }

    async fn capture(&self) -> Result<(Snapshot, Notes, Vec<Touched>)> {
        self.workspace().ok_or(SnapshotError::NoWorkspace)?;
        let store = self.store(Format::of(self.repository().as_ref()))?;
        let (site, created) = (self.site()?, self.created);
        let mut capture = blocking(move || Capture::prepare(site, store, created)).await?;
        capture.settle_trust(&self.last_root).await;
        blocking(move || capture.finish()).await
    }

    fn site(&self) -> Result<Site> {
        let root = self.workspace().ok_or(SnapshotError::NoWorkspace)?.canonical()?;
        let own_files = self.own_files.lock();
        let own_files = own_files.iter().map(PathBuf::as_path).chain(self.temporary.get().map(TempDir::path));
        let own_files = own_files.filter_map(|path| name::within(&root, &path.canonical().ok()?)).collect();
        // A quarter, so that pruning never has to take the two snapshots around the latest prompt.
        Ok(Site { repository: Repository::at(&root), root, own_files, max_bytes: self.max_bytes / 4 })
    }

    fn store(&self, format: Format) -> io::Result<Store> {
        let parent = match (&self.state_dir, self.temporary.get()) {
            (Some(state_dir), _) => state_dir,
            (None, Some(temporary)) => temporary.path(),
            (None, None) => {
                let made = TempDir::with_prefix("qed-")?;
                self.temporary.get_or_init(|| made).path()
            }
        };
        Store::open(std::path::absolute(parent.join("snapshots"))?, format, self.max_bytes)
    }
}
