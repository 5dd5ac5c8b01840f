//! A throwaway index over some files, which puts them into the user's repository and takes them out again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use qed_exec::Command;
use qed_files::os::{OsStrExt, OsStringExt};
use tempfile::TempDir;

use super::{configured, is_behind_link, line, paths, run, with_input, with_paths};
use crate::{Repository, git};

const MAX_CLEANINGS: usize = 16;
/// The index is one plain file, and git looks at every file on the disk.
const SETTINGS: &[&str] = &[
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "index.sparse=false",
    "submodule.recurse=false",
];

/// The user's git configuration, from all its files. A later value outranks an earlier one.
#[derive(Debug, Default)]
pub struct Config(Vec<(String, String)>);

impl Config {
    pub async fn read(repository: &Repository) -> io::Result<Self> {
        let listed = run(repository.git().args(["config", "--list", "-z"])).await?;
        let entry = |record| {
            let record = String::from_utf8_lossy(record);
            let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
            (key.to_owned(), value.to_owned())
        };
        Ok(Self(git::records(&listed).map(entry).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// A filter runs outside the sandbox, and may find its code by the current directory, so that has to be the
    /// user's. Git LFS does not, and needs the file that it is told of.
    fn with_filters_at_home(&self, command: Command, home: &Path) -> Command {
        let is_filter = |key: &str| key.starts_with("filter.") && !key.ends_with(".required");
        let filters = self.0.iter().filter(|(key, _)| is_filter(key)).enumerate();
        filters.fold(command.env("QED_CHECKOUT", home), |command, (number, (key, filter))| {
            let stays = filter.is_empty() || filter.starts_with("git-lfs ") || filter.starts_with("git lfs ");
            let filter = if stays { filter.clone() } else { format!("cd \"$QED_CHECKOUT\" || exit; {filter}") };
            command.arg(format!("--config-env={key}=QED_FILTER_{number}")).env(format!("QED_FILTER_{number}"), filter)
        })
    }
}

pub struct Stage<'a> {
    repository: &'a Repository,
    root: &'a Path,
    /// For files other than the user's checkout.
    apart: Option<&'a Config>,
    directory: TempDir,
}

impl<'a> Stage<'a> {
    /// Begins as a copy of the user's index.
    pub fn of_checkout(repository: &'a Repository) -> io::Result<Self> {
        let stage = Self { repository, root: repository.root(), apart: None, directory: TempDir::with_prefix("qed-")? };
        stage.beginning_as(&repository.git_dir().join("index"))
    }

    /// Begins as a copy of `index`, and is kept beside it.
    pub fn apart(repository: &'a Repository, config: &'a Config, root: &'a Path, index: &Path) -> io::Result<Self> {
        let directory = TempDir::new_in(index.parent().unwrap_or(index))?;
        Self { repository, root, apart: Some(config), directory }.beginning_as(index)
    }

    fn beginning_as(self, index: &Path) -> io::Result<Self> {
        match copy_index(index, &self.index()) {
            Err(error) if !qed_files::is_absent(&error) => Err(error),
            _ => Ok(self),
        }
    }

    pub fn index(&self) -> PathBuf {
        self.directory.path().join("index")
    }

    pub fn git(&self) -> Command {
        let git = configured(self.repository.durable_git(), SETTINGS).env("GIT_INDEX_FILE", self.index());
        let Some(config) = self.apart else { return git };
        let git = configured(git, &["core.sparseCheckout=false", "core.trustctime=true", "core.checkStat=default"]);
        let git = git.arg("--git-dir").arg(self.repository.git_dir()).arg("--work-tree").arg(self.root);
        config.with_filters_at_home(git, self.repository.root()).cwd(self.root)
    }

    /// Takes in these files as they are now, ignored or not, and returns the tree.
    ///
    /// `git add` would do, but that it runs git inside each nested repository, under that one's configuration.
    pub async fn take(&self, found: &BTreeSet<PathBuf>) -> io::Result<String> {
        let (gone, present): (Vec<_>, Vec<_>) = found.iter().partition(|path| is_behind_link(self.root, path));
        let add = ["--add", "--remove", "--replace", "--ignore-skip-worktree-entries"];
        for (paths, options) in [(gone, &["--force-remove"][..]), (present, &add)] {
            if !paths.is_empty() {
                run(with_paths(self.git().arg("update-index").args(options), paths)?).await?;
            }
        }
        line(self.git().arg("write-tree")).await
    }

    /// What git would track, but for `left_out`, and the index does not have as it is. Sorted, so that a file goes
    /// before a directory of its name arrives.
    pub async fn differing(&self, left_out: &[OsString]) -> io::Result<BTreeSet<PathBuf>> {
        loop {
            let list = self.git().args(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
            let listed = run(list.args(exclusions(left_out))).await?;
            let is_repository = |path: &PathBuf| path.as_os_str().as_bytes().ends_with(b"/");
            let (repositories, files): (BTreeSet<_>, _) = paths(&listed).partition(is_repository);
            // In the checkout, a nested repository is another project. In a worktree, its files are the task's work.
            if repositories.is_empty() || self.apart.is_none() {
                return Ok(files);
            }
            // Git looks into any directory of which it tracks something. The entry goes again, as it has no file.
            let blob = line(self.git().args(["hash-object", "-w", "--stdin"])).await?;
            let entry = |path: &PathBuf| {
                [b"100644 ", blob.as_bytes(), b"\t", &qed_files::os::slashed(path), b".qed-absent\0"].concat()
            };
            let entries: Vec<_> = repositories.iter().flat_map(entry).collect();
            let add = self.git().args(["update-index", "--replace", "-z", "--index-info"]);
            let before = fs::read(self.index()).unwrap_or_default();
            run(with_input(add, &entries)?).await?;
            if fs::read(self.index())? == before {
                return Err(io::Error::other(format!("git cannot take in the repositories {repositories:?}")));
            }
        }
    }

    /// Makes the index that of `tree`, and leaves the files.
    pub async fn read(&self, tree: &str) -> io::Result<()> {
        run(self.git().args(["read-tree", "--reset", tree])).await.map(drop)
    }

    /// Makes the index and its files those of `tree`, whatever is in the way.
    pub async fn check_out(&self, tree: &str) -> io::Result<()> {
        run(self.git().args(["read-tree", "--reset", "-u", tree])).await.map(drop)
    }

    /// Deletes what is neither in the index, ignored nor `left_out`.
    pub async fn clean(&self, left_out: &[OsString]) -> io::Result<()> {
        // Deleting a `.gitignore` brings more to light.
        for _ in 0..MAX_CLEANINGS {
            if run(self.git().args(["clean", "-ffd"]).args(exclusions(left_out))).await?.is_empty() {
                return Ok(());
            }
        }
        Err(io::Error::other(format!("something keeps making files in {}", self.root.display())))
    }
}

/// Git doubts any file that is as new as the index, so the copy must be no newer.
pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let (mut from, mut to) = (File::open(from)?, File::create(to)?);
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}

/// The line of a `.gitignore` that matches just this path.
pub fn pattern(path: &OsString) -> Vec<u8> {
    let escaped = path.as_bytes().iter().flat_map(|byte| match byte {
        b'\\' | b'*' | b'?' | b'[' | b' ' => vec![b'\\', *byte],
        b'\n' | b'\r' => vec![b'?'],
        _ => vec![*byte],
    });
    [b'/'].into_iter().chain(escaped).collect()
}

fn exclusions(paths: &[OsString]) -> impl Iterator<Item = OsString> {
    paths.iter().map(|path| OsString::from_vec([b"--exclude=", &*pattern(path)].concat()))
}
