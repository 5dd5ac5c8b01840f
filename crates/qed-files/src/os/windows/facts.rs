//! What Windows tells of a file only through a handle.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use windows_sys::Win32::Storage::FileSystem::*;

use super::{OsStrExt, check};
use crate::os::Facts;

const TICKS_PER_SECOND: i64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;

impl Facts {
    /// A file that cannot be opened counts as changed just now, so that it never passes for unchanged.
    pub fn of(path: &Path, metadata: &Metadata) -> Self {
        let link = if metadata.is_symlink() { FILE_FLAG_OPEN_REPARSE_POINT } else { 0 };
        let file = File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | link).open(path);
        file.and_then(|file| Self::of_open(&file)).unwrap_or_else(|_| {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            Self {
                mode: mode(metadata),
                size: metadata.len(),
                modified: time(metadata.last_write_time().cast_signed()),
                changed: (now.as_secs().cast_signed(), now.subsec_nanos().into()),
                device: 0,
                inode: now.as_nanos() as u64,
                links: 1,
            }
        })
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        let (mut times, mut identity) = (FILE_BASIC_INFO::default(), BY_HANDLE_FILE_INFORMATION::default());
        let (handle, size) = (file.as_raw_handle(), size_of::<FILE_BASIC_INFO>() as u32);
        // SAFETY: the file is open, and each structure is the one that its call fills.
        unsafe {
            check(GetFileInformationByHandleEx(handle, FileBasicInfo, (&raw mut times).cast(), size))?;
            check(GetFileInformationByHandle(handle, &mut identity))?;
        }
        let metadata = file.metadata()?;
        Ok(Self {
            mode: mode(&metadata),
            size: metadata.len(),
            modified: time(times.LastWriteTime),
            // FAT keeps no time of change.
            changed: time(times.ChangeTime.max(times.LastWriteTime)),
            device: identity.dwVolumeSerialNumber.into(),
            inode: u64::from(identity.nFileIndexHigh) << 32 | u64::from(identity.nFileIndexLow),
            links: identity.nNumberOfLinks.into(),
        })
    }
}

pub struct Directory(PathBuf);

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        path.metadata()?.is_dir().then(|| Self(path.to_owned())).ok_or(io::ErrorKind::NotADirectory.into())
    }

    pub fn facts(&self, name: &[u8]) -> io::Result<Facts> {
        let path = self.0.join(OsStr::from_bytes(name));
        Ok(Facts::of(&path, &path.symlink_metadata()?))
    }
}

/// No file is executable, as git has it on Windows.
pub fn mode(metadata: &Metadata) -> u32 {
    match metadata.file_type() {
        kind if kind.is_symlink() => 0o120_777,
        kind if kind.is_dir() => 0o040_755,
        _ if metadata.permissions().readonly() => 0o100_444,
        _ => 0o100_644,
    }
}

fn time(ticks: i64) -> (i64, i64) {
    (ticks / TICKS_PER_SECOND - SECONDS_FROM_1601_TO_1970, ticks % TICKS_PER_SECOND * 100)
}
