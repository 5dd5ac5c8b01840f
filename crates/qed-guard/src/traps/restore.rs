//! Taking a file away and putting one back, in a tree where a command may have left links.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use qed_files::os::{self, OsStrExt, symlink};
use qed_files::real;

use super::survey::Content;

/// Moves whatever is at `path` to `kept`.
pub(super) fn set_aside(path: &Path, kept: &Path) -> io::Result<()> {
    let Some(found) = fs::symlink_metadata(path).ok().filter(|_| has_real_parent(path)) else { return Ok(()) };
    kept.parent().map_or(Ok(()), fs::create_dir_all)?;
    if fs::rename(path, kept).is_ok() {
        return Ok(());
    }
    // The state directory is on another file system.
    if found.is_dir() {
        return fs::rename(path, path.with_added_extension("put-back"));
    } else if found.is_symlink() {
        fs::write(kept, fs::read_link(path)?.as_os_str().as_bytes())?;
    } else if found.is_file() {
        fs::copy(path, kept)?;
    }
    fs::remove_file(path)
}

pub(super) fn create(path: &Path, content: &Content) -> io::Result<()> {
    let failure = |cause| io::Error::new(ErrorKind::InvalidData, format!("{} {cause}", path.display()));
    if !has_real_parent(path) {
        return Err(failure("now lies behind a symbolic link"));
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match content {
        Content::File { bytes, mode } => {
            let mut file = File::create_new(path)?;
            os::set_open_mode(&file, *mode)?;
            file.write_all(bytes)
        }
        Content::Link(target) => symlink(target, path),
        Content::Unread(_) => Err(failure("was taken away, but was too large to have been recorded")),
    }
}

fn has_real_parent(path: &Path) -> bool {
    path.parent().is_some_and(|parent| real(parent) == parent)
}
