//! Replacing a file's content and nothing else about it.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::is_absent;
use crate::os::{self, Access, Facts, FileExt};
use crate::text::require_regular;

/// Linux follows no more links than this either.
const MAX_LINKS: usize = 40;

/// Who may use what does not exist yet.
#[derive(Clone, Copy)]
enum Audience {
    Ordinary,
    Private,
}

/// Gives the file at `path` this content, or fails and leaves the old content whole.
///
/// Links, mode and owner are kept, missing directories are made, and a read-only file is refused even to root.
pub fn write_atomic(path: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
    write(path.as_ref(), content, Audience::Ordinary)
}

/// Like [`write_atomic`], but a file or directory that it creates is for its owner alone.
pub fn write_private(path: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
    write(path.as_ref(), content, Audience::Private)
}

/// Creates a directory, and any missing above it, for its owner alone.
pub fn create_private_dir(path: impl AsRef<Path>) -> io::Result<()> {
    os::create_private_dir(path.as_ref())
}

fn write(path: &Path, content: &[u8], audience: Audience) -> io::Result<()> {
    let (target, old) = follow_links(path)?;
    let Some(old) = old else {
        match audience {
            Audience::Ordinary => fs::create_dir_all(directory_of(&target))?,
            Audience::Private => create_private_dir(directory_of(&target))?,
        }
        draft(&target, content, audience)?.persist(&target)?;
        return Ok(());
    };

    require_regular(&old)?;
    if old.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    // A rename asks only for the directory's permission.
    os::access(&target, Access::Write)?;
    if Facts::of(&target, &old).links > 1 {
        return overwrite(&target, content);
    }
    match draft(&target, content, Audience::Private).and_then(|draft| os::swap(draft, &target, &old)) {
        // The directory is closed to us, the owner is not ours to give, or the file is a mount point.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
            ) =>
        {
            overwrite(&target, content)
        }
        result => result,
    }
}

/// The path at the end of any symbolic links, and what is there. Unlike `canonicalize`, it may be nothing.
fn follow_links(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_symlink() => path = directory_of(&path).join(fs::read_link(&path)?),
            Ok(metadata) => return Ok((path, Some(metadata))),
            Err(error) if is_absent(&error) => return Ok((path, None)),
            Err(error) => return Err(error),
        }
    }
    Err(os::too_many_links())
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A temporary file beside `target` that holds `content`.
fn draft(target: &Path, content: &[u8], audience: Audience) -> io::Result<NamedTempFile> {
    // Opened and written by hand, since tempfile's own errors name a file that the user has never heard of.
    let create = |path: &Path| match audience {
        Audience::Ordinary => File::options().write(true).create_new(true).open(path),
        Audience::Private => os::open_private(File::options().write(true).create_new(true), path),
    };
    let draft = tempfile::Builder::new().prefix(".qed-").make_in(directory_of(target), create)?;
    draft.as_file().write_all(content)?;
    Ok(draft)
}

/// Writes into the file itself, for when it cannot be swapped for another.
fn overwrite(target: &Path, content: &[u8]) -> io::Result<()> {
    let old = fs::read(target)?;
    let file = File::options().write(true).open(target)?;
    // The part that needs new space goes first, so that a full disk is met before any old byte is touched.
    let (head, growth) = content.split_at(old.len().min(content.len()));
    let written = file
        .write_all_at(growth, head.len() as u64)
        .and_then(|()| file.write_all_at(head, 0))
        .and_then(|()| file.set_len(content.len() as u64));
    if written.is_err() {
        file.set_len(old.len() as u64)?;
        file.write_all_at(&old, 0)?;
    }
    written.and_then(|()| file.sync_data())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o7777
    }

    #[test]
    fn a_chain_of_links_is_followed_even_to_a_file_that_does_not_exist_yet() {
        let dir = tempfile::tempdir().unwrap();
        let link = dir.path().join("link");
        symlink("second", &link).unwrap();
        symlink("deep/down/file", dir.path().join("second")).unwrap();
        for content in ["created", "replaced"] {
            write_atomic(&link, content.as_bytes()).unwrap();
            assert!(link.is_symlink());
            assert_eq!(fs::read_to_string(dir.path().join("deep/down/file")).unwrap(), content);
        }
        assert_eq!(fs::read_dir(dir.path().join("deep/down")).unwrap().count(), 1);
    }

    #[test]
    fn hard_links_stay_one_file_as_it_grows_and_shrinks() {
        let dir = tempfile::tempdir().unwrap();
        let (one, other) = (dir.path().join("one"), dir.path().join("other"));
        fs::write(&one, "start").unwrap();
        fs::hard_link(&one, &other).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let content: Vec<u8> = (0..random.usize(..10_000)).map(|_| random.u8(..)).collect();
            write_atomic(&one, &content).unwrap();
            assert_eq!(fs::read(&other).unwrap(), content);
        }
    }

    #[test]
    fn what_cannot_be_replaced_is_refused_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let (frozen, knot) = (dir.path().join("frozen"), dir.path().join("knot"));
        fs::write(&frozen, "old").unwrap();
        fs::set_permissions(&frozen, fs::Permissions::from_mode(0o444)).unwrap();
        symlink("knot", &knot).unwrap();
        for (path, reason) in [(&*frozen, "read-only"), (&knot, "symbolic links"), (dir.path(), "directory")] {
            let error = write_atomic(path, b"new").unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
        assert_eq!(fs::read_to_string(frozen).unwrap(), "old");
    }

    #[test]
    fn private_modes_are_for_new_files_only() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("state/keys");
        write_private(&file, b"one").unwrap();
        assert_eq!((mode(&dir.path().join("state")), mode(&file)), (0o700, 0o600));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o775)).unwrap();
        write_private(&file, b"two").unwrap();
        assert_eq!(mode(&file), 0o775);
    }
}
