//! Watches the files in a workspace that would later run outside the sandbox: git's hooks and configuration, and `.pi/`.
//!
//! Landlock cannot protect a path inside a writable directory, so a change is noticed afterwards and can be undone.

mod config;
mod restore;
mod survey;
mod watch;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use qed_exec::{Command, Sandbox};
use qed_files::os::OsStrExt;
use qed_files::real;

use self::survey::{Content, Role, Survey};

pub struct Traps {
    sandbox: Sandbox,
    accepted: Survey,
    /// The last look, if it came after `accepted`, and what it found.
    latest: Option<(Survey, Vec<Change>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    path: PathBuf,
    phrase: String,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.phrase)
    }
}

impl Traps {
    pub fn watch(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone(), accepted: Survey::first(sandbox), latest: None }
    }

    pub fn accept(&mut self) {
        *self = Self::watch(&self.sandbox);
    }

    pub fn changes(&mut self) -> Vec<Change> {
        if self.current().is_stale() {
            let now = self.accepted.again(&self.sandbox);
            let changes = self.compare(&now);
            self.latest = Some((now, changes));
        }
        self.latest.as_ref().map(|(_, changes)| changes.clone()).unwrap_or_default()
    }

    /// Has the next look take in every file. A watch on a folder misses a write through a hard link elsewhere.
    pub fn look_closely(&mut self) {
        self.latest.as_mut().map_or(&mut self.accepted, |(survey, _)| survey).stamp_watched();
    }

    /// Where [`put_back`](Self::put_back) keeps what it takes away, since the user may have made the change.
    pub fn kept_in(&self) -> PathBuf {
        self.sandbox.settings().private.first().cloned().unwrap_or_else(std::env::temp_dir).join("put-back")
    }

    /// Undoes as much as it can, and then reports the first failure.
    pub fn put_back(&self, changes: &[Change]) -> io::Result<()> {
        qed_files::create_private_dir(self.kept_in())?;
        let attic = tempfile::Builder::new().prefix("").tempdir_in(self.kept_in())?.keep();
        // Everything goes before anything returns, so that nothing is written through a planted link.
        let kept_as = |path| attic.join(self.relative(path).strip_prefix("/").unwrap_or(self.relative(path)));
        let mut results: Vec<_> =
            changes.iter().rev().map(|Change { path, .. }| restore::set_aside(path, &kept_as(path))).collect();
        for Change { path, .. } in changes {
            let old = self.accepted.content(path);
            let mended =
                self.config_texts(self.current(), path).and_then(|(old, new)| config::without_new_traps(old, new));
            match (mended, old, self.current().content(path)) {
                (Some(bytes), _, Some(&Content::File { mode, .. })) => {
                    results.push(restore::create(path, &Content::File { bytes, mode }));
                }
                (_, Some(old), _) => results.push(restore::create(path, old)),
                _ => {}
            }
        }
        results.into_iter().collect()
    }

    fn current(&self) -> &Survey {
        self.latest.as_ref().map_or(&self.accepted, |(survey, _)| survey)
    }

    fn compare(&self, now: &Survey) -> Vec<Change> {
        let paths: BTreeSet<_> = self.accepted.files.keys().chain(now.files.keys()).collect();
        let differing = paths.into_iter().filter(|path| self.accepted.content(path) != now.content(path));
        differing.filter_map(|path| Some(Change { phrase: self.describe(now, path)?, path: path.clone() })).collect()
    }

    /// `None` for a change that does no harm.
    fn describe(&self, now: &Survey, path: &Path) -> Option<String> {
        let (old, new) = (self.accepted.files.get(path), now.files.get(path));
        let shown = self.relative(path).display();
        if let Some((old, new)) = self.config_texts(now, path)
            && let Some(keys) = config::new_traps(old, new)
        {
            return (!keys.is_empty()).then(|| format!("{shown} now sets {}", keys.join(", ")));
        }
        let (role, _) = new.or(old)?;
        let is_own_pointer = path.parent() == Some(&self.accepted.workspace);
        let is_harmless = match (role, new) {
            (Role::Config, None) => true,
            (Role::Pointer, None) => !is_own_pointer,
            (Role::Pointer, Some((_, content))) => {
                old.is_none() && !is_own_pointer && now.leads_to_git_dir(path, content)
            }
            (Role::Hook, None) => !now.git_dirs.iter().any(|git_dir| path.starts_with(git_dir.join("hooks"))),
            (Role::ProjectHook, _) => is_tracked(&now.workspace, path),
            _ => false,
        };
        let verb = if old.is_none() { "added" } else { new.map_or("removed", |_| "changed") };
        (!is_harmless).then(|| format!("{shown} was {verb}"))
    }

    /// The text before and after, if `path` is now a git configuration file.
    fn config_texts<'a>(&'a self, now: &'a Survey, path: &Path) -> Option<(&'a [u8], &'a [u8])> {
        let (Role::Config, new) = now.files.get(path)? else { return None };
        Some((self.accepted.content(path).map_or(Some(&[][..]), Content::bytes)?, new.bytes()?))
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.accepted.workspace).unwrap_or(path)
    }
}

/// A tracked hook is project code like any other, whose changes show in a diff.
fn is_tracked(workspace: &Path, path: &Path) -> bool {
    let listing = || {
        // A command may have left git a FIFO to read.
        let (reader, writer) = qed_exec::pipe::Impatient::new(Duration::from_secs(10))?;
        let git = Command::new("git").args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--"]);
        let _running = git.arg(path).cwd(workspace).descriptor(1, writer).spawn()?;
        io::read_to_string(reader)
    };
    listing().is_ok_and(|listing| !listing.is_empty())
}

/// Where a path that git stores as `text` leads from `directory`.
fn leads_to(directory: &Path, text: &[u8]) -> PathBuf {
    real(&directory.join(OsStr::from_bytes(text.trim_ascii())))
}

#[cfg(test)]
mod tests;
