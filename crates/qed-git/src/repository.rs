//! Finds the repository around a directory, and reads its state.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use qed_exec::Command;
use qed_files::os::OsStrExt;

use crate::git::{self, git};

/// About a thousand files, which `git status` gets through in a few milliseconds.
const SMALL_INDEX_BYTES: u64 = 100_000;

#[derive(Clone, Debug)]
pub struct Repository {
    root: PathBuf,
    git_dir: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    Branch(String),
    Detached(String),
}

/// Where work started in `cwd` belongs: the git root, else `cwd`. The home directory and those above it are none.
pub fn workspace(cwd: &Path) -> Option<PathBuf> {
    let real = |path: &Path| qed_files::os::canonical(path).unwrap_or_else(|_| path.to_owned());
    let (cwd, home) = (real(cwd), real(&qed_files::home().unwrap_or_else(|| "/".into())));
    let root = Repository::discover(&cwd).map(|repository| repository.root);
    root.into_iter().chain([cwd]).find(|directory| !home.starts_with(directory))
}

impl Repository {
    /// Looks at the file system only, which is a hundred times quicker than asking git.
    pub fn discover(directory: &Path) -> Option<Self> {
        std::path::absolute(directory).ok()?.ancestors().find_map(Self::at)
    }

    pub(crate) fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git_dir = match fs::metadata(&dot_git).ok()?.is_file() {
            true => root.join(fs::read_to_string(&dot_git).ok()?.strip_prefix("gitdir:")?.trim()),
            false => dot_git,
        };
        git_dir.join("HEAD").is_file().then(|| Self { root: root.to_owned(), git_dir })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git directory and, for a linked worktree, then the one that all worktrees share. Links are resolved.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        let both = [&self.git_dir, &self.common_dir()].map(qed_files::os::canonical);
        let mut directories: Vec<_> = both.into_iter().flatten().collect();
        directories.dedup();
        directories
    }

    pub(crate) fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub(crate) fn common_dir(&self) -> PathBuf {
        let named = fs::read_to_string(self.git_dir.join("commondir"));
        named.map_or_else(|_| self.git_dir.clone(), |path| self.git_dir.join(path.trim()))
    }

    /// Whether the repository's own configuration holds any of these lower-case words. It spares a question to git.
    pub(crate) fn config_mentions(&self, words: &[&str]) -> bool {
        [self.common_dir().join("config"), self.git_dir.join("config.worktree")]
            .iter()
            .filter_map(|file| qed_files::read_text(file).ok())
            .any(|config| words.iter().any(|word| config.to_ascii_lowercase().contains(word)))
    }

    pub fn is_small(&self) -> bool {
        fs::metadata(self.git_dir.join("index")).map_or(true, |index| index.len() <= SMALL_INDEX_BYTES)
    }

    pub async fn head(&self) -> io::Result<Head> {
        let head = fs::read_to_string(self.git_dir.join("HEAD"))?;
        Ok(match head.trim().strip_prefix("ref: refs/heads/") {
            // A repository that keeps its refs in a reftable leaves only this marker in the file.
            Some(".invalid") => match self.lines(&["branch", "--show-current"]).await?.pop() {
                Some(branch) => Head::Branch(branch),
                None => Head::Detached(self.lines(&["rev-parse", "HEAD"]).await?.concat()),
            },
            Some(branch) => Head::Branch(branch.to_owned()),
            None => Head::Detached(head.trim().to_owned()),
        })
    }

    /// The hash of the commit that is checked out. A branch may have none yet.
    pub async fn commit(&self) -> Option<String> {
        let branch = match self.head().await.ok()? {
            Head::Branch(branch) => branch,
            Head::Detached(commit) => return Some(commit),
        };
        match qed_files::read_text(self.common_dir().join("refs/heads").join(branch)) {
            Ok(commit) if !commit.starts_with("ref:") => Some(commit.trim().to_owned()),
            _ => self.lines(&["rev-parse", "--verify", "HEAD"]).await.ok()?.pop(),
        }
    }

    /// Short hash and subject, newest first. Fails on a branch that has no commit yet.
    pub async fn commits(&self, count: usize) -> io::Result<Vec<String>> {
        self.lines(&["log", "--no-show-signature", "--format=%h %<(100,trunc)%s", &format!("-{count}")]).await
    }

    /// One line for each changed or untracked path.
    pub async fn status(&self) -> io::Result<Vec<String>> {
        // To look inside a submodule, git would run that repository's filters.
        lines(self.git_without_filters().await?.args(["status", "--porcelain", "--ignore-submodules=dirty"])).await
    }

    pub(crate) fn git(&self) -> Command {
        git(&self.root)
    }

    /// No switch turns all filters off, so each is emptied by name. Git LFS, a filter, runs commands named under `lfs`.
    async fn git_without_filters(&self) -> io::Result<Command> {
        let mut command = self.git();
        if self.config_mentions(&["filter", "include", "lfs"]) {
            let keys = git::run(self.git().args(["config", "--list", "--name-only", "-z"])).await?;
            for key in git::records(&keys).filter(|key| key.starts_with(b"filter.")) {
                // Unlike `-c`, this takes a key with `=` in it.
                let option = [b"--config-env=", key, b"=QED_NOTHING"].concat();
                command = command.arg(OsStr::from_bytes(&option)).env("QED_NOTHING", "");
            }
        }
        Ok(command)
    }

    /// What git prints for these arguments.
    pub async fn lines(&self, arguments: &[&str]) -> io::Result<Vec<String>> {
        lines(self.git().args(arguments)).await
    }
}

async fn lines(command: Command) -> io::Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&git::run(command).await?).lines().map(|line| line.trim_end().to_owned()).collect())
}

impl fmt::Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(name) => formatter.write_str(name),
            Self::Detached(commit) => write!(formatter, "none (detached at {commit:.12})"),
        }
    }
}
