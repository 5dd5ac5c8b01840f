//! The one table of slash commands, for every front end.

mod about;
mod branches;
mod history;
mod sessions;
mod settings;

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use qed_agent::Needs::{Nothing, Reading, Writing};
use qed_agent::{
    Arguments, CancellationToken, Command, CommandError, CommandSpec, Conversation, Host, Needs, Report, async_trait,
};
use qed_config::Dirs;
use qed_llm::Llm;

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
fn built_in() -> [(&'static str, &'static str, &'static str, Needs, Handler); 17] {
    use Handler::{Bare, Quick, Slow};
    [
        ("help", "", "List commands, prompt templates and skills", Nothing, Quick(about::help)),
        ("about", "", "Show the version, the directories and what was loaded", Nothing, Quick(about::about)),
        ("session", "", "Show this session's file, model, size and cost", Reading, Quick(history::session)),
        ("history", "[N]", "Show the conversation, or its last N exchanges", Reading, Quick(history::history)),
        ("sessions", "[ID] [--all] [--archived]", "List sessions, or switch to one", Nothing, Quick(sessions::sessions)),
        ("new", "", "Start a fresh session", Nothing, Quick(sessions::new)),
        ("name", "[NAME]", "Show or set this session's name", Writing, Quick(sessions::name)),
        ("archive", "", "Put this session away and start a fresh one", Writing, Quick(sessions::archive)),
        ("compact", "[FOCUS]", "Summarise the older part of the context", Writing, Slow(|call| Box::pin(branches::compact(call)))),
        ("btw", "QUESTION", "Ask something that later prompts will not see", Writing, Slow(|call| Box::pin(branches::btw(call)))),
        ("tree", "[ID] [--summarize]", "List the prompts of every branch, or go on from one", Writing, Slow(|call| Box::pin(branches::tree(call)))),
        ("config", "[KEY]", "Show the settings in force, and where each comes from", Nothing, Quick(settings::config)),
        ("set", "KEY VALUE [--local]", "Save a setting; with --local, for this project", Nothing, Bare(settings::set)),
        ("unset", "KEY [--local]", "Remove a saved setting", Nothing, Bare(settings::unset)),
        ("trust", "[--revoke]", "Let this project's own settings, skills and prompts load", Nothing, Quick(settings::trust)),
        ("reload", "", "Read settings, instructions, skills, keys and themes again", Nothing, Quick(settings::reload)),
        ("changelog", "", "Show what changed in each release", Nothing, Quick(about::changelog)),
    ]
}

#[derive(Clone)]
pub struct Commands(Vec<(CommandSpec, Handler)>);

impl Default for Commands {
    fn default() -> Self {
        let entry = |(name, usage, summary, needs, handler)| (CommandSpec { name, usage, summary, needs }, handler);
        Self(built_in().map(entry).into())
    }
}

impl Commands {
    pub fn add(&mut self, command: Arc<dyn Command>) {
        self.0.extend(command.specs().iter().map(|spec| (*spec, Handler::Plugin(command.clone()))));
    }

    pub fn specs(&self) -> impl Iterator<Item = &CommandSpec> {
        self.0.iter().map(|(spec, _)| spec)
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
        let Some((spec, handler)) = self.0.iter().find(|(spec, _)| spec.name == name) else {
            return Err(CommandError::Usage(format!("there is no command /{name}; /help lists them")));
        };
        let call = Call { harness, arguments, cancel };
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
