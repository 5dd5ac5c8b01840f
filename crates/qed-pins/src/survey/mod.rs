//! Fingerprints of what is pinned but in no snapshot: installed runners, large fixtures, hooks among build output.

mod installed;
mod kept;
mod packages;

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use qed_files::os::Facts;
use qed_git::Omission;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

pub use self::installed::is_environment;
pub use self::kept::Kept;
use crate::content::by_path;
use crate::reach::Reach;
use crate::table::Role;

/// What runners look for in the directories above a project, of which `$TMPDIR` is open to commands.
const ABOVE: &str = ".cargo/config .cargo/config.toml rust-toolchain rust-toolchain.toml conftest.py pytest.ini tox.ini \
    setup.cfg go.work .mvn node_modules/.bin";

/// Paths are from the root of the workspace, or absolute for what lies above it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey(#[serde(with = "by_path")] BTreeMap<PathBuf, Mark>);

/// A file's times can be set back, all but the time of its last change. A directory counts only by being there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    role: Role,
    changed: (i64, i64),
    size: u64,
    mode: u32,
}

struct Surveyor<'a> {
    root: &'a Path,
    reach: &'a Reach,
    survey: Survey,
    /// The runner's, whose every file counts.
    packages: Vec<PathBuf>,
}

impl Survey {
    pub fn take(root: &Path, left_out: &[(PathBuf, Omission)], reach: &Reach) -> Self {
        let mut surveyor = Surveyor { root, reach, survey: Self::default(), packages: Vec::new() };
        for (path, omission) in left_out {
            surveyor.walk(&root.join(path), *omission == Omission::Disposable);
        }
        for above in root.ancestors().skip(1) {
            ABOVE.split(' ').for_each(|name| surveyor.mark(&above.join(name), Role::Hook));
        }
        surveyor.survey.0.append(&mut packages::marks(root, surveyor.packages));
        surveyor.survey
    }

    /// What came, went or was touched since.
    pub fn differences<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = (PathBuf, Role)> {
        // Comparing in step is much quicker than a look-up for each path, and nearly always finds them all equal.
        let same = self.0.iter().zip(&later.0).take_while(|(was, is)| was == is).count();
        let only_in = |one: &'a Self, other: &'a Self| {
            one.0.iter().skip(same).filter(|(path, mark)| other.0.get(*path) != Some(mark))
        };
        let gone = only_in(self, later).filter(|(_, mark)| mark.mode != 0);
        gone.chain(only_in(later, self)).map(|(path, mark)| (path.clone(), mark.role))
    }
}

impl Surveyor<'_> {
    fn walk(&mut self, top: &Path, is_output: bool) {
        // Output is full of copies of tests and of generated build files. Only these runners pick things up from it.
        let searches_output = self.reach.runs_python() || self.reach.runs("jest");
        let mut walk = WalkDir::new(top).follow_root_links(false).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            if entry.file_type().is_dir() {
                let is_closed = is_output && (!searches_output || name.starts_with('.'));
                if name == ".git" || name == "__pycache__" || self.installed(path) || is_closed {
                    walk.skip_current_dir();
                }
            } else if !is_output || is_loaded(path) {
                match self.reach.role(self.relative(path)) {
                    Some(Role::Script) if is_output => {}
                    Some(role) => self.mark(path, role),
                    None => {}
                }
            }
        }
    }

    fn mark(&mut self, path: &Path, role: Role) {
        if let Ok(metadata) = fs::symlink_metadata(path) {
            self.survey.0.insert(self.relative(path).to_owned(), Mark::of(path, &metadata, role));
        }
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(self.root).unwrap_or(path)
    }
}

fn is_loaded(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["py", "pyc", "so"].iter().any(|known| extension == *known))
        || path.ends_with("entry_points.txt")
        || path.iter().any(|part| part == "__mocks__")
}

impl Mark {
    fn of(path: &Path, metadata: &Metadata, role: Role) -> Self {
        match metadata.is_dir() {
            true => Self { role, changed: (0, 0), size: 0, mode: 0 },
            false => {
                let Facts { changed, size, mode, .. } = Facts::of(path, metadata);
                Self { role, changed, size, mode }
            }
        }
    }
}
