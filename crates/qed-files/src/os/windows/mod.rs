//! Windows. Each item does what its namesake for Unix describes.
#![expect(unsafe_code, reason = "the standard library has no stable way to these calls")]

mod facts;
mod likeness;
mod privacy;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, TryLockError};
use std::os::windows::fs::{OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io, ptr};

use tempfile::NamedTempFile;
use windows_sys::Win32::Foundation::{ERROR_CANT_RESOLVE_FILENAME, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::OVERLAPPED;

pub use self::facts::{Directory, mode};
pub use self::likeness::{AsFd, BorrowedFd, FileExt, OsStrExt, OsStringExt};
pub(crate) use self::privacy::create_private_dir;
pub use self::privacy::{open_private, private_temp_dir, user};
use super::{Access, Advisory};

pub const NULL_DEVICE: &str = "NUL";
/// In the order in which `cmd` tries them.
const PROGRAM_EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// The outcome of a call that returns zero for a failure.
pub fn check(outcome: i32) -> io::Result<()> {
    if outcome == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// As the system takes a text: in UTF-16, and ended by NUL.
pub fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut units: Vec<_> = std::os::windows::ffi::OsStrExt::encode_wide(text.as_ref()).collect();
    if units.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the text holds a NUL character"));
    }
    units.push(0);
    Ok(units)
}

impl Advisory for File {
    fn hold(&self) -> io::Result<()> {
        lock(self, LOCKFILE_EXCLUSIVE_LOCK)
    }

    fn try_hold(&self) -> Result<(), TryLockError> {
        lock(self, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY)
            .map_err(|error| unless_busy(error, ERROR_LOCK_VIOLATION))
    }
}

/// Locks one byte that no content reaches, and that the locks of [`File`] cover too.
fn lock(file: &File, flags: u32) -> io::Result<()> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    // SAFETY: the file is open for synchronous use, so the call is done with `place` when it returns.
    check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) })
}

fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// A directory cannot be locked, but a named stream of it can, and shows in no listing.
pub fn open_to_lock(directory: impl AsRef<Path>) -> io::Result<File> {
    if !directory.as_ref().metadata()?.is_dir() {
        return File::open(directory);
    }
    let mut stream = directory.as_ref().components().as_path().as_os_str().to_owned();
    stream.push(":qed-lock");
    File::options().read(true).write(true).create(true).truncate(false).open(stream)
}

/// A lock ends with the process that took it, but a refusal to share passes to a child with the handle.
pub fn claim(path: &Path) -> Result<File, TryLockError> {
    open_against_writers(File::options().write(true).create(true).truncate(false), path)
}

pub fn claim_shared(path: &Path) -> Result<File, TryLockError> {
    open_against_writers(File::options().read(true), path)
}

fn open_against_writers(options: &mut fs::OpenOptions, path: &Path) -> Result<File, TryLockError> {
    let opened = options.share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path);
    opened.map_err(|error| unless_busy(error, ERROR_SHARING_VIOLATION))
}

fn unless_busy(error: io::Error, busy: u32) -> TryLockError {
    if is(&error, busy) { TryLockError::WouldBlock } else { TryLockError::Error(error) }
}

/// Owners are not looked at, so nothing counts as this user's. Only a sandbox asks.
pub fn is_own(_: &Metadata) -> bool {
    false
}

/// Keeps only whether a file may be written.
pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    let found = path.as_ref().metadata()?;
    if found.is_dir() {
        return Ok(());
    }
    fs::set_permissions(path, permissions(&found, mode))
}

pub fn set_open_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(permissions(&file.metadata()?, mode))
}

fn permissions(found: &Metadata, mode: u32) -> fs::Permissions {
    let mut permissions = found.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    permissions
}

pub fn access(path: impl AsRef<Path>, access: Access) -> io::Result<()> {
    let right = match access {
        Access::Read => FILE_READ_DATA,
        Access::Write => FILE_WRITE_DATA,
        Access::Execute => FILE_EXECUTE,
    };
    open_for(right, path.as_ref()).map(drop)
}

