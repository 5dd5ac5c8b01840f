//! Puts work in the user's checkout and index for review, and takes exactly that out again.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use qed_exec::Command;
use qed_files::os::{self, OsStrExt};
use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::{Applied, is_file_at, line, require_hashes, run, with_input, with_paths};
use crate::Repository;

/// Save it before [`Repository::stage`]. However far that gets, this is enough to take it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Staging {
    pub from: String,
    pub to: String,
    /// Keeps the commits below from being pruned.
    reference: String,
    head: Option<String>,
    /// The checkout's files.
    before: String,
    index: String,
    /// `before` with the work merged in.
    after: String,
    /// Copies of the files that the work replaces. Git knows neither their permissions nor what its filters drop.
    originals: PathBuf,
}

impl Repository {
    /// Notes how the checkout is now. `name` has to be fit for a ref.
    pub async fn prepare_staging(&self, name: &str, from: &str, to: &str) -> io::Result<Staging> {
        require_hashes(&[from, to])?;
        let (head, touched) = (self.commit().await, self.differences(from, to).await?);
        let before =
            self.commit_tree(&self.files_tree(&touched).await?, head.as_deref(), "Before review", None).await?;
        let index = self.commit_tree(&self.index_tree().await?, Some(&before), "The index before review", None).await?;
        let merged = self.merge_over(from, &before, to).await?.tree;
        let after = self.commit_tree(&merged, Some(&index), "As staged for review", None).await?;
        let reference = format!("refs/qed/staging/{name}");
        run(self.durable_git().args(["update-ref", &reference, &after])).await?;

        let originals = self.git_dir().join(format!("qed-staging-{name}"));
        qed_files::remove_tree(&originals)?;
        for path in self.differences(&before, &after).await?.iter().filter(|path| mode(self.root(), path).is_some()) {
            let copy = originals.join(path);
            qed_files::create_private_dir(copy.parent().unwrap_or(&originals))?;
            fs::copy(self.root().join(path), copy)?;
        }
        Ok(Staging { from: from.into(), to: to.into(), reference, head, before, index, after, originals })
    }

    /// The files in which the checkout, once the work is staged, differs from that work.
    pub async fn drift(&self, staging: &Staging) -> io::Result<BTreeSet<PathBuf>> {
        let touched = self.differences(&staging.from, &staging.to).await?;
        self.differences(&staging.to, &self.files_tree(&touched).await?).await
    }

    /// Like [`apply`](Self::apply), and stages the files too. One that is staged in part counts as a conflict.
    pub async fn stage(&self, staging: &Staging) -> io::Result<Applied> {
        let Staging { from, to, head, before, index, .. } = staging;
        let mut paths = self.differences(from, to).await?;
        let staged = self.differences(head.as_ref().unwrap_or(before), index).await?;
        let in_part = &(&paths & &staged) & &self.differences(index, before).await?;
        if !in_part.is_empty() {
            return Ok(Applied::Conflicts(in_part.into_iter().collect()));
        }
        match self.apply(from, to).await? {
            Applied::Changed(written) => paths.extend(written),
            conflicts => return Ok(conflicts),
        }
        run(with_paths(self.durable_git().args(["update-index", "--add", "--remove", "--replace"]), &paths)?).await?;
        Ok(Applied::Changed(paths.into_iter().collect()))
    }

