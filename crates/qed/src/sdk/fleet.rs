//! The fleet, for a program.

use std::path::PathBuf;

use qed_config::Dirs;
use qed_fleet::{Agent, FleetError, Status};

/// The agents of one state directory. Dropping it leaves them at work.
///
/// It needs a Tokio runtime with I/O and time enabled.
#[derive(Clone, Debug)]
pub struct Fleet {
    agents: qed_fleet::Fleet,
    dirs: Dirs,
}

/// Says where a [`Fleet`] is.
#[derive(Default)]
#[must_use]
pub struct FleetBuilder {
    state_dir: Option<PathBuf>,
    program: Option<PathBuf>,
}

/// Describes an agent. What is not said comes from the user's settings.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct NewAgent {
    pub(crate) name: String,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) agent_dir: Option<PathBuf>,
    pub(crate) worktree: bool,
    pub(crate) flags: Vec<String>,
}

impl Fleet {
    /// Starts from the fleet that `qed fleet` has.
    pub fn builder() -> FleetBuilder {
        FleetBuilder::default()
    }

    /// Makes an idle agent. It fails, and leaves nothing, if the agent would have no usable model.
    pub async fn create(&self, agent: NewAgent) -> Result<Agent, FleetError> {
        crate::fleet::create(&self.agents, self.dirs.clone(), agent, None).await
    }

    /// The agent that has this name now.
    pub fn get(&self, name: &str) -> Result<Agent, FleetError> {
        self.agents.get(name)
    }

    /// Every agent, by name.
    pub fn list(&self) -> Result<Vec<Status>, FleetError> {
        self.agents.list()
    }
}

impl FleetBuilder {
    /// Uses the fleet that is kept here, and not in `~/.qed`.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(directory.into());
        self
    }

    /// Runs agents with this `qed`. Otherwise they run in copies of this program, which must then start with
    /// [`serve_helpers`](crate::serve_helpers).
    pub fn program(mut self, qed: impl Into<PathBuf>) -> Self {
        self.program = Some(qed.into());
        self
    }

    /// Opens the journal, and starts nothing.
    pub fn open(self) -> Result<Fleet, FleetError> {
        let dirs = Dirs::locate(None, self.state_dir).map_err(|error| FleetError::Invalid(error.to_string()))?;
        // An agent's process starts in another directory.
        let program =
            self.program.map(|path| if path.iter().count() > 1 { std::path::absolute(path) } else { Ok(path) });
        Ok(Fleet { agents: qed_fleet::Fleet::open(&dirs.state, program.transpose()?)?, dirs })
    }
}

impl NewAgent {
    /// A name has up to 64 characters, and no white space.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Works in this directory, and not the process's.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cwd = Some(directory.into());
        self
    }

    /// Takes settings and credentials from here, and not from `~/.pi/agent`.
    pub fn agent_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.agent_dir = Some(directory.into());
        self
    }

    /// Works in a copy of the checkout.
    pub fn worktree(mut self) -> Self {
        self.worktree = true;
        self
    }

    /// Adds flags of the `qed` program, such as `--model`, `--check` or `--session`.
    pub fn flags(mut self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        self.flags.extend(words.into_iter().map(Into::into));
        self
    }
}
