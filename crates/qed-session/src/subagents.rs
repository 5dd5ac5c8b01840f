//! Where the sessions of subagents are kept.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::SessionError;
use crate::log::Log;
use crate::session::CHILD_MARK;
use crate::sessions::children;

const TRASH: &str = ".trash";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// One for each conversation that has children.
#[derive(Clone, Debug)]
pub struct SubagentFolders(PathBuf);

impl SubagentFolders {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("subagents"))
    }

    pub fn of(&self, session_id: &str) -> PathBuf {
        self.0.join(folder_name(session_id))
    }

    /// Moves those of a session and of all its descendants to the trash, for as long as the session lies in its own.
    pub fn delete(&self, session: &Path) -> Result<(), SessionError> {
        self.prune();
        move_family(session, &self.0, &self.0.join(TRASH))
    }

    pub fn restore(&self, session: &Path) -> Result<(), SessionError> {
        move_family(session, &self.0.join(TRASH), &self.0)
    }

    /// Removes those that have long been unused or deleted. Worktrees lie elsewhere, so no work goes with them.
    pub fn prune(&self) {
        for folder in children(&self.0.join(TRASH)).chain(children(&self.0).filter(|it| !it.ends_with(TRASH))) {
            let age = folder.metadata().ok().and_then(|facts| facts.modified().ok()?.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                // What stays is tried again next time.
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}

fn folder_name(session_id: &str) -> String {
    session_id.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c), "_")
}

/// Each folder's age starts anew.
fn move_family(session: &Path, from: &Path, to: &Path) -> Result<(), SessionError> {
    let own = folder_name(&Log::peek(session)?.header.id);
    let descendants = format!("{own}{}", folder_name(CHILD_MARK));
    for folder in children(from) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let target = to.join(&*name);
        // A later session may have been given the same id.
        if (name == own || name.starts_with(&descendants)) && !target.exists() {
            let relocate = || -> io::Result<()> {
                qed_files::create_private_dir(to)?;
                fs::rename(&folder, &target)?;
                fs::File::open(&target)?.set_modified(std::time::SystemTime::now())
            };
            relocate().map_err(SessionError::io("move", &folder))?;
        }
    }
    Ok(())
}
