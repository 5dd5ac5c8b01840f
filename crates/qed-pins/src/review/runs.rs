//! Marks a run as open, so that the next one can find out what it changed if it is killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use qed_files::os::Advisory;
use qed_git::Snapshot;

use super::{Desk, Locked, encode, read};
use crate::examine::Baseline;
use crate::survey::Kept;
use crate::{PinError, Result, Site};

const PREFIX: &str = "run-";

/// Its file outlasts it unless it is closed. The lock on the file tells that the run is alive.
#[derive(Debug)]
pub struct OpenRun {
    path: PathBuf,
    lock: File,
}

impl OpenRun {
    /// The ledger has to be locked, so that nobody meets half a file.
    pub fn begin(desk: &Desk, baseline: &Baseline) -> io::Result<Self> {
        let (mut file, path) = tempfile::Builder::new().prefix(PREFIX).tempfile_in(&desk.directory)?.keep()?;
        file.hold()?;
        file.write_all(&encode(baseline)?)?;
        Ok(Self { path, lock: file })
    }

    pub fn close(&self) -> io::Result<()> {
        fs::remove_file(&self.path).or_else(|error| if qed_files::is_absent(&error) { Ok(()) } else { Err(error) })
    }
}

impl Drop for OpenRun {
    fn drop(&mut self) {
        // Closing alone leaves it locked while a child that is being started holds the descriptor.
        let _ = self.lock.unlock();
    }
}

impl Desk {
    /// The file of each open run, and whether the run is over.
    pub(super) fn runs(&self) -> io::Result<Vec<(PathBuf, bool)>> {
        let is_run = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        let is_over = |path: &PathBuf| File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok());
        let paths = fs::read_dir(&self.directory)?.flatten().filter(is_run).map(|entry| entry.path());
        Ok(paths.map(|path| (path.clone(), is_over(&path))).collect())
    }

    /// Enters what other open runs have changed up to `now`. One that is still at work could hide behind this one too.
    pub async fn recover(&self, locked: &mut Locked, site: &Site, now: &Snapshot) -> Result<()> {
        for (file, is_over) in self.runs()? {
            let compare = async {
                let baseline = Arc::new(read::<Baseline>(&file)?);
                let kept = Arc::new(Kept::find(&baseline.survey, &self.directory));
                Ok::<_, PinError>((baseline.compare(site, &kept, &Arc::default(), now).await?, baseline))
            };
            match compare.await {
                Ok((comparison, baseline)) => locked.ledger.add(comparison.findings, &baseline.checks),
                Err(error) => {
                    locked.ledger.doubt = Some(format!("what an unfinished run changed is unknown ({error})"))
                }
            }
            locked.save()?;
            if is_over {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }
}
