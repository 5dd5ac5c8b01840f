//! Where qed keeps things.

use std::env;
use std::path::{Path, PathBuf};

use crate::ConfigError;

#[derive(Clone, Debug)]
pub struct Dirs {
    /// Shared with pi: settings, credentials, sessions, skills.
    pub agent: PathBuf,
    /// What is qed's alone.
    pub state: PathBuf,
}

impl Dirs {
    /// Takes each directory from its flag, else its variable, else the home directory. Neither need exist.
    pub fn locate(agent_flag: Option<PathBuf>, state_flag: Option<PathBuf>) -> Result<Self, ConfigError> {
        Ok(Self {
            agent: locate(agent_flag, "PI_CODING_AGENT_DIR", ".pi/agent")?,
            state: locate(state_flag, "QED_STATE_DIR", STATE_IN_HOME)?,
        })
    }

    /// The state directory of a run that names none.
    pub fn usual_state() -> Option<PathBuf> {
        qed_files::home().map(|home| home.join(STATE_IN_HOME))
    }
}

const STATE_IN_HOME: &str = ".qed";

fn locate(flag: Option<PathBuf>, variable: &'static str, in_home: &str) -> Result<PathBuf, ConfigError> {
    let path = match flag.or_else(|| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)) {
        Some(path) => path.to_str().map(qed_files::expand_home).unwrap_or(path),
        None => qed_files::home().ok_or(ConfigError::NoHome { variable })?.join(in_home),
    };
    // Pinned now, so that a later change of directory does not move it.
    Ok(std::path::absolute(&path).unwrap_or(path))
}

/// The directory of a project's own settings and resources.
pub(crate) fn project_dir(cwd: &Path) -> PathBuf {
    cwd.join(".pi")
}

/// The directory, under a project or the home directory, of the skills that other agents read too.
pub(crate) fn shared_skills_dir(parent: &Path) -> PathBuf {
    parent.join(".agents/skills")
}

/// The project's `.agents/skills` directories, from `cwd` up to the root of its repository.
pub(crate) fn project_shared_skills(cwd: &Path) -> Vec<PathBuf> {
    let is_home =
        |dir: &Path| qed_files::home().is_some_and(|home| home.canonicalize().ok() == dir.canonicalize().ok());
    let mut found = Vec::new();
    for dir in cwd.ancestors() {
        let skills = shared_skills_dir(dir);
        if skills.exists() && !is_home(dir) {
            found.push(skills);
        }
        if dir.join(".git").exists() {
            break;
        }
    }
    found
}
