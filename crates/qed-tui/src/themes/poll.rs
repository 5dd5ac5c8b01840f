//! Sees that a file has been saved by looking now and then, where there is no inotify.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

const INTERVAL: Duration = Duration::from_millis(500);

pub struct Watch {
    files: Vec<PathBuf>,
    seen: Mutex<Vec<Option<SystemTime>>>,
}

impl Watch {
    pub fn new(files: &[&Path]) -> io::Result<Self> {
        let files: Vec<_> = files.iter().map(PathBuf::from).collect();
        Ok(Self { seen: Mutex::new(times(&files)), files })
    }

    /// Loses nothing if it is cancelled.
    pub async fn changed(&self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = times(&self.files);
            if self.seen.lock().is_ok_and(|mut seen| std::mem::replace(&mut *seen, now.clone()) != now) {
                return;
            }
        }
    }
}

fn times(files: &[PathBuf]) -> Vec<Option<SystemTime>> {
    files.iter().map(|file| file.metadata().and_then(|found| found.modified()).ok()).collect()
}