/// A file or a directory.
fn open_for(right: u32, path: &Path) -> io::Result<File> {
    File::options().access_mode(right).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

pub fn executable(path: PathBuf) -> Option<PathBuf> {
    let is_whole = path.extension().is_some_and(|it| PROGRAM_EXTENSIONS.iter().any(|one| it.eq_ignore_ascii_case(one)));
    let completed = PROGRAM_EXTENSIONS.iter().map(|extension| path.with_added_extension(extension));
    // The link that stands for an app from the Store cannot be followed.
    let is_there = |file: &PathBuf| file.symlink_metadata().is_ok_and(|found| !found.is_dir());
    is_whole.then(|| path.clone()).into_iter().chain(completed).find(is_there)
}

pub fn is_socket(_: &Metadata) -> bool {
    false
}

/// Takes Developer Mode or an administrator's rights, and says so.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let (target, link): (PathBuf, _) = (target.as_ref().components().collect(), link.as_ref());
    let is_directory = link.parent().unwrap_or(link).join(&target).is_dir();
    let made = if is_directory { symlink_dir(target, link) } else { symlink_file(target, link) };
    made.map_err(|error| match is(&error, windows_sys::Win32::Foundation::ERROR_PRIVILEGE_NOT_HELD) {
        true => io::Error::new(io::ErrorKind::PermissionDenied, "a symbolic link takes Windows' Developer Mode"),
        false => error,
    })
}

pub fn open_exactly(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)?;
    // Any other reparse point, such as a file kept in a cloud, must be followed to be read.
    if file.metadata()?.is_symlink() { Err(too_many_links()) } else { File::open(path) }
}

pub fn touch(path: &Path) -> io::Result<()> {
    open_for(FILE_WRITE_ATTRIBUTES, path)?.set_modified(SystemTime::now())
}

pub fn canonical(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

pub fn slashed(path: &Path) -> Cow<'_, [u8]> {
    path.as_os_str().as_bytes().iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()
}

/// Not a path, a stream, a device, or another spelling of some name, such as `.git.` and `git~1` are of `.git`.
pub fn is_plain_name(name: &[u8]) -> bool {
    let stem = name.split(|&byte| byte == b'.').next().unwrap_or_default().trim_ascii_end().to_ascii_lowercase();
    let is_special = matches!(
        &stem[..],
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | b"git~1"
            | [b'c', b'o', b'm', b'1'..=b'9']
            | [b'l', b'p', b't', b'1'..=b'9']
    );
    !is_special && !name.iter().any(|byte| b"/\\:".contains(byte)) && !matches!(name.last(), Some(b'.' | b' '))
}

pub fn replace_umask(_: u32) -> Option<u32> {
    None
}

pub fn is_root() -> bool {
    false
}

/// Where Windows itself is.
pub fn system_root() -> PathBuf {
    env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into()).into()
}

pub(crate) fn too_many_links() -> io::Error {
    io::Error::from_raw_os_error(ERROR_CANT_RESOLVE_FILENAME.cast_signed())
}

/// `ReplaceFileW` keeps the access list and the attributes. It can fail with `target` moved away, hence the backup.
pub(crate) fn swap(draft: NamedTempFile, target: &Path, _: &Metadata) -> io::Result<()> {
    draft.as_file().sync_data()?;
    let draft = draft.into_temp_path();
    let backup = draft.with_added_extension("old");
    let [old, new, kept] = [wide(target)?, wide(&draft)?, wide(&backup)?];
    // SAFETY: the three names end in NUL and outlive the call.
    let swapped =
        check(unsafe { ReplaceFileW(old.as_ptr(), new.as_ptr(), kept.as_ptr(), 0, ptr::null(), ptr::null()) });
    let _ = if target.exists() { fs::remove_file(&backup) } else { fs::rename(&backup, target) };
    // A file that another program has open cannot be replaced, but may be written to.
    swapped.map_err(|error| io::Error::new(io::ErrorKind::ResourceBusy, error))
}
