//! Changes to the folders of packages, which are undone unless they are kept.
//!
//! The scratch folder says at every moment how to undo one, so the next qed can do that for one that was killed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_config::{Config, Package, PackageSource};
use qed_files::remove_tree;

use crate::{Result, at};

/// Inside a store, so that it is on the same file system and hidden from git.
const SCRATCH: &str = ".qed-scratch";
/// In the scratch folder: all that a store held, while it is changed in place; and the same while it is moved back.
const BEFORE: &str = "before";
const RETURNING: &str = "returning";
/// A package that is being replaced: a link to its place, what was there, and what is to be.
const PLACE: &str = "place";
const OLD: &str = "old";
const NEW: &str = "new";
const IGNORE_ALL: &str = "*\n!.gitignore\n";
const POLL: Duration = Duration::from_millis(50);

/// Keeps other qed processes from changing packages.
pub struct Turn {
    _locked: File,
}

impl Turn {
    /// Also undoes what a killed qed left of a change to the package's store.
    pub async fn take(config: &Config, package: &Package) -> Result<Self> {
        loop {
            if let Some(turn) = Self::try_take(config)? {
                return unfinished(package).map_or(Ok(()), |store| undo(store).map_err(at(store))).map(|()| turn);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn try_take(config: &Config) -> Result<Option<Self>> {
        let dir = &config.dirs.agent;
        let file = fs::create_dir_all(dir).and_then(|()| qed_files::os::open_to_lock(dir)).map_err(at(dir))?;
        // On a file system with no locks, qed goes ahead as pi does.
        Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(Self { _locked: file }))
    }
}

/// Undoes what a killed qed left of a change to the package's store. It does not wait for one that is still at work.
pub fn mend(config: &Config, package: &Package) -> Result<()> {
    if let Some(store) = unfinished(package)
        && let Some(_turn) = Turn::try_take(config)?
    {
        undo(store).map_err(at(store))?;
    }
    Ok(())
}

/// The package's store, if a change to it has not ended. A path has none: the folder that it is in is not qed's.
fn unfinished(Package { source, store, .. }: &Package) -> Option<&Path> {
    (!matches!(source, PackageSource::Path(_)) && store.join(SCRATCH).exists()).then_some(store)
}

/// It can be cut short and done again. What could not be put back stays in the scratch folder.
fn undo(store: &Path) -> io::Result<()> {
    let scratch = store.join(SCRATCH);
    let [before, returning, place, old, new] = [BEFORE, RETURNING, PLACE, OLD, NEW].map(|name| scratch.join(name));
    // A project can come with a scratch folder of its own, which must not lead out of the store.
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    if !is_folder(&scratch) {
        return Ok(());
    }
    if is_folder(&before) {
        contents(store)?.iter().try_for_each(|name| remove_tree(&store.join(name)))?;
        fs::rename(before, &returning)?;
    }
    if is_folder(&returning) {
        contents(&returning)?.iter().try_for_each(|name| fs::rename(returning.join(name), store.join(name)))?;
    }
    if let Ok(root) = place.read_link().map(|root| qed_files::real(&root))
        && root.starts_with(qed_files::real(store))
        && !root.exists()
        && old.exists()
        && new.exists()
    {
        fs::rename(old, root)?;
    }
    remove_tree(&scratch)
}

#[derive(Default)]
pub struct Change {
    store: PathBuf,
    /// The folders and files that were made to have a store, outermost first.
    made: Vec<PathBuf>,
    plan: Plan,
}

#[derive(Default)]
enum Plan {
    #[default]
    Nothing,
    /// The store is changed in place, and the scratch folder has what it held.
    Restore,
    /// The staged folder, if there is one, is to take the place of this one.
    Replace(PathBuf),
}

impl Change {
    /// For a program that works in the store itself, as npm must: what it builds may remember its own path.
    pub fn in_place(store: &Path) -> Result<Self> {
        let mut change = Self::begin(store)?;
        let (copy, before) = (change.scratch().join(OLD), change.scratch().join(BEFORE));
        preserve(&qed_files::real(store), &copy, 0).and_then(|()| fs::rename(copy, before)).map_err(at(store))?;
        change.plan = Plan::Restore;
        Ok(change)
    }

    /// For a package that is made anew in [`staged`](Self::staged). If nothing is made there, it is removed.
    pub fn replacing(package: &Package) -> Result<Self> {
        let mut change = Self::begin(&package.store)?;
        change.plan = Plan::Replace(package.root.clone());
        Ok(change)
    }

    pub fn staged(&self) -> PathBuf {
        self.scratch().join(NEW)
    }

    pub fn keep(mut self) -> Result<()> {
        match &self.plan {
            Plan::Nothing => {}
            Plan::Restore => {
                fs::rename(self.scratch().join(BEFORE), self.scratch().join(OLD)).map_err(at(&self.store))?
            }
            Plan::Replace(root) => self.replace(root).map_err(at(root))?,
        }
        self.made.clear();
        Ok(())
    }

    fn begin(store: &Path) -> Result<Self> {
        let ignore = store.join(".gitignore");
        let mut made: Vec<_> = ignore.ancestors().take_while(|path| !path.exists()).map(Path::to_owned).collect();
        made.reverse();
        let change = Self { store: store.to_owned(), made, plan: Plan::Nothing };
        let scratch = change.scratch();
        remove_tree(&scratch).and_then(|()| fs::create_dir_all(&scratch)).map_err(at(store))?;
        if !ignore.exists() {
            fs::write(&ignore, IGNORE_ALL).map_err(at(&ignore))?;
        }
        Ok(change)
    }

    fn scratch(&self) -> PathBuf {
        self.store.join(SCRATCH)
    }

    fn replace(&self, root: &Path) -> io::Result<()> {
        let (old, new) = (self.scratch().join(OLD), self.staged());
        qed_files::os::symlink(root, self.scratch().join(PLACE))?;
        if root.symlink_metadata().is_ok() {
            fs::rename(root, &old)?;
        }
        let mut parents = root.ancestors().skip(1).take_while(|dir| *dir != self.store);
        if !new.exists() {
            let _ = parents.try_for_each(fs::remove_dir);
            return Ok(());
        }
        parents.next().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(new, root))
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        if self.store.as_os_str().is_empty() || undo(&self.store).is_err() {
            return;
        }
        for path in self.made.iter().rev() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}

fn contents(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(dir)?.map(|entry| Ok(PathBuf::from(entry?.file_name())));
    names.filter(|name| !name.as_ref().is_ok_and(|name| name == Path::new(SCRATCH))).collect()
}

/// Package managers rewrite manifests and lock files, which are near the top. Packages they replace whole, so a link
/// keeps those.
fn preserve(from: &Path, to: &Path, depth: usize) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        qed_files::os::symlink(from.read_link()?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        contents(from)?.iter().try_for_each(|name| preserve(&from.join(name), &to.join(name), depth + 1))
    } else if depth > 2 && fs::hard_link(from, to).is_ok() {
        Ok(())
    } else {
        fs::copy(from, to).map(drop)
    }
}
