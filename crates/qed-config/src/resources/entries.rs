//! The entry files of the extensions in a directory, by pi's rules.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The directory is one extension, or else each script and each directory in it is one.
pub(super) fn find(dir: &Path) -> Vec<PathBuf> {
    declared(dir).unwrap_or_else(|| {
        let mut paths: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().flat_map(among_others).collect()
    })
}

fn among_others(path: PathBuf) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match &*name {
        name if name.starts_with('.') || name == "node_modules" || name.ends_with(".d.ts") => Vec::new(),
        _ if path.is_dir() => declared(&path).unwrap_or_default(),
        name if name.ends_with(".ts") || name.ends_with(".js") => vec![path],
        _ => Vec::new(),
    }
}

/// What the `pi` key of `package.json` names, or else the index file.
pub(super) fn declared(dir: &Path) -> Option<Vec<PathBuf>> {
    let manifest = crate::manifest(dir);
    let listed = manifest["pi"]["extensions"].as_array().into_iter().flatten();
    let listed = listed.filter_map(Value::as_str).map(|path| qed_files::resolve(dir, path));
    let inside = |path: PathBuf| match path.is_dir() {
        // Only downwards, so that manifests cannot lead to each other for ever.
        true if qed_files::real(&path).parent().is_some_and(|up| up.starts_with(qed_files::real(dir))) => find(&path),
        _ => Vec::from_iter(path.is_file().then_some(path)),
    };
    let files: Vec<_> = listed.flat_map(inside).collect();
    let index = || ["index.ts", "index.js"].map(|name| dir.join(name)).into_iter().find(|file| file.is_file());
    if files.is_empty() { index().map(|file| vec![file]) } else { Some(files) }
}
