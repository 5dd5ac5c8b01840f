//! Paths as git spells them: bytes, relative to the root, which is itself the empty name.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

use qed_files::os::{self, OsStrExt};

pub type Name = Vec<u8>;

pub fn of(path: &Path) -> Cow<'_, [u8]> {
    os::slashed(path)
}

pub fn path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

pub fn within(root: &Path, path: &Path) -> Option<Name> {
    path.strip_prefix(root).ok().map(|relative| of(relative).into_owned())
}

pub fn child(directory: &[u8], leaf: &[u8]) -> Name {
    if directory.is_empty() { leaf.to_owned() } else { [directory, b"/", leaf].concat() }
}

/// The directory, and the last part.
pub fn split(name: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'/', name).map_or((&[], name), |slash| (&name[..slash], &name[slash + 1..]))
}

/// The name itself, then each directory above it short of the root.
pub fn lineage(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::once(name).chain(memchr::memrchr_iter(b'/', name).map(|slash| &name[..slash]))
}

/// Whether `name` is `directory`, or lies below it.
pub fn is_under(name: &[u8], directory: &[u8]) -> bool {
    directory.is_empty() || name.strip_prefix(directory).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
}

/// A commit can hold any name, but these would lead out of the tree or into a repository's own files.
pub fn is_safe(name: &[u8]) -> bool {
    name.split(|byte| *byte == b'/')
        .all(|leaf| !matches!(leaf, b"" | b"." | b"..") && !is_git(leaf) && os::is_plain_name(leaf))
}

pub fn is_git(leaf: &[u8]) -> bool {
    leaf.eq_ignore_ascii_case(b".git")
}
