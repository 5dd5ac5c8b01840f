//! The files that a package offers, and which of them its entry in the settings wants.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use ignore::WalkBuilder;
use serde::Deserialize;

use super::places::{Filter, Kind, is_signed};
use super::{Warnings, entries, walk};
use crate::{Package, PackageEntry, PackageSource};

/// Each file, and whether it is wanted.
pub(super) fn find(package: &Package, kind: Kind, warnings: &mut Warnings) -> Vec<(PathBuf, bool)> {
    if !package.is_installed() {
        return Vec::new();
    }
    let files = offered(package, kind, warnings).into_iter();
    let (root, patterns) = (&package.root, package.entry.patterns(kind));
    if package.entry.is_partial() {
        let rule = |pattern: &String| {
            let filter = Filter::new(root, std::slice::from_ref(pattern), warnings);
            (filter, !pattern.starts_with(['-', '!']))
        };
        let rules: Vec<_> = patterns.into_iter().flatten().map(rule).collect();
        let verdict = |file: &Path| rules.iter().rfind(|(filter, _)| filter.mentions(file)).map(|(_, wanted)| *wanted);
        return files.filter_map(|file| verdict(&file).map(|wanted| (file, wanted))).collect();
    }
    let filter = Filter::new(root, patterns.unwrap_or_default(), warnings);
    let is_wanted = |file: &Path| patterns.is_none_or(|patterns| !patterns.is_empty() && filter.admits(file));
    files.map(|file| (file.clone(), is_wanted(&file))).collect()
}

impl Package {
    /// How many files of this kind it has, wanted or not.
    pub fn count(&self, kind: Kind) -> usize {
        offered(self, kind, &mut Warnings::default()).len()
    }

    pub fn is_empty(&self) -> bool {
        Kind::ALL.into_iter().all(|kind| self.count(kind) == 0)
    }
}

fn offered(package: &Package, kind: Kind, warnings: &mut Warnings) -> Vec<PathBuf> {
    let root = &package.root;
    if root.is_file() {
        return Vec::from_iter((kind == Kind::Extensions).then(|| root.clone()));
    }
    let manifest = package.manifest();
    let declared = |kind: Kind| Vec::<String>::deserialize(&manifest["pi"][kind.key()]).ok();
    if let Some(entries) = declared(kind) {
        let (rules, paths): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| is_signed(entry));
        let filter = Filter::new(root, &rules, warnings);
        let paths: Vec<_> = paths.iter().flat_map(|path| expand(root, path, warnings)).collect();
        let files = paths.iter().flat_map(|path| walk::find(path, kind.layout(), warnings));
        return files.filter(|file| filter.admits(file)).collect();
    }
    let has_manifest = Kind::ALL.into_iter().any(|kind| declared(kind).is_some());
    // In pi, an entry with filters brings back the folders of the kinds that a manifest leaves out.
    if has_manifest && matches!(package.entry, PackageEntry::Whole(_)) {
        return Vec::new();
    }
    let is_bare = || !has_manifest && !Kind::ALL.iter().any(|kind| root.join(kind.key()).exists());
    if kind == Kind::Extensions && matches!(package.source, PackageSource::Path(_)) && is_bare() {
        return entries::declared(root).unwrap_or_default();
    }
    walk::find(&root.join(kind.key()), kind.layout(), warnings)
}

/// The paths that an entry of a manifest stands for. A wildcard passes over hidden names.
fn expand(root: &Path, entry: &str, warnings: &mut Warnings) -> Vec<PathBuf> {
    let Some(wildcard) = entry.find(['*', '?']) else { return vec![qed_files::resolve(root, entry)] };
    let literal = entry.find(['[', '{']).map_or(wildcard, |bracket| bracket.min(wildcard));
    let (start, pattern) = entry.split_at(entry[..literal].rfind('/').map_or(0, |slash| slash + 1));
    let (start, pattern) = (qed_files::resolve(root, start), pattern.trim_end_matches('/'));
    let glob = match GlobBuilder::new(pattern).literal_separator(true).build() {
        Ok(glob) => glob.compile_matcher(),
        Err(error) => {
            warnings.skipped(&root.join("package.json"), error);
            return Vec::new();
        }
    };
    let depth = (!pattern.contains("**")).then(|| pattern.split('/').count());
    let walk = WalkBuilder::new(&start).standard_filters(false).hidden(true).max_depth(depth).build();
    let paths = walk.skip(1).flatten().map(ignore::DirEntry::into_path);
    let mut paths: Vec<_> =
        paths.filter(|path| path.strip_prefix(&start).is_ok_and(|path| glob.is_match(path))).collect();
    paths.sort();
    paths
}
