//! Work done apart from the user's checkout: worktrees, the commits made of them, and the way back into the checkout.
//!
//! Nothing here changes the user's HEAD or stash, only staging changes the index, and every step can be repeated after a crash.

mod bundle;
mod carry;
mod checkout;
mod history;
mod private;
mod signing;
mod stage;
mod staging;
#[cfg(test)]
mod tests;
mod transport;
mod worktree;

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_exec::{Command, Output};
use qed_files::os::OsStrExt;

pub use self::checkout::Applied;
pub use self::history::Merge;
pub use self::staging::Staging;
pub use self::worktree::{Committed, Removal, Worktree};
use crate::{Repository, git};

/// Enough to check out a very large tree.
const TIME_LIMIT: Duration = Duration::from_secs(1800);

impl Repository {
    /// A git whose objects and refs are on the disk when it ends.
    fn durable_git(&self) -> Command {
        configured(self.git(), &["core.fsync=committed,reference", "core.fsyncMethod=batch"])
    }
}

fn configured(command: Command, settings: &[&str]) -> Command {
    command.args(settings.iter().flat_map(|setting| ["-c", setting]))
}

async fn run(command: Command) -> io::Result<Vec<u8>> {
    Ok(git::finish(command, TIME_LIMIT, &[0]).await?.stdout)
}

/// For a command that says no by exiting with 1.
async fn ask(command: Command) -> io::Result<Output> {
    git::finish(command, TIME_LIMIT, &[0, 1]).await
}

async fn line(command: Command) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&run(command).await?).trim().to_owned())
}

fn with_input(command: Command, input: &[u8]) -> io::Result<Command> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(command.descriptor(0, file))
}

fn with_paths(command: Command, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<Command> {
    let records = paths.into_iter().flat_map(|path| [&*qed_files::os::slashed(path.as_ref()), b"\0"].concat());
    with_input(command.args(["-z", "--stdin"]), &records.collect::<Vec<_>>())
}

fn paths(output: &[u8]) -> impl Iterator<Item = PathBuf> {
    git::records(output).map(|record| OsStr::from_bytes(record).into())
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// They come from a journal, and must not reach git as options.
fn require_hashes(hashes: &[&str]) -> io::Result<()> {
    match hashes.iter().find(|hash| !is_hash(hash)) {
        Some(other) => Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{other:?} is not a commit's hash"))),
        None => Ok(()),
    }
}

/// The directories between a root and a path in it, the deepest first.
fn above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty())
}

fn is_behind_link(root: &Path, path: &Path) -> bool {
    above(path).any(|above| root.join(above).is_symlink())
}

/// Whether a file or a link is at `path` itself.
fn is_file_at(root: &Path, path: &Path) -> bool {
    !is_behind_link(root, path) && root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
}
