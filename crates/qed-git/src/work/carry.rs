//! Copies into a worktree the ignored files that its task needs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use qed_files::os::{Canonical, symlink};
use walkdir::WalkDir;

use super::{ask, is_behind_link, paths, with_paths};
use crate::{Repository, blocking};

/// Returns what was copied. A pattern may match nothing, since not every checkout has a `.env`.
pub async fn carry(repository: &Repository, root: &Path, patterns: &[String]) -> io::Result<Vec<PathBuf>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let ends = Ends { checkout: repository.root().canonical()?, worktree: root.to_owned() };
    let (finder, patterns) = (ends.clone(), patterns.to_vec());
    let found = blocking(move || patterns.iter().map(|it| finder.find(it)).collect::<io::Result<Vec<_>>>()).await?;
    // What git does not ignore belongs to the commits, which may have deleted it.
    let ignored = ask(with_paths(repository.git().arg("check-ignore"), found.concat())?).await?;
    let mut ignored: Vec<_> = paths(&ignored.stdout).collect::<BTreeSet<_>>().into_iter().collect();
    ignored.dedup_by(|inner, outer| inner.starts_with(outer));
    blocking(move || {
        for path in &ignored {
            ends.copy(path).map_err(|error| refusal(&path.to_string_lossy(), error))?;
        }
        Ok(ignored)
    })
    .await
}

fn refusal(name: &str, cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("cannot carry {name}: {cause}"))
}

#[derive(Clone)]
struct Ends {
    checkout: PathBuf,
    worktree: PathBuf,
}

impl Ends {
    /// What the pattern matches in the checkout, of that which the worktree lacks.
    fn find(&self, pattern: &str) -> io::Result<Vec<PathBuf>> {
        let parts = Path::new(pattern).components().filter(|part| *part != Component::CurDir);
        let clean: PathBuf = parts.clone().collect();
        if !parts.clone().all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"))) {
            return Err(refusal(pattern, "it is not among the checkout's files"));
        }
        let glob = GlobBuilder::new(&clean.to_string_lossy()).literal_separator(true).build();
        let glob = glob.map_err(|error| refusal(pattern, error))?.compile_matcher();
        let is_plain = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '\\']);
        let base: PathBuf = parts.clone().take_while(is_plain).collect();
        if !qed_files::real(&self.checkout.join(&base)).starts_with(&self.checkout) {
            return Err(refusal(pattern, "it leads out of the checkout"));
        } else if is_behind_link(&self.checkout, &base) {
            return Err(refusal(pattern, "it leads through a link; name the place itself"));
        }

        let mut found = Vec::new();
        let mut walk = WalkDir::new(self.checkout.join(base)).follow_root_links(false).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(&self.checkout).unwrap_or(entry.path());
            let is_match = path.ancestors().any(|above| glob.is_match(above));
            let is_passed = entry.file_name() == ".git" || is_behind_link(&self.worktree, path);
            let is_wanted = is_match && !is_passed && self.worktree.join(path).symlink_metadata().is_err();
            let is_too_deep = !is_match && !pattern.contains("**") && path.iter().count() >= clean.iter().count();
            if is_wanted {
                found.push(path.to_owned());
            }
            if entry.file_type().is_dir() && (is_wanted || is_passed || is_too_deep) {
                walk.skip_current_dir();
            }
        }
        Ok(found)
    }

    fn copy(&self, path: &Path) -> io::Result<()> {
        let (source, top) = (self.checkout.join(path).canonical()?, self.worktree.join(path));
        if !source.starts_with(&self.checkout) {
            return Err(io::Error::other("it leads out of the checkout"));
        }
        fs::create_dir_all(top.parent().unwrap_or(&top))?;
        // qed's own state can lie in the checkout, and the worktree in that.
        for entry in WalkDir::new(&source).into_iter().filter_entry(|entry| !self.worktree.starts_with(entry.path())) {
            let entry = entry?;
            let place: PathBuf = top.iter().chain(entry.path().iter().skip(source.iter().count())).collect();
            if entry.file_type().is_dir() {
                fs::create_dir(place)?;
            } else if entry.file_type().is_symlink() {
                symlink(self.retarget(entry.path())?, place)?;
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), &place)?;
                // Build tools go by these times.
                File::open(place)?.set_modified(entry.metadata()?.modified()?)?;
            }
        }
        Ok(())
    }

    /// No link in the copy leads back into the checkout.
    fn retarget(&self, link: &Path) -> io::Result<PathBuf> {
        let target = fs::read_link(link)?;
        let led_to = qed_files::real(&link.with_file_name(&target));
        Ok(match led_to.strip_prefix(&self.checkout) {
            Ok(inside) => self.worktree.join(inside),
            // A program such as a virtual environment's Python goes by the links that lead to it.
            Err(_) if target.is_relative() && !target.starts_with("..") => target,
            Err(_) => led_to,
        })
    }
}
