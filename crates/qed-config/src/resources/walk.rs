//! Finding the files of resources under a directory.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use qed_files::os::Facts;

use super::Warnings;

const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".fdignore"];

/// Far more than any collection of skills has, yet a link to a whole disk is soon given up on.
const MAX_DIRECTORIES: usize = 10_000;

/// Which files count. Among skills, a directory with a `SKILL.md` yields that file and nothing else.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Also loose files at the top.
    Skills,
    /// Also loose files anywhere but at the top.
    SharedSkills,
    /// Files at the top.
    Templates,
    /// Files anywhere.
    NestedTemplates,
    /// JSON files anywhere.
    Themes,
    /// Entry files.
    Extensions,
}

/// Recognises a file or directory that was met before under another name.
#[derive(Default)]
pub struct Seen(HashSet<(u64, u64)>);

impl Seen {
    /// A path that cannot be examined counts as new, which leaves its fault for the reader to report.
    pub fn is_new(&mut self, path: &Path) -> bool {
        fs::metadata(path).map(|found| Facts::of(path, &found)).map_or(true, |it| self.0.insert((it.device, it.inode)))
    }
}

pub fn is_skill_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}

/// The files under `root` in order of name, or `root` itself if it is a file.
pub(super) fn find(root: &Path, layout: Layout, warnings: &mut Warnings) -> Vec<PathBuf> {
    let Ok(metadata) = fs::metadata(root) else { return Vec::new() };
    if !metadata.is_dir() {
        return vec![root.to_owned()];
    }
    if layout == Layout::Extensions {
        return super::entries::find(root);
    }
    let mut walk = Walk { layout, seen: Seen::default(), ignores: Vec::new(), found: Vec::new(), warnings };
    walk.visit(root);
    if walk.is_spent() {
        walk.warnings.note(format!("{}: only the first {MAX_DIRECTORIES} directories were searched", root.display()));
    }
    walk.found
}

struct Walk<'a> {
    layout: Layout,
    seen: Seen,
    /// The rules of each directory from the root down to the present one.
    ignores: Vec<Option<Gitignore>>,
    found: Vec<PathBuf>,
    warnings: &'a mut Warnings,
}

impl Walk<'_> {
    fn is_spent(&self) -> bool {
        self.seen.0.len() >= MAX_DIRECTORIES
    }

    fn visit(&mut self, dir: &Path) {
        if self.is_spent() || !self.seen.is_new(dir) {
            return;
        }
        let mut entries: Vec<_> = match fs::read_dir(dir) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(error) => return self.warnings.skipped(dir, error),
        };
        entries.sort();
        let is_top = self.ignores.is_empty();
        self.ignores.push(ignore_rules(dir, &entries));

        let (holds_skills, takes_loose_files) = match self.layout {
            Layout::Skills => (true, is_top),
            Layout::SharedSkills => (true, !is_top),
            Layout::Templates | Layout::NestedTemplates | Layout::Themes | Layout::Extensions => (false, true),
        };
        match entries.iter().find(|path| holds_skills && is_skill_file(path) && !self.is_ignored(path, false)) {
            Some(skill) => self.found.push(skill.clone()),
            None => entries.into_iter().for_each(|path| self.consider(path, takes_loose_files)),
        }
        self.ignores.pop();
    }

    fn consider(&mut self, path: PathBuf, takes_loose_files: bool) {
        let name = path.file_name().unwrap_or_default();
        let is_dir = path.is_dir();
        if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" || self.is_ignored(&path, is_dir) {
            return;
        }
        let wanted = if self.layout == Layout::Themes { "json" } else { "md" };
        if is_dir {
            if self.layout != Layout::Templates {
                self.visit(&path);
            }
        } else if takes_loose_files && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
        {
            self.found.push(path);
        }
    }

    fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.ignores.iter().rev().flatten().map(|rules| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn ignore_rules(dir: &Path, entries: &[PathBuf]) -> Option<Gitignore> {
    let mut rules = None;
    for file in IGNORE_FILES.map(|name| dir.join(name)) {
        if entries.contains(&file) && file.is_file() {
            // As in git, a line that is no pattern ignores nothing.
            rules.get_or_insert_with(|| GitignoreBuilder::new(dir)).add(file);
        }
    }
    rules?.build().ok()
}
