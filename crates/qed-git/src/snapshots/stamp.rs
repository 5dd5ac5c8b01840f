//! What the system says of a file without its being read.

use std::io;
use std::path::Path;

use qed_files::os::{self, Facts};

pub const KIND: u32 = 0o170_000;
pub const DIRECTORY: u32 = 0o040_000;
pub const FILE: u32 = 0o100_000;
pub const LINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;

/// The kind and the permissions. A link's permissions mean nothing.
pub fn mode(mode: u32) -> u32 {
    if mode & KIND == LINK { LINK } else { mode }
}

pub fn mode_at(path: &Path) -> io::Result<u32> {
    Ok(mode(os::mode(&path.symlink_metadata()?)))
}

/// The little of a mode that a tree records.
pub fn git_mode(mode: u32) -> u32 {
    match mode & KIND {
        FILE if mode & 0o100 != 0 => FILE | 0o755,
        FILE => FILE | 0o644,
        kind => kind,
    }
}

/// Changes whenever the file does. Each number is cut to 32 bits, as in git's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Seconds and nanoseconds.
    pub changed: [u32; 2],
    pub modified: [u32; 2],
    pub inode: u32,
    pub size: u32,
}

impl Stamp {
    pub fn of(facts: &Facts) -> Self {
        Self {
            changed: [facts.changed.0 as u32, facts.changed.1 as u32],
            modified: [facts.modified.0 as u32, facts.modified.1 as u32],
            inode: facts.inode as u32,
            size: facts.size as u32,
        }
    }
}
