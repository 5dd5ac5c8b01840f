//! What a program can say of a session. It is put in the command line's terms, and wired the same way.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use qed_agent::{Answer, Events, Hook, Needs, Person, Question, Stop, Tool};
use qed_config::{Config, Dirs, Trust};
use qed_files::os::Canonical;
use qed_llm::{Thinking, ToolCall};
use serde_json::Value;

use super::closures::BeforeCall;
use super::work::{Answerer, Listener, Shared};
use super::{Error, Session};
use crate::cli::Flags;
use crate::session::{self, Chosen};
use crate::setup::{self, Extras, Parts};

/// Describes a [`Session`]. What is not said comes from the user's settings, as it does for the `qed` program.
#[must_use]
pub struct Builder {
    flags: Flags,
    extras: Extras,
    answerer: Option<Answerer>,
}

impl Builder {
    pub(super) fn new() -> Self {
        Self { flags: Flags::parse_from(["qed"]), extras: Extras::default(), answerer: None }
    }

    /// Works in this directory, and not the process's.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.flags.cwd = Some(directory.into());
        self
    }

    /// Takes settings, credentials and sessions from here, and not from `~/.pi/agent`.
    pub fn agent_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.flags.agent_dir = Some(directory.into());
        self
    }

    /// Keeps qed's own state here, and not in `~/.qed`.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.flags.state_dir = Some(directory.into());
        self
    }

    /// Starts a new session and saves nothing of it, as `--incognito` does.
    pub fn in_memory(mut self) -> Self {
        (self.flags.session.incognito, self.flags.session.session) = (true, None);
        self
    }

    /// Goes on with a saved session, in its own directory. It is named by its id or its file.
    pub fn resume(mut self, session: impl Into<String>) -> Self {
        (self.flags.session.incognito, self.flags.session.session) = (false, Some(session.into()));
        self
    }

    /// Picks the model by an id or a part of one, as `[PROVIDER/]ID[:LEVEL]`.
    pub fn model(mut self, pattern: impl Into<String>) -> Self {
        self.flags.model.model = Some(pattern.into());
        self
    }

    /// Sets how much the model thinks.
    pub fn thinking(mut self, level: Thinking) -> Self {
        self.flags.model.thinking = Some(level);
        self
    }

    /// Gives the provider's address, or with no provider that of any OpenAI-compatible server.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.flags.model.base_url = Some(url.into());
        self
    }

    /// Gives the key for what [`model`](Self::model) or [`base_url`](Self::base_url) names.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.flags.model.api_key = Some(key.into());
        self
    }

    /// Overrides a setting, such as `maxCost`, `sandbox` or `retry.maxRetries`.
    pub fn setting(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.flags.set.push(format!("{key}={}", value.into()));
        self
    }

    /// Replaces the system prompt with this text.
    pub fn system_prompt(mut self, text: impl Into<String>) -> Self {
        self.extras.prompt.replace = Some(text.into());
        self
    }

    /// Adds this text to the system prompt.
    pub fn append_system_prompt(mut self, text: impl Into<String>) -> Self {
        self.extras.prompt.append.push(text.into());
        self
    }

    /// Says whether the project's own settings, skills and servers load. By default they do only if the user has
    /// trusted the project.
    pub fn trust_project(mut self, trusted: bool) -> Self {
        (self.flags.context.approve, self.flags.context.no_approve) = (trusted, !trusted);
        self
    }

    /// Chooses among qed's own tools, as `--tools` does: a whole list, or changes such as `+grep` and `-write`.
    pub fn builtin_tools(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.flags.tools.tools = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Offers a tool of the program's own. Its calls pass the policy check, and its results are masked.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.extras.tools.push(Arc::new(tool));
        self
    }

    /// Adds an MCP server, described as in `mcp.json`. No variable or command in the entry is expanded.
    pub fn mcp_server(mut self, name: impl Into<String>, entry: Value) -> Self {
        self.extras.mcp_servers.insert(name.into(), entry);
        self
    }

    /// Starts no MCP server.
    pub fn no_mcp(mut self) -> Self {
        self.flags.tools.no_mcp = true;
        self
    }

    /// Adds a hook. It comes after qed's own, so it sees only the calls that policy allows, and no secret.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.extras.hooks.push(Arc::new(hook));
        self
    }

    /// Adds a hook that can refuse a call. The model gets the error in place of a result.
    pub fn before_call(self, admit: impl Fn(&ToolCall) -> Result<(), String> + Send + Sync + 'static) -> Self {
        self.hook(BeforeCall(admit))
    }

    /// Adds a command or probe that must pass. Work is [verified](crate::Verdict::Verified) if one goes from red to
    /// green.
    pub fn check(mut self, check: impl Into<String>) -> Self {
        self.flags.gate.check.push(check.into());
        self
    }

    /// Lets only the paths that match this glob, or another given here, change.
    pub fn scope(mut self, glob: impl Into<String>) -> Self {
        self.flags.gate.scope.push(glob.into());
        self
    }

    /// Names tests or runner files that the work is meant to change.
    pub fn unpin(mut self, glob: impl Into<String>) -> Self {
        self.flags.gate.unpin.push(glob.into());
        self
    }

    /// Answers approvals and the model's questions, one at a time. `None` is no answer, which is never a yes, and by
    /// default nobody answers. The future is dropped if the question is withdrawn.
    pub fn on_question<F>(mut self, mut answer: impl FnMut(Question) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Option<Answer>> + Send + 'static,
    {
        self.answerer = Some(Box::new(move |question| Box::pin(answer(question))));
        self
    }

    /// Reads the settings and opens the session. The model is not looked for until a prompt needs it.
    pub async fn open(self) -> Result<Session, Error> {
        tokio::task::spawn_blocking(|| self.wire()).await.map_err(Stop::error)?
    }

    fn wire(self) -> Result<Session, Error> {
        let Self { flags, extras, answerer } = self;
        if flags.model.has_stray_key() {
            return Err(Error::Invalid("an API key needs a model or a base URL, to say whose key it is".into()));
        }
        let dirs = Dirs::locate(flags.agent_dir.clone(), flags.state_dir.clone())?;
        let load = |cwd: &_| Config::load(dirs.clone(), cwd, flags.trust(), &flags.overrides());
        let config = load(&directory(flags.cwd.clone().unwrap_or_else(|| ".".into()))?)?;
        let Chosen { session, cwd } = session::choose(&flags, &config, Needs::Writing, None, None)?;
        let mut config = if cwd == config.cwd { config } else { load(&cwd)? };
        if config.trust == Trust::Undecided {
            config
                .warnings
                .push("this project's own settings and resources were left out, as it is not trusted".into());
        }

        qed_exec::share_process();
        let said = std::cell::RefCell::new(Vec::new());
        let provided = qed_packages::provide(&config, async |message| said.borrow_mut().push(message));
        tokio::runtime::Handle::current().block_on(provided);
        config.warnings.extend(said.take());
        let ((sender, events), (person, questions)) = (Events::channel(), Person::channel());
        let person = if answerer.is_some() { person } else { Person::default() };
        let parts = Parts { config, session, keep_shell_state: false, events: sender, person, extras, earlier: None };
        let listener = Listener { events, questions: answerer.map(|answerer| (questions, answerer)) };
        Ok(Session(Arc::new(Shared::new(setup::wire(&flags, parts)?, listener))))
    }
}

fn directory(path: PathBuf) -> Result<PathBuf, Error> {
    let only_directory = |real: PathBuf| if real.is_dir() { Ok(real) } else { Err(ErrorKind::NotADirectory.into()) };
    path.canonical().and_then(only_directory).map_err(|source| Error::Directory { path, source })
}
