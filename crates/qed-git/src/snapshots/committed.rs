//! Which of the repository's objects are safe to borrow: those of the commit that is checked out. `git gc` drops one
//! that was only ever staged.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use flate2::read::ZlibDecoder;
use parking_lot::Mutex;

use super::index::Index;
use super::oid::Oid;
use super::read::{self, piped};
use super::store::Store;
use crate::Repository;
use crate::git::{self, records};

/// The commit that was last looked up, and its tree. A run takes several snapshots on one commit.
#[derive(Debug, Default)]
pub struct LastRoot(Mutex<Option<(Oid, Oid)>>);

impl LastRoot {
    async fn of(&self, commit: Oid, repository: &Repository, store: &Store) -> Option<Oid> {
        let last = *self.0.lock();
        let root = match last {
            Some((known, root)) if known == commit => root,
            _ => root_of(commit, repository, store).await?,
        };
        *self.0.lock() = Some((commit, root));
        Some(root)
    }
}

/// Has the index forget every other object. What git cannot vouch for is copied.
pub async fn forget_staged(index: &mut Index, repository: &Repository, store: &Store, last_root: &LastRoot) {
    let Some(commit) = repository.commit().await.as_deref().and_then(Oid::parse) else {
        return index.keep_only(&HashSet::new());
    };
    let root = last_root.of(commit, repository, store).await;
    if root.is_none() || root != index.root {
        let mut committed = objects_of(commit, repository, store).await.unwrap_or_default();
        committed.extend(root);
        index.keep_only(&committed);
    }
}

async fn root_of(commit: Oid, repository: &Repository, store: &Store) -> Option<Oid> {
    // A recent commit is a file of its own, which spares a process.
    let loose = || {
        let file = File::open(repository.common_dir().join(commit.loose_path())).ok()?;
        let first_line = BufReader::new(ZlibDecoder::new(file)).lines().next()?.ok()?;
        Oid::parse(first_line.split_once("\0tree ")?.1)
    };
    if let Some(root) = loose() {
        return Some(root);
    }
    let ask = read::git_in(store, Some(repository)).args(["rev-parse", &format!("{commit}^{{tree}}")]);
    Oid::parse(str::from_utf8(&git::run(ask).await.ok()?).ok()?.trim())
}

/// The blobs and trees below its root.
async fn objects_of(commit: Oid, repository: &Repository, store: &Store) -> Option<HashSet<Oid>> {
    let ask = read::git_in(store, Some(repository)).args(["ls-tree", "-r", "-t", "-z", &commit.to_string()]);
    let mut listing = Vec::new();
    piped(store, ask, &[]).await.ok()?.read_to_end(&mut listing).ok()?;
    let oid = |record: &[u8]| {
        let hash = record.split(|byte| b" \t".contains(byte)).nth(2)?;
        Oid::parse(str::from_utf8(hash).ok()?)
    };
    records(&listing).map(oid).collect()
}
