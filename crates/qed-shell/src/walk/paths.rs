//! From arguments to the paths that they name.

use std::borrow::Cow;
use std::fs;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::{SOME_NAME, Stream, UNKNOWN, Walker, is_known};
use crate::ConcernKind;
use crate::rules::is_local;

/// No system opens a longer one.
const MAX_PATH: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Creates or appends.
    Write,
    /// Changes in place. On unknown files that is no worse than a formatter.
    Edit,
    Overwrite,
    /// Puts another file in its place. This and `Remove` do not follow a final symbolic link.
    Replace,
    Remove,
    /// See `Analysis::discards`.
    Discard,
}

impl Walker {
    pub fn touch(&mut self, access: Access, path: &str) {
        if path.is_empty() || path == "-" && access == Access::Read {
            return;
        }
        let Some(resolved) = self.resolve(path) else {
            self.analysis.opaque = true;
            self.changes_unnamed_files |= access != Access::Read;
            match access {
                Access::Read | Access::Write | Access::Edit if !path.starts_with("/dev/") => {}
                Access::Remove | Access::Replace => self.unclear("deletes a path that is known only once it runs"),
                _ if self.device(access, Path::new(path)) => {}
                _ => self.unclear("overwrites a path that is known only once it runs"),
            }
            return;
        };
        for resolved in resolved {
            if self.device(access, &resolved) {
                continue;
            }
            let list = match access {
                Access::Read => &mut self.analysis.reads,
                Access::Write => &mut self.analysis.writes,
                Access::Discard => &mut self.analysis.discards,
                Access::Remove | Access::Replace if !path.ends_with(['/', '.']) && resolved.is_symlink() => {
                    // Only the link goes, and the path would be taken for what it points to.
                    self.analysis.writes.extend(resolved.parent().map(Path::to_path_buf));
                    continue;
                }
                Access::Edit | Access::Overwrite | Access::Replace => &mut self.analysis.destroys,
                Access::Remove => {
                    self.removed.insert(resolved.clone());
                    &mut self.analysis.destroys
                }
            };
            list.push(resolved);
        }
    }

    /// Deals with a path that is no file, and says whether this is one.
    fn device(&mut self, access: Access, path: &Path) -> bool {
        let Some(name) = path.strip_prefix("/dev").ok().and_then(Path::to_str) else { return false };
        match name.split('/').collect::<Vec<_>>().as_slice() {
            ["shm", ..] | [""] => return false,
            ["tcp" | "udp", host, ..] if is_local(host) => self.analysis.opaque = true,
            ["tcp" | "udp", ..] => self.concern(ConcernKind::Publishes, "opens a raw connection to another machine"),
            _ if access == Access::Read => {}
            ["null" | "zero" | "stdout" | "stderr" | "tty" | "fd", ..]
                if !matches!(access, Access::Remove | Access::Replace) => {}
            _ => self.concern(ConcernKind::Destroys, format!("writes to the device {}", path.display())),
        }
        true
    }

    /// Notes an argument of unknown meaning as read, if it could be a file.
    pub fn mention(&mut self, argument: &str) {
        let path = argument.rsplit(['=', '@']).next().unwrap_or(argument);
        if !path.starts_with('-') && !path.contains(char::is_whitespace) && !path.contains("://") {
            self.touch(Access::Read, path);
        }
    }

    /// Everything that `path` may name, or nothing if that cannot be told.
    pub fn resolve(&mut self, path: &str) -> Option<Vec<PathBuf>> {
        if !is_known(path) || path.len() > MAX_PATH {
            return None;
        }
        if path.contains(SOME_NAME) {
            // It may be any existing file that fits, or a new one.
            self.analysis.opaque = true;
            let mut names = self.glob(&Pattern::escape(path).replace(SOME_NAME, "*"));
            names.push(path.into());
            let each = names.iter().map(|name| self.resolve(&name.replace(SOME_NAME, "*")));
            return each.collect::<Option<Vec<_>>>().map(|paths| paths.concat());
        }
        let paths: Vec<_> = self.bases(path).iter().map(|base| physical(&base.join(&*native(path)))).collect();
        (!paths.is_empty() && self.spend(paths.iter().map(|path| path.as_os_str().len()).sum())).then_some(paths)
    }

    pub fn resolve_one(&mut self, path: &str) -> Option<PathBuf> {
        self.resolve(path).filter(|paths| paths.len() == 1)?.pop()
    }

