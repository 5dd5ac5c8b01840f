//! Commands that list sessions and move between them.

use std::path::PathBuf;

use qed_agent::{CommandError, Report};
use qed_llm::Thinking;
use qed_session::{EntryKind, Listed, Reader, Session, SessionError, Summary, headline};
use serde_json::json;

use super::shelves::is_own;
use super::{Answer, Call, apart};
use crate::{Harness, Reload};

const MAX_LISTED: usize = 50;
const FIRST_BATCH: usize = 60;
const LATER_BATCH: usize = 500;

pub async fn sessions(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let (sessions, cwd) = (&harness.sessions, harness.config.cwd.as_path());
    match arguments.words.as_slice() {
        [] if arguments.has("--archived") => Ok(session_table(&sessions.list_archived(usize::MAX))),
        [] if arguments.has("--all") => Ok(session_table(&sessions.list(None, usize::MAX))),
        [] => Ok(session_table(&sessions.list(Some(cwd), MAX_LISTED))),
        [id] => switch(harness, sessions.find(id, cwd)?).await,
        _ => Err(CommandError::Arguments),
    }
}

/// A screen asks for a batch at a time, with `--batch` and then `--batch=NEXT`.
pub async fn search(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let batch = arguments.flags.iter().find_map(|flag| flag.strip_prefix("--batch"));
    let next = batch.and_then(|batch| batch.strip_prefix('=')).map(str::to_owned);
    let count = batch.map_or(usize::MAX, |_| if next.is_some() { LATER_BATCH } else { FIRST_BATCH });
    let cwd = (!arguments.has("--all")).then(|| harness.config.cwd.clone());
    let (sessions, words) = (harness.sessions.clone(), arguments.text());
    apart(move || {
        let found = sessions.scan(cwd.as_deref(), &words, next.as_deref(), count);
        let row = |Listed { summary, excerpt, .. }: &Listed| {
            [summary.id.clone(), title(summary), headline(excerpt.as_deref().unwrap_or_default(), 80)]
        };
        Report::table(["id", "title", "found"], found.sessions.iter().map(row), json!(found))
    })
    .await
}

pub fn session_table(sessions: &[Summary]) -> Report {
    let zone = jiff::tz::TimeZone::system();
    let row = |session: &Summary| {
        [
            session.id.clone(),
            session.modified.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string(),
            title(session),
            session.cwd.display().to_string(),
        ]
    };
    Report::table(["id", "last used", "title", "directory"], sessions.iter().map(row), json!(sessions))
}

fn title(session: &Summary) -> String {
    headline(session.name.as_ref().unwrap_or(&session.first_prompt), 60)
}

/// A program can name the file that it follows, with `--parent=PATH`.
pub fn new(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let id = match arguments.flags.iter().find_map(|flag| flag.strip_prefix("--parent=")) {
        Some(parent) => {
            replace(harness, Session::create_after(parent.into(), directory(harness).as_deref(), &harness.config.cwd)?)
        }
        None => start_afresh(harness),
    }?;
    Ok(Report::text("The next prompt starts a fresh session", json!({"id": id})))
}

pub async fn import(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    if arguments.words.is_empty() {
        return Err(CommandError::Arguments);
    }
    harness.require_idle()?;
    let (sessions, cwd, dir) = (harness.sessions.clone(), harness.config.cwd.clone(), directory(harness));
    let source = qed_files::resolve(&cwd, arguments.text().trim_matches(['"', '\'']));
    if source.parent() == dir.as_deref() {
        return switch(harness, source).await;
    }
    let imported = apart(move || {
        let header = Reader::open(&source)?.header().clone();
        let home = if header.cwd.is_absolute() && header.cwd.is_dir() { &header.cwd } else { &cwd };
        match sessions.find(&header.id, &cwd) {
            Err(SessionError::NotFound(_)) if *home == header.cwd => Session::import(&source, dir.as_deref()),
            _ => Session::fork(&source, dir.as_deref(), home, None),
        }
    });
    enter(harness, imported.await??, "Imported as").await
}

async fn switch(harness: &Harness, mut path: PathBuf) -> Answer {
    harness.require_idle()?;
    if is_own(harness, &path) {
        let id = harness.conversation.session().id().to_owned();
        return Ok(Report::text(format!("Switched to session {id}"), json!({"id": id})));
    }
    while harness.sessions.is_archived(&path) {
        path = harness.sessions.restore(&path)?;
    }
    enter(harness, apart(|| Session::open(path)).await??, "Switched to").await
}

async fn enter(harness: &Harness, session: Session, verb: &str) -> Answer {
    let (id, cwd) = (session.id().to_owned(), session.cwd());
    if !cwd.is_dir() {
        harness.conversation.events.warn(format!("this session's directory, {}, is gone", cwd.display())).await;
    }
    harness.require_idle()?;
    *harness.conversation.session() = session;
    *harness.reload.lock() = Some(Reload::Session);
    Ok(Report::text(format!("{verb} session {id}"), json!({"id": id})))
}

pub(super) fn start_afresh(harness: &Harness) -> Result<String, CommandError> {
    replace(harness, Session::create(directory(harness).as_deref(), &harness.config.cwd, None)?)
}

/// Goes on in a session that was made from this one, with the same model. Returns its id.
pub(super) fn replace(harness: &Harness, mut made: Session) -> Result<String, CommandError> {
    harness.require_idle()?;
    let mut session = harness.conversation.session();
    InUse::of(&mut session).note(&mut made)?;
    *session = made;
    Ok(session.id().to_owned())
}

/// Where a new session is saved, unless this one is not saved either.
pub(super) fn directory(harness: &Harness) -> Option<PathBuf> {
    harness.conversation.session().path().map(|_| harness.sessions.dir_for(&harness.config.cwd))
}

/// The model and thinking level, which stay when the conversation moves.
pub(super) struct InUse(Option<(String, String)>, Option<Thinking>);

impl InUse {
    pub fn of(session: &mut Session) -> Self {
        Self(session.model(), session.thinking())
    }

    pub fn note(self, session: &mut Session) -> Result<(), SessionError> {
        let Self(model, thinking) = Self::of(session);
        if let Some((provider, model_id)) = self.0.filter(|used| model.as_ref() != Some(used)) {
            session.append(EntryKind::ModelChange { provider, model_id })?;
        }
        if let Some(thinking_level) = self.1.filter(|used| thinking != Some(*used)) {
            session.append(EntryKind::ThinkingLevelChange { thinking_level })?;
        }
        Ok(())
    }
}
