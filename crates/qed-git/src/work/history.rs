//! Commits, merges and branches, none of which needs files on the disk.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use qed_exec::Command;

use super::{ask, configured, line, paths, require_hashes, run, with_input};
use crate::{Head, Repository};

/// For a user who has told git of no identity.
pub const STAND_IN: [(&str, &str); 2] = [("user.name", "qed"), ("user.email", "qed@localhost")];
/// Git holds a branch's lock for milliseconds, so one this old was left by a process that died.
const STALE_LOCK: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    Clean(String),
    Conflicts(Vec<PathBuf>),
}

pub struct Merged {
    /// Holds conflict markers.
    pub tree: String,
    pub conflicts: Vec<PathBuf>,
}

impl Repository {
    /// Keeps history linear: a fast-forward, or else one new commit on `ours`. The same merge gives the same commit.
    pub async fn merge(&self, ours: &str, theirs: &str, message: &str) -> io::Result<Merge> {
        require_hashes(&[ours, theirs])?;
        let base = self.merge_base(ours, theirs).await?;
        if base == ours || base == theirs {
            return Ok(Merge::Clean(if base == ours { theirs } else { ours }.to_owned()));
        }
        let Merged { tree, conflicts } = self.merge_trees(ours, theirs).await?;
        if !conflicts.is_empty() {
            return Ok(Merge::Conflicts(conflicts));
        }
        let describe = ["rev-list", "--no-walk=unsorted", "--no-commit-header", "--format=%T %ct", ours, theirs];
        let described = line(self.git().args(describe)).await?;
        if described.starts_with(&tree) {
            return Ok(Merge::Clean(ours.to_owned()));
        }
        let date = described.lines().filter_map(|line| line.split_once(' ')?.1.parse().ok()).max();
        self.commit_tree(&tree, Some(ours), message, date).await.map(Merge::Clean)
    }

    /// Creates or fast-forwards a branch, unless it already holds `commit`.
    pub async fn advance(&self, branch: &str, commit: &str) -> io::Result<()> {
        require_hashes(&[commit])?;
        let name = format!("refs/heads/{branch}");
        let format = "--format=%(refname) %(objectname) %(worktreepath)";
        let listed = run(self.git().args(["for-each-ref", format, &name])).await?;
        let listed = String::from_utf8_lossy(&listed);
        let found = listed.lines().find_map(|line| line.strip_prefix(&name)?.strip_prefix(' ')?.split_once(' '));
        let (old, checkout) = found.unwrap_or_default();
        if !old.is_empty() {
            let base = self.merge_base(old, commit).await?;
            if base == commit {
                return Ok(());
            } else if base != old {
                let cause = format!("the branch {branch} was moved to {old:.12}, which does not lead to {commit:.12}");
                return Err(io::Error::other(cause));
            }
        }
        // A branch with no commit yet can be checked out too.
        if !checkout.is_empty() || self.head().await? == Head::Branch(branch.to_owned()) {
            let place = if checkout.is_empty() { self.root().to_string_lossy() } else { checkout.into() };
            return Err(io::Error::other(format!("the branch {branch} is checked out in {place}; switch to another")));
        }
        let update = || run(self.durable_git().args(["update-ref", "--no-deref", "-m", "qed", &name, commit, old]));
        match update().await {
            Err(error) if error.to_string().contains(&format!("{name}.lock")) => {
                outwait(self.common_dir().join(format!("{name}.lock"))).await?;
                update().await.map(drop)
            }
            result => result.map(drop),
        }
    }

    /// The paths that differ between two trees or commits.
    pub async fn differences(&self, from: &str, to: &str) -> io::Result<BTreeSet<PathBuf>> {
        Ok(changed(self.git(), from, to).await?.into_iter().collect())
    }

    /// Whether a branch or tag, here or on a remote, holds the commit.
    pub async fn has_published(&self, commit: &str) -> io::Result<bool> {
        let holders = ["for-each-ref", "--count=1", "--contains", commit, "refs/heads", "refs/remotes", "refs/tags"];
        Ok(!line(self.git().args(holders)).await?.is_empty())
    }

