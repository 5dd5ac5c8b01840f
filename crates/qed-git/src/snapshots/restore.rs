//! Carries the difference between two snapshots over to the disk, around whatever else has changed there.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use qed_files::os::{self, symlink};
use similar::TextMerge;

use super::capture::content;
use super::name::{self, Name};
use super::notes::{Notes, Omission};
use super::read::{Blobs, Version};
use super::stamp::{self, DIRECTORY, FILE, KIND, LINK};
use super::{Result, Snapshot, SnapshotError, Snapshots};
use crate::blocking;

/// What became of each path.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Restored {
    pub changed: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// Not removed, since they may be all that is left of something that the snapshot left out.
    pub spared: Vec<PathBuf>,
    /// Changed, with later edits to other lines kept.
    pub merged: Vec<PathBuf>,
    /// Left as they are, since they were changed again in a way that does not merge.
    pub kept: Vec<PathBuf>,
    /// The snapshot left them out, and they have gone or changed since.
    pub uncovered: Vec<PathBuf>,
    pub failed: Vec<(PathBuf, String)>,
}

impl Snapshots {
    /// Makes in the workspace the changes that lead from one snapshot to another. If it fails, nothing was changed.
    pub async fn restore(&self, from: &Snapshot, to: &Snapshot) -> Result<Restored> {
        let root = self.workspace().ok_or(SnapshotError::NoWorkspace)?;
        if from.is_identical_to(to) {
            return Ok(Restored::default());
        }
        self.apply(Some(from), to, root.to_owned()).await
    }

    /// Writes a snapshot's files into a directory that is new or empty.
    pub async fn export(&self, snapshot: &Snapshot, directory: &Path) -> Result<()> {
        fs::create_dir_all(directory)?;
        let Restored { kept, failed, .. } = self.apply(None, snapshot, directory.to_owned()).await?;
        match failed.into_iter().chain(kept.into_iter().map(|path| (path, "it is in the way".into()))).next() {
            Some((path, reason)) => {
                Err(io::Error::other(format!("{}: {reason}", directory.join(path).display())).into())
            }
            None => Ok(()),
        }
    }

    async fn apply(&self, from: Option<&Snapshot>, to: &Snapshot, root: PathBuf) -> Result<Restored> {
        let reader = self.reader(to)?;
        let read = async |snapshot| Ok::<_, SnapshotError>((reader.versions(snapshot).await?, reader.notes(snapshot)?));
        let (new_files, to) = read(to).await?;
        let (old_files, from) = match from {
            Some(from) => read(from).await?,
            None => Default::default(),
        };

        let names: BTreeSet<_> = old_files.keys().chain(new_files.keys()).collect();
        let mut steps: Vec<_> = (names.into_iter())
            .filter_map(|name| {
                let exact =
                    |version: &Version, notes: &Notes| Version { mode: notes.mode(name, version.mode), ..*version };
                let old = old_files.get(name).map(|version| exact(version, &from));
                let new = new_files.get(name).map(|version| exact(version, &to));
                (old != new).then(|| Step { name: name.clone(), old, new })
            })
            .collect();
        // Deletions go first, since they may clear the way for a directory or a file of the same name.
        steps.sort_by_key(|step| step.new.is_some());
        let oids = steps.iter().flat_map(|step| [step.old, step.new]).flatten().map(|version| version.oid);
        let blobs = reader.blobs(oids.collect()).await?;
        let [old_directories, new_directories] =
            [(&old_files, &from), (&new_files, &to)].map(|(files, notes)| directories(files.keys(), notes));
        blocking(move || {
            let vanished = vanished(&root, &from, &to);
            Ok(Restore { root, from, to, vanished, old_directories, new_directories, blobs }.run(&steps))
        })
        .await
    }
}

fn directories<'a>(files: impl Iterator<Item = &'a Name>, notes: &'a Notes) -> BTreeSet<Name> {
    let above =
        files.chain(notes.modes.keys()).chain(notes.left_out.keys()).flat_map(|name| name::lineage(name).skip(1));
    let noted = notes.modes.iter().filter(|(_, mode)| *mode & KIND == DIRECTORY).map(|(name, _)| name.as_slice());
    above.chain(noted).filter(|name| name::is_safe(name)).map(<[u8]>::to_vec).collect()
}

/// What `to` left out, and `from` found gone or small enough to hold. It may live on under another name.
fn vanished(root: &Path, from: &Notes, to: &Notes) -> Vec<PathBuf> {
    let has_vanished = |name: &Name| match from.omitted(name) {
        Some(omitted) => omitted != name.as_slice() && root.join(name::path(name)).symlink_metadata().is_err(),
        None => true,
    };
    let uncovered = to.left_out.iter().filter(|(_, omission)| **omission == Omission::Uncovered);
    uncovered.filter(|(name, _)| has_vanished(name)).map(|(name, _)| name::path(name).to_owned()).collect()
}

struct Step {
    name: Name,
    old: Option<Version>,
    new: Option<Version>,
}

#[derive(PartialEq)]
struct File {
    mode: u32,
    content: Vec<u8>,
}

enum Outcome {
    AlreadySo,
    Changed,
    Removed,
    Spared,
    Merged,
    Kept,
}

struct Restore {
    root: PathBuf,
    from: Notes,
    to: Notes,
    vanished: Vec<PathBuf>,
    old_directories: BTreeSet<Name>,
    new_directories: BTreeSet<Name>,
    blobs: Blobs,
}

