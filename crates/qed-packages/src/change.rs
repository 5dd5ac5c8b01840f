//! Changes to the folders of packages, which are undone unless they are kept.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_config::{Config, Package};
use qed_files::remove_tree;

use crate::{Result, at};

/// Inside a store, so that it is on the same file system and hidden from git.
const SCRATCH: &str = ".qed-scratch";
const IGNORE_ALL: &str = "*\n!.gitignore\n";
const POLL: Duration = Duration::from_millis(50);

/// Keeps other qed processes from changing packages.
pub struct Turn {
    _locked: File,
}

impl Turn {
    pub async fn take(config: &Config) -> Result<Self> {
        let dir = &config.dirs.agent;
        let file = fs::create_dir_all(dir).and_then(|()| File::open(dir)).map_err(at(dir))?;
        // On a file system with no locks, qed goes ahead as pi does.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            tokio::time::sleep(POLL).await;
        }
        Ok(Self { _locked: file })
    }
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
        let scratch = change.scratch();
        for entry in contents(store).map_err(at(store))? {
            preserve(&store.join(&entry), &scratch.join(&entry), 0).map_err(at(store))?;
        }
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
        self.scratch().join("new")
    }

    pub fn keep(mut self) -> Result<()> {
        if let Plan::Replace(root) = &self.plan {
            self.replace(root).map_err(at(root))?;
        }
        (self.plan, self.made) = Default::default();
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
        let (old, new) = (self.scratch().join("old"), self.staged());
        if root.symlink_metadata().is_ok() {
            fs::rename(root, &old)?;
        }
        let mut parents = root.ancestors().skip(1).take_while(|dir| *dir != self.store);
        if !new.exists() {
            let _ = parents.try_for_each(fs::remove_dir);
            return Ok(());
        }
        let moved = parents.next().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(new, root));
        moved.inspect_err(|_| drop(fs::rename(old, root)))
    }

    fn restore(&self) -> io::Result<()> {
        let scratch = self.scratch();
        contents(&self.store)?.iter().try_for_each(|name| remove_tree(&self.store.join(name)))?;
        contents(&scratch)?.iter().try_for_each(|name| fs::rename(scratch.join(name), self.store.join(name)))
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        // What could not be put back stays in the scratch folder.
        if self.store.as_os_str().is_empty() || (matches!(self.plan, Plan::Restore) && self.restore().is_err()) {
            return;
        }
        let _ = remove_tree(&self.scratch());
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
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        contents(from)?.iter().try_for_each(|name| preserve(&from.join(name), &to.join(name), depth + 1))
    } else if depth > 1 && fs::hard_link(from, to).is_ok() {
        Ok(())
    } else {
        fs::copy(from, to).map(drop)
    }
}
