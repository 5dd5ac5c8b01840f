//! Keeping files to their owner, with an access list in place of a mode.

use std::fs::{self, File, OpenOptions};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::{io, ptr, slice};

use tempfile::TempDir;
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::*;
use windows_sys::Win32::Security::*;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, wide};

pub fn open_private(options: &mut OpenOptions, path: impl AsRef<Path>) -> io::Result<File> {
    let is_new = !path.as_ref().exists();
    let file = options.open(&path)?;
    if is_new { restrict(path.as_ref()).map(|()| file) } else { Ok(file) }
}

pub fn private_temp_dir(prefix: &str) -> io::Result<TempDir> {
    let directory = TempDir::with_prefix(prefix)?;
    restrict(directory.path()).map(|()| directory)
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let highest_new = path.ancestors().take_while(|above| !above.as_os_str().is_empty() && !above.exists()).last();
    match highest_new {
        // Those below it inherit its list.
        Some(highest) => fs::create_dir_all(highest).and_then(|()| restrict(highest)),
        None => Ok(()),
    }?;
    fs::create_dir_all(path)
}

/// The user's security identifier. Empty if it cannot be had, which makes no valid access list.
pub fn user() -> String {
    identifier().unwrap_or_default()
}

/// Leaves it, and what is later made in it, to this user and the system.
fn restrict(path: &Path) -> io::Result<()> {
    let (path, list) = (wide(path)?, wide(format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;SY)", identifier()?))?);
    let mut descriptor = ptr::null_mut();
    // SAFETY: both texts end in NUL. The descriptor is the system's, and is freed once, after its use.
    unsafe {
        let convert = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        check(convert(list.as_ptr(), SDDL_REVISION_1, &mut descriptor, ptr::null_mut()))?;
        let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        let outcome = check(SetFileSecurityW(path.as_ptr(), parts, descriptor));
        LocalFree(descriptor);
        outcome
    }
}

fn identifier() -> io::Result<String> {
    // Room for a `TOKEN_USER` and the longest identifier, suitably aligned.
    let (mut token, mut user, mut size, mut text) = (ptr::null_mut(), [0_usize; 32], 0, ptr::null_mut());
    // SAFETY: each call fills what it is given before that is read. The text ends in NUL, and is freed after its use.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let (token, room) = (OwnedHandle::from_raw_handle(token), size_of_val(&user) as u32);
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, user.as_mut_ptr().cast(), room, &mut size))?;
        check(ConvertSidToStringSidW((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        let identifier = String::from_utf16_lossy(slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        Ok(identifier)
    }
}
