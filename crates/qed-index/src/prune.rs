//! Frees the space of what no search will use again.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use qed_files::os::OsStrExt;
use serde::Serialize;

use crate::vectors::{self, Vectors};
use crate::{Index, Result, store};

#[derive(Debug, Serialize)]
pub struct Waste {
    pub path: String,
    pub bytes: u64,
    pub reason: &'static str,
}

impl Index {
    /// Finds the indexes of all workspaces that are gone, and this one's vectors that `model` has no use for.
    pub fn prune(&self, model: Option<&str>, remove: bool) -> Result<Vec<Waste>> {
        let (mut waste, own) = (Vec::new(), model.map(|model| self.vectors(model)));
        for folder in self.folder.parent().into_iter().flat_map(entries) {
            let (live, dead): (Vec<_>, Vec<_>) = databases(&folder).partition(|database| is_live(database));
            let dead = dead.into_iter().map(|path| (path, "its workspace is gone, or it cannot be read"));
            let unused = entries(&folder).filter(|path| is_vectors(path)).filter_map(|path| match &own {
                _ if live.is_empty() => Some((path, "no index uses these vectors")),
                Some(own) if folder == self.folder && own.0 != path => Some((path, "vectors of another model")),
                _ => None,
            });
            for (path, reason) in Vec::from_iter(dead.chain(unused)) {
                waste.push(Waste { path: path.display().to_string(), bytes: path.metadata()?.len(), reason });
                if remove {
                    store::remove(&path)?;
                }
            }
        }
        if let Some(own) = own.filter(|_| databases(&self.folder).any(|database| is_live(&database))) {
            let (path, bytes) = (own.0.display().to_string(), self.trim(&own, remove)?);
            waste.extend((bytes > 0).then_some(Waste { path, bytes, reason: "vectors of text that has changed" }));
        }
        Ok(waste)
    }

    /// Tasks' worktrees come and go, and each would leave an index behind. One that stays only takes up space.
    pub(crate) fn forget_lost_worktrees(&self) {
        databases(&self.folder).filter(|database| !is_live(database)).for_each(|lost| drop(store::remove(&lost)));
    }

    /// The bytes of the vectors that are damaged, or whose text no worktree has.
    pub(crate) fn trim(&self, vectors: &Vectors, remove: bool) -> Result<u64> {
        let mut keys = HashSet::default();
        for path in databases(&self.folder).filter(|database| is_live(database)) {
            let files = store::open(&path)?.as_ref().map(store::files).transpose()?.unwrap_or_default();
            keys.extend(files.iter().flat_map(|file| &file.chunks).map(|chunk| chunk.key));
        }
        let trimmed = vectors.trimmed_to(keys);
        let freed = vectors.0.metadata().map_or(0, |file| file.len()).saturating_sub(trimmed.len() as u64);
        if remove && freed > 0 {
            qed_files::write_private(&vectors.0, &trimmed)?;
        }
        Ok(freed)
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn databases(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| path.extension().is_some_and(|extension| extension == store::EXTENSION))
}

fn is_vectors(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(vectors::PREFIX.as_bytes()))
}

fn is_live(path: &Path) -> bool {
    let root = || store::open(path).ok()??.query_one("SELECT root FROM state", [], |row| row.get::<_, Vec<u8>>(0)).ok();
    store::is_locked(path) || root().is_some_and(|root| Path::new(OsStr::from_bytes(&root)).is_dir())
}
