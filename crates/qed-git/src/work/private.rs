//! The `.git` inside a worktree, which is the agent's to use and to spoil.
//!
//! Any part of it may have become a link or name a command, so qed never writes into it or runs git on it. It makes
//! a whole new one, and reads only refs and objects.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::Path;

use qed_files::os::{Canonical, OsStrExt};
use walkdir::WalkDir;

use super::history::{STAND_IN, changed};
use super::stage::{Config, copy_index, pattern};
use super::{is_hash, line};
use crate::Repository;

const BRANCH: &str = "refs/heads/task";
const LENT_FILES: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];
/// They say who commits, and how files compare with blobs.
const LENT_KEYS: &str = "user.name user.email core.autocrlf core.eol core.filemode core.symlinks core.ignorecase \
                         core.precomposeunicode core.excludesfile core.attributesfile";
const FIXED: [(&str, &str); 5] = [
    ("core.repositoryformatversion", "1"),
    ("commit.gpgsign", "false"),
    ("tag.gpgsign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

pub struct Origin<'a> {
    pub repository: &'a Repository,
    pub config: &'a Config,
    pub start: &'a str,
    pub index: &'a Path,
    pub carried: &'a [OsString],
}

/// Makes a repository at `place` that is on `start`, and borrows the user's objects.
pub fn write(place: &Path, Origin { repository, config, start, index, carried }: Origin) -> io::Result<()> {
    let common = repository.common_dir().canonical()?;
    ["objects/info", "refs/heads", "info"].iter().try_for_each(|part| fs::create_dir_all(place.join(part)))?;
    fs::write(place.join("objects/info/alternates"), common.join("objects").as_os_str().as_bytes())?;
    fs::write(place.join("HEAD"), format!("ref: {BRANCH}\n"))?;
    fs::write(place.join(BRANCH), format!("{start}\n"))?;
    copy_index(index, &place.join("index"))?;
    for name in LENT_FILES {
        let mut content = fs::read(common.join(name)).unwrap_or_default();
        if name == "info/exclude" {
            content.extend(carried.iter().flat_map(|path| [b"\n", &*pattern(path), b"\n"].concat()));
        }
        if !content.is_empty() {
            fs::write(place.join(name), content)?;
        }
    }

    let format = ("extensions.objectformat", if start.len() == 64 { "sha256" } else { "sha1" });
    let lent = LENT_KEYS.split_whitespace().filter_map(|key| Some((key, config.get(key)?)));
    let lent = lent.filter(|(_, value)| !value.is_empty());
    let settings: BTreeMap<_, _> = STAND_IN.into_iter().chain(lent).chain(FIXED).chain([format]).collect();
    let lines = settings.iter().filter_map(|(key, value)| {
        let (section, name) = key.split_once('.')?;
        Some(format!("[{section}]\n\t{name} = {}\n", quoted(value)))
    });
    fs::write(place.join("config"), lines.collect::<String>())
}

/// Whether it is as [`write`] left it for `start`.
pub fn is_on(place: &Path, start: &str) -> bool {
    refs(place).into_values().eq([format!("ref: {BRANCH}"), start.to_owned()])
}

/// What only this repository holds, if anything, given that it began on `start` and that the tree `saved` is kept.
pub async fn unsaved(repository: &Repository, place: &Path, start: &str, saved: &str) -> io::Result<Option<String>> {
    let refs = refs(place);
    if refs.contains_key("refs/stash") {
        return Ok(Some("a stash".to_owned()));
    }
    let own = refs.iter().filter(|(name, tip)| !name.starts_with("refs/remotes/") && is_hash(tip) && *tip != start);
    let tips: BTreeSet<_> = own.map(|(_, tip)| tip).collect();
    if tips.is_empty() {
        return Ok(None);
    }
    let head = refs.get("HEAD").and_then(|head| head.strip_prefix("ref: ").map_or(Some(head), |name| refs.get(name)));
    let objects = quoted(&place.join("objects").to_string_lossy());
    let git = || repository.git().env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &objects).arg("--no-replace-objects");
    let differing = async |from, to| changed(git(), from, to).await.map(BTreeSet::from_iter);
    let tips = line(git().args(["merge-base", "--independent", start]).args(tips)).await?;
    for tip in tips.lines().filter(|tip| *tip != start) {
        let mut lost = &differing(start, tip).await? & &differing(tip, saved).await?;
        if head.is_some_and(|head| head == tip) {
            // The files grew out of this commit, so a later version takes the place of its own.
            lost = &lost - &differing(start, saved).await?;
        }
        if let Some(path) = lost.first() {
            return Ok(Some(format!("the commit {tip:.12}, whose change to {} is not saved", path.display())));
        }
    }
    Ok(None)
}

/// Each ref's name, with a hash or the name that it stands for.
fn refs(place: &Path) -> BTreeMap<String, String> {
    let walk = |name| WalkDir::new(place.join(name)).follow_root_links(false).into_iter().flatten();
    let files = ["packed-refs", "refs", "HEAD"].into_iter().flat_map(walk).filter(|entry| entry.file_type().is_file());
    let mut refs = BTreeMap::new();
    for file in files {
        let name = file.path().strip_prefix(place).unwrap_or(file.path()).to_string_lossy().into_owned();
        let text = qed_files::read_text(file.path()).unwrap_or_default();
        if name == "packed-refs" {
            let lines = text.lines().filter_map(|line| line.split_once(' '));
            refs.extend(lines.map(|(tip, name)| (name.to_owned(), tip.to_owned())));
        } else {
            refs.insert(name, text.trim().to_owned());
        }
    }
    refs
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
