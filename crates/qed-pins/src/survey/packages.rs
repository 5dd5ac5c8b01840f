//! Marks every file of the runner's packages, of which Jest alone has thousands.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::Mark;
use crate::table::Role;

const PACKAGES_PER_THREAD: usize = 16;

pub fn marks(root: &Path, mut packages: Vec<PathBuf>) -> BTreeMap<PathBuf, Mark> {
    // Marks that arrive in order cost the map no sorting.
    packages.sort();
    qed_files::in_shares(&packages, PACKAGES_PER_THREAD, |share| marks_below(root, share))
        .into_iter()
        .flatten()
        .collect()
}

fn marks_below(root: &Path, tops: &[PathBuf]) -> Vec<(PathBuf, Mark)> {
    let mut marks = Vec::new();
    let mut waiting: Vec<(PathBuf, Metadata)> =
        tops.iter().rev().filter_map(|top| Some((top.clone(), top.symlink_metadata().ok()?))).collect();
    while let Some((path, metadata)) = waiting.pop() {
        if !metadata.is_dir() {
            marks.push((path.strip_prefix(root).unwrap_or(&path).to_owned(), Mark::of(&path, &metadata, Role::Runner)));
        } else if !path.ends_with("__pycache__") {
            // Unlike walkdir's, these entries look a file up from its open directory and not by its whole path.
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            let first = waiting.len();
            waiting.extend(entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))));
            waiting[first..].sort_unstable_by(|(one, _), (other, _)| other.as_os_str().cmp(one.as_os_str()));
        }
    }
    marks
}
