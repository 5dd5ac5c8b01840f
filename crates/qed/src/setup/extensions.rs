//! Wires up pi's extensions. With none, there is nothing here but a look into their folders.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use qed_agent::{CancellationToken, CommandError, Events, Hook, Outcome, Person, Tool, ToolSource};
use qed_config::{Config, Dirs, Package, PackageSource, Resources, Trust, select_tools};
use qed_exec::SandboxMode;
use qed_ext::{Context, Extensions, Launch, Mode};
use qed_guard::Masking;
use qed_harness::{Commands, Overseer};
use qed_llm::{JsonObject, Part};
use qed_secrets::Secrets;
use qed_session::Session;

use super::tools::{Bans, canonical, not_ruled_out};
use super::{Extras, Parts, Wired, resource_flags, safety};
use crate::cli::{self, Flags};

/// Tools of qed's that an extension may turn on, since they only read.
const SPARE: [&str; 3] = ["grep", "find", "ls"];

/// The entry files of the extensions to load, in order, and warnings.
pub fn entry_files(flags: &Flags, config: &Config) -> Result<(Vec<PathBuf>, Vec<String>), CommandError> {
    let is_empty = |it: &&Package| matches!(it.source, PackageSource::Path(_)) && it.is_empty();
    if let Some(empty) = config.named_packages.iter().find(is_empty) {
        return Err(CommandError::Usage(format!("there is no extension at {}", empty.root.display())));
    }
    Ok(config.extension_files(!flags.tools.no_extensions))
}

/// Whether there could be an extension to take a flag that qed does not know.
pub fn has_extensions(flags: &Flags) -> bool {
    let found = || {
        let dirs = Dirs::locate(flags.agent_dir.clone(), flags.state_dir.clone()).ok()?;
        let config = super::config(flags, dirs, &flags.cwd.clone().or_else(|| std::env::current_dir().ok())?).ok()?;
        let is_to_come = config.named_packages.iter().chain(&config.packages()).any(|package| !package.is_installed());
        Some(is_to_come || !entry_files(flags, &config).ok()?.0.is_empty())
    };
    found().unwrap_or_default()
}

/// Those of `earlier` go on if they are the same and still there.
pub fn find(
    flags: &Flags,
    config: &Config,
    has_screen: bool,
    earlier: Option<&Wired>,
    warnings: &mut Vec<String>,
) -> Result<Option<Arc<Extensions>>, CommandError> {
    let (files, more) = entry_files(flags, config)?;
    warnings.extend(more);
    if files.is_empty() {
        return Ok(None);
    }
    let mode = match flags.io.mode {
        _ if has_screen => Mode::Tui,
        Some(cli::Mode::Rpc | cli::Mode::Acp) => Mode::Rpc,
        Some(cli::Mode::Json) => Mode::Json,
        Some(cli::Mode::Text) | None => Mode::Print,
    };
    let launch = Launch { files, cwd: config.cwd.clone(), mode, flags: flags.extension_flags.clone() };
    let kept = earlier.and_then(|earlier| earlier.extensions.clone()).filter(|it| it.launch == launch && it.is_alive());
    Ok(Some(kept.unwrap_or_else(|| Extensions::new(launch, earlier.is_some()))))
}

/// Loads the extensions, if there are any, for one question and no session.
async fn consult<T>(
    flags: &Flags,
    config: &Config,
    (events, person, has_screen): (Events, Person, bool),
    ask: impl AsyncFnOnce(&Extensions) -> T,
) -> Result<Option<T>, CommandError> {
    if entry_files(flags, config)?.0.is_empty() {
        return Ok(None);
    }
    let (session, extras) = (Session::create(None, &config.cwd, None)?, Extras { has_screen, ..Extras::default() });
    let config = config.clone();
    let parts = Parts { config, session, keep_shell_state: false, events, person, extras, earlier: None };
    let wired = super::wire(flags, parts)?;
    let Some(extensions) = &wired.extensions else { return Ok(None) };
    let answer = ask(extensions).await;
    wired.close("quit").await;
    Ok(Some(answer))
}

/// Lets the user's own extensions decide on a project that nobody has decided on. `front` also says if it is a screen.
pub async fn judge_trust(flags: &Flags, config: Config, front: (Events, Person, bool)) -> Result<Config, CommandError> {
    if config.trust != Trust::Undecided {
        return Ok(config);
    }
    match Box::pin(consult(flags, &config, front, Extensions::judge_trust)).await?.flatten() {
        None => Ok(config),
        Some((trusted, true)) => super::save_trust(flags, config, trusted),
        Some((trusted, false)) => {
            let mut flags = flags.clone();
            (flags.context.approve, flags.context.no_approve) = (trusted, !trusted);
            super::config(&flags, config.dirs, &config.cwd)
        }
    }
}

