//! Turns what points into the workspace towards the copy.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use qed_files::os::{OsStrExt, OsStringExt, symlink};

use super::carry::names_its_place;

/// Between the entries of a search path.
const SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };
use crate::content::{self, Content};

#[derive(Debug)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Move {
    /// `None` if the workspace is not named. `/a/app` is not named by `/a/app2` or `/b/a/app`.
    pub fn bytes(&self, text: &[u8]) -> Option<Vec<u8>> {
        let from = self.from.as_os_str().as_bytes();
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte) || !byte.is_ascii();
        let (mut moved, mut done) = (Vec::new(), 0);
        for at in memchr::memmem::find_iter(text, from) {
            let is_longer_before = text[..at].last().is_some_and(is_in_name) && !text[..at].ends_with(b"-I");
            if !is_longer_before && !text.get(at + from.len()).is_some_and(is_in_name) {
                moved.extend([&text[done..at], self.to.as_os_str().as_bytes()].concat());
                done = at + from.len();
            }
        }
        (done > 0).then(|| [&moved, &text[done..]].concat())
    }

    /// Mends a link in the copy, and with `is_text` a file too.
    pub fn in_place(&self, path: &Path, is_text: bool) -> io::Result<()> {
        let place = self.to.join(path);
        if let Ok(target) = fs::read_link(&place) {
            let original = self.from.join(path);
            let led_to = qed_files::resolve(original.parent().unwrap_or(&original), &target.to_string_lossy());
            let mended = match led_to.strip_prefix(&self.from) {
                Ok(_) if target.is_relative() => return Ok(()),
                Ok(inside) => self.to.join(inside),
                Err(_) => led_to,
            };
            fs::remove_file(&place)?;
            symlink(mended, place)
        } else if is_text
            && let Content::File { bytes, is_executable } = Content::read(&place)
            && let Some(bytes) = self.bytes(&bytes).filter(|bytes| !bytes.contains(&0))
        {
            Content::File { bytes, is_executable }.write(&self.to, path)
        } else {
            Ok(())
        }
    }

    /// Mends what came from the snapshot, which holds a small CMake build directory like any other.
    pub fn held_files(&self, modes: &BTreeMap<PathBuf, u32>) -> io::Result<()> {
        let builds: Vec<_> =
            modes.keys().filter(|path| path.ends_with("CMakeCache.txt")).filter_map(|it| it.parent()).collect();
        for (path, mode) in modes {
            let is_built = builds.iter().any(|build| path.starts_with(build));
            if content::is_link(*mode) {
                self.in_place(path, false)?;
            } else if is_built {
                self.in_place(path, true)?;
                File::open(self.to.join(path))?.set_modified(SystemTime::UNIX_EPOCH)?;
            }
        }
        Ok(())
    }

    pub fn variables(&self, cwd: &Path, cargo_target: PathBuf) -> Vec<(OsString, OsString)> {
        let moved = |(name, value): (_, OsString)| Some((name, OsString::from_vec(self.bytes(value.as_bytes())?)));
        let mut variables: BTreeMap<OsString, OsString> = env::vars_os().filter_map(moved).collect();
        variables.insert("PWD".into(), cwd.into());
        // A directory shared with the workspace would have each take the other's programs for its own.
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            variables.insert(name.into(), cargo_target.clone().into());
        }
        let own = variables.remove(&OsString::from("PYTHONPATH")).or_else(|| env::var_os("PYTHONPATH"));
        variables.extend(self.python_path(own, cwd, &self.to));
        variables.into_iter().collect()
    }

    /// For a worktree that may not be there yet, and may never have what the workspace ignores. `cwd` is in the workspace.
    pub fn worktree_variables(&self, cwd: &Path) -> Vec<(OsString, OsString)> {
        let moved = |value: &OsString| self.bytes(value.as_bytes()).map(OsString::from_vec);
        let path = env::var_os("PATH")
            .and_then(|path| Some(("PATH".into(), [moved(&path)?, path].join(OsStr::new(SEPARATOR)))));
        let shared =
            ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].into_iter().filter(|name| env::var_os(name).is_some());
        let python = self.python_path(env::var_os("PYTHONPATH").map(|own| moved(&own).unwrap_or(own)), cwd, &self.from);
        shared.map(|name| (name.into(), self.to.join("target").into())).chain(path).chain(python).collect()
    }

    /// Mends the scripts and editable installs below a path that was copied as it is.
    pub fn carried(&self, path: &Path) -> io::Result<()> {
        let files =
            walkdir::WalkDir::new(self.to.join(path)).into_iter().flatten().filter(|it| it.file_type().is_file());
        files
            .filter(|file| names_its_place(file.path()))
            .try_for_each(|file| self.in_place(file.path().strip_prefix(&self.to).unwrap_or(path), true))
    }

    /// An environment that lies elsewhere cannot be mended, so its editable install is outranked. `cwd` is in `root`.
    fn python_path(&self, own: Option<OsString>, cwd: &Path, root: &Path) -> Option<(OsString, OsString)> {
        let is_project =
            |directory: &&Path| ["pyproject.toml", "setup.py"].iter().any(|it| directory.join(it).exists());
        let sources =
            cwd.ancestors().take_while(|above| above.starts_with(root)).find(is_project).and_then(|project| {
                let sources = Some(project.join("src")).filter(|src| src.is_dir() && !src.join("__init__.py").exists());
                Some(
                    self.to
                        .iter()
                        .chain(sources.as_deref().unwrap_or(project).strip_prefix(root).ok()?)
                        .collect::<PathBuf>(),
                )
            });
        let all: Vec<_> = own.into_iter().chain(sources.map(OsString::from)).collect();
        (!all.is_empty()).then(|| ("PYTHONPATH".into(), all.join(OsStr::new(SEPARATOR))))
    }
}
