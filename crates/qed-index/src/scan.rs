//! The files that belong in the index, each with a stamp that changes when it does.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use qed_files::os::{Facts, OsStrExt};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Index, Result, kinds};

pub const MAX_FILES: usize = 500_000;
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// The stamp of a file so new that it could change again within the same tick of the file system's clock.
pub const UNSETTLED: i64 = 0;

#[derive(Default)]
pub struct Scan {
    /// Paths from the root, and their stamps, in no order.
    pub files: Vec<(String, i64)>,
    /// What could not be read, and why.
    pub skipped: Vec<String>,
}

impl Index {
    /// Asks of every file whether it may be read. That is too slow for a search, which asks of those that it reads.
    pub(crate) fn careful_scan(&self) -> Result<Scan> {
        let mut scan = self.scan()?;
        scan.files.retain(|(path, _)| self.shows(path));
        Ok(scan)
    }

    /// Follows no link: what one leads to is either found under its own name, or is not the workspace's.
    pub(crate) fn scan(&self) -> Result<Scan> {
        let (now, may_read) = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(), self.may_read.clone());
        let walk = WalkBuilder::new(&self.root)
            .hidden(false)
            .require_git(self.root.ancestors().any(|directory| directory.join(".git").exists()))
            .current_dir(&self.root)
            .add_custom_ignore_filename(".jensenindexignore")
            .add_custom_ignore_filename(".qedignore")
            .filter_entry(move |entry| {
                let name = entry.file_name().to_string_lossy();
                match entry.file_type() {
                    Some(kind) if kind.is_dir() => !kinds::skips_directory(&name) && may_read(entry.path()),
                    Some(kind) if kind.is_file() => {
                        // The project's own name says nothing of its files.
                        let directory = entry.path().iter().nth_back(1).filter(|_| entry.depth() > 1);
                        !kinds::skips_file(&directory.unwrap_or_default().to_string_lossy(), &name)
                    }
                    _ => false,
                }
            })
            .build_parallel();
        let scan = Mutex::new(Scan::default());
        // Unlike the other, this walker looks for ignore files only where a listing shows one.
        walk.run(|| {
            Box::new(|entry| {
                match entry.map_err(|error| error.to_string()).and_then(|entry| self.stamped(&entry, now)) {
                    Ok(None) => return WalkState::Continue,
                    Ok(Some(file)) => scan.lock().files.push(file),
                    Err(why) => scan.lock().skipped.push(why),
                }
                if scan.lock().files.len() > MAX_FILES { WalkState::Quit } else { WalkState::Continue }
            })
        });
        let mut scan = scan.into_inner();
        scan.skipped.sort_unstable();
        if scan.files.len() > MAX_FILES { Err(Error::TooManyFiles) } else { Ok(scan) }
    }

    /// `None` for a directory, and for a file that has gone since it was listed.
    fn stamped(&self, entry: &DirEntry, now: Duration) -> Result<Option<(String, i64)>, String> {
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            return Ok(None);
        }
        let relative = str::from_utf8(&entry.path().as_os_str().as_bytes()[self.root.as_os_str().len()..]);
        let relative = relative.map_err(|_| format!("{}: its name is not UTF-8", entry.path().display()))?;
        let relative = relative.trim_start_matches(std::path::is_separator).replace(std::path::MAIN_SEPARATOR, "/");
        Ok(entry.metadata().ok().map(|file| (relative, stamp(&Facts::of(entry.path(), &file), now))))
    }
}

/// With the time of the last change of status, which no program can set back.
fn stamp(file: &Facts, now: Duration) -> i64 {
    let changed = Duration::new(file.changed.0.max(0) as u64, file.changed.1 as u32);
    let tick = Duration::from_millis(if file.changed.1 == 0 { 2_000 } else { 50 });
    if changed + tick > now {
        return UNSETTLED;
    }
    let facts = [file.size as i64, file.inode as i64, file.modified.0, file.modified.1, changed.as_nanos() as i64];
    xxh3_64(facts.map(i64::to_le_bytes).as_flattened()) as i64 | 1
}
