//! Tells the policy check whether a loss could be undone.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use qed_files::os::{self, Access, Canonical};

use super::ignores::Ignores;
use super::index::Index;
use super::name::{self, Name};
use super::notes::Omission;
use super::oid::Format;
use super::scan::{self, MAX_FILE_BYTES, Site};
use super::{Latest, Result, Snapshots};
use crate::blocking;

/// Up to this many paths get a narrow scan each. More share one scan of the directory that holds them all.
const MAX_SCANS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// There is nothing to lose.
    Absent,
    /// A snapshot holds all of it that is not disposable.
    Covered,
    /// Build output, or installed dependencies.
    Disposable,
    /// Some of it would be gone for good.
    Uncovered,
}

impl Snapshots {
    /// What deleting or overwriting each file, or whole directory, would cost. A link stands for itself.
    pub async fn protections(&self, paths: &[PathBuf]) -> Vec<Protection> {
        let is_absent = |path| fs::symlink_metadata(path).is_err_and(|error| qed_files::is_absent(&error));
        let at_worst = |path| if is_absent(path) { Protection::Absent } else { Protection::Uncovered };
        let mut protections: Vec<_> = paths.iter().map(at_worst).collect();
        let has_any = protections.contains(&Protection::Uncovered);
        let Some(site) = (has_any && self.is_saving()).then(|| self.site().ok()).flatten() else { return protections };
        let latest = self.latest.lock().clone();
        // What the snapshot left out is not in it, though a change to .gitignore may have let it into the next.
        let is_missed =
            |name: &Name| matches!(&latest, Latest::Taken(notes) if omits(&notes.left_out, Omission::Uncovered, name));
        let (places, targets): (Vec<_>, Vec<_>) = (paths.iter().enumerate())
            .filter(|(place, _)| protections[*place] != Protection::Absent)
            .filter_map(|(place, path)| Some((place, name_of(&site, path).filter(|name| !is_missed(name))?)))
            .unzip();
        let judged = blocking(move || judge_all(&site, &targets)).await.unwrap_or_default();
        places.into_iter().zip(judged).for_each(|(place, protection)| protections[place] = protection);
        protections
    }

    /// Whether there is a workspace to take snapshots of, and the latest one did not fail.
    pub fn is_saving(&self) -> bool {
        self.workspace().is_some() && !matches!(*self.latest.lock(), Latest::Failed)
    }

    /// Whether the latest snapshot holds everything in `directory` that git does not ignore, and so all that a
    /// `git reset --hard` there could throw away.
    pub fn protects_work(&self, directory: &Path) -> bool {
        let Some((site, name)) =
            self.site().ok().and_then(|site| name::within(&site.root, directory).map(|name| (site, name)))
        else {
            return false;
        };
        let notes = match &*self.latest.lock() {
            Latest::None => return true,
            Latest::Failed => return false,
            Latest::Taken(notes) => notes.left_out.clone(),
        };
        let mut ignores = Ignores::new(&site.root);
        notes.iter().filter(|(_, omission)| **omission == Omission::Uncovered).all(|(missed, _)| {
            let (_, leaf) = name::split(missed);
            let is_elsewhere = !name::is_under(missed, &name) && !name::is_under(&name, missed);
            is_elsewhere || name::is_git(leaf) || ignores.cover(missed, site.path(missed).is_dir())
        })
    }
}

fn name_of(site: &Site, path: &Path) -> Option<Name> {
    let real = match (path.parent(), path.file_name()) {
        (Some(parent), Some(leaf)) => parent.canonical().map(|parent| parent.join(leaf)),
        _ => path.canonical(),
    };
    name::within(&site.root, &real.ok()?)
}

fn judge_all(site: &Site, targets: &[Name]) -> Result<Vec<Protection>> {
    let index = Index::of(site.repository.as_ref(), Format::of(site.repository.as_ref()))?;
    let mut protections = Vec::new();
    for batch in targets.chunks(if targets.len() > MAX_SCANS { targets.len() } else { 1 }) {
        let holds_all = |above: &&[u8]| batch.iter().all(|target| name::is_under(target, above));
        let listing = scan::scan(site, &index.entries, name::lineage(&batch[0]).find(holds_all).unwrap_or_default())?;
        let left_out = listing.left_out.into_iter().collect();
        protections.extend(batch.iter().map(|target| judge(site, &listing.files, &left_out, target)));
    }
    Ok(protections)
}

fn judge(site: &Site, files: &[scan::File], left_out: &BTreeMap<Name, Omission>, target: &[u8]) -> Protection {
    let onward = files[files.partition_point(|file| *file.name < *target)..].iter().map(|file| &*file.name);
    let mut files = under(onward, |name| name, target).peekable();
    let is_disposable = files.peek().is_none() && omits(left_out, Omission::Disposable, target);
    if omits(left_out, Omission::Uncovered, target) || !files.all(|name| can_hold(&site.path(name))) {
        Protection::Uncovered
    } else if is_disposable {
        Protection::Disposable
    } else {
        Protection::Covered
    }
}

/// Whether something at, above or below `target` was left out in this way.
fn omits(left_out: &BTreeMap<Name, Omission>, kind: Omission, target: &[u8]) -> bool {
    let onward = left_out.range::<[u8], _>((Bound::Included(target), Bound::Unbounded));
    let above = name::lineage(target).chain([&b""[..]]).filter_map(|name| left_out.get(name));
    under(onward, |(name, _)| name, target).map(|(_, omission)| omission).chain(above).any(|omission| *omission == kind)
}

/// Those at or below `target`, of items that are in the order of their names and start at its place.
fn under<T>(onward: impl Iterator<Item = T>, name_of: fn(&T) -> &[u8], target: &[u8]) -> impl Iterator<Item = T> {
    let alike = onward.take_while(move |item| name_of(item).starts_with(target));
    alike.filter(move |item| name::is_under(name_of(item), target))
}

fn can_hold(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| {
        metadata.is_symlink() || metadata.len() <= MAX_FILE_BYTES && os::access(path, Access::Read).is_ok()
    })
}
