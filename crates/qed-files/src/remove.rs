//! Removing whatever is at a path.

use std::fs;
use std::io;
use std::path::Path;

use crate::{is_absent, os};

/// Removes a file, a link, or a directory with all that is in it. Nothing there is no error.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Tools leave read-only directories behind, as Go's module cache is.
            open_up(path);
            fs::remove_dir_all(path)
        }),
        // On Windows, a link to a directory is removed as one.
        Ok(found) if cfg!(windows) && found.is_symlink() => fs::remove_file(path).or_else(|_| fs::remove_dir(path)),
        Ok(_) => fs::remove_file(path),
        Err(error) if is_absent(&error) => Ok(()),
        Err(error) => Err(error),
    }
}

fn open_up(directory: &Path) {
    let _ = os::set_mode(directory, 0o700);
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|entry| open_up(&entry.path()));
}
