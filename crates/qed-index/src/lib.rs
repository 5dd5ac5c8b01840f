//! Searches a workspace by word, by symbol and by meaning.
//!
//! The index is a cache, and the files outrank it: every search first compares the two, and a hit is read from its
//! file. Words are kept only as hashes. Everything here blocks.

mod chunks;
mod embedding;
mod hits;
mod kinds;
mod plan;
mod postings;
mod prune;
mod rank;
mod refresh;
mod scan;
mod search;
mod secrecy;
mod status;
mod store;
mod symbols;
mod vectors;
mod words;

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_files::os::Canonical;
use qed_secrets::Secrets;
use xxhash_rust::xxh3::xxh3_64;

pub use embedding::{Embedder, Purpose};
pub use hits::{Hit, Scores};
pub use kinds::Class;
pub use plan::{Mode, Plan};
pub use prune::Waste;
pub use refresh::Generation;
pub use search::{Answer, Query};
pub use status::{Definition, FileFacts, Origin, State, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the index: {0}")]
    Io(#[from] io::Error),
    #[error("cannot use the index: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("there are more than {} files to index; leave some out with a .qedignore", scan::MAX_FILES)]
    TooManyFiles,
    #[error("{0}")]
    Embedding(String),
    #[error("stopped; what was indexed so far is kept")]
    Stopped,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy)]
pub enum Progress {
    /// For another process that is using the index.
    Waiting,
    Indexing {
        done: usize,
        total: usize,
    },
    /// Bytes of an embedding model.
    Downloading {
        done: usize,
        total: usize,
    },
    Embedding {
        done: usize,
        total: usize,
    },
}

/// Is told of progress, and can stop the work.
pub type Watch<'a> = &'a dyn Fn(Progress) -> ControlFlow<()>;

#[derive(Clone)]
pub struct Index {
    root: PathBuf,
    /// Shared by the worktrees of a repository, which so share their vectors.
    folder: PathBuf,
    secrets: Secrets,
    may_read: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
}

impl Index {
    /// Touches nothing. `root` has its links resolved, and `repository` is a path that all its worktrees agree on.
    pub fn new(
        indexes: &Path,
        repository: &Path,
        root: PathBuf,
        secrets: Secrets,
        may_read: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { root, folder: indexes.join(name_for(repository)), secrets, may_read: Arc::new(may_read) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What is masked in all that is indexed, embedded or shown.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn database(&self) -> PathBuf {
        self.folder.join(name_for(&self.root)).with_extension(store::EXTENSION)
    }

    fn shows(&self, path: &str) -> bool {
        (self.may_read)(&self.root.join(path))
    }

    /// A file's text, with its secrets masked. A binary or minified file has none.
    fn read(&self, path: &str) -> io::Result<String> {
        let path = self.root.join(path);
        if path.canonical()? != path {
            return Err(io::Error::other("a link has taken its place"));
        }
        let text =
            if path.metadata()?.len() > scan::MAX_FILE_BYTES { String::new() } else { qed_files::read_text(path)? };
        Ok(if kinds::is_readable(&text) { secrecy::without_literals(&self.secrets.mask(&text)) } else { String::new() })
    }
}

fn name_for(path: &Path) -> String {
    format!("{:016x}", xxh3_64(path.as_os_str().as_encoded_bytes()))
}

fn report(watch: Watch, progress: Progress) -> Result<()> {
    watch(progress).continue_value().ok_or(Error::Stopped)
}
