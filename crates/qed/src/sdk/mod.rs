//! qed as a library: a front end whose person is a program.

mod builder;
mod closures;
pub mod fleet;
mod work;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use qed_agent::{Arguments, CommandError, Outcome, Report, Status, Stop};
use qed_config::ConfigError;
use qed_llm::{Message, Part};

pub use self::builder::Builder;
pub use self::closures::{FnTool, tool};
use self::work::Shared;
pub use self::work::{Control, Work};

/// Why a session did not open, or some work did not start. Work that starts and goes wrong has an [`Outcome`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The directory to work in is missing, or is not one.
    #[error("cannot work in {}", path.display())]
    Directory {
        /// As it was given.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A settings file, or a [`Builder::setting`], is at fault.
    #[error(transparent)]
    Settings(#[from] ConfigError),
    /// What was asked for makes no sense here: a model, session or command that does not exist, for example.
    #[error("{0}")]
    Invalid(String),
    /// It was cancelled, or failed for a cause outside the program, such as a missing key.
    #[error(transparent)]
    Stopped(#[from] Stop),
}

impl From<CommandError> for Error {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Stopped(stop) => Self::Stopped(stop),
            usage => Self::Invalid(usage.to_string()),
        }
    }
}

/// One conversation with the agent, which does one piece of [`Work`] at a time.
///
/// It needs a Tokio runtime, of either kind, with I/O and time enabled.
pub struct Session(Arc<Shared>);

impl Session {
    /// Starts from what `qed -p` would do in the current directory.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Sets the agent to work. The text is sent as it is, even if it starts with `/` or `!`.
    pub fn prompt(&mut self, text: impl Into<String>) -> Work<'_, Outcome> {
        self.prompt_with(vec![Part::text(text)])
    }

    /// Like [`prompt`](Self::prompt), for a message with images in it. They are checked and resized as files are.
    pub fn prompt_with(&mut self, parts: Vec<Part>) -> Work<'_, Outcome> {
        Work::start(&self.0, |shared, cancel| async move {
            let harness = &shared.wired.harness;
            let parts = crate::prompt::checked(harness, parts).await?;
            match harness.prompt(parts, &cancel).await {
                // The caller cannot know whether the run had begun, so it should not matter.
                Err(CommandError::Stopped(Stop { status: status @ Status::Cancelled, reason, .. })) => {
                    Ok(Outcome { status, error: Some(reason), ..Outcome::default() })
                }
                result => Ok(result?),
            }
        })
    }

    /// Runs a slash command, such as `/compact`, `/undo` or `/goal make it fast`.
    pub fn command(&mut self, line: impl Into<String>) -> Work<'_, Report> {
        let line = line.into();
        Work::start(&self.0, |shared, cancel| async move {
            if cancel.is_cancelled() {
                return Err(Stop::cancelled().into());
            }
            let harness = &shared.wired.harness;
            let word = line.split_whitespace().next().unwrap_or_default();
            let spec =
                harness.commands.find(word).ok_or_else(|| Error::Invalid(format!("`{word}` is not a command")))?;
            let report = harness.command(spec.name, &Arguments::parse(spec, &line), &cancel).await?;
            if harness.take_reload().is_some() {
                harness.conversation.events.warn("settings and resources stay as they were when this opened").await;
            }
            Ok(report)
        })
    }

    /// What [`Builder::resume`] takes to go on with this session.
    pub fn id(&self) -> String {
        self.0.wired.harness.conversation.session().id().to_owned()
    }

    /// Where the session is saved, unless it is [in memory](Builder::in_memory).
    pub fn path(&self) -> Option<PathBuf> {
        self.0.wired.harness.conversation.session().path().map(PathBuf::from)
    }

    /// The conversation as the model sees it.
    pub fn messages(&self) -> Vec<Arc<Message>> {
        self.0.wired.harness.conversation.session().messages()
    }

    /// What was amiss when the session opened. Later warnings are [events](crate::Event::Warning).
    pub fn warnings(&self) -> &[String] {
        &self.0.wired.warnings
    }

    /// Takes back the steering and follow-ups that came too late for their work. Otherwise the next prompt gets them.
    pub fn take_unsent(&mut self) -> Vec<String> {
        self.0.wired.harness.conversation.inbox.clear().iter().map(|message| Part::join(message)).collect()
    }

    /// Waits until dropped [`Work`] has cleaned up after itself, and ends the extensions' session. Call it before
    /// the runtime ends.
    ///
    /// MCP servers stop in the background once the session is closed or dropped.
    pub async fn close(self) {
        self.0.finish().await;
    }
}
