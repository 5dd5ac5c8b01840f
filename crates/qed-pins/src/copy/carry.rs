//! Brings into a copy what no snapshot holds but the checks need.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use qed_files::os::symlink;
use qed_git::Omission;
use walkdir::{DirEntry, WalkDir};

use super::git;
use super::relocate::Move;
use crate::content::make_way;
use crate::survey::is_environment;
use crate::table::is_listed;

/// Of what tools make, these are not built from the workspace's sources, or nothing would build them again.
const INSTALLED: &str = "node_modules bower_components vendor deps Pods";
const INSTALLED_EXTENSIONS: &str = "egg-info so dylib dll";
/// Files are really copied, since a write through any kind of link would reach the user's tree. Past these sizes
/// that takes too long, and a link has to do.
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_TOTAL_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Load {
    Everything,
    /// Compiled dependencies. Cargo finds the workspace's own crates older than their sources, and builds them again.
    Cargo,
    /// How to build, but nothing that was built.
    CMake,
}

pub struct Carrier<'a> {
    moved: &'a Move,
    bytes: u64,
    /// No source in the copy is older.
    began: SystemTime,
    cargo_targets: Vec<PathBuf>,
}

pub fn is_installed(path: &Path) -> bool {
    let is = |list, part: Option<&std::ffi::OsStr>| part.is_some_and(|part| is_listed(list, &part.to_string_lossy()));
    is(INSTALLED, path.file_name()) || is(INSTALLED_EXTENSIONS, path.extension()) || is_environment(path)
}

impl<'a> Carrier<'a> {
    pub fn new(moved: &'a Move, began: SystemTime) -> Self {
        Self { moved, bytes: 0, began, cargo_targets: Vec::new() }
    }

    pub fn carry(&mut self, path: &Path, omission: Omission) -> io::Result<()> {
        let source = self.moved.from.join(path);
        let load = match omission {
            _ if source.join("CMakeCache.txt").exists() => Load::CMake,
            Omission::Uncovered => Load::Everything,
            _ if is_installed(&source) => Load::Everything,
            _ if source.join("CACHEDIR.TAG").exists() && source.with_file_name("Cargo.toml").exists() => {
                self.cargo_targets.push(path.to_owned());
                return Ok(());
            }
            Omission::Disposable => return Ok(()),
        };
        self.tree(&source, path, load)
    }

    /// Gives cargo a directory of its own, which starts with the dependencies that the workspace has compiled.
    pub fn cargo_target(&mut self, cwd: &Path) -> io::Result<PathBuf> {
        let Move { from, to } = self.moved;
        let is_above = |target: &&PathBuf| target.parent().is_some_and(|project| cwd.starts_with(to.join(project)));
        let own = self.cargo_targets.iter().find(is_above).or(self.cargo_targets.first()).cloned();
        let path = own.clone().unwrap_or_else(|| "target".into());
        let named =
            env::var_os("CARGO_TARGET_DIR").filter(|_| cwd.ancestors().any(|it| it.join("Cargo.toml").exists()));
        if let Some(source) = named.map(PathBuf::from).or(own).map(|source| from.join(source)) {
            self.tree(&source, &path, Load::Cargo)?;
        }
        Ok(to.join(path))
    }

    fn tree(&mut self, source: &Path, path: &Path, load: Load) -> io::Result<()> {
        if self.moved.to.join(path).symlink_metadata().is_ok() || !make_way(&self.moved.to, path, true)? {
            return Ok(());
        }
        // qed's own state can lie in the workspace, and the copy in that.
        let is_wanted = |entry: &DirEntry| !self.moved.to.starts_with(entry.path()) && load.takes(entry);
        let mut walk = WalkDir::new(source).follow_root_links(false).into_iter().filter_entry(is_wanted);
        let mut entries = Vec::new();
        while let Some(entry) = walk.next() {
            // What cannot be read here, a check cannot read in the workspace either.
            let Ok(entry) = entry else { continue };
            if entry.file_name() == ".git" && entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
            entries.push(entry);
        }
        entries.iter().try_for_each(|entry| {
            let below = entry.path().strip_prefix(source).unwrap_or(entry.path());
            self.entry(entry, &path.iter().chain(below).collect::<PathBuf>(), load)
        })
    }

    fn entry(&mut self, entry: &DirEntry, path: &Path, load: Load) -> io::Result<()> {
        let (source, place) = (entry.path(), self.moved.to.join(path));
        let Ok(metadata) = entry.metadata() else { return Ok(()) };
        if entry.file_name() == ".git" {
            return git::lend(source, &place);
        } else if metadata.is_dir() {
            return fs::create_dir(place);
        } else if metadata.is_symlink() {
            symlink(fs::read_link(source)?, place)?;
            return self.moved.in_place(path, false);
        } else if !metadata.is_file() {
            return Ok(());
        } else if metadata.len() > MAX_FILE_BYTES || self.bytes + metadata.len() > MAX_TOTAL_BYTES {
            return if load == Load::Everything { symlink(source, place) } else { Ok(()) };
        }
        match fs::copy(source, &place) {
            Ok(bytes) => self.bytes += bytes,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
            Err(error) => return Err(error),
        }
        if load == Load::CMake || load == Load::Everything && names_its_place(path) {
            self.moved.in_place(path, true)?;
        }
        // Build tools go by these times, so their order is kept. One in the future would pass for up to date.
        let modified = Some(metadata.modified()?).filter(|modified| *modified < self.began);
        File::open(place)?.set_modified(modified.unwrap_or(SystemTime::UNIX_EPOCH))
    }
}

impl Load {
    fn takes(self, entry: &DirEntry) -> bool {
        let (path, is_directory) = (entry.path(), entry.file_type().is_dir());
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let is_in = |name: &str| path.parent().is_some_and(|parent| parent.ends_with(name));
        let is_below = |name: &str| path.ancestors().take(entry.depth()).any(|above| above.ends_with(name));
        match self {
            Self::Everything => !path.ends_with("__pycache__"),
            Self::Cargo if is_below("build") || is_below(".fingerprint") => true,
            Self::Cargo if is_directory => {
                !is_listed("incremental examples doc tmp", &entry.file_name().to_string_lossy())
            }
            Self::Cargo => is_in("deps") && is_listed("rlib rmeta so dylib d", &extension),
            Self::CMake => {
                is_directory
                    || path.ends_with("Makefile")
                    || is_listed("txt cmake make ninja h hpp tcl json", &extension)
            }
        }
    }
}

/// Whether an installer writes absolute paths into such a file: programs' first lines, and editable installs.
pub fn names_its_place(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent().is_some_and(|parent| parent.ends_with("bin") || parent.ends_with(".bin"))
        || [".pth", ".egg-link", "direct_url.json", "pyvenv.cfg", ".modules.yaml"].iter().any(|end| name.ends_with(end))
        || name.starts_with("__editable__")
        || name.starts_with("_editable_")
}
