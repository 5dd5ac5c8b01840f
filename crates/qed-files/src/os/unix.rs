//! Linux and macOS.

use std::borrow::Cow;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
pub use std::os::fd::{AsFd, BorrowedFd};
pub use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
pub use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Stat, Timespec, Timestamps, UTIME_NOW};
use tempfile::{NamedTempFile, TempDir};

use super::{Access, Advisory, Facts};

pub const NULL_DEVICE: &str = "/dev/null";

impl Facts {
    /// Of the file at `path`, whose `metadata` is at hand.
    pub fn of(_path: &Path, metadata: &Metadata) -> Self {
        Self {
            mode: metadata.mode(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            device: metadata.dev(),
            inode: metadata.ino(),
            links: metadata.nlink(),
        }
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        Ok(Self::of(Path::new(""), &file.metadata()?))
    }

    #[allow(clippy::unnecessary_cast, reason = "the widths differ between systems")]
    fn of_stat(stat: &Stat) -> Self {
        Self {
            mode: stat.st_mode as u32,
            size: stat.st_size as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
        }
    }
}

/// Spares the walk of the whole path for each file in it.
pub struct Directory(OwnedFd);

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    /// Of a link itself.
    pub fn facts(&self, name: &[u8]) -> io::Result<Facts> {
        Ok(Facts::of_stat(&rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }
}

impl Advisory for File {
    fn hold(&self) -> io::Result<()> {
        self.lock()
    }

    fn try_hold(&self) -> Result<(), TryLockError> {
        self.try_lock()
    }
}

/// A file whose lock stands for the directory.
pub fn open_to_lock(directory: impl AsRef<Path>) -> io::Result<File> {
    File::open(directory)
}

/// Opens or creates a file and takes it, for as long as any process, a child too, has this opening.
pub fn claim(path: &Path) -> Result<File, TryLockError> {
    let file = File::options().write(true).create(true).truncate(false).open(path).map_err(TryLockError::Error)?;
    file.try_lock().map(|()| file)
}

/// Keeps a file from being claimed.
pub fn claim_shared(path: &Path) -> Result<File, TryLockError> {
    let file = File::open(path).map_err(TryLockError::Error)?;
    file.try_lock_shared().map(|()| file)
}

/// The kind and the permissions.
pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode()
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_open_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Fails if this process is not allowed that.
pub fn access(path: impl AsRef<Path>, access: Access) -> io::Result<()> {
    let access = match access {
        Access::Read => rustix::fs::Access::READ_OK,
        Access::Write => rustix::fs::Access::WRITE_OK,
        Access::Execute => rustix::fs::Access::EXEC_OK,
    };
    Ok(rustix::fs::access(path.as_ref(), access)?)
}

/// The file that runs when `path` is named as a program.
pub fn executable(path: PathBuf) -> Option<PathBuf> {
    path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0).then_some(path)
}

pub fn is_socket(metadata: &Metadata) -> bool {
    metadata.file_type().is_socket()
}

/// A file that this creates is for its owner alone.
pub fn open_private(options: &mut OpenOptions, path: impl AsRef<Path>) -> io::Result<File> {
    options.mode(0o600).open(path)
}

pub fn private_temp_dir(prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Follows no link and waits for no pipe.
pub fn open_exactly(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Sets the time of a file or a directory to now.
pub fn touch(path: &Path) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    Ok(rustix::fs::utimensat(CWD, path, &Timestamps { last_access: now, last_modification: now }, AtFlags::empty())?)
}

/// Absolute, with links resolved, and in a form that other programs take.
pub fn canonical(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// With `/` between its parts, as git spells a path.
pub fn slashed(path: &Path) -> Cow<'_, [u8]> {
    path.as_os_str().as_bytes().into()
}

/// Whether the system takes `name` as the name of one ordinary file, and as nothing else.
pub fn is_plain_name(name: &[u8]) -> bool {
    !name.contains(&b'/')
}

/// Gives the mask before, on a system that has one.
pub fn replace_umask(mask: u32) -> Option<u32> {
    Some(u64::from(rustix::process::umask(Mode::from_bits_truncate(mask as _)).bits()) as u32)
}

pub fn user() -> String {
    rustix::process::geteuid().as_raw().to_string()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn too_many_links() -> io::Error {
    rustix::io::Errno::LOOP.into()
}

/// Puts `draft` in the place of `target`, with the owner and the permissions of that.
pub(crate) fn swap(draft: NamedTempFile, target: &Path, old: &Metadata) -> io::Result<()> {
    let file = draft.as_file();
    let new = file.metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(file, Some(old.uid()), Some(old.gid()))?;
    }
    // After the owner, because a change of owner clears the set-id bits.
    file.set_permissions(old.permissions())?;
    // Or a crash could keep the rename and lose both contents.
    file.sync_data()?;
    draft.persist(target)?;
    Ok(())
}

/// Whether it is this user's.
pub fn is_own(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw()
}
