//! `/secrets`: what a person may do.

use async_trait::async_trait;
use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, Stop};
use qed_secrets::dotenv::is_variable_name;

use crate::Vault;
use crate::error::Error;
use crate::source::Source;
use crate::vault::{Caller, Done};

pub const COMMANDS: &[CommandSpec] = &[CommandSpec {
    name: "secrets",
    usage: "[ACTION] [PROFILE] [--overwrite]",
    summary: "Manage this project's secrets in Bitwarden",
    needs: Needs::Nothing,
}];

const USAGE: &str = "/secrets takes one of:
  status | list | discover | lock
  activate [PROFILE]
  add PROFILE VARIABLE...
  migrate PROFILE (VARIABLE | DOTENV_FILE | VARIABLE=FILE)... [--overwrite]
  bind PROFILE
  remove PROFILE";

#[async_trait]
impl Command for Vault {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let conversation = host.conversation();
        let caller = &Caller { cwd: &conversation.cwd, person: &conversation.person, is_model: false };
        let words: Vec<_> = arguments.words.iter().map(String::as_str).collect();
        let done = match words[..] {
            [] | ["status"] => self.status(caller).await,
            ["list"] => self.list(caller).await,
            ["discover"] => Ok(self.discover()),
            ["lock"] => self.lock().await,
            ["activate"] => self.activate(caller, None).await,
            ["activate", profile] => self.activate(caller, Some(profile)).await,
            ["add", profile, _, ..] => self.add(caller, profile, &words[2..]).await,
            ["migrate", profile, _, ..] => {
                let sources: Vec<_> = words[2..].iter().copied().map(source).collect();
                self.migrate(caller, profile, &sources, arguments.has("--overwrite")).await
            }
            ["bind", profile] => self.bind(caller, profile).await,
            ["remove", profile] => self.remove(caller, profile).await,
            _ => return Err(CommandError::Usage(USAGE.into())),
        };
        match done {
            Ok(Done { text, data }) => Ok(Report::text(text, data)),
            Err(Error::Failed(reason)) => Err(CommandError::failed(reason)),
            Err(error) => Err(Stop::needs_person(error).into()),
        }
    }
}

fn source(word: &str) -> Source {
    match word.split_once('=') {
        Some((name, path)) if is_variable_name(name) => Source::File { name: name.into(), path: path.into() },
        _ if is_variable_name(word) => Source::Environment { name: word.into() },
        _ => Source::DotenvFile { path: word.into(), names: Vec::new() },
    }
}
