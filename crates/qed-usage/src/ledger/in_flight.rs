//! Requests that have been sent and have not ended. Each has a line in a locked file, which is emptied when it ends.
//! So a line that nobody has locked is that of a process that was killed, and whoever finds it enters it.
//!
//! The files are numbered from 0 and used again, so that a request neither makes a file nor reads the directory.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::{Ledger, Line, MAX_LINE, file_name, parse};

/// Dropping it withdraws the line.
pub(crate) struct InFlight(File);

impl Ledger {
    /// `line` is what the ledger is to say should this process die now.
    pub(crate) fn note_in_flight(&self, line: &Line<'_>) -> io::Result<InFlight> {
        let mut number = 0;
        loop {
            if let Some(mut place) = self.take_place(&self.place(number))? {
                return place.0.write_all(&serde_json::to_vec(line)?).map(|()| place);
            }
            number += 1;
        }
    }

    /// Enters the requests that killed processes had in flight. One that cannot be entered waits for the next call.
    pub fn enter_abandoned(&self) {
        let places = (0..).map(|number| self.place(number)).map_while(|path| Some((fs::metadata(&path).ok()?, path)));
        for (_, path) in places.filter(|(facts, _)| self.saves && facts.len() > 0) {
            let _ = self.take_place(&path);
        }
    }

    /// `None` if a live request has it.
    fn take_place(&self, path: &Path) -> io::Result<Option<InFlight>> {
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
        let mut file = open().or_else(|_| qed_files::create_private_dir(&self.dir).and_then(|()| open()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let mut left = Vec::new();
        if (&file).take(MAX_LINE).read_to_end(&mut left)? > 0 {
            if let Some(line) = parse(&left) {
                self.save(&file_name(line.time), &[&left[..], b"\n"].concat())?;
            }
            file.set_len(0)?;
            file.rewind()?;
        }
        Ok(Some(InFlight(file)))
    }

    fn place(&self, number: usize) -> PathBuf {
        self.dir.join(format!("in-flight-{number}.json"))
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let _ = self.0.set_len(0);
        // Closing alone would leave the lock with any child that is between fork and exec.
        let _ = self.0.unlock();
    }
}
