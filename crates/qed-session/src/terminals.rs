//! Which session each terminal is in the middle of.
//!
//! A terminal is known by the process that leads its Unix session, usually the login shell. That survives `cd`,
//! subshells and redirection. The leader's start time tells it from a later process with the same id.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use qed_exec::login::{identity, leader};
use qed_files::os::OsStrExt;

/// A file for each terminal, named by its leader's process id: the terminal's identity, a newline, a path.
#[derive(Clone, Debug)]
pub struct Terminals {
    dir: PathBuf,
}

impl Terminals {
    pub fn new(state_dir: impl AsRef<Path>) -> Self {
        Self { dir: state_dir.as_ref().join("terminals") }
    }

    /// This terminal's session, if its file is still there.
    pub fn current(&self) -> Option<PathBuf> {
        self.bound_to(&leader()?).filter(|session| session.is_file())
    }

    /// Does nothing without a controlling terminal.
    pub fn bind(&self, session: &Path) -> io::Result<()> {
        let Some((leader, identity)) = this_terminal() else { return Ok(()) };
        let session = std::path::absolute(session)?;
        if self.bound_to(&leader).as_ref() == Some(&session) {
            return Ok(());
        }
        self.forget_closed();
        let binding = [identity.as_bytes(), b"\n", session.as_os_str().as_bytes()].concat();
        qed_files::write_private(self.dir.join(leader), &binding)
    }

    fn bound_to(&self, leader: &str) -> Option<PathBuf> {
        let binding = fs::read(self.dir.join(leader)).ok()?;
        let session = binding.strip_prefix(identity(leader)?.as_bytes())?.strip_prefix(b"\n")?;
        Some(OsStr::from_bytes(session).into())
    }

    fn forget_closed(&self) {
        for file in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            // Any other name is a binding that is being written.
            let leader = file.file_name().into_string().ok().filter(|name| name.parse::<u32>().is_ok());
            if leader.is_some_and(|leader| self.bound_to(&leader).is_none()) {
                fs::remove_file(file.path()).ok();
            }
        }
    }
}

fn this_terminal() -> Option<(String, String)> {
    let leader = leader()?;
    identity(&leader).map(|identity| (leader, identity))
}