    /// Puts the files and the index back as they were. Changes nothing, and says why, if that would lose anything.
    pub async fn unstage(&self, staging: &Staging) -> io::Result<Result<Vec<PathBuf>, String>> {
        let Staging { head, before, index, after, originals, .. } = staging;
        let paths = &self.differences(before, after).await? | &self.differences(&staging.from, &staging.to).await?;
        let (files, staged) = (self.files_tree(&paths).await?, self.index_tree().await?);
        let committed = match (head, self.commit().await) {
            (Some(then), Some(now)) => self.differences(then, &now).await?,
            (None, Some(_)) => paths.clone(),
            _ => BTreeSet::new(),
        };
        // What is already as it was was never written, or is from an earlier try at this.
        let edited = &self.differences(after, &files).await? & &self.differences(before, &files).await?;
        let restaged = &self.differences(after, &staged).await? & &self.differences(index, &staged).await?;
        for (lost, how) in [(committed, "committed"), (edited, "changed"), (restaged, "staged anew")] {
            let lost: Vec<_> = lost.intersection(&paths).map(|path| path.to_string_lossy()).collect();
            if !lost.is_empty() {
                return Ok(Err(format!("since the review began, you have {how} {}", lost.join(", "))));
            }
        }
        if paths.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let reset =
            |git: Command, tree: &str| only(git.args(["--literal-pathspecs", "reset", "--quiet", tree]), &paths);
        // Path by path, since a merge would take a new file along when it undoes the renaming of its directory.
        let stage = Stage::of_checkout(self)?;
        stage.read(&files).await?;
        run(reset(stage.git(), before)?).await?;
        let now = self.commit_tree(&files, None, "Now", None).await?;
        let undone = self.commit_tree(&stage.take(&BTreeSet::new()).await?, None, "Without the work", None).await?;
        let displaced = Vec::from_iter(&self.differences(&now, &undone).await? - &paths);
        let applied =
            if displaced.is_empty() { self.apply(&now, &undone).await? } else { Applied::Conflicts(displaced) };
        let restored = match applied {
            Applied::Changed(restored) => restored,
            Applied::Conflicts(obstacles) => {
                return Ok(Err(format!("something of yours is in the way: {obstacles:?}")));
            }
        };
        for path in &restored {
            if let Some(old) = mode(self.root(), path).and(mode(originals, path)) {
                // Written anew, so that a build tool sees it as changed.
                qed_files::write_atomic(self.root().join(path), &fs::read(originals.join(path))?)?;
                os::set_mode(self.root().join(path), old)?;
            }
        }
        run(reset(self.durable_git(), index)?).await?;
        Ok(Ok(paths.into_iter().collect()))
    }

    /// What a person has changed of the staged work: each file, with the patch.
    pub async fn edits_since(&self, staging: &Staging) -> io::Result<Vec<(PathBuf, String)>> {
        let (after, paths) = (&staging.after, self.differences(&staging.before, &staging.after).await?);
        let now = self.files_tree(&paths).await?;
        let mut edits = Vec::new();
        for path in &paths & &self.differences(after, &now).await? {
            let diff =
                self.git().args(["--literal-pathspecs", "diff-tree", "-r", "-p", "-U0", after, &now, "--"]).arg(&path);
            edits.push((path, line(diff).await?));
        }
        Ok(edits)
    }

    /// Whether every file that the work changed is back as it was or as it was committed, as after `git stash`.
    pub async fn has_lost(&self, staging: &Staging) -> io::Result<bool> {
        let Staging { head, before, after, .. } = staging;
        let paths = self.differences(before, after).await?;
        let now = self.files_tree(&paths).await?;
        let new =
            &self.differences(before, &now).await? & &self.differences(head.as_ref().unwrap_or(before), &now).await?;
        let unlike_the_work = self.differences(after, &now).await?;
        Ok(!paths.is_empty() && paths.is_disjoint(&new) && paths.is_subset(&unlike_the_work))
    }

    pub async fn forget_staging(&self, staging: &Staging) -> io::Result<()> {
        qed_files::remove_tree(&staging.originals)?;
        run(self.git().args(["update-ref", "-d", &staging.reference])).await.map(drop)
    }

    /// The checkout's files, with those among `touched` that git ignores.
    async fn files_tree(&self, touched: &BTreeSet<PathBuf>) -> io::Result<String> {
        let stage = Stage::of_checkout(self)?;
        let mut files = stage.differing(&[]).await?;
        files.extend(touched.iter().filter(|path| is_file_at(self.root(), path)).cloned());
        stage.take(&files).await
    }

    async fn index_tree(&self) -> io::Result<String> {
        Stage::of_checkout(self)?.take(&BTreeSet::new()).await
    }
}

/// Of a regular file.
pub(super) fn mode(root: &Path, path: &Path) -> Option<u32> {
    let found = root.join(path).symlink_metadata().ok().filter(|found| found.is_file() && is_file_at(root, path))?;
    Some(os::mode(&found) & 0o7777)
}

fn only(command: Command, paths: &BTreeSet<PathBuf>) -> io::Result<Command> {
    let records: Vec<_> = paths.iter().map(|path| Path::as_os_str(path).as_bytes()).collect();
    with_input(command.args(["--pathspec-from-file=-", "--pathspec-file-nul"]), &records.join(&0))
}
