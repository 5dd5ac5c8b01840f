//! From the user's checkout to a commit, and from commits back into its files.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use qed_files::os;
use walkdir::WalkDir;

use super::history::{Merged, changed};
use super::stage::Stage;
use super::staging::mode;
use super::{above, configured, is_file_at, paths, require_hashes, run, with_paths};
use crate::{Repository, blocking};

const SUBMODULE: &str = "160000";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    Changed(Vec<PathBuf>),
    /// Nothing was changed.
    Conflicts(Vec<PathBuf>),
}

/// What an apply does to the files.
#[derive(Default)]
struct Plan {
    root: PathBuf,
    added: BTreeSet<PathBuf>,
    altered: BTreeSet<PathBuf>,
    deleted: BTreeSet<PathBuf>,
    /// A submodule's commit is in no file.
    submodules: BTreeSet<PathBuf>,
}

impl Repository {
    /// HEAD if the checkout is clean, or else a commit on it with all uncommitted and untracked work.
    pub async fn commit_checkout(&self, message: &str) -> io::Result<String> {
        let head = self.commit().await;
        let stage = Stage::of_checkout(self)?;
        let tree = stage.take(&stage.differing(&[]).await?).await?;
        match head {
            Some(head) if changed(self.git(), &head, &tree).await?.is_empty() => Ok(head),
            parent => self.commit_tree(&tree, parent.as_deref(), message, None).await,
        }
    }

    /// Merges the change between two commits into the checkout's files, and stages nothing.
    pub async fn apply(&self, from: &str, to: &str) -> io::Result<Applied> {
        require_hashes(&[from, to])?;
        // Two at once would each merge with files that the other is about to replace.
        let turn = qed_files::os::open_to_lock(self.git_dir())?;
        let turn = blocking(move || turn.lock().map(|()| turn)).await?;
        let stage = Stage::of_checkout(self)?;
        // An ignored file where the change has one takes part in the merge, so it is neither lost nor always a conflict.
        let (touched, mut files) = tokio::try_join!(changed(self.git(), from, to), stage.differing(&[]))?;
        files.extend(touched.into_iter().filter(|path| is_file_at(self.root(), path)));
        let present = stage.take(&files).await?;
        let Merged { tree, conflicts } = self.merge_over(from, &present, to).await?;
        if !conflicts.is_empty() {
            return Ok(Applied::Conflicts(conflicts));
        }
        let plan = self.plan(&present, &tree).await?;
        let obstacles = plan.obstacles();
        if !obstacles.is_empty() {
            return Ok(Applied::Conflicts(obstacles));
        }

        // Git replaces a file by deleting it first, so it only makes drafts. It refuses if a file holds an edit that
        // it was told to overlook, or one that was made just now.
        let git = || configured(stage.git(), &["core.sparseCheckout=false"]);
        run(git().args(["read-tree", "-m", &present, &tree])).await?;
        let drafts = self.git_dir().join("qed-apply");
        qed_files::remove_tree(&drafts)?;
        let draft = git().args(["checkout-index", "--ignore-skip-worktree-bits", "--prefix"]);
        run(with_paths(draft.arg(drafts.join("")), plan.written())?).await?;
        blocking(move || {
            let changed = plan.carry_out(&drafts);
            qed_files::remove_tree(&drafts)?;
            turn.unlock()?;
            changed.map(Applied::Changed)
        })
        .await
    }

    async fn plan(&self, from: &str, to: &str) -> io::Result<Plan> {
        let options = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to];
        let records: Vec<_> = paths(&run(self.git().args(options)).await?).collect();
        let mut plan = Plan { root: self.root().to_owned(), ..Plan::default() };
        for [change, path] in records.as_chunks().0 {
            let change = change.to_string_lossy();
            let list = match change.chars().last() {
                _ if change.split([':', ' ']).any(|field| field == SUBMODULE) => &mut plan.submodules,
                Some('A') => &mut plan.added,
                Some('D') => &mut plan.deleted,
                _ => &mut plan.altered,
            };
            list.insert(path.clone());
        }
        Ok(plan)
    }
}

impl Plan {
    fn written(&self) -> impl Iterator<Item = &PathBuf> {
        self.added.union(&self.altered)
    }

    fn obstacles(&self) -> Vec<PathBuf> {
        let stays = |path: &Path| is_file_at(&self.root, path) && !self.deleted.contains(path);
        let is_occupied = |path: &&PathBuf| {
            let mut inside = WalkDir::new(self.root.join(path)).follow_root_links(false).into_iter().flatten();
            inside.any(|entry| entry.path().strip_prefix(&self.root).is_ok_and(stays))
        };
        let blocked = self.written().filter(|path| above(path).any(stays));
        // Outside a sparse checkout there is no file to delete.
        let absent = self.deleted.iter().filter(|path| !is_file_at(&self.root, path));
        let all = self.added.iter().filter(is_occupied).chain(blocked).chain(absent).chain(&self.submodules);
        all.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Deletions go last where they can, so that a renamed file is at all times under one of its names.
    fn carry_out(&self, drafts: &Path) -> io::Result<Vec<PathBuf>> {
        let named =
            |path: &Path, error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let is_in_the_way =
            |path: &&PathBuf| drafts.join(path).is_dir() || above(path).any(|above| self.added.contains(above));
        let (first, last): (Vec<_>, Vec<_>) = self.deleted.iter().partition(is_in_the_way);
        first.iter().try_for_each(|path| self.delete(path).map_err(|error| named(path, error)))?;
        self.written().try_for_each(|path| self.write(drafts, path).map_err(|error| named(path, error)))?;
        last.iter().try_for_each(|path| self.delete(path).map_err(|error| named(path, error)))?;
        Ok(self.written().chain(&self.deleted).cloned().collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn delete(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(self.root.join(path))?;
        // Stops at the first directory that is not empty.
        let _ = above(path).try_for_each(|above| fs::remove_dir(self.root.join(above)));
        Ok(())
    }

    fn write(&self, drafts: &Path, path: &Path) -> io::Result<()> {
        let (draft, place) = (drafts.join(path), self.root.join(path));
        let directory = place.parent().unwrap_or(&self.root);
        fs::create_dir_all(directory)?;
        if place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            // Only empty directories are left in it.
            fs::remove_dir_all(&place)?;
        }
        if let (Some(old), Some(new)) = (mode(&self.root, path), mode(drafts, path)) {
            // It is open to nobody new. Whoever could read it may now be able to run it.
            os::set_mode(&draft, new & (old | (old & 0o444) >> 2))?;
        }
        match fs::rename(&draft, &place) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                let copy = |near: &Path| match fs::read_link(&draft) {
                    Ok(target) => os::symlink(target, near),
                    Err(_) => fs::copy(&draft, near).map(drop),
                };
                Ok(tempfile::Builder::new().prefix(".qed-").make_in(directory, copy)?.persist(&place)?)
            }
            result => result,
        }
    }
}
