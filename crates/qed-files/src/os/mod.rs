//! What differs between systems in files and their names, behind one interface.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

pub use self::system::*;

/// What the system says of a file without its being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The kind and the permissions, as Unix numbers them.
    pub mode: u32,
    pub size: u64,
    /// Seconds and nanoseconds since 1970.
    pub modified: (i64, i64),
    /// Moves with every change, also one after which `modified` is set back.
    pub changed: (i64, i64),
    pub device: u64,
    pub inode: u64,
    pub links: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

/// Locks for a file that others read or write meanwhile, which those of [`File`] forbid on Windows.
pub trait Advisory {
    fn hold(&self) -> io::Result<()>;
    fn try_hold(&self) -> Result<(), TryLockError>;
}

/// Somewhere to write what nobody wants.
pub fn nowhere() -> io::Result<File> {
    File::options().write(true).open(NULL_DEVICE)
}

/// [`canonical`] as a method. The standard one gives paths on Windows that git and shells do not take.
pub trait Canonical {
    fn canonical(&self) -> io::Result<PathBuf>;
}

impl Canonical for Path {
    fn canonical(&self) -> io::Result<PathBuf> {
        canonical(self)
    }
}