impl Restore {
    fn run(&self, steps: &[Step]) -> Restored {
        let mut restored = Restored::default();
        let (deletions, writes) = steps.split_at(steps.partition_point(|step| step.new.is_none()));
        deletions.iter().for_each(|step| self.take(step, &mut restored));
        for name in self.old_directories.iter().rev().filter(|name| !self.new_directories.contains(*name)) {
            if self.is_reachable(name) && self.to.omitted(name).is_none() {
                // One that is not empty holds something that is not ours to remove.
                let _ = fs::remove_dir(self.path(name));
            }
        }
        writes.iter().for_each(|step| self.take(step, &mut restored));
        for name in self.new_directories.iter().rev().filter(|name| self.is_reachable(name)) {
            if let Err(error) = self.mend_directory(name) {
                restored.failed.push((name::path(name).to_owned(), error.to_string()));
            }
        }
        restored.uncovered.extend_from_slice(&self.vanished);
        restored.uncovered.sort();
        restored.uncovered.dedup();
        restored
    }

    fn take(&self, step: &Step, restored: &mut Restored) {
        let path = name::path(&step.name).to_owned();
        // It only looks new: it may have been there all along, too large or ignored.
        if let (None, Some(omitted)) = (step.new, self.to.omitted(&step.name)) {
            return restored.uncovered.push(name::path(omitted).to_owned());
        }
        match self.change(step) {
            Ok(Outcome::AlreadySo) => {}
            Ok(Outcome::Changed) => restored.changed.push(path),
            Ok(Outcome::Removed) => restored.removed.push(path),
            Ok(Outcome::Spared) => restored.spared.push(path),
            Ok(Outcome::Merged) => restored.merged.push(path),
            Ok(Outcome::Kept) => restored.kept.push(path),
            Err(error) => restored.failed.push((path, error.to_string())),
        }
    }

    fn change(&self, Step { name, old, new }: &Step) -> io::Result<Outcome> {
        if !self.is_reachable(name) {
            return Ok(if new.is_some() { Outcome::Kept } else { Outcome::AlreadySo });
        }
        let path = self.path(name);
        let present = match stamp::mode_at(&path) {
            Ok(mode) if matches!(mode & KIND, FILE | LINK) => Some(File { mode, content: content(&path, mode)? }),
            Ok(_) => return Ok(Outcome::Kept),
            Err(error) if qed_files::is_absent(&error) => None,
            Err(error) => return Err(error),
        };
        let load = |Version { mode, oid }| self.blobs.get(&oid).map(|content| File { mode, content });
        let (old, new) = (old.map(load).transpose()?, new.map(load).transpose()?);
        let (wanted, outcome) = match (&old, &present, new) {
            (_, _, new) if present == new => return Ok(Outcome::AlreadySo),
            (_, _, new) if present == old => (new, Outcome::Changed),
            (Some(old), Some(present), Some(new)) if let Some(merged) = merge(old, present, &new) => {
                (Some(merged), Outcome::Merged)
            }
            _ => return Ok(Outcome::Kept),
        };
        match wanted {
            Some(wanted) => write(&path, present.as_ref(), &wanted).map(|()| outcome),
            None if self.vanished.is_empty() => fs::remove_file(path).map(|()| Outcome::Removed),
            None => Ok(Outcome::Spared),
        }
    }

    fn mend_directory(&self, name: &Name) -> io::Result<()> {
        let (path, wanted) = (self.path(name), self.to.mode(name, DIRECTORY));
        let old = self.old_directories.contains(name).then(|| self.from.mode(name, DIRECTORY));
        if old == Some(wanted) || self.from.omitted(name).is_some() {
            return Ok(());
        }
        if old.is_none() && path.symlink_metadata().is_err() {
            fs::create_dir_all(&path)?;
        }
        match stamp::mode_at(&path) {
            Ok(mode) if mode & KIND == DIRECTORY && old.is_none_or(|old| old == mode) => set_mode(&path, wanted),
            _ => Ok(()),
        }
    }

    /// A link in place of a directory could lead anywhere.
    fn is_reachable(&self, name: &[u8]) -> bool {
        name::lineage(name)
            .skip(1)
            .all(|above| self.path(above).symlink_metadata().map_or(true, |found| found.is_dir()))
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.root.join(name::path(name))
    }
}

/// The present file with the change from `old` to `new` made to it, if the two do not collide.
fn merge(old: &File, present: &File, new: &File) -> Option<File> {
    let all = [old, present, new];
    if all.iter().any(|file| file.mode == LINK) {
        return None;
    }
    let mode = if present.mode == old.mode { new.mode } else { present.mode };
    let content = match all.map(|file| file.content.as_slice()) {
        [old, present, new] if old == present => new.to_owned(),
        [old, present, new] if old == new || present == new => present.to_owned(),
        contents if contents.iter().any(|content| content.contains(&0)) => return None,
        [old, present, new] => {
            let (merge, mut content) = (TextMerge::from_lines(old, present, new), Vec::new());
            (!merge.is_conflicted() && merge.to_writer(&mut content).is_ok()).then_some(content)?
        }
    };
    Some(File { mode, content })
}

fn write(path: &Path, present: Option<&File>, wanted: &File) -> io::Result<()> {
    // Writing over a file keeps its owner and hard links, but would go through a link and stop at a read-only file.
    if present.is_some_and(|present| present.mode & 0o200 == 0 || wanted.mode == LINK) {
        fs::remove_file(path)?;
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    if wanted.mode == LINK {
        return symlink(name::path(&wanted.content), path);
    }
    qed_files::write_private(path, &wanted.content)?;
    set_mode(path, wanted.mode)
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    os::set_mode(path, mode & !KIND)
}
