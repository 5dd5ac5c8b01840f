//! What a screen is told apart from events: what was loaded, the session so far, and how things stand.

use std::time::Duration;

use qed_config::Config;
use qed_exec::SandboxMode;
use qed_git::{Head, Repository};
use qed_harness::Harness;
use qed_link::{Loaded, ModelInUse, Status, Update};
use qed_llm::{Message, Spend};
use qed_session::{Bookmark, EntryKind, Reader, Session};
use qed_usage::Total;

use super::{Audience, Host};
use crate::cli::Flags;
use crate::setup::Wired;

/// Enough messages to fill a screen, and then as many as are read in a moment.
const FIRST_PAGE: usize = 40;
const LATER_PAGE: usize = 1000;
/// The least time between two readings of the ledger during a run.
const STATUS_PAUSE: Duration = Duration::from_millis(250);

impl Host<'_> {
    pub(super) async fn greet(&mut self, wired: &mut Wired) {
        self.tell(Update::Loaded(Box::new(loaded(self.flags, &wired.harness.config, Some(wired))))).await;
        for warning in std::mem::take(&mut wired.warnings) {
            self.warn(warning).await;
        }
    }

    /// For a screen that comes late.
    pub(super) async fn introduce(&mut self, wired: &Wired) {
        self.tell(Update::Loaded(Box::new(loaded(self.flags, &wired.harness.config, Some(wired))))).await;
        let update = self.session_update(&wired.harness.conversation.session());
        self.tell(update).await;
    }

    pub(super) async fn show_session(&mut self, session: &Session) {
        let update = self.session_update(session);
        self.tell(update).await;
    }

    /// Shows the session afresh if a command has moved to another one, or within it.
    pub(super) async fn follow_session(&mut self, wired: &Wired) {
        let update = {
            let session = wired.harness.conversation.session();
            (self.on_session)(&session);
            (self.shown != Some(place(&session))).then(|| self.session_update(&session))
        };
        if let Some(update) = update {
            self.tell(update).await;
        }
    }

    pub(super) async fn show_earlier(&self, end: &Bookmark, wired: &Wired) {
        let page = wired.harness.conversation.session().page(Some(end), LATER_PAGE);
        self.tell(page.map_or_else(warning, Update::Earlier)).await;
    }

    fn session_update(&mut self, session: &Session) -> Update {
        self.shown = Some(place(session));
        self.owes_receipt = self.audience == Audience::Screen && ends_in_receipt(session);
        session.page(None, FIRST_PAGE).map_or_else(warning, Update::Session)
    }
}

pub fn ends_in_receipt(session: &Session) -> bool {
    let reader = session.reader();
    let kinds = reader.iter().flat_map(Reader::backwards).flatten().map_while(|entry| Some(entry.ok()?.kind));
    let is_receipt =
        |kind| matches!(kind, EntryKind::Custom { custom_type, .. } if custom_type == qed_gate::RECEIPT_ENTRY);
    kinds.take_while(|kind| kind.message().is_none()).any(is_receipt)
}

fn warning(error: impl ToString) -> Update {
    Update::Event(qed_agent::Event::Warning { message: error.to_string() })
}

/// The session's id, and that of the last thing said in it.
pub fn place(session: &Session) -> (String, Option<String>) {
    let said = session.context().iter().rfind(|item| matches!(*item.message, Message::User(_) | Message::Assistant(_)));
    (session.id().to_owned(), said.map(|item| item.entry_id.clone()))
}

pub fn loaded(flags: &Flags, config: &Config, wired: Option<&Wired>) -> Loaded {
    let themes = config
        .theme_files(&[&flags.screen.theme[..], wired.map_or(&[], |it| &it.themes)].concat(), !flags.screen.no_themes);
    let loaded = Loaded { cwd: config.cwd.clone(), settings: config.settings.clone(), themes, ..Loaded::default() };
    let Some(Wired { harness, tools, sandbox, .. }) = wired else { return loaded };
    let sandbox = match sandbox.mode() {
        SandboxMode::Off => "off",
        SandboxMode::ReadOnly => "read-only",
        SandboxMode::Auto | SandboxMode::Workspace => "workspace",
    };
    let instructions = harness.resources.instructions.iter().map(|file| file.path.clone()).collect();
    Loaded { instructions, commands: harness.offered(), tools: tools.clone(), sandbox: sandbox.into(), ..loaded }
}

pub async fn status(Wired { harness, accounts, .. }: &Wired, is_busy: bool) -> Status {
    if is_busy {
        tokio::time::sleep(STATUS_PAUSE).await;
    }
    let (model, branch) = (model(harness).await, branch(harness).await);
    let context_tokens = harness.conversation.context_tokens();
    let mut session = harness.conversation.session();
    let mut usages = session.context().iter().rev().filter_map(|item| Some(item.message.as_assistant()?.usage));
    let last = usages
        .find(|usage| usage.prompt_tokens() > 0)
        .filter(|usage| usage.reports_cache_reads || usage.cache_read > 0);
    let unknown = Spend { unpriced_requests: 1, ..Spend::default() };
    let spend = |total: std::io::Result<Total>| total.map_or(unknown, |total| total.spend());
    let (current, subagents) = (accounts.ledger.session(&session))
        .map_or((unknown, Spend::default()), |(all, subagents)| (all.spend(), subagents.spend()));
    Status {
        session_id: session.id().to_owned(),
        session_name: session.name(),
        session_file: session.path().map(Into::into),
        branch,
        model,
        context_tokens,
        cached_percent: last.map(|usage| usage.cache_read * 100 / usage.prompt_tokens()),
        current,
        today: spend(accounts.ledger.today()),
        subagents,
    }
}

async fn model(harness: &Harness) -> Option<ModelInUse> {
    let (llm, thinking) = harness.model().await.ok()?;
    let model = llm.model();
    Some(ModelInUse {
        provider: model.provider.clone(),
        id: model.id.clone(),
        thinking: model.reasoning.then_some(thinking),
        context_window: model.context_window,
        sees_images: model.images,
    })
}

async fn branch(harness: &Harness) -> Option<String> {
    match Repository::discover(&harness.config.cwd)?.head().await.ok()? {
        Head::Branch(name) => Some(name),
        Head::Detached(commit) => Some(commit.chars().take(8).collect()),
    }
}