    /// A patch that `git apply` takes, whatever the files hold.
    pub async fn diff(&self, from: &str, to: &str) -> io::Result<String> {
        require_hashes(&[from, to])?;
        let patch = async |git: Command| {
            let (mut file, mut bytes) = (tempfile::tempfile()?, Vec::new());
            let options = ["diff-tree", "--binary", "--full-index", "--no-ext-diff", "--no-textconv", "-M"];
            run(git.args(options).args([from, to]).descriptor(1, file.try_clone()?)).await?;
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8(bytes))
        };
        if let Ok(text) = patch(self.git()).await? {
            return Ok(text);
        }
        // Text in another encoding survives only as a binary patch.
        let place = tempfile::tempdir()?;
        std::fs::write(place.path().join(".gitattributes"), "* -diff\n")?;
        let as_binary = configured(self.git(), &["core.quotePath=true"]).arg("--git-dir").arg(self.git_dir());
        let as_binary = as_binary.args(["--work-tree", "."]).env("GIT_INDEX_FILE", "none").cwd(place.path());
        let failure = |_| io::Error::other(format!("the patch is not UTF-8; use `git diff --binary {from} {to}`"));
        patch(as_binary).await?.map_err(failure)
    }

    pub(super) async fn commit_tree(
        &self,
        tree: &str,
        parent: Option<&str>,
        message: &str,
        date: Option<u64>,
    ) -> io::Result<String> {
        let message = format!("{}\n", message.replace('\0', "").trim_end());
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| Some((name, format!("@{} +0000", date?))));
        let commit = async |identity: &[(&str, &str)]| {
            let identity = identity.iter().flat_map(|(key, value)| ["-c".to_owned(), format!("{key}={value}")]);
            let git = self.durable_git().args(identity).envs(dates.iter().flatten().cloned());
            let git = git.args(["commit-tree", "--no-gpg-sign", tree]).args(parent.iter().flat_map(|it| ["-p", it]));
            line(with_input(git, message.as_bytes())?).await
        };
        match commit(&[("user.useConfigOnly", "true")]).await {
            Ok(commit) => Ok(commit),
            Err(_) => commit(&STAND_IN).await,
        }
    }

    /// Merges two trees or commits, each as a change to the commit `base`.
    pub(super) async fn merge_over(&self, base: &str, ours: &str, theirs: &str) -> io::Result<Merged> {
        // Before 2.40, git can only be told of a base by ancestry.
        let [ours, theirs] = [ours, theirs].map(|side| format!("{side}^{{tree}}"));
        let on_base = |tree, label| self.commit_tree(tree, Some(base), label, None);
        let (ours, theirs) = tokio::try_join!(on_base(&ours, "ours"), on_base(&theirs, "theirs"))?;
        self.merge_trees(&ours, &theirs).await
    }

    async fn merge_trees(&self, ours: &str, theirs: &str) -> io::Result<Merged> {
        let options = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        // By default, a new file in a directory that the other side renamed is a conflict.
        let output = ask(configured(self.durable_git(), &["merge.directoryRenames=true"]).args(options)).await?;
        let mut records = paths(&output.stdout);
        let (tree, conflicts) = (records.next(), records.collect::<Vec<_>>());
        match tree.filter(|_| output.status.success() || !conflicts.is_empty()) {
            Some(tree) => Ok(Merged { tree: tree.display().to_string(), conflicts }),
            None => {
                let cause = String::from_utf8_lossy(&output.stderr);
                Err(io::Error::other(format!("git cannot merge {theirs:.12} into {ours:.12}. {cause}").trim()))
            }
        }
    }

    /// Empty if they have no history in common.
    async fn merge_base(&self, one: &str, other: &str) -> io::Result<String> {
        let output = ask(self.git().args(["merge-base", one, other])).await?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// The paths that differ between two trees or commits. A rename is two of them.
pub async fn changed(git: Command, from: &str, to: &str) -> io::Result<Vec<PathBuf>> {
    let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", from, to];
    Ok(paths(&run(git.args(options)).await?).collect())
}

/// Returns once the lock is gone, or has been removed as stale.
async fn outwait(lock: PathBuf) -> io::Result<()> {
    let began = Instant::now();
    while let Ok(made) = lock.symlink_metadata().and_then(|found| found.modified()) {
        if made.elapsed().unwrap_or(began.elapsed()) > STALE_LOCK {
            return qed_files::remove_tree(&lock);
        }
        tokio::time::sleep(STALE_LOCK / 100).await;
    }
    Ok(())
}
