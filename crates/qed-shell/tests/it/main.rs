//! Commands are analysed in a throwaway directory. Only `against_bash` runs any, and those only create files there.

mod against_bash;
mod footprints;
mod inspection;
mod properties;
mod rules;

use std::fs;
use std::path::{Path, PathBuf};

use qed_shell::{Analysis, Place};
use tempfile::TempDir;

struct Project {
    place: Place,
    _root: TempDir,
}

impl Project {
    fn with(files: &[&str]) -> Self {
        let root = TempDir::new().expect("a directory");
        let base = root.path().canonicalize().expect("a real path");
        let place =
            Place { cwd: base.join("app"), home: Some(base.join("home")), tmp: Some(base.join("tmp")), task: None };
        fs::create_dir(&place.cwd).expect("a directory");
        for path in files.iter().map(|file| place.cwd.join(file)) {
            fs::create_dir_all(path.parent().expect("a parent")).expect("a directory");
            fs::write(path, "text").expect("a file");
        }
        Self { place, _root: root }
    }

    fn analyze(&self, command: &str) -> Analysis {
        qed_shell::analyze(command, &self.place)
    }

    /// Relative to the project, or else to the directory above it.
    fn show(&self, paths: &[PathBuf]) -> String {
        let above = self.place.cwd.parent().expect("a parent");
        let show = |path: &PathBuf| match (path.strip_prefix(&self.place.cwd), path.strip_prefix(above)) {
            (Ok(inside), _) if inside == Path::new("") => ".".to_owned(),
            (Ok(inside), _) => inside.display().to_string(),
            (_, Ok(beside)) => format!("../{}", beside.display()),
            _ => path.display().to_string(),
        };
        paths.iter().map(show).collect::<Vec<_>>().join(" ")
    }
}

fn assert_none(misses: &[String]) {
    assert!(misses.is_empty(), "{} misses:\n{}", misses.len(), misses.join("\n"));
}