    fn bases(&self, path: &str) -> Vec<PathBuf> {
        if path.starts_with('/') { vec![PathBuf::from("/")] } else { self.state.directories.clone() }
    }

    /// Notes what a file now holds, in case the command goes on to run it.
    pub fn remember(&mut self, path: &str, content: &Stream) {
        let Some(path) = self.resolve_one(path).filter(|path| !path.starts_with("/dev")) else { return };
        match content {
            Stream::Text(_) | Stream::Download => self.files.insert(path, content.clone()),
            _ => self.files.remove(&path),
        };
    }

    pub fn content(&mut self, path: &str) -> Option<Stream> {
        if self.files.is_empty() {
            return None;
        }
        let paths = self.resolve(path)?;
        paths.iter().find_map(|path| self.files.get(path)).cloned()
    }

    /// The names that match, or one unknown name.
    pub fn glob(&mut self, pattern: &str) -> Vec<String> {
        let bases = self.bases(pattern);
        let understood = is_known(pattern) && !bases.is_empty() && !self.state.expands_oddly;
        let pattern = pattern.replace(SOME_NAME, "*");
        let found = bases.iter().map(|base| self.glob_in(base, &pattern));
        match understood.then(|| found.collect::<Option<Vec<_>>>()).flatten().map(|names| names.concat()) {
            Some(names) if self.spend(names.iter().map(String::len).sum()) => names,
            _ => vec![UNKNOWN.into()],
        }
    }

    fn glob_in(&mut self, base: &Path, pattern: &str) -> Option<Vec<String>> {
        let mut names = vec![String::new()];
        for piece in pattern.split_inclusive('/') {
            let component = piece.trim_end_matches('/');
            if !component.contains(['*', '?', '[']) {
                names.iter_mut().for_each(|name| name.push_str(piece));
                continue;
            }
            let (wanted, slash) = (name_pattern(component)?, &piece[component.len()..]);
            let mut longer = Vec::new();
            for name in &names {
                let directory = physical(&base.join(name));
                for entry in self.entries(&directory)? {
                    let entry = entry.file_name().into_string().ok()?;
                    if wanted.matches(&entry) && (component.starts_with('.') || !entry.starts_with('.')) {
                        longer.push(format!("{name}{entry}{slash}"));
                    }
                }
                self.analysis.reads.push(directory);
            }
            names = longer;
        }
        names.retain(|name| base.join(name).symlink_metadata().is_ok());
        names.sort();
        Some(names)
    }

    /// Nothing once too many have been read. What cannot be listed is empty, to the command as well.
    pub fn entries(&mut self, directory: &Path) -> Option<Vec<fs::DirEntry>> {
        let entries: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().take(self.entries_left).collect();
        self.entries_left = self.entries_left.saturating_sub(entries.len() + 1);
        (self.entries_left > 0).then_some(entries)
    }
}

/// A shell pattern in the dialect of `glob`, if it can be said there.
pub fn name_pattern(pattern: &str) -> Option<Pattern> {
    if pattern.len() > 255 || pattern.contains("[:") || pattern.contains('\\') || !is_known(pattern) {
        return None;
    }
    let mut chars: Vec<char> = pattern.replace("[^", "[!").chars().collect();
    chars.dedup_by(|a, b| *a == '*' && *b == '*');
    Pattern::new(&String::from_iter(chars)).ok()
}

/// Takes `..` by name, as `cd` does.
pub fn normalize(path: &Path) -> PathBuf {
    without_parents(path, |_| {})
}

/// The bash of Git for Windows calls `C:\` `/c`, and the user's temporary directory `/tmp`.
pub fn native(path: &str) -> Cow<'_, str> {
    let Some(rooted) = path.strip_prefix('/').filter(|_| cfg!(windows)) else { return path.into() };
    match rooted.split_once('/').unwrap_or((rooted, "")) {
        (drive, rest) if drive.len() == 1 && drive != "." => format!("{}:/{rest}", drive.to_ascii_uppercase()).into(),
        ("tmp", rest) => std::env::temp_dir().join(rest).to_string_lossy().into_owned().into(),
        _ => path.into(),
    }
}

/// Takes `..` as the kernel does: after a link, it leads to the parent of the link's target.
fn physical(path: &Path) -> PathBuf {
    without_parents(path, |so_far| {
        if let Ok(real) = so_far.canonicalize() {
            *so_far = real;
        }
    })
}

fn without_parents(path: &Path, before_parent: impl Fn(&mut PathBuf)) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            before_parent(&mut result);
            result.pop();
        } else {
            result.push(component);
        }
    }
    result
}