/// Those that extensions register as they load.
pub async fn providers(flags: &Flags, config: &Config, events: Events) -> Result<JsonObject, CommandError> {
    let ask = async |extensions: &Extensions| {
        extensions.arrive().await;
        (extensions.providers(), extensions.fault())
    };
    let (providers, fault) =
        consult(flags, config, (events.clone(), Person::default(), false), ask).await?.unwrap_or_default();
    if let Some(fault) = fault {
        events.warn(fault).await;
    }
    Ok(providers)
}

pub fn watching(events: &Events, extensions: Option<&Arc<Extensions>>) -> Events {
    events.watched_by(extensions.map(|extensions| Arc::downgrade(extensions) as Weak<_>))
}

/// Their hooks come first, so that policy judges a call as they leave it, and what they put in a result is masked.
pub fn plug_in(
    extensions: &Arc<Extensions>,
    secrets: &Secrets,
    hooks: &mut Vec<Arc<dyn Hook>>,
    policy: &mut Vec<Arc<dyn Hook>>,
    sources: &mut Vec<Arc<dyn ToolSource>>,
) {
    hooks.insert(0, extensions.clone());
    policy.splice(..0, [extensions.clone() as _, Arc::new(Masking(secrets.clone())) as _]);
    sources.push(extensions.clone());
}

/// `tools` are all of qed's own.
pub fn attach(wired: &mut Wired, flags: &Flags, tools: Vec<Arc<dyn Tool>>) {
    let Wired { harness, extensions: Some(extensions), tools: switches, secrets, sandbox, accounts, mcp, .. } = wired
    else {
        return;
    };
    let (config, settings) = (&harness.config, &harness.config.settings);
    let is_on = |tool: &Arc<dyn Tool>| switches.iter().any(|(name, is_on)| *is_on && name == tool.name());
    let (on, mut spare): (Vec<_>, Vec<_>) = tools.into_iter().partition(is_on);
    spare.retain(|tool| SPARE.contains(&tool.name()));
    let spare = not_ruled_out(spare, flags, config).into_iter().map(|tool| (tool, false));
    extensions.attach(Context {
        conversation: harness.conversation.clone(),
        config: config.clone(),
        shaper: Arc::new(super::mcp::shaper(config, secrets, &harness.store)),
        meter: accounts.clone(),
        mcp: super::mcp::is_on(flags, config).then(|| mcp.clone()),
        tools: on.into_iter().map(|tool| (tool, true)).chain(spare).collect(),
        choice: Box::new(choice(flags, config)),
        is_read_only: sandbox.mode() == SandboxMode::ReadOnly,
        reserved: Commands::default().specs().map(|spec| spec.name).collect(),
        scope: if flags.model.models.is_empty() { &settings.enabled_models } else { &flags.model.models }.clone(),
        describe: |model| serde_json::json!(crate::host::Listed::from(model)),
    });
    harness.commands.add_late(extensions.clone());
    harness.oversee(extensions.clone());
}

/// As in pi, a list in `--tools` leaves out the extensions' tools that it does not name.
fn choice(flags: &Flags, config: &Config) -> impl Fn(&str) -> Option<bool> + use<> {
    let list = canonical(flags.tools.tools.as_deref().unwrap_or_default());
    let is_whole = flags.tools.tools.is_some() && list.iter().all(|entry| !entry.starts_with(['+', '-']))
        || flags.tools.no_tools && !flags.tools.no_builtin_tools;
    let bans = Bans::new(flags, config).of_names();
    move |name| {
        let is_left = |inherited: &[&str]| !select_tools(&[name], inherited, &list).tools.is_empty();
        match (bans.among(&[name]).is_empty(), is_left(&[])) {
            (true, true) => Some(true),
            (true, false) if !is_whole && (list.is_empty() || is_left(&[name])) => None,
            _ => Some(false),
        }
    }
}

impl Wired {
    /// Starts the extensions, if there are any, and loads the resources that they bring. A prompt would start them
    /// too, but without those.
    pub async fn start(&mut self, flags: &Flags) -> Result<(), CommandError> {
        let Some(extensions) = &self.extensions else { return Ok(()) };
        let found = extensions.start(&self.harness).await?;
        self.themes = found.themes;
        if !(found.skills.is_empty() && found.templates.is_empty()) {
            let mut named = resource_flags(flags);
            named.skills.extend(found.skills);
            named.templates.extend(found.templates);
            let mut resources = Resources::load(&self.harness.config, &named);
            safety::screen(&mut resources);
            let is_new = |warning: &&String| !self.harness.resources.warnings.contains(warning);
            self.warnings.extend(resources.warnings.iter().filter(is_new).cloned());
            self.harness.resources = resources;
        }
        Ok(())
    }

    /// Works on the only prompt that there will be.
    pub async fn prompt_once(&self, text: String, cancel: &CancellationToken) -> Result<Outcome, CommandError> {
        let outcome = self.harness.prompt(vec![Part::text(text)], cancel).await;
        self.close("quit").await;
        outcome
    }

    /// Ends the extensions' session. `reason` is `quit` or `reload`.
    pub async fn close(&self, reason: &str) {
        if let Some(extensions) = &self.extensions {
            extensions.close(&self.harness, reason).await;
        }
    }
}
