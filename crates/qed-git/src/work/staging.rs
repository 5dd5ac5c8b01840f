//! Puts work in the user's checkout and index for review, and takes exactly that out again.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use qed_exec::Command;
use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::{Applied, line, require_hashes, run, with_input, with_paths};
use crate::Repository;

/// Save it before [`Repository::stage`], and again after.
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
    after: Option<String>,
}

impl Repository {
    /// Notes how the checkout is now. `name` has to be fit for a ref.
    pub async fn prepare_staging(&self, name: &str, from: &str, to: &str) -> io::Result<Staging> {
        require_hashes(&[from, to])?;
        let before = self.commit_checkout("Before review").await?;
        let index = self.commit_tree(&self.index_tree().await?, Some(&before), "The index before review", None).await?;
        let reference = format!("refs/qed/staging/{name}");
        run(self.durable_git().args(["update-ref", &reference, &index])).await?;
        Ok(Staging {
            from: from.into(),
            to: to.into(),
            reference,
            head: self.commit().await,
            before,
            index,
            after: None,
        })
    }

    /// Like [`apply`](Self::apply), and stages the files too. One that is staged in part counts as a conflict.
    pub async fn stage(&self, staging: &mut Staging) -> io::Result<Applied> {
        let Staging { from, to, head, before, index, .. } = &*staging;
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

        let stage = Stage::of_checkout(self)?;
        stage.read(before).await?;
        let after = self.commit_tree(&stage.take(&paths).await?, Some(index), "As staged for review", None).await?;
        run(self.durable_git().args(["update-ref", &staging.reference, &after])).await?;
        staging.after = Some(after);
        Ok(Applied::Changed(paths.into_iter().collect()))
    }

    /// Puts the files and the index back as they were. Changes nothing, and says why, if that would lose anything.
    pub async fn unstage(&self, staging: &Staging) -> io::Result<Result<Vec<PathBuf>, String>> {
        let Staging { head, before, index, .. } = staging;
        let Some(after) = &staging.after else {
            return Ok(Err("it was staged only in part; run the mission again first".into()));
        };
        let paths = &self.differences(before, after).await? | &self.differences(&staging.from, &staging.to).await?;
        let (files, staged) = (self.commit_checkout("Now").await?, self.index_tree().await?);
        let committed = match (head, self.commit().await) {
            (Some(then), Some(now)) => self.differences(then, &now).await?,
            (None, Some(_)) => paths.clone(),
            _ => BTreeSet::new(),
        };
        // What is already as it was is from an earlier try at this.
        let edited = &self.differences(after, &files).await? & &self.differences(before, &files).await?;
        let restaged = &self.differences(after, &staged).await? & &self.differences(index, &staged).await?;
        for (lost, how) in [(committed, "committed"), (edited, "changed"), (restaged, "staged anew")] {
            let lost: Vec<_> = lost.intersection(&paths).map(|path| path.to_string_lossy()).collect();
            if !lost.is_empty() {
                return Ok(Err(format!("since the review began, you have {how} {}", lost.join(", "))));
            }
        }
        if let Applied::Conflicts(obstacles) = self.apply(after, before).await? {
            return Ok(Err(format!("something is in the way of {obstacles:?}")));
        }
        if !paths.is_empty() {
            run(only(self.durable_git().args(["--literal-pathspecs", "reset", "--quiet", index]), &paths)?).await?;
        }
        Ok(Ok(paths.into_iter().collect()))
    }

    /// What a person has changed of the staged work: each file, with the patch.
    pub async fn edits_since(&self, staging: &Staging) -> io::Result<Vec<(PathBuf, String)>> {
        let (Some(after), now) = (&staging.after, self.commit_checkout("Now").await?) else { return Ok(Vec::new()) };
        let mut edits = Vec::new();
        for path in &self.differences(&staging.before, after).await? & &self.differences(after, &now).await? {
            let diff =
                self.git().args(["--literal-pathspecs", "diff-tree", "-r", "-p", "-U0", after, &now, "--"]).arg(&path);
            edits.push((path, line(diff).await?));
        }
        Ok(edits)
    }

    pub async fn forget_staging(&self, staging: &Staging) -> io::Result<()> {
        run(self.git().args(["update-ref", "-d", &staging.reference])).await.map(drop)
    }

    async fn index_tree(&self) -> io::Result<String> {
        Stage::of_checkout(self)?.take(&BTreeSet::new()).await
    }
}

fn only(command: Command, paths: &BTreeSet<PathBuf>) -> io::Result<Command> {
    let records: Vec<_> = paths.iter().map(|path| Path::as_os_str(path).as_bytes()).collect();
    with_input(command.args(["--pathspec-from-file=-", "--pathspec-file-nul"]), &records.join(&0))
}
