//! A record of the watched files, and a quick way to tell that it still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use qed_exec::Sandbox;
use qed_files::os::{self, Facts};
use qed_files::real;

use super::watch::Watch;
use super::{config, leads_to};

/// Past these sizes a change is still noticed and taken away, but the old content cannot be put back.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: u64 = 4 << 20;

/// Past this many entries, as with installed packages, folders are watched to spare each command a look at them all.
const MAX_STAMPS: usize = 500;

/// Git never runs a sample, and a project can keep its sessions in `.pi/`.
const INERT_EXTENSIONS: [&str; 2] = ["sample", "jsonl"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Config,
    /// A `.git` or `commondir` file, which says where the configuration and the hooks are.
    Pointer,
    Hook,
    /// A hook that git finds in the working tree.
    ProjectHook,
    AgentFile,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Content {
    File { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
    Unread(Stamp),
}

impl Content {
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::File { bytes, .. } = self { Some(bytes) } else { None }
    }
}

/// Unlike the time of the last write, that of the last change cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path, found: &Metadata) -> Self {
        let Facts { inode, size, changed, .. } = Facts::of(path, found);
        Self { inode, size, changed }
    }
}

#[derive(Default)]
pub(super) struct Survey {
    pub workspace: PathBuf,
    pub files: BTreeMap<PathBuf, (Role, Content)>,
    pub git_dirs: BTreeSet<PathBuf>,
    /// Directories that the accepted configuration and links lead to. Following later ones would pass off files that
    /// were always there as new.
    led_to: Vec<(Role, PathBuf)>,
    /// All that was looked at, present or not.
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
    /// The same of the entries of the folders in `watch`.
    watched: Vec<(PathBuf, Option<Stamp>)>,
    watch: Watch,
    bytes: u64,
}

impl Survey {
    pub fn first(sandbox: &Sandbox) -> Self {
        let mut survey = Self::take(sandbox, Vec::new(), None);
        let mut led_to = Vec::new();
        for (path, (role, content)) in &survey.files {
            match (role, content) {
                (Role::Config, Content::File { bytes, .. }) => {
                    let hooks = config::value(bytes, "core.hookspath");
                    led_to.extend(hooks.map(|hooks| (Role::ProjectHook, leads_to(&survey.workspace, &hooks))));
                }
                (Role::Hook, Content::Link(_)) => led_to.push((Role::ProjectHook, real(path))),
                (Role::AgentFile, Content::Link(_)) => led_to.push((Role::AgentFile, real(path))),
                _ => {}
            }
        }
        led_to.retain(|(_, path)| path.starts_with(&survey.workspace) && *path != survey.workspace);
        if !led_to.is_empty() {
            survey = Self::take(sandbox, led_to, None);
        }
        survey
    }

    pub fn again(&self, sandbox: &Sandbox) -> Self {
        Self::take(sandbox, self.led_to.clone(), Some(self))
    }

    pub fn is_stale(&self) -> bool {
        !self.watch.is_quiet()
            || self.stamps.iter().any(|(path, then)| {
                let now = fs::symlink_metadata(path).ok().map(|found| Stamp::of(path, &found));
                // Git writes in its directory all the time. What matters in there has a stamp of its own.
                now != *then
                    && !(now.map(|now| now.inode) == then.map(|then| then.inode) && self.git_dirs.contains(path))
            })
    }

    pub fn stamp_watched(&mut self) {
        self.stamps.extend(self.watched.drain(..));
    }

    pub fn content(&self, path: &Path) -> Option<&Content> {
        self.files.get(path).map(|(_, content)| content)
    }

    pub fn leads_to_git_dir(&self, pointer: &Path, content: &Content) -> bool {
        content.bytes().zip(pointer.parent()).is_some_and(|(text, directory)| {
            self.git_dirs.contains(&leads_to(directory, text.strip_prefix(b"gitdir:").unwrap_or(text)))
        })
    }

    fn take(sandbox: &Sandbox, led_to: Vec<(Role, PathBuf)>, earlier: Option<&Self>) -> Self {
        let Some(workspace) = sandbox.workspace() else { return Self::default() };
        let workspace = earlier.map_or_else(|| real(workspace), |earlier| earlier.workspace.clone());
        let mut walk = Walk { survey: Self { workspace: workspace.clone(), ..Self::default() }, earlier };
        walk.git_dir(&workspace.join(".git"));
        for git_dir in sandbox.settings().git_dirs.iter().map(|git_dir| real(git_dir)) {
            // Only one outside the workspace needs naming. Inside, a command could have made the name lead anywhere.
            if !git_dir.starts_with(&workspace) && earlier.is_none_or(|earlier| earlier.git_dirs.contains(&git_dir)) {
                walk.git_dir(&git_dir);
            }
        }
        let cwd = std::env::current_dir().unwrap_or_default();
        let start = if cwd.starts_with(&workspace) { &cwd } else { &workspace };
        for directory in start.ancestors().take_while(|directory| directory.starts_with(&workspace)) {
            walk.tree(&directory.join(".pi"), Role::AgentFile);
        }
        for (role, path) in &led_to {
            walk.tree(path, *role);
        }
        Self { led_to, ..walk.survey }
    }
}

