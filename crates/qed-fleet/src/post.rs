//! An agent's directory, and the lock that says whether it has a process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_files::os;

/// How often a claim is tried while others only look at the lock.
const TRIES: usize = 2000;

#[derive(Clone, Debug)]
pub(crate) struct Post(pub PathBuf);

/// While `Vacant` is held, nobody can take the post.
pub(crate) enum Presence {
    Manned,
    Vacant { _hold: Option<File> },
}

impl Post {
    pub fn new(state_dir: &Path, id: &str) -> Self {
        Self(state_dir.join("fleet").join(id))
    }

    /// Makes the directory, and returns its lock.
    pub fn establish(&self) -> io::Result<File> {
        qed_files::create_private_dir(&self.0)?;
        File::create_new(self.lock())?;
        self.claim()?.ok_or_else(|| io::ErrorKind::AlreadyExists.into())
    }

    /// The lock, unless a process has it.
    pub fn claim(&self) -> io::Result<Option<File>> {
        for _ in 0..TRIES {
            if let Some(lock) = taken(os::claim(&self.lock()))? {
                lock.set_len(0)?;
                return Ok(Some(lock));
            }
            if self.is_manned()? {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(io::Error::other(format!("another process keeps {} locked", self.lock().display())))
    }

    pub fn presence(&self) -> io::Result<Presence> {
        match taken(os::claim_shared(&self.lock())) {
            Ok(None) => Ok(Presence::Manned),
            Ok(hold) => Ok(Presence::Vacant { _hold: hold }),
            Err(error) if qed_files::is_absent(&error) => Ok(Presence::Vacant { _hold: None }),
            Err(error) => Err(error),
        }
    }

    pub fn is_manned(&self) -> io::Result<bool> {
        Ok(matches!(self.presence()?, Presence::Manned))
    }

    /// The id and the password that the process has written in its lock.
    pub fn badge(&self) -> Option<(u32, String)> {
        let text = fs::read_to_string(self.lock()).ok()?;
        let (pid, password) = text.strip_suffix('\n')?.split_once(' ')?;
        Some((pid.parse().ok()?, password.to_owned()))
    }

    /// Its process's standard error.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }
}

fn taken(attempt: Result<File, TryLockError>) -> io::Result<Option<File>> {
    match attempt {
        Ok(lock) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
