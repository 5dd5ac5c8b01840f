//! Finds the runner among installed dependencies.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use qed_files::os::Canonical;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Surveyor;
use crate::table::{self, Role, is_listed};

/// What tests assert with, and what runners load without depending on it.
const NODE_PACKAGES: &str = "chai expect should power-assert tape uvu ts-jest babel-jest @swc/jest";
/// npm starts scripts with these, and looks for them in `.bin` first.
const NODE_PROGRAMS: &str = "node sh npm npx";
const PYTHON_PROGRAMS: &str = "python python3 activate pytest";
const PYTHON_PACKAGES: &str = "pytest _pytest pluggy iniconfig unittest xdist sitecustomize usercustomize";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    dependencies: BTreeMap<String, IgnoredAny>,
    optional_dependencies: BTreeMap<String, IgnoredAny>,
}

pub fn is_environment(directory: &Path) -> bool {
    ["pyvenv.cfg", "conda-meta"].iter().any(|marker| directory.join(marker).exists())
}

impl Surveyor<'_> {
    /// Surveys the directory if it holds installed dependencies, and returns whether it does.
    pub(super) fn installed(&mut self, directory: &Path) -> bool {
        if directory.ends_with("node_modules") {
            self.node_modules(directory);
        } else if is_environment(directory) {
            self.environment(directory);
        } else {
            return false;
        }
        true
    }

    fn node_modules(&mut self, directory: &Path) {
        // No package manager made this one.
        if !directory.with_file_name("package.json").exists() {
            self.mark(directory, Role::Hook);
        }
        let tools = || self.reach.tools.iter().map(String::as_str);
        let mut waiting: Vec<_> = tools().chain(NODE_PACKAGES.split(' ')).map(|name| directory.join(name)).collect();
        let programs: Vec<_> =
            tools().chain(NODE_PROGRAMS.split(' ')).map(|it| directory.join(".bin").join(it)).collect();
        for program in programs {
            self.mark(&program, Role::Runner);
            let real = program.canonical().unwrap_or_default();
            waiting.extend(real.ancestors().find(|above| above.join("package.json").exists()).map(Path::to_owned));
        }
        let mut seen = HashSet::new();
        while let Some(package) = waiting.pop() {
            if package.is_symlink() {
                self.mark(&package, Role::Runner);
            }
            // A link that leads out of `node_modules` is to one of the workspace's own packages.
            let is_installed = |real: &PathBuf| real.starts_with(directory) && seen.insert(real.clone());
            let Some(real) = package.canonical().ok().filter(is_installed) else { continue };
            self.packages.push(real.clone());
            let manifest = fs::read(real.join("package.json")).unwrap_or_default();
            let package: Package = serde_json::from_slice(&manifest).unwrap_or_default();
            waiting.extend(package.dependencies.keys().chain(package.optional_dependencies.keys()).filter_map(
                |name| real.ancestors().map(|above| above.join("node_modules").join(name)).find(|found| found.exists()),
            ));
        }
    }

    fn environment(&mut self, directory: &Path) {
        self.mark(directory, Role::Runner);
        self.mark(&directory.join("pyvenv.cfg"), Role::Runner);
        let reach = self.reach;
        for program in reach.tools.iter().map(String::as_str).chain(PYTHON_PROGRAMS.split(' ')) {
            self.mark(&directory.join("bin").join(program), Role::Runner);
        }
        let is_tool = |module: &str| reach.runs(module) && table::is_linter(module);
        for path in list(&directory.join("lib")).flat_map(|python| list(&python.join("site-packages"))) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let module = name.split('.').next().unwrap_or_default();
            if name.ends_with("-info") {
                let entry_points = path.join("entry_points.txt");
                if qed_files::read_text(&entry_points).is_ok_and(|text| text.contains("pytest11")) {
                    self.mark(&entry_points, Role::Hook);
                }
            } else if name.ends_with(".pth") {
                self.mark(&path, Role::Hook);
            } else if is_listed(PYTHON_PACKAGES, module) || module.starts_with("pytest_") || is_tool(module) {
                self.packages.push(path);
            }
        }
    }
}

fn list(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
