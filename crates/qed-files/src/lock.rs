//! The lock that pi takes on the files that it shares with qed.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crate::os;

/// The age at which pi, too, takes a lock's holder for dead.
const STALE_AFTER: Duration = Duration::from_secs(10);
/// The same, for a holder that may be waiting for a server.
const LONG_STALE_AFTER: Duration = Duration::from_secs(30);
/// Long enough to outlast the lock of a holder that has only just died.
const GIVE_UP_AFTER: Duration = Duration::from_secs(12);
const POLL: Duration = Duration::from_millis(5);

/// The directory `FILE.lock`, removed on drop.
///
/// Hold it briefly: pi waits for it less than 200 ms.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct Lock {
    directory: PathBuf,
}

impl Lock {
    /// Locks `file`, which need not exist, and blocks while another process holds it.
    pub fn acquire(file: impl AsRef<Path>) -> io::Result<Self> {
        let directory = file.as_ref().with_added_extension("lock");
        if let Some(parent) = directory.parent() {
            fs::create_dir_all(parent)?;
        }
        let started = Instant::now();
        loop {
            match Self::attempt(&directory, STALE_AFTER)? {
                Some(lock) => return Ok(lock),
                None if started.elapsed() > GIVE_UP_AFTER => {
                    let message = format!("another program holds {}", directory.display());
                    return Err(io::Error::new(ErrorKind::TimedOut, message));
                }
                None => thread::sleep(POLL),
            }
        }
    }

    /// Locks a file whose holders may keep it for seconds, as pi does `auth.json`. `None` while another has it.
    pub fn try_acquire_for_long(file: impl AsRef<Path>) -> io::Result<Option<Self>> {
        Self::attempt(&file.as_ref().with_added_extension("lock"), LONG_STALE_AFTER)
    }

    /// Shows that the holder is alive. Do so every few seconds.
    pub fn touch(&self) {
        // A lock that cannot be touched is still good until it goes stale.
        let _ = os::touch(&self.directory);
    }

    fn attempt(directory: &Path, stale_after: Duration) -> io::Result<Option<Self>> {
        match fs::create_dir(directory) {
            Ok(()) => Ok(Some(Self { directory: directory.to_owned() })),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            Err(_) => {
                // A failure means that it was released meanwhile, or ends in the caller's timeout.
                let _ = clear_if_stale(directory, stale_after);
                Ok(None)
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A lock that cannot be removed goes stale.
        let _ = fs::remove_dir(&self.directory);
    }
}

fn clear_if_stale(directory: &Path, stale_after: Duration) -> io::Result<()> {
    let is_stale = || -> io::Result<bool> {
        // A time far in the future, left by a clock that was set back, is as dead as one far in the past.
        let age = fs::metadata(directory)?.modified()?.elapsed().unwrap_or_else(|ahead| ahead.duration());
        Ok(age > stale_after)
    };
    if is_stale()? {
        // Waiters take turns and look again, or a slow one would remove the lock that a quick one has just made.
        // On Windows, locking the directory itself would make it look fresh.
        let turn = os::open_to_lock(directory.parent().filter(|_| cfg!(windows)).unwrap_or(directory))?;
        turn.lock()?;
        if is_stale()? {
            fs::remove_dir(directory)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn waiters_that_find_a_stale_lock_still_take_turns() {
        let dir = tempfile::tempdir().unwrap();
        let (counter, stale) = (dir.path().join("count.json"), dir.path().join("count.json.lock"));
        fs::write(&counter, "0").unwrap();
        fs::create_dir(&stale).unwrap();
        File::open(&stale).unwrap().set_modified(SystemTime::now() - 2 * STALE_AFTER).unwrap();
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let _lock = Lock::acquire(&counter).unwrap();
                    let count: u32 = fs::read_to_string(&counter).unwrap().parse().unwrap();
                    thread::sleep(POLL);
                    fs::write(&counter, (count + 1).to_string()).unwrap();
                });
            }
        });
        assert_eq!(fs::read_to_string(counter).unwrap(), "8");
        assert!(!stale.exists());
    }
}
