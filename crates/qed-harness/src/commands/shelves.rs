//! Commands that name a session, put it away or bring it back. None touches one that another process has open.

use std::path::{Path, PathBuf};

use qed_agent::{CommandError, Event, Report};
use qed_session::{EntryKind, SessionError, Sessions, SubagentFolders, headline};
use serde_json::json;

use super::sessions::start_afresh;
use super::{Answer, Call, apart};
use crate::Harness;

pub fn name(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    if !arguments.words.is_empty() {
        name_own(harness, headline(&arguments.text(), usize::MAX))?;
    }
    let name = harness.conversation.session().name();
    Ok(Report::text(name.as_deref().unwrap_or("This session has no name"), json!({"name": name})))
}

pub async fn rename(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let (id, words) = arguments.words.split_first().ok_or(CommandError::Arguments)?;
    let (path, name) = (harness.sessions.find(id, &harness.config.cwd)?, headline(&words.join(" "), usize::MAX));
    let text = if name.is_empty() { "It has no name now".into() } else { format!("Renamed to “{name}”") };
    let data = json!({"path": path.to_string_lossy(), "name": Some(&name).filter(|name| !name.is_empty())});
    if is_own(harness, &path) {
        name_own(harness, name)?;
    } else {
        let sessions = harness.sessions.clone();
        apart(move || sessions.rename(&path, &name)).await?.map_err(refusal)?;
    }
    Ok(Report::text(text, data))
}

pub fn archive(call @ Call { harness, arguments, .. }: Call<'_>) -> Answer {
    if !arguments.words.is_empty() {
        return shelve(
            call,
            Sessions::find,
            Sessions::archive,
            |_, _| Ok(()),
            "Archived. `/restore ID` brings it back",
        );
    }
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

pub fn delete(call: Call<'_>) -> Answer {
    shelve(
        call,
        Sessions::find,
        Sessions::delete,
        SubagentFolders::delete,
        "Deleted. For 30 days, `/restore ID` brings it back",
    )
}

pub fn restore(call: Call<'_>) -> Answer {
    let find = |sessions: &Sessions, id: &str, cwd: &Path| match sessions.find(id, cwd) {
        Err(SessionError::NotFound(_)) => sessions.find_deleted(id, cwd),
        found => found,
    };
    shelve(call, find, Sessions::restore, SubagentFolders::restore, "Restored")
}

fn shelve(
    Call { harness, arguments, .. }: Call<'_>,
    find: fn(&Sessions, &str, &Path) -> Result<PathBuf, SessionError>,
    relocate: fn(&Sessions, &Path) -> Result<PathBuf, SessionError>,
    take_along: fn(&SubagentFolders, &Path) -> Result<(), SessionError>,
    text: &str,
) -> Answer {
    let [id] = arguments.words.as_slice() else { return Err(CommandError::Arguments) };
    let path = find(&harness.sessions, id, &harness.config.cwd)?;
    if is_own(harness, &path) {
        return Err(CommandError::failed("that session is in use here; leave it first, as with /new"));
    }
    let _held = harness.sessions.hold(&path).map_err(refusal)?;
    let path = relocate(&harness.sessions, &path)?;
    take_along(&SubagentFolders::new(&harness.config.dirs.state), &path)?;
    let data = json!({"path": path.to_string_lossy(), "archived": harness.sessions.is_archived(&path)});
    Ok(Report::text(text.replace("ID", id), data))
}

pub(super) fn is_own(harness: &Harness, path: &Path) -> bool {
    let own = harness.conversation.session().path().and_then(|own| own.canonicalize().ok());
    own.is_some() && own == path.canonicalize().ok()
}

fn name_own(harness: &Harness, name: String) -> Result<(), SessionError> {
    let mut session = harness.conversation.session();
    session.append(EntryKind::SessionInfo { name })?;
    session.materialize()?;
    harness.conversation.events.offer(Event::SessionInfoChanged { name: session.name() });
    Ok(())
}

fn refusal(error: SessionError) -> CommandError {
    match error {
        SessionError::InUse(_) => CommandError::failed("that session is in use by another qed"),
        error => error.into(),
    }
}
