//! A directory in which one task works.
//!
//! It is no linked `git worktree`, since that shares the user's branches. qed's own files about it lie beside it, out
//! of the task's reach: a record, and an index of the start commit that each operation works on a copy of.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::history::{Merged, changed};
use super::private::{self, Origin};
use super::stage::{Config, Stage};
use super::{carry, is_file_at, paths, require_hashes, run};
use crate::snapshots::{is_generated, is_output_if_ignored};
use crate::{Repository, blocking};

const RECORD: &str = "record.json";
const INDEX: &str = "index";
/// Repositories that a rebase replaced while they held commits or stashes found nowhere else.
const FORMER: &str = "former";

#[derive(Debug)]
pub struct Worktree {
    repository: Repository,
    root: PathBuf,
    beside: PathBuf,
    record: Record,
    config: OnceCell<Config>,
}

/// Exists only while the worktree is whole.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Record {
    start: String,
    carried: Vec<OsString>,
    /// Those of the rebase that led to `start`.
    conflicts: Vec<OsString>,
    /// A rebase that is decided, but may not have reached the files.
    underway: Option<Move>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Move {
    old_start: String,
    old_tree: String,
    new_tree: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub commit: String,
    pub changed: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Removal {
    Removed,
    /// With the reason.
    Kept(String),
}

impl Worktree {
    /// Checks out `commit` in `directory`, and copies in the checkout's ignored paths that match `carry`.
    ///
    /// A half-made worktree there is replaced. A whole one is opened if it starts at `commit`, and otherwise refused.
    pub async fn create(repository: &Repository, directory: &Path, commit: &str, carry: &[String]) -> io::Result<Self> {
        require_hashes(&[commit])?;
        let mut worktree = Self::at(repository, directory)?;
        let taken = |by| io::Error::new(io::ErrorKind::AlreadyExists, format!("{} holds {by}", directory.display()));
        if worktree.is_whole() {
            worktree.load().await?;
            return if worktree.start() == commit { Ok(worktree) } else { Err(taken("a worktree of another commit")) };
        }
        Self::sweep(repository, directory).await?;
        if fs::read_dir(&worktree.root).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(taken("other files"));
        }
        worktree.record.start = commit.to_owned();
        if let Err(error) = worktree.fill(carry).await {
            // The next attempt clears away what this cannot.
            let _ = worktree.delete().await;
            return Err(error);
        }
        Ok(worktree)
    }

    /// The worktree in `directory`, if it was made whole. A rebase that was cut short is finished.
    pub async fn open(repository: &Repository, directory: &Path) -> Option<Self> {
        let mut worktree = Self::at(repository, directory).ok().filter(Self::is_whole)?;
        worktree.load().await.ok()?;
        Some(worktree)
    }

    /// Removes what a crash left in `directory` while a worktree was being made or removed. A whole one stays.
    pub async fn sweep(repository: &Repository, directory: &Path) -> io::Result<()> {
        let worktree = Self::at(repository, directory)?;
        if worktree.beside.exists() && !worktree.is_whole() { worktree.delete().await } else { Ok(()) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The commit that the work is relative to.
    pub fn start(&self) -> &str {
        &self.record.start
    }

    /// What was copied from the checkout.
    pub fn carried(&self) -> impl Iterator<Item = &Path> {
        self.record.carried.iter().map(Path::new)
    }

    /// Those of the files that the start does not have.
    pub async fn new_among(&self, mut files: BTreeSet<PathBuf>) -> io::Result<BTreeSet<PathBuf>> {
        for tracked in paths(&run(self.stage().await?.git().args(["ls-files", "-z"])).await?) {
            files.remove(&tracked);
        }
        Ok(files)
    }

    /// A path that no commit takes, since git ignores it, and that no build or install would bring back.
    pub async fn ignored_work(&self) -> io::Result<Option<PathBuf>> {
        let stage = self.stage().await?;
        let ignored = ["--others", "--ignored", "--exclude-standard", "--directory", "--no-empty-directory"];
        let listed = run(stage.git().args(["ls-files", "-z"]).args(ignored)).await?;
        let is_dispensable = |path: &Path| {
            let full = self.root.join(path);
            self.carried().any(|it| it == path) || is_generated(&full) || is_output_if_ignored(path, full.is_dir())
        };
        let is_work = |path: &PathBuf| !path.ancestors().filter(|it| it.file_name().is_some()).any(is_dispensable);
        Ok(paths(&listed).find(is_work))
    }

    /// Puts these files back as the start has them.
    pub async fn revert(&self, files: &BTreeSet<PathBuf>) -> io::Result<()> {
        let new = self.new_among(files.clone()).await?;
        new.iter()
            .filter(|file| is_file_at(&self.root, file))
            .try_for_each(|file| fs::remove_file(self.root.join(file)))?;
        let stage = self.stage().await?;
        run(super::with_paths(stage.git().args(["checkout-index", "--force"]), files - &new)?).await.map(drop)
    }

    /// Makes the files those of a commit that [`commit`](Self::commit) has made, in a worktree that is new.
    pub async fn restore(&self, work: &str) -> io::Result<()> {
        require_hashes(&[work])?;
        if work == self.start() { Ok(()) } else { self.stage().await?.check_out(work).await }
    }

    /// The files as one commit on the start, or the start itself if they have not changed.
    pub async fn commit(&self, message: &str) -> io::Result<Committed> {
        if let Some(tree) = self.tree().await? {
            let commit = self.repository.commit_tree(&tree, Some(self.start()), message, None);
            let (commit, changed) = tokio::try_join!(commit, changed(self.repository.git(), self.start(), &tree))?;
            // A file can differ in ways that a commit does not hold, such as its line ends.
            if !changed.is_empty() {
                return Ok(Committed { commit, changed });
            }
        }
        Ok(Committed { commit: self.start().to_owned(), changed: Vec::new() })
    }

    /// Moves the start to `onto`, with the work, and returns the files in conflict. Those that can hold no markers
    /// keep the work's version. Asked again, it only returns those that are still unresolved.
    pub async fn rebase(&mut self, onto: &str) -> io::Result<Vec<PathBuf>> {
        require_hashes(&[onto])?;
        self.settle().await?;
        if onto == self.start() {
            return self.unresolved(&self.record.conflicts.iter().map(PathBuf::from).collect::<Vec<_>>()).await;
        }
        let conflicts = self.decide_rebase(onto).await?;
        self.settle().await?;
        Ok(conflicts)
    }

    /// Those of the files that still hold a conflict marker.
    pub async fn unresolved(&self, files: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        // An attribute can make markers longer.
        let is_marker = |line: &[u8]| {
            let length = line.iter().take_while(|byte| Some(*byte) == line.first()).count();
            length >= 7 && matches!(line[0], b'<' | b'>') && line.get(length) == Some(&b' ')
        };
        let mut marked = Vec::new();
        for file in files.iter().filter(|file| is_file_at(&self.root, file)) {
            let path = self.root.join(file);
            if path.symlink_metadata()?.is_file() && fs::read(path)?.split(|byte| *byte == b'\n').any(is_marker) {
                marked.push(file.clone());
            }
        }
        Ok(marked)
    }

    /// Gives up the work, the agent's own commits included. Ignored files stay.
    pub async fn reset(&self) -> io::Result<()> {
        let stage = self.stage().await?;
        stage.check_out(self.start()).await?;
        stage.clean(&self.record.carried).await?;
        // A file that was only there through a link in place of its directory went with the link.
        stage.check_out(self.start()).await?;
        qed_files::remove_tree(&self.beside.join(FORMER))?;
        self.renew_git(&stage).await
    }

    /// Removes the worktree if nothing is lost by that, given that the commit `saved`, or else the start, is kept.
    pub async fn remove(self, saved: Option<&str>) -> Removal {
        let cause = match self.unsaved(saved.unwrap_or(self.start())).await {
            Ok(Some(work)) => format!("it holds {work}"),
            Err(error) => format!("git cannot tell what it holds: {error}"),
            Ok(None) => match self.delete().await {
                Ok(()) => return Removal::Removed,
                Err(error) => format!("it cannot be removed: {error}"),
            },
        };
        Removal::Kept(cause)
    }

    /// Removes the worktree, whatever it holds.
    pub async fn discard(self) -> io::Result<()> {
        self.delete().await
    }

    fn at(repository: &Repository, directory: &Path) -> io::Result<Self> {
        let root = qed_files::real(&std::path::absolute(directory)?);
        let mut beside = root.clone().into_os_string();
        beside.push("@qed");
        let (repository, beside) = (repository.clone(), beside.into());
        Ok(Self { repository, root, beside, record: Record::default(), config: OnceCell::new() })
    }

    fn is_whole(&self) -> bool {
        self.beside.join(RECORD).exists() && self.root.is_dir()
    }

    async fn fill(&mut self, patterns: &[String]) -> io::Result<()> {
        qed_files::create_private_dir(&self.beside)?;
        fs::create_dir_all(&self.root)?;
        let stage = self.stage().await?;
        stage.check_out(self.start()).await?;
        fs::rename(stage.index(), self.beside.join(INDEX))?;
        drop(stage);
        let carried = carry::carry(&self.repository, &self.root, patterns).await?;
        self.record.carried = carried.into_iter().map(OsString::from).collect();
        self.write_git(&self.root.join(".git")).await?;
        self.save()
    }

    async fn load(&mut self) -> io::Result<()> {
        let file = self.beside.join(RECORD);
        let damaged = |error| io::Error::other(format!("{} is damaged: {error}", file.display()));
        self.record = serde_json::from_slice(&fs::read(&file)?).map_err(damaged)?;
        self.settle().await
    }

    fn save(&self) -> io::Result<()> {
        qed_files::write_private(self.beside.join(RECORD), &serde_json::to_vec(&self.record)?)
    }

    async fn config(&self) -> io::Result<&Config> {
        self.config.get_or_try_init(|| Config::read(&self.repository)).await
    }

    async fn stage(&self) -> io::Result<Stage<'_>> {
        Stage::apart(&self.repository, self.config().await?, &self.root, &self.beside.join(INDEX))
    }

    /// `None` if no file was touched.
    async fn tree(&self) -> io::Result<Option<String>> {
        if self.record.underway.is_some() {
            return Err(io::Error::other("a rebase of the worktree is unfinished"));
        }
        let stage = self.stage().await?;
        let files = stage.differing(&self.record.carried).await?;
        if files.is_empty() { Ok(None) } else { stage.take(&files).await.map(Some) }
    }

    /// Records the rebase before any file is touched.
    pub(super) async fn decide_rebase(&mut self, onto: &str) -> io::Result<Vec<PathBuf>> {
        let old_tree = self.tree().await?.unwrap_or_else(|| self.start().to_owned());
        let Merged { tree, conflicts } = self.repository.merge_over(self.start(), &old_tree, onto).await?;
        let old_start = std::mem::replace(&mut self.record.start, onto.to_owned());
        self.record.conflicts = conflicts.iter().map(OsString::from).collect();
        self.record.underway = Some(Move { old_start, old_tree, new_tree: tree });
        self.save()?;
        Ok(conflicts)
    }

    /// Carries out the recorded rebase, if any, however far an earlier try got.
    async fn settle(&mut self) -> io::Result<()> {
        let Some(Move { old_start, old_tree, new_tree }) = &self.record.underway else { return Ok(()) };
        let stage = self.stage().await?;
        stage.read(old_tree).await?;
        stage.check_out(new_tree).await?;
        stage.read(self.start()).await?;
        let git = self.root.join(".git");
        let is_renewed = self.beside.join(FORMER).join(old_start).exists() || private::is_on(&git, self.start());
        if !is_renewed && !matches!(private::unsaved(&self.repository, &git, old_start, old_tree).await, Ok(None)) {
            fs::create_dir_all(self.beside.join(FORMER))?;
            fs::rename(git, self.beside.join(FORMER).join(old_start))?;
        }
        self.renew_git(&stage).await?;
        drop(stage);
        self.record.underway = None;
        self.save()
    }

    /// Keeps the stage's index, which must be that of the start, and gives the agent a new repository.
    async fn renew_git(&self, stage: &Stage<'_>) -> io::Result<()> {
        fs::rename(stage.index(), self.beside.join(INDEX))?;
        let (spare, git) = (TempDir::new_in(&self.beside)?, self.root.join(".git"));
        self.write_git(&spare.path().join("new")).await?;
        if git.symlink_metadata().is_ok() {
            fs::rename(&git, spare.path().join("old"))?;
        }
        fs::rename(spare.path().join("new"), git)
    }

    async fn write_git(&self, place: &Path) -> io::Result<()> {
        let (repository, config, index) = (&self.repository, self.config().await?, &self.beside.join(INDEX));
        private::write(place, Origin { repository, config, start: self.start(), index, carried: &self.record.carried })
    }

    async fn unsaved(&self, saved: &str) -> io::Result<Option<String>> {
        require_hashes(&[saved])?;
        let stage = self.stage().await?;
        if saved != self.start() {
            stage.read(saved).await?;
        }
        let files = stage.differing(&self.record.carried).await?;
        let differing = match files.is_empty() {
            true => Vec::new(),
            false => changed(self.repository.git(), saved, &stage.take(&files).await?).await?,
        };
        if let Some((first, others)) = differing.split_first() {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            return Ok(Some(format!("unsaved changes to {}{more}", first.display())));
        } else if self.beside.join(FORMER).exists() {
            return Ok(Some(format!("commits from before a rebase, now in {}", self.beside.join(FORMER).display())));
        } else if let Some(submodule) = self.filled_submodule(saved).await? {
            return Ok(Some(format!(
                "the submodule {}, whose files are in no commit of this project",
                submodule.display()
            )));
        }
        private::unsaved(&self.repository, &self.root.join(".git"), self.start(), saved).await
    }

    async fn filled_submodule(&self, saved: &str) -> io::Result<Option<PathBuf>> {
        if !self.root.join(".gitmodules").exists() {
            return Ok(None);
        }
        let listed = run(self.repository.git().args(["ls-tree", "-r", "-d", "-z", saved])).await?;
        let submodule = |record: PathBuf| Some(record.to_str()?.strip_prefix("160000 ")?.split_once('\t')?.1.into());
        let is_filled = |path: &PathBuf| fs::read_dir(self.root.join(path)).is_ok_and(|mut it| it.next().is_some());
        Ok(paths(&listed).filter_map(submodule).find(is_filled))
    }

    /// In this order, what a crash leaves is known as half-made.
    async fn delete(&self) -> io::Result<()> {
        let parts = [self.beside.join(RECORD), self.root.clone(), self.beside.clone()];
        blocking(move || parts.iter().try_for_each(|part| qed_files::remove_tree(part))).await
    }
}
