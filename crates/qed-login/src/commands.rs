//! `/login`, `/logout`, `/setup` and `/llama`.

use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, Stop};
use qed_config::Dirs;

use crate::{Desk, Method};

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec {
        name: "login",
        usage: "[PROVIDER] [--key|--no-browser]",
        summary: "Sign in to a provider, or save its API key",
        needs: Needs::Nothing,
    },
    CommandSpec { name: "logout", usage: "[PROVIDER]", summary: "Remove a stored login or key", needs: Needs::Nothing },
    CommandSpec {
        name: "setup",
        usage: "[provider|key|model|base_url] [VALUE]",
        summary: "Choose a provider, a key and a model",
        needs: Needs::Nothing,
    },
    CommandSpec {
        name: "llama",
        usage: "[load|unload|download MODEL]",
        summary: "List or manage the models of llama.cpp's router",
        needs: Needs::Nothing,
    },
];

pub struct Logins {
    pub dirs: Dirs,
    /// The `--set` flags.
    pub overrides: Vec<String>,
}

#[async_trait::async_trait]
impl Command for Logins {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let conversation = host.conversation();
        let (person, events) = (conversation.person.clone(), conversation.events.clone());
        let desk = Desk::open(self.dirs.clone(), &self.overrides, person, events)?;
        let words: Vec<_> = arguments.words.iter().map(String::as_str).collect();
        let method = match (arguments.has("--key"), arguments.has("--no-browser")) {
            (true, true) => return Err(CommandError::Arguments),
            (true, _) => Method::Key,
            (_, true) => Method::Account { opens_browser: false },
            _ => Method::Ask,
        };
        let work = async {
            match (name, words.as_slice()) {
                ("login", [] | [_]) => desk.login(words.first().copied(), method).await,
                ("logout", [] | [_]) => desk.logout(words.first().copied()).await,
                ("setup", [] | [_] | [_, _]) => desk.setup(words.first().copied(), words.get(1).copied()).await,
                ("llama", words) => desk.llama(words).await,
                _ => Err(CommandError::Arguments),
            }
        };
        let report = host.cancel().run_until_cancelled(work).await;
        // Also after a failure: an earlier step may have saved something.
        host.reconnect().await;
        report.ok_or_else(Stop::cancelled)?
    }
}
