//! The one table of slash commands, for every front end.

mod about;
mod branches;
mod history;
mod models;
mod sessions;
mod settings;
mod shelves;
mod tree;

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use qed_agent::Needs::{Nothing, Reading, Writing};
use qed_agent::{
    Arguments, CancellationToken, Command, CommandError, CommandSpec, Conversation, Host, Needs, Report, async_trait,
};
use qed_config::Dirs;
use qed_llm::{Llm, SystemMessage};
use qed_session::{Reader, SessionError};

pub use self::sessions::session_table;
pub use self::settings::refusal as settings_refusal;
use crate::{Harness, Reload};

type Answer = Result<Report, CommandError>;

/// What a built-in command is given.
#[derive(Clone, Copy)]
struct Call<'a> {
    harness: &'a Harness,
    arguments: &'a Arguments,
    cancel: &'a CancellationToken,
}

#[async_trait]
impl Host for Call<'_> {
    fn conversation(&self) -> &Conversation {
        &self.harness.conversation
    }

    fn opening(&self) -> SystemMessage {
        self.harness.opening()
    }

    fn cancel(&self) -> &CancellationToken {
        self.cancel
    }

    async fn llm(&self, named: Option<&str>) -> Result<Llm, CommandError> {
        match named {
            Some(pattern) => self.harness.models()?.named(pattern).await.map_err(CommandError::failed),
            None => Ok(self.harness.model().await?.0),
        }
    }

    async fn reconnect(&self) {
        self.harness.reconnect().await;
    }
}

