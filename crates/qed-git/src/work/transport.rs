//! Commits that carry files, and the way to and from another repository.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use qed_exec::Command;

use super::{configured, line, require_hashes, run, with_input};
use crate::Repository;
use crate::git::git;

/// Git's own ways, and none that runs a program which the address names.
const PROTOCOLS: &str = "file:git:http:https:ssh";

impl Repository {
    /// The repository in `root`, which is made if it is not there, for commits with hashes like `like`.
    pub async fn ensure(root: &Path, like: &str) -> io::Result<Self> {
        if Self::at(root).is_none() {
            let above = root.parent().unwrap_or(root);
            qed_files::create_private_dir(above)?;
            let draft = tempfile::tempdir_in(above)?;
            let format = if like.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
            run(git(draft.path()).args(["init", "--quiet", "--template=", format])).await?;
            // It fails if another process was quicker.
            let _ = std::fs::rename(draft.path(), root);
        }
        let root = qed_files::real(root);
        Self::at(&root).ok_or_else(|| io::Error::other(format!("{} is not a repository", root.display())))
    }

    /// A commit on `parent` that holds only these files, each under its own name.
    pub async fn enclose(&self, files: &[PathBuf], parent: &str, message: &str) -> io::Result<String> {
        require_hashes(&[parent])?;
        let blobs = line(self.durable_git().args(["hash-object", "-w", "--no-filters", "--"]).args(files)).await?;
        let entry = |(blob, file): (&str, &PathBuf)| {
            format!("100644 blob {blob}\t{}\0", file.file_name().unwrap_or_default().display())
        };
        let entries: String = blobs.lines().zip(files).map(entry).collect();
        let tree = line(with_input(self.durable_git().args(["mktree", "-z"]), entries.as_bytes())?).await?;
        self.commit_tree(&tree, Some(parent), message, None).await
    }

    /// Writes one of a commit's files to `file`.
    pub async fn extract(&self, commit: &str, name: &str, file: &File) -> io::Result<()> {
        require_hashes(&[commit])?;
        let command = self.git().args(["cat-file", "blob", &format!("{commit}:{name}")]);
        run(command.descriptor(1, file.try_clone()?)).await.map(drop)
    }

    /// Gets commits that refs of `remote` point at. The first is kept under `mark`, which shortens later fetches.
    pub async fn fetch(&self, remote: &str, commits: &[&str], mark: Option<&str>) -> io::Result<()> {
        require_hashes(commits)?;
        let Some((first, others)) = commits.split_first() else { return Ok(()) };
        let first = mark.map_or((*first).to_owned(), |mark| format!("+{first}:{mark}"));
        let options = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        let git = configured(self.networked_git(), &["gc.autoDetach=false", "maintenance.autoDetach=false"]);
        // Only a repository with a mark is qed's own to tidy.
        let git = git.args(options).args(mark.is_none().then_some("--no-auto-gc"));
        run(git.args(["--", remote, &first]).args(others)).await.map(drop)
    }

    /// Fails unless `remote` can be read.
    pub async fn reach(&self, remote: &str) -> io::Result<()> {
        run(self.networked_git().args(["ls-remote", "--heads", "--", remote])).await.map(drop)
    }

    /// Points each ref of `remote` at its commit.
    pub async fn push(&self, remote: &str, refs: &[(String, String)]) -> io::Result<()> {
        require_hashes(&Vec::from_iter(refs.iter().map(|(_, commit)| commit.as_str())))?;
        let options = ["push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--", remote];
        let refs = refs.iter().map(|(name, commit)| format!("+{commit}:{name}"));
        run(self.networked_git().args(options).args(refs)).await.map(drop)
    }

    fn networked_git(&self) -> Command {
        let access = ["GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSH_VARIANT", "GIT_ASKPASS", "GIT_SSL_CAINFO"];
        let access = access.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        // A link that has died is given up, where git would wait for ever.
        configured(self.durable_git(), &["http.lowSpeedLimit=1", "http.lowSpeedTime=60"])
            .envs(access)
            .envs([("GIT_ALLOW_PROTOCOL", PROTOCOLS), ("GIT_TERMINAL_PROMPT", "0")])
    }
}