struct Walk<'a> {
    survey: Survey,
    earlier: Option<&'a Survey>,
}

impl Walk<'_> {
    fn git_dir(&mut self, path: &Path) {
        if !self.visit(path, Role::Pointer) || !self.survey.git_dirs.insert(path.to_owned()) {
            return;
        }
        for (name, role) in [("config", Role::Config), ("config.worktree", Role::Config), ("commondir", Role::Pointer)]
        {
            self.visit(&path.join(name), role);
        }
        self.tree(&path.join("hooks"), Role::Hook);
        self.nested_git_dirs(&path.join("worktrees"));
        self.nested_git_dirs(&path.join("modules"));
    }

    /// A submodule's name can have slashes, so its git directory lies at any depth.
    fn nested_git_dirs(&mut self, directory: &Path) {
        if !self.visit(directory, Role::Pointer) {
            return;
        }
        for entry in entries(directory).into_iter().filter(|entry| !entry.is_file()) {
            if !entry.join("HEAD").exists() {
                self.nested_git_dirs(&entry);
                continue;
            }
            self.git_dir(&entry);
            if let Some(pointer) = self.checkout_of(&entry).filter(|path| path.starts_with(&self.survey.workspace)) {
                self.visit(&pointer.join(".git"), Role::Pointer);
            }
        }
    }

    /// A submodule names its working tree in its configuration, and a linked worktree in a file.
    fn checkout_of(&self, git_dir: &Path) -> Option<PathBuf> {
        let config = self.survey.content(&git_dir.join("config")).and_then(Content::bytes);
        let linked = || {
            let text = qed_files::read_text(git_dir.join("gitdir")).ok()?;
            Some(text.trim_end().strip_suffix("/.git")?.as_bytes().to_vec())
        };
        Some(leads_to(git_dir, &config.and_then(|text| config::value(text, "core.worktree")).or_else(linked)?))
    }

    /// Shallow files first, so that installed packages are what goes unread.
    fn tree(&mut self, root: &Path, role: Role) {
        let mut queue = std::collections::VecDeque::from([(root.to_owned(), false)]);
        while let Some((path, is_watched)) = queue.pop_front() {
            let is_inert = path.extension().is_some_and(|found| INERT_EXTENSIONS.iter().any(|inert| found == *inert));
            if (!is_inert || !path.is_file()) && self.visit(&path, role) {
                let is_large = self.survey.stamps.len() + self.survey.watched.len() + queue.len() > MAX_STAMPS;
                let watches = is_large && self.survey.watch.add(&path);
                queue.extend(entries(&path).into_iter().map(|entry| (entry, watches)));
            }
            if is_watched {
                self.survey.watched.extend(self.survey.stamps.remove_entry(&path));
            }
        }
    }

    /// Records what is at `path` without following a link, and says whether it is a directory.
    fn visit(&mut self, path: &Path, role: Role) -> bool {
        let found = fs::symlink_metadata(path).ok();
        self.survey.stamps.insert(path.to_owned(), found.as_ref().map(|found| Stamp::of(path, found)));
        let Some(found) = found else { return false };
        if !found.is_dir() && !self.survey.files.contains_key(path) {
            let content = self.read(path, &found).unwrap_or(Content::Unread(Stamp::of(path, &found)));
            self.survey.files.insert(path.to_owned(), (role, content));
        }
        found.is_dir()
    }

    fn read(&mut self, path: &Path, found: &Metadata) -> Option<Content> {
        if found.is_symlink() {
            return fs::read_link(path).ok().map(Content::Link);
        }
        // A file is compared in the way that it was recorded, whatever has been added beside it.
        let has_room = match self.earlier.and_then(|earlier| earlier.content(path)) {
            Some(earlier) => !matches!(earlier, Content::Unread(_)),
            None => self.survey.bytes + found.len() <= MAX_TOTAL_BYTES,
        };
        (found.is_file() && found.len() <= MAX_FILE_BYTES && has_room).then_some(())?;
        self.survey.bytes += found.len();
        Some(Content::File { bytes: fs::read(path).ok()?, mode: os::mode(found) & 0o7777 })
    }
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
