//! Specs from inside a conversation: `/spec`, and the draft that an attempt to write leads to.

use std::sync::Arc;

use qed_agent::{
    Arguments, Body, CancellationToken, Command, CommandError, CommandSpec, Conversation, Event, Hook, Host, Needs,
    Outcome, Report, Run, Status, Stop, async_trait,
};
use qed_config::Config;
use qed_llm::{Llm, Message, Part};
use qed_spec::Unsigned;
use qed_usage::Accounts;

use super::grammar::{Verb, wished};
use super::sitting::{Sitting, notes};
use crate::cli::{Flags, Profile};
use crate::families::Call;
use crate::front::{Console, EXIT_CODE};
use crate::missions::Desk;
use crate::setup::Safety;

const USAGE: &str = "[TEXT|approve|status|review|accept|discard|abandon|resume|agents|gate|memory|distill]";
const MAX_SAID_BYTES: usize = 12_000;

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec {
        name: "spec",
        usage: USAGE,
        summary: "Have a spec drafted, sign it, and review the work",
        needs: Needs::Nothing,
    },
    CommandSpec { name: "zense", usage: "[TEXT]", summary: "The same as /spec", needs: Needs::Nothing },
];

pub struct Specs {
    flags: Flags,
    config: Config,
    accounts: Arc<Accounts>,
    /// With `spec.required`.
    pub gate: Option<Arc<Unsigned>>,
}

impl Specs {
    pub fn new(flags: &Flags, config: &Config, safety: &Safety, accounts: &Arc<Accounts>) -> Self {
        let gate = || Arc::new(Unsigned::new(notes(config), safety.sandbox.clone(), safety.secrets.clone()));
        Self {
            flags: flags.clone(),
            config: config.clone(),
            accounts: accounts.clone(),
            gate: config.settings.spec.required.then(gate),
        }
    }

    /// A new spec is for `llm`, and any other keeps its model. An address or a key belongs to the model in the flags.
    fn sitting(
        &self,
        conversation: &Conversation,
        cancel: &CancellationToken,
        llm: Option<Llm>,
    ) -> Result<Sitting, CommandError> {
        let (mut flags, mut profile) =
            (self.flags.clone(), self.flags.matches.as_deref().map(Profile::of).unwrap_or_default());
        if flags.model.base_url.is_none() && flags.model.api_key.is_none() {
            match llm.as_ref().map(|llm| llm.model().reference()) {
                Some(model) => {
                    profile
                        .model
                        .retain(|flag| !["--model=", "--provider=", "--models="].iter().any(|it| flag.starts_with(it)));
                    profile.model.push(format!("--model={model}"));
                    (flags.model.provider, flags.model.model, flags.model.models) = (None, Some(model), Vec::new());
                }
                None => profile.model.clear(),
            }
        }
        // The screen has the terminal.
        let mut console = Console::new(&flags);
        console.quiet = true;
        let (dirs, cwd) = (self.config.dirs.clone(), self.config.cwd.clone());
        Ok(Sitting {
            desk: Desk::open(Call { flags, profile, console, dirs, cwd, matches: Default::default() })?,
            config: self.config.clone(),
            person: conversation.person.clone(),
            events: conversation.events.clone(),
            cancel: cancel.clone(),
            accounts: Some(self.accounts.clone()),
            said: llm.map(|_| said(conversation)).unwrap_or_default(),
            command: "/spec",
        })
    }
}

#[async_trait]
impl Command for Specs {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let verb = Verb::parse(&arguments.text())?;
        let llm =
            if matches!(verb, Verb::Draft(_) | Verb::Distill { .. }) { Some(host.llm(None).await?) } else { None };
        let (mut report, status) = self.sitting(host.conversation(), host.cancel(), llm)?.obey(verb).await?;
        if let Some(fields) = report.data.as_object_mut().filter(|_| status != Status::Success) {
            fields.insert(EXIT_CODE.into(), status.exit_code().into());
        }
        Ok(report)
    }
}

#[async_trait]
impl Hook for Specs {
    async fn after_run(&self, run: &Run<'_>, outcome: &mut Outcome) {
        if !self.gate.as_ref().is_some_and(|gate| gate.take_wish()) || run.cancel.is_cancelled() {
            return;
        }
        let prompt = run.conversation.session().context().iter().rev().find_map(|item| match &*item.message {
            Message::User(user) => Some(Part::join(&user.content)),
            _ => None,
        });
        let spec = async {
            let sitting = self.sitting(run.conversation, &run.cancel, Some(run.llm()))?;
            sitting.begin(wished(prompt.unwrap_or_default(), &self.flags)?).await
        };
        match spec.await {
            Ok((Report { body, .. }, status)) => {
                if let Body::Text(message) = body {
                    run.emit(Event::Notice { message }).await;
                }
                (outcome.status, outcome.error) =
                    (status, (status != Status::Success).then(|| "the spec is not finished".into()));
            }
            Err(CommandError::Stopped(stop)) => outcome.stop(stop),
            Err(error) => outcome.stop(Stop::error(error)),
        }
    }
}

fn said(conversation: &Conversation) -> String {
    let session = conversation.session();
    let lines = session.context().iter().filter_map(|item| match &*item.message {
        Message::User(user) => Some(("Person", Part::join(&user.content))),
        message => Some(("Agent", message.as_assistant()?.text())),
    });
    let all: String =
        lines.filter(|(_, text)| !text.trim().is_empty()).map(|(who, text)| format!("{who}: {text}\n\n")).collect();
    all[all.ceil_char_boundary(all.len().saturating_sub(MAX_SAID_BYTES))..].to_owned()
}
