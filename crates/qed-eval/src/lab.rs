//! What all the attempts of one command share.

use std::io;
use std::path::{Path, PathBuf};

use qed_agent::{CancellationToken, CommandError, Stop};
use qed_config::Dirs;
use qed_exec::Sandbox;
use qed_files::os::Canonical;
use qed_git::Repository;
use qed_secrets::Secrets;

use crate::{Store, Way};

pub struct Lab {
    /// The qed that does the work.
    pub program: PathBuf,
    /// For it, such as `--tools=read,bash`.
    pub flags: Vec<String>,
    /// The user's.
    pub dirs: Dirs,
    pub repository: Option<Repository>,
    /// The user's, which knows where their credentials are.
    pub sandbox: Sandbox,
    pub secrets: Secrets,
    pub cancel: CancellationToken,
    pub progress: Box<dyn Fn(&str)>,
}

/// The user's consent to spend money. Without one, no key reaches an attempt.
pub struct Live {
    /// `--model`, and any other flags that find it.
    pub model: Vec<String>,
    /// The level in the model's name, if it has one.
    pub thinking: Option<qed_llm::Thinking>,
    pub way: Way,
    /// US dollars for the whole run.
    pub budget: f64,
    pub judge: Option<String>,
}

/// Why an attempt has no evidence.
pub(crate) enum Trouble {
    /// A toolchain or the sandbox.
    Unavailable(String),
    Broken(String),
    Cancelled,
}

impl Lab {
    pub(crate) fn store(&self) -> Store {
        Store::new(&self.dirs.state)
    }

    /// Every place on this machine that git knows to hold the project's files or history.
    pub(crate) async fn checkouts(&self) -> Vec<PathBuf> {
        let Some(repository) = &self.repository else { return Vec::new() };
        let ask = async |arguments: &[&str]| repository.lines(arguments).await.unwrap_or_default();
        let worktrees = ask(&["worktree", "list", "--porcelain"]).await;
        let alternates = ask(&["count-objects", "--verbose"]).await;
        let remotes = ask(&["config", "--get-regexp", r"^remote\..*\.url$"]).await;
        let named = (worktrees.iter().filter_map(|line| line.strip_prefix("worktree ")))
            .chain(alternates.iter().filter_map(|line| line.strip_prefix("alternate: ")))
            .chain(remotes.iter().filter_map(|line| Some(line.split_once(' ')?.1.trim_start_matches("file://"))));
        let named = named.map(|path| repository.root().join(path));
        let places = [repository.root().to_owned()].into_iter().chain(repository.git_dirs()).chain(named);
        // A home directory that is a checkout holds the toolchains too.
        let holds_home = |place: &Path| qed_files::home().is_some_and(|home| qed_files::real(&home).starts_with(place));
        places.filter_map(|place| place.canonical().ok()).filter(|place| !holds_home(place)).collect()
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<Trouble> for CommandError {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Unavailable(reason) => Stop::needs_person(reason).into(),
            Trouble::Broken(reason) => Self::failed(reason),
            Trouble::Cancelled => Stop::cancelled().into(),
        }
    }
}
