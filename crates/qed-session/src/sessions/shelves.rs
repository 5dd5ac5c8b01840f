//! Putting a session away, in the archive or the trash, and bringing it back.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::{ARCHIVE, Sessions, children, newest_first, with_archive};
use crate::log::{LockedFile, Log};
use crate::{EntryKind, Session, SessionError};

/// Beside the sessions that it took. It has a folder for each second in which it took any.
const TRASH: &str = ".trash";
const SECOND: &str = "%Y%m%dT%H%M%SZ";
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Sessions {
    /// Whether it is put away, in the archive or the trash.
    pub fn is_archived(&self, path: &Path) -> bool {
        origin(path).is_some()
    }

    /// Keeps every other qed out of a session until it is dropped. Fails if one has it, this one included.
    pub fn hold(&self, path: &Path) -> Result<impl Sized + use<>, SessionError> {
        Log::peek(path)?;
        LockedFile::open(path, false)
    }

    /// Moves a session to where `-c`, plain listings and pi do not see it, and returns its new path.
    pub fn archive(&self, path: &Path) -> Result<PathBuf, SessionError> {
        match path.parent() {
            Some(dir) if !self.is_archived(path) => move_to(path, &dir.join(ARCHIVE)),
            _ => Ok(path.to_owned()),
        }
    }

    /// Moves a session to the trash, and returns its path there.
    pub fn delete(&self, path: &Path) -> Result<PathBuf, SessionError> {
        let Some(dir) = path.parent().filter(|_| trash_of(path).is_none()) else { return Ok(path.to_owned()) };
        empty_old_trash(dir);
        move_to(path, &dir.join(TRASH).join(Timestamp::now().strftime(SECOND).to_string()))
    }

    /// Undoes [`Self::archive`] or [`Self::delete`], whichever came last.
    pub fn restore(&self, path: &Path) -> Result<PathBuf, SessionError> {
        origin(path).map_or(Ok(path.to_owned()), |dir| move_to(path, dir))
    }

    /// Like [`Self::find`], in the trash.
    pub fn find_deleted(&self, wanted: &str, cwd: &Path) -> Result<PathBuf, SessionError> {
        self.find_in(self.trash_dirs(), wanted, cwd)
    }

    pub(super) fn trash_dirs(&self) -> impl Iterator<Item = PathBuf> {
        self.dirs().into_iter().flat_map(with_archive).flat_map(|dir| children(&dir.join(TRASH)))
    }

    /// Names a session that is not open. It keeps its place among the others.
    pub fn rename(&self, path: &Path, name: &str) -> Result<(), SessionError> {
        Log::peek(path)?;
        let modified = path.metadata().and_then(|facts| facts.modified());
        let mut session = Session::open(path)?;
        session.append(EntryKind::SessionInfo { name: name.to_owned() })?;
        session.sync()?;
        modified.and_then(|time| fs::File::open(path)?.set_modified(time)).map_err(SessionError::io("rename", path))
    }
}

/// Removes for good the sessions that were deleted from `dir` too long ago, and nothing else.
pub(super) fn empty_old_trash(dir: &Path) {
    for folder in children(&dir.join(TRASH)) {
        let deleted = folder.file_name().and_then(|name| name.to_str()?.parse::<Timestamp>().ok());
        if deleted.is_some_and(|deleted| Timestamp::now().duration_since(deleted) > KEPT_FOR) {
            newest_first([folder.clone()]).iter().for_each(|file| drop(fs::remove_file(file)));
            fs::remove_dir(folder).ok();
        }
    }
}

fn trash_of(path: &Path) -> Option<&Path> {
    path.ancestors().nth(2).filter(|dir| dir.ends_with(TRASH))
}

/// Where a session that is put away was before.
fn origin(path: &Path) -> Option<&Path> {
    trash_of(path).or(path.parent().filter(|dir| dir.ends_with(ARCHIVE)))?.parent()
}

fn move_to(path: &Path, dir: &Path) -> Result<PathBuf, SessionError> {
    Log::peek(path)?;
    let target = dir.join(path.file_name().unwrap_or_default());
    if target.symlink_metadata().is_ok() {
        return Err(SessionError::io("replace", &target)(ErrorKind::AlreadyExists.into()));
    }
    let moved = qed_files::create_private_dir(dir).and_then(|()| fs::rename(path, &target));
    moved.map(|()| target).map_err(SessionError::io("move", path))
}
