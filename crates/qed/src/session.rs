//! Which session a command line means.

use std::path::{Path, PathBuf};

use qed_agent::{CommandError, Needs};
use qed_config::Config;
use qed_session::{EntryKind, Reader, Session, SessionError, Sessions, Terminals};

use crate::cli::Flags;
use crate::front::Console;

const MAX_OFFERED: usize = 20;

pub struct Chosen {
    pub session: Session,
    /// Where the work goes on.
    pub cwd: PathBuf,
}

pub fn sessions(flags: &Flags, config: &Config) -> Sessions {
    let from_environment = std::env::var("PI_CODING_AGENT_SESSION_DIR").ok().filter(|directory| !directory.is_empty());
    let directory = (flags.session.session_dir.clone())
        .or(from_environment.map(|directory| qed_files::resolve(&config.cwd, &directory)))
        .or(config.settings.session_dir.clone());
    Sessions::new(config.dirs.agent.join("sessions"), directory)
}

/// With no flag that names one, the session is the one that `terminal` has going, or else a new one. With no
/// `console`, picking one is left for later.
pub fn choose(
    flags: &Flags,
    config: &Config,
    needs: Needs,
    terminal: Option<&Terminals>,
    console: Option<&Console>,
) -> Result<Chosen, CommandError> {
    let (sessions, cwd, wanted) = (sessions(flags, config), config.cwd.as_path(), &flags.session);
    let saved = wanted.saves();
    let directory = saved.then(|| sessions.dir_for(cwd));
    let fresh = || Session::create(directory.as_deref(), cwd, wanted.session_id.clone());
    let open = |path: PathBuf| match needs {
        Needs::Writing if sessions.is_archived(&path) => Session::open(sessions.restore(&path)?),
        Needs::Writing => Session::open(path),
        Needs::Reading | Needs::Nothing => Session::view(path),
    };

    let mut session = if !saved || needs == Needs::Nothing || wanted.new {
        fresh()
    } else if let Some(source) = &wanted.fork {
        if let Some(id) = wanted.session_id.as_ref().filter(|id| sessions.with_id(id, cwd).is_some()) {
            return Err(CommandError::Usage(format!("a session with the id `{id}` is here already")));
        }
        Session::fork(
            &sessions.find(source, cwd).map_err(refusal)?,
            directory.as_deref(),
            cwd,
            wanted.session_id.clone(),
        )
    } else if let Some(name) = &wanted.session {
        let path = sessions.find(name, cwd).map_err(refusal)?;
        if path.exists() || needs != Needs::Writing { open(path) } else { Session::create_at(path, cwd) }
    } else if wanted.resume {
        console.map(|console| pick(&sessions, cwd, console)).transpose()?.map_or_else(fresh, open)
    } else if let Some(id) = &wanted.session_id {
        sessions.with_id(id, cwd).map_or_else(fresh, open)
    } else if wanted.latest {
        sessions.latest(cwd).map_or_else(fresh, open)
    } else {
        terminal.and_then(Terminals::current).map_or_else(fresh, open)
    }
    .map_err(refusal)?;

    if let Some(name) = &wanted.name {
        if needs != Needs::Writing {
            return Err(CommandError::Usage("--name does not go with this command; /name sets a name".into()));
        }
        session.append(EntryKind::SessionInfo { name: name.trim().to_owned() })?;
    }
    let moves = needs == Needs::Writing && (wanted.session.is_some() || wanted.resume);
    let cwd = if moves { session.cwd() } else { cwd }.to_owned();
    if !cwd.is_dir() {
        let (cwd, id) = (cwd.display(), session.id());
        return Err(CommandError::failed(format!(
            "this session's directory, {cwd}, is gone; --fork {id} goes on here"
        )));
    }
    Ok(Chosen { session, cwd })
}

/// The id of this directory's latest session, if that is not this terminal's and no flag has chosen between them.
pub fn passed_over(flags: &Flags, config: &Config, terminals: &Terminals) -> Option<String> {
    let wanted = &flags.session;
    let is_named = wanted.session.is_some() || wanted.session_id.is_some() || wanted.fork.is_some();
    if is_named || wanted.latest || wanted.resume {
        return None;
    }
    let id_of = |path: PathBuf| Some(Reader::open(&path).ok()?.header().id.clone());
    let latest = id_of(sessions(flags, config).latest(&config.cwd)?)?;
    (terminals.current().and_then(id_of).as_ref() != Some(&latest)).then_some(latest)
}

fn pick(sessions: &Sessions, cwd: &Path, console: &Console) -> Result<PathBuf, CommandError> {
    let mut offered = sessions.list(Some(cwd), MAX_OFFERED);
    if offered.is_empty() {
        offered = sessions.list(None, MAX_OFFERED);
    }
    if offered.is_empty() {
        return Err(CommandError::failed("there is no session to resume"));
    }
    let index = console.pick(&qed_harness::session_table(&offered), "Resume which session?").ok_or_else(|| {
        CommandError::Usage("no session was picked; `qed /sessions` lists them, and `qed resume ID` opens one".into())
    })?;
    Ok(offered.swap_remove(index).path)
}

fn refusal(error: SessionError) -> CommandError {
    match error {
        SessionError::NotFound { .. } | SessionError::Ambiguous { .. } | SessionError::BadId { .. } => {
            CommandError::Usage(error.to_string())
        }
        error => error.into(),
    }
}
