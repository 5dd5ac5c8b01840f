//! A throwaway copy of the workspace in which the checks can run.

mod carry;
mod git;
mod relocate;

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use qed_files::os::{Canonical, symlink};
use qed_git::{Omission, Snapshot, blocking};
use tempfile::TempDir;

use self::carry::Carrier;
pub(crate) use self::carry::is_installed;
pub use self::relocate::Move;
use crate::content::Content;
use crate::{Result, Site};

const LOCK: &str = ".qed-lock";
/// More than these is no set of related projects.
const MAX_NEIGHBOURS: usize = 500;

/// Removed when dropped.
#[derive(Debug)]
pub struct Copy {
    moved: Move,
    cwd: PathBuf,
    variables: Vec<(OsString, OsString)>,
    holder: TempDir,
    lock: File,
}

impl Copy {
    /// The sandbox has to allow writes here.
    pub fn root(&self) -> &Path {
        &self.moved.to
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// What a check needs in its environment so as not to reach back into the workspace.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        self.variables.clone()
    }

    /// The command, with the copy's path wherever it spells out the workspace's.
    pub fn relocate(&self, command: &str) -> String {
        self.moved
            .bytes(command.as_bytes())
            .map_or_else(|| command.into(), |moved| String::from_utf8_lossy(&moved).into())
    }

    /// `tree`, with what no snapshot holds, and then with `edits`.
    pub(crate) async fn make(
        site: &Site,
        tree: &Snapshot,
        left_out: Vec<(PathBuf, Omission)>,
        edits: Vec<(PathBuf, Content)>,
    ) -> Result<Self> {
        let place = site.clone();
        let mut copy = blocking(move || Self::empty(&place)).await?;
        let (_, modes) = tokio::try_join!(site.snapshots.export(tree, copy.root()), site.snapshots.modes(tree))?;
        blocking(move || {
            let mut carrier = Carrier::new(&copy.moved, copy.lock.metadata()?.modified()?);
            for (path, omission) in &left_out {
                carrier.carry(path, *omission)?;
            }
            let cargo_target = carrier.cargo_target(&copy.cwd)?;
            copy.moved.held_files(&modes)?;
            copy.edit(edits)?;
            fs::create_dir_all(&copy.cwd)?;
            copy.variables = copy.moved.variables(&copy.cwd, cargo_target);
            Ok(copy)
        })
        .await
    }

    fn edit(&self, mut edits: Vec<(PathBuf, Content)>) -> io::Result<()> {
        // Removals first: a file may stand where a directory comes back.
        edits.sort_by_key(|(_, content)| *content != Content::Absent);
        for (path, content) in edits {
            content.write(self.root(), &path)?;
            self.moved.in_place(&path, carry::names_its_place(&path))?;
        }
        Ok(())
    }

    fn empty(site: &Site) -> io::Result<Self> {
        let copies = directory_of_copies(site)?;
        qed_files::create_private_dir(&copies)?;
        let copies = copies.canonical()?;
        let (holder, lock, stale) = {
            // Another process must not take the new one for stale before it is locked.
            let turn = qed_files::os::open_to_lock(&copies)?;
            turn.lock()?;
            let is_stale =
                |holder: &PathBuf| File::open(holder.join(LOCK)).map_or(true, |it| it.try_lock_shared().is_ok());
            let stale: Vec<_> = fs::read_dir(&copies)?.flatten().map(|entry| entry.path()).filter(is_stale).collect();
            let holder = TempDir::with_prefix_in("copy", &copies)?;
            let lock = File::create(holder.path().join(LOCK))?;
            lock.lock()?;
            (holder, lock, stale)
        };
        stale.iter().for_each(|holder| remove(holder));
        // Some tools name a project after its directory.
        let root = holder.path().join(site.workspace.file_name().unwrap_or("workspace".as_ref()));
        fs::create_dir(&root)?;
        link_neighbours(&site.workspace, holder.path());
        let cwd = root.iter().chain(site.relative_cwd()).collect();
        Ok(Self { moved: Move { from: site.workspace.clone(), to: root }, cwd, variables: Vec::new(), holder, lock })
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        remove(self.holder.path());
    }
}

/// Runners read the directories above a project, so no command may be able to write to those. That rules `$TMPDIR` out.
fn directory_of_copies(site: &Site) -> io::Result<PathBuf> {
    if let Some(state_dir) = site.state_dir.as_ref().filter(|it| !qed_files::real(it).starts_with(&site.workspace)) {
        return Ok(state_dir.join("copies"));
    }
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.or_else(|| Some(qed_files::home()?.join(".cache")));
    Ok(cache.ok_or_else(|| io::Error::other("there is no place for a copy: set HOME"))?.join("qed/copies"))
}

/// For dependencies such as `../library`. Nothing that a runner would look for above a project is linked.
fn link_neighbours(workspace: &Path, holder: &Path) {
    let entries = workspace.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    for entry in entries.take(MAX_NEIGHBOURS) {
        let name = entry.file_name();
        if entry.path().is_dir() && name != "node_modules" && !name.as_encoded_bytes().starts_with(b".") {
            // The workspace's own name is taken.
            let _ = symlink(entry.path(), holder.join(name));
        }
    }
}

/// What cannot be removed now is tried again with the next copy.
fn remove(holder: &Path) {
    let _ = qed_files::remove_tree(holder);
}