#[derive(Clone)]
enum Handler {
    Quick(fn(Call<'_>) -> Answer),
    Slow(fn(Call<'_>) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>>),
    /// Needs no harness, so it can mend the setting that keeps one from being made.
    Bare(fn(&Arguments, &Dirs, &Path) -> Answer),
    Plugin(Arc<dyn Command>),
}

#[rustfmt::skip]
fn built_in() -> Vec<(&'static str, &'static str, &'static str, Needs, Handler)> {
    use Handler::{Bare, Quick, Slow};
    vec![
        ("help", "", "List commands, prompt templates and skills", Nothing, Quick(about::help)),
        ("about", "", "Show the version, the directories and what was loaded", Nothing, Quick(about::about)),
        ("session", "", "Show this session's file, model, size and cost", Reading, Quick(history::session)),
        ("history", "[N] [FILE.jsonl] [--brief]", "Show the conversation, or its last N exchanges", Reading, Slow(|call| Box::pin(history::history(call)))),
        ("sessions", "[ID] [--all] [--archived]", "List sessions, or switch to one", Nothing, Slow(|call| Box::pin(sessions::sessions(call)))),
        ("resume", "[ID]", "Go on with another session", Writing, Slow(|call| Box::pin(sessions::sessions(call)))),
        ("search", "[WORDS] [--all]", "Find the sessions in which something was said", Nothing, Slow(|call| Box::pin(sessions::search(call)))),
        ("import", "PATH", "Go on with a copy of a session file", Writing, Slow(|call| Box::pin(sessions::import(call)))),
        ("new", "", "Start a fresh session", Nothing, Quick(sessions::new)),
        ("name", "[NAME]", "Show or set this session's name", Writing, Quick(shelves::name)),
        ("rename", "ID [NAME]", "Set or clear any session's name", Nothing, Slow(|call| Box::pin(shelves::rename(call)))),
        ("archive", "[ID]", "Put a session away; without an id, this one", Writing, Quick(shelves::archive)),
        ("delete", "ID", "Move a session to the trash", Nothing, Quick(shelves::delete)),
        ("restore", "ID", "Bring a session back from the archive or the trash", Nothing, Quick(shelves::restore)),
        ("attach", "PATH", "Keep an image, for prompts to name as image #N", Writing, Slow(|call| Box::pin(call.harness.attach(call.arguments)))),
        ("compact", "[FOCUS]", "Summarise the older part of the context", Writing, Slow(|call| Box::pin(branches::compact(call)))),
        ("btw", "QUESTION", "Ask something that later prompts will not see", Writing, Slow(|call| Box::pin(branches::btw(call)))),
        ("tree", "[ID [FOCUS]] [--all] [--show] [--before] [--summarize]", "Look at every branch, or go on from any point", Writing, Slow(|call| Box::pin(tree::tree(call)))),
        ("label", "ID [LABEL]", "Set or clear the label of a point in the tree", Writing, Slow(|call| Box::pin(tree::label(call)))),
        ("fork", "[ID]", "Start a new session from an earlier prompt", Writing, Slow(|call| Box::pin(tree::fork(call)))),
        ("clone", "", "Go on in a copy of this branch", Writing, Slow(|call| Box::pin(tree::clone(call)))),
        ("model", "[NAME] [--next|--previous|--known] [--save]", "List the models, or switch to one", Writing, Slow(|call| Box::pin(models::model(call)))),
        ("thinking", "[LEVEL] [--next] [--save]", "Show or set how hard the model thinks", Writing, Slow(|call| Box::pin(models::thinking(call)))),
        ("scoped-models", "[PATTERN...] [--all] [--save]", "Show or set the models to cycle through", Nothing, Slow(|call| Box::pin(models::scope(call)))),
        ("config", "[KEY]", "Show the settings in force, and where each comes from", Nothing, Quick(settings::config)),
        ("set", "KEY VALUE [--local]", "Save a setting; with --local, for this project", Nothing, Bare(settings::set)),
        ("unset", "KEY [--local]", "Remove a saved setting", Nothing, Bare(settings::unset)),
        ("trust", "[--revoke]", "Let this project's own settings, skills and prompts load", Nothing, Quick(settings::trust)),
        ("reload", "", "Read settings, instructions, skills, keys and themes again", Nothing, Quick(settings::reload)),
        ("changelog", "", "Show what changed in each release", Nothing, Quick(about::changelog)),
    ]
}

#[derive(Clone)]
pub struct Commands(Vec<(CommandSpec, Handler)>, Option<Arc<dyn Command>>);

impl Default for Commands {
    fn default() -> Self {
        let entry = |(name, usage, summary, needs, handler)| (CommandSpec { name, usage, summary, needs }, handler);
        Self(built_in().into_iter().map(entry).collect(), None)
    }
}

impl Commands {
    pub fn add(&mut self, command: Arc<dyn Command>) {
        self.0.extend(command.specs().iter().map(|spec| (*spec, Handler::Plugin(command.clone()))));
    }

    pub fn specs(&self) -> impl Iterator<Item = &CommandSpec> {
        let late = self.1.as_ref().map_or(&[][..], |command| command.specs());
        let is_left = move |spec: &&CommandSpec| late.iter().all(|late| late.name != spec.name);
        self.0.iter().map(|(spec, _)| spec).filter(is_left).chain(late)
    }

    /// For one whose specs change as it goes. They take the place of any others with their names.
    pub fn add_late(&mut self, command: Arc<dyn Command>) {
        self.1 = Some(command);
    }

    pub fn is_late(&self, word: &str) -> bool {
        self.1.as_ref().is_some_and(|command| CommandSpec::find(command.specs(), word).is_some())
    }

    /// The command that a word such as `/help` names.
    pub fn find(&self, word: &str) -> Option<&CommandSpec> {
        CommandSpec::find(self.specs(), word)
    }

    /// `None` if the command needs a harness.
    pub fn run_without_settings(&self, name: &str, arguments: &Arguments, dirs: &Dirs, cwd: &Path) -> Option<Answer> {
        match self.0.iter().find(|(spec, _)| spec.name == name)? {
            (spec, Handler::Bare(run)) => Some(explained(spec, run(arguments, dirs, cwd))),
            _ => None,
        }
    }

    pub(crate) async fn run(
        &self,
        harness: &Harness,
        name: &str,
        arguments: &Arguments,
        cancel: &CancellationToken,
    ) -> Answer {
        let call = Call { harness, arguments, cancel };
        if let Some(late) = self.1.as_ref().filter(|late| late.specs().iter().any(|spec| spec.name == name)) {
            return late.run(name, &call, arguments).await;
        }
        let Some((spec, handler)) = self.0.iter().find(|(spec, _)| spec.name == name) else {
            return Err(CommandError::Usage(format!("there is no command /{name}; /help lists them")));
        };
        let answer = match handler {
            _ if spec.usage.is_empty() && !arguments.words.is_empty() => Err(CommandError::Arguments),
            Handler::Quick(run) => run(call),
            Handler::Slow(run) => run(call).await,
            Handler::Bare(run) => run(arguments, &harness.config.dirs, &harness.config.cwd).inspect(|_| {
                harness.reload.lock().get_or_insert(Reload::Settings);
            }),
            Handler::Plugin(command) => command.run(name, &call, arguments).await,
        };
        explained(spec, answer)
    }
}

fn explained(spec: &CommandSpec, answer: Answer) -> Answer {
    answer.map_err(|error| match error {
        CommandError::Arguments => CommandError::Usage(format!("usage: /{} {}", spec.name, spec.usage)),
        error => error,
    })
}

/// Does slow work off the thread that runs the loop.
async fn apart<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, CommandError> {
    tokio::task::spawn_blocking(work).await.map_err(CommandError::failed)
}

/// Reads the session as it is now, however long it is, while a run may go on.
async fn read<T: Send + 'static>(
    harness: &Harness,
    work: impl FnOnce(Reader) -> Result<T, SessionError> + Send + 'static,
) -> Result<T, CommandError> {
    let reader = harness.conversation.session().reader()?;
    Ok(apart(|| work(reader)).await??)
}
