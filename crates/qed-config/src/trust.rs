//! Whether a project's own settings and resources may be used. The decisions are shared with pi.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use qed_files::FileError;
use qed_files::os::Canonical;

use crate::dirs::project_dir;
use crate::{Config, Dirs, TrustPolicy};

const FILE_NAME: &str = "trust.json";

/// What in `.pi` calls for a decision.
const GUARDED: [&str; 9] = [
    "settings.json",
    "mcp.json",
    "extensions",
    "skills",
    "agents",
    "prompts",
    "themes",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The project has nothing that needs trust.
    NotNeeded,
    Trusted,
    Declined,
    /// Nobody has said, so the project's files are skipped.
    Undecided,
}

pub fn has_project_files(cwd: &Path) -> bool {
    let dir = project_dir(cwd);
    dir.exists() && GUARDED.iter().any(|name| dir.join(name).exists())
}

pub fn decide(dirs: &Dirs, cwd: &Path, flag: Option<bool>, policy: TrustPolicy) -> Result<Trust, FileError> {
    let decision = if flag.is_some() { flag } else { saved(dirs, cwd)? };
    Ok(match (decision, policy) {
        (Some(true), _) | (None, TrustPolicy::Always) => Trust::Trusted,
        (Some(false), _) | (None, TrustPolicy::Never) => Trust::Declined,
        (None, TrustPolicy::Ask) => Trust::Undecided,
    })
}

impl Config {
    /// Whether the project's files are used, or would be if it had any.
    pub fn would_trust(&self) -> bool {
        let decided = decide(&self.dirs, &self.cwd, None, self.settings.default_project_trust);
        decided.is_ok_and(|trust| trust == Trust::Trusted)
    }
}

/// The decision for `cwd`, or else for the nearest directory above it that has one.
fn saved(dirs: &Dirs, cwd: &Path) -> Result<Option<bool>, FileError> {
    let file = qed_files::read_json::<HashMap<PathBuf, Option<bool>>>(dirs.agent.join(FILE_NAME))?;
    Ok(file.and_then(|file| real(cwd).ancestors().find_map(|dir| *file.value.get(dir)?)))
}

pub fn save(dirs: &Dirs, cwd: &Path, trusted: bool) -> Result<(), FileError> {
    qed_files::edit_json(dirs.agent.join(FILE_NAME), &[&real(cwd).to_string_lossy()], Some(trusted.into()))?;
    Ok(())
}

fn real(path: &Path) -> PathBuf {
    path.canonical().unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_saved_through_a_link_holds_for_the_real_directory_and_those_below() {
        let root = tempfile::tempdir().unwrap();
        let [agent, state, project, link] = ["agent", "state", "a.project", "link"].map(|name| root.path().join(name));
        let (dirs, below) = (Dirs { agent, state }, project.join("below"));
        std::fs::create_dir_all(&below).unwrap();
        std::os::unix::fs::symlink(&project, &link).unwrap();
        for (answer, trust) in [(true, Trust::Trusted), (false, Trust::Declined)] {
            save(&dirs, &link, answer).unwrap();
            assert_eq!(decide(&dirs, &below, None, TrustPolicy::Ask).unwrap(), trust);
        }
        assert_eq!(decide(&dirs, root.path(), None, TrustPolicy::Ask).unwrap(), Trust::Undecided);
    }
}
