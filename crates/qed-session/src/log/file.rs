//! A session file that this process alone appends to, as far as locks can tell.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use qed_files::os::{self, Advisory, Facts, FileExt};

use crate::SessionError;

#[derive(Debug)]
pub struct LockedFile {
    file: File,
    /// The length after our last append. At any other, the file may end in the middle of a line.
    whole_at: u64,
    dirty: bool,
}

impl LockedFile {
    pub fn open(path: &Path, create: bool) -> Result<Self, SessionError> {
        let failed = |cause| SessionError::io(if create { "save" } else { "open" }, path)(cause);
        if create && let Some(dir) = path.parent() {
            qed_files::create_private_dir(dir).map_err(failed)?;
        }
        let file = os::open_private(File::options().read(true).append(true).create(create), path).map_err(failed)?;
        match file.try_hold() {
            // With no name left, the file has just been replaced by another process that migrated it.
            Ok(()) if Facts::of_open(&file).map_err(failed)?.links > 0 => Ok(Self { file, whole_at: 0, dirty: false }),
            Ok(()) | Err(TryLockError::WouldBlock) => Err(SessionError::InUse(path.to_owned())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Adds whole lines at the end, wherever pi, which takes no lock, or a failed write has left that.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let facts = Facts::of_open(&self.file)?;
        if facts.links == 0 {
            return Err(io::Error::new(ErrorKind::NotFound, "the file was deleted or replaced"));
        }
        let mut last = [b'\n'];
        if facts.size != self.whole_at && facts.size > 0 {
            self.file.read_exact_at(&mut last, facts.size - 1)?;
        }
        let lines = if last == [b'\n'] { lines } else { &[b"\n", lines].concat() };
        self.dirty = true;
        self.file.write_all(lines)?;
        self.whole_at = facts.size + lines.len() as u64;
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        if self.dirty {
            self.file.sync_data()?;
            self.dirty = false;
        }
        Ok(())
    }
}

impl Drop for LockedFile {
    /// Closing alone would leave the lock with any child that is between fork and exec.
    fn drop(&mut self) {
        self.file.unlock().ok();
    }
}
