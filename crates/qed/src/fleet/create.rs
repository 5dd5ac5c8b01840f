//! Makes an agent: tries out its flags, and saves all that a later process needs to be the same agent.

use std::path::{Path, PathBuf};

use qed_agent::{CommandError, Events, Needs};
use qed_config::{Dirs, Trust};
use qed_files::os::Canonical;
use qed_fleet::{Agent, Draft, Environment, Fleet, FleetError, Launch};
use qed_git::Repository;

use super::NewAgent;
use crate::cli::{self, Flags, Profile};
use crate::front::Console;
use crate::session::{self, Chosen};
use crate::setup::{self, Extras, Parts};

pub async fn create(fleet: &Fleet, dirs: Dirs, new: NewAgent, console: Option<&Console>) -> Result<Agent, FleetError> {
    let (flags, profile) = cli::agent_flags(&new.flags).map_err(FleetError::Invalid)?;
    vet(&flags, new.worktree).map_err(|fault| FleetError::Invalid(fault.into()))?;
    let draft = fleet.draft(&new.name).await?;
    let made = fill(&draft, dirs, new, flags, profile, console).await;
    if made.is_err() {
        // The next agent to be made clears away what this cannot.
        let _ = draft.abandon().await;
    }
    made
}

fn vet(flags: &Flags, has_worktree: bool) -> Result<(), &'static str> {
    let io = &flags.io;
    Err(match () {
        () if io.mode.is_some() || io.print || io.output_format.is_some() || io.json => {
            "an agent has no output of its own, so --mode, --print, --output-format and --json do not go after `--`"
        }
        () if !flags.session.saves() => "an agent lives in its session, so --no-session and --incognito are refused",
        () if flags.model.api_key.is_some() => {
            "--api-key would have to be saved; put the key in the environment, or use `qed auth login`"
        }
        () if !flags.words.is_empty() || io.prompt_file.is_some() => {
            "only flags go after `--`; `qed fleet send` gives the agent a prompt"
        }
        () if io.export.is_some() || flags.model.list_models.is_some() => "--export and --list-models make no agent",
        () if flags.state_dir.is_some() => "--state-dir picks the fleet, and goes before `--`",
        () if has_worktree && selects_session(flags) && flags.session.fork.is_none() => {
            "a session of yours goes on in its own directory; with --worktree, use --fork"
        }
        () => return Ok(()),
    })
}

pub fn selects_session(Flags { session, .. }: &Flags) -> bool {
    let is_named = session.session.is_some() || session.session_id.is_some() || session.session_dir.is_some();
    is_named || session.fork.is_some() || session.latest || session.resume
}

async fn fill(
    draft: &Draft,
    dirs: Dirs,
    new: NewAgent,
    mut flags: Flags,
    profile: Profile,
    console: Option<&Console>,
) -> Result<Agent, FleetError> {
    let agent_dir = flags.agent_dir.take().or(new.agent_dir).unwrap_or(dirs.agent);
    let dirs = Dirs { agent: std::path::absolute(agent_dir)?, ..dirs };
    let mut origin = directory(&flags.cwd.take().or(new.cwd).unwrap_or_else(|| ".".into()))?;
    let mut saved = saved_flags(&flags, profile)?;
    if !selects_session(&flags) {
        let own = flags.session.session_dir.insert(draft.directory().join("sessions"));
        saved.push(format!("--session-dir={}", own.display()));
    }
    flags.agent_dir = Some(dirs.agent.clone());

    let mut config = setup::config(&flags, dirs.clone(), &origin)?;
    let mut repository = None;
    if new.worktree {
        let found =
            Repository::discover(&origin).filter(|it| qed_git::workspace(&origin).as_deref() == Some(it.root()));
        let found = found.ok_or_else(|| FleetError::Invalid("--worktree needs a git repository".into()))?;
        let made = draft.worktree(&found, &origin).await;
        config.cwd = made.map_err(|error| FleetError::Unavailable(format!("cannot make a worktree: {error}")))?;
        repository = Some(found.root().to_owned());
    }
    let Chosen { session, cwd } = session::choose(&flags, &config, Needs::Writing, None, console)?;
    if repository.is_none() {
        origin.clone_from(&cwd);
    }
    if config.cwd != origin {
        config = setup::config(&flags, dirs.clone(), &origin)?;
    }
    if let Some(console) = console.filter(|_| config.trust == Trust::Undecided) {
        config = setup::settle_trust(&flags, config, console)?;
    }
    config.cwd.clone_from(&cwd);

    let parts = Parts::unattended(config, session, Events::channel().0, Extras::default());
    let setup::Wired { harness, secrets, warnings, .. } = setup::wire(&flags, parts)?;
    console.inspect(|console| warnings.iter().for_each(|warning| console.warn(warning)));
    if let Some(flag) = saved.iter().find(|flag| secrets.mask(flag) != **flag || qed_secrets::has_url_password(flag)) {
        let name = flag.split('=').next().unwrap_or_default();
        return Err(FleetError::Invalid(format!(
            "{name} holds a secret, which would have to be saved; put that in the environment or a file"
        )));
    }
    // This notes the model in the session, where it stays whatever becomes of the default.
    let (llm, _) = harness.model().await?;
    let variables = flags.variables().map(|(name, value)| (name.into(), value.to_owned()));
    let mut environment = Environment::capture(variables, &secrets);
    environment.withhold(|value| llm.holds_credential(value));
    let file = {
        let mut session = harness.conversation.session();
        session.materialize().map_err(CommandError::from)?;
        session.path().map(Path::to_owned).unwrap_or_default()
    };
    // Its first process will want the session.
    drop(harness);
    draft.enlist(&Launch { agent_dir: dirs.agent, origin, repository, flags: saved, environment }, &cwd, &file)
}

/// They mean the same from any directory.
fn saved_flags(flags: &Flags, profile: Profile) -> std::io::Result<Vec<String>> {
    let (gate, here) = (&flags.gate, std::env::current_dir()?);
    let pinned = |flag: String| match flag.split_once('=') {
        Some((name @ ("--system-prompt" | "--append-system-prompt"), text)) if here.join(text).is_file() => {
            format!("{name}={}", here.join(text).display())
        }
        Some((name @ "--hidden-check", text)) if let Some(file) = text.strip_prefix('@') => {
            format!("{name}=@{}", qed_files::resolve(&here, file).display())
        }
        _ => flag,
    };
    let lists =
        [("check", &gate.check), ("hidden-check", &gate.hidden_check), ("scope", &gate.scope), ("unpin", &gate.unpin)];
    let checks =
        lists.into_iter().flat_map(|(name, values)| values.iter().map(move |value| format!("--{name}={value}")));
    let unattended = flags.io.non_interactive.then(|| "--non-interactive".to_owned());
    Ok(profile.model.into_iter().chain(profile.other).chain(checks).chain(unattended).map(pinned).collect())
}

fn directory(path: &Path) -> Result<PathBuf, FleetError> {
    let real = path.canonical().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| FleetError::Invalid(format!("{} is not a directory", path.display())))
}
