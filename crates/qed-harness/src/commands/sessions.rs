//! Commands that list sessions and move between them.

use qed_agent::{CommandError, Event, Report};
use qed_session::{EntryKind, Session, Summary};
use serde_json::json;

use super::{Answer, Call};
use crate::excerpt::headline;
use crate::{Harness, Reload};

const MAX_LISTED: usize = 50;

pub fn sessions(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let (sessions, cwd) = (&harness.sessions, harness.config.cwd.as_path());
    match arguments.words.as_slice() {
        [] if arguments.has("--archived") => Ok(session_table(&sessions.list_archived(usize::MAX))),
        [] if arguments.has("--all") => Ok(session_table(&sessions.list(None, usize::MAX))),
        [] => Ok(session_table(&sessions.list(Some(cwd), MAX_LISTED))),
        [id] => {
            harness.require_idle()?;
            let mut path = sessions.find(id, cwd)?;
            if sessions.is_archived(&path) {
                path = sessions.restore(&path)?;
            }
            let mut session = harness.conversation.session();
            if session.path() != Some(&path) {
                *session = Session::open(&path)?;
                *harness.reload.lock() = Some(Reload::Session);
            }
            Ok(Report::text(format!("Switched to session {}", session.id()), json!({"id": session.id()})))
        }
        _ => Err(CommandError::Arguments),
    }
}

pub fn session_table(sessions: &[Summary]) -> Report {
    let zone = jiff::tz::TimeZone::system();
    let row = |session: &Summary| {
        let title = session.name.as_ref().unwrap_or(&session.first_prompt);
        [
            session.id.clone(),
            session.modified.to_zoned_datetime(zone.clone()).strftime("%F %R").to_string(),
            headline(title, 60),
            session.cwd.display().to_string(),
        ]
    };
    Report::table(["id", "last used", "title", "directory"], sessions.iter().map(row), json!(sessions))
}

pub fn new(Call { harness, .. }: Call<'_>) -> Answer {
    let id = start_afresh(harness)?;
    Ok(Report::text("The next prompt starts a fresh session", json!({"id": id})))
}

pub fn name(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let mut session = harness.conversation.session();
    if !arguments.words.is_empty() {
        let name = headline(&arguments.text(), usize::MAX);
        session.append(EntryKind::SessionInfo { name: name.clone() })?;
        session.materialize()?;
        harness.conversation.events.offer(Event::SessionInfoChanged { name: Some(name) });
    }
    let name = session.name();
    Ok(Report::text(name.as_deref().unwrap_or("This session has no name"), json!({"name": name})))
}

pub fn archive(Call { harness, .. }: Call<'_>) -> Answer {
    harness.require_idle()?;
    let (id, path) = {
        let session = harness.conversation.session();
        (session.id().to_owned(), session.path().filter(|path| path.exists()).map(ToOwned::to_owned))
    };
    let path =
        harness.sessions.archive(&path.ok_or_else(|| CommandError::failed("there is no session to archive"))?)?;
    start_afresh(harness)?;
    let text = format!("Archived. `/sessions {id}` brings it back");
    Ok(Report::text(text, json!({"id": id, "path": path.to_string_lossy()})))
}

fn start_afresh(harness: &Harness) -> Result<String, CommandError> {
    harness.require_idle()?;
    let cwd = &harness.config.cwd;
    let mut session = harness.conversation.session();
    let directory = session.path().map(|_| harness.sessions.dir_for(cwd));
    *session = Session::create(directory.as_deref(), cwd, None)?;
    Ok(session.id().to_owned())
}
