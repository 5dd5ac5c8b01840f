//! Wires up pi's extensions. With none, there is nothing here but a look into their folders.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use qed_agent::{CommandError, Events, Hook, Tool, ToolSource};
use qed_config::{Config, Dirs, Package, PackageSource, Resources, select_tools};
use qed_exec::SandboxMode;
use qed_ext::{Context, Extensions, Launch, Mode};
use qed_guard::Masking;
use qed_harness::Commands;
use qed_secrets::Secrets;

use super::tools::{Bans, canonical, not_ruled_out};
use super::{Wired, resource_flags, safety};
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
    let Wired { harness, extensions: Some(extensions), tools: switches, secrets, sandbox, .. } = wired else { return };
    let (config, settings) = (&harness.config, &harness.config.settings);
    let is_on = |tool: &Arc<dyn Tool>| switches.iter().any(|(name, is_on)| *is_on && name == tool.name());
    let (on, mut spare): (Vec<_>, Vec<_>) = tools.into_iter().partition(is_on);
    spare.retain(|tool| SPARE.contains(&tool.name()));
    let spare = not_ruled_out(spare, flags, config).into_iter().map(|tool| (tool, false));
    extensions.attach(Context {
        conversation: harness.conversation.clone(),
        config: config.clone(),
        shaper: Arc::new(super::mcp::shaper(config, secrets, &harness.store)),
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

    /// Ends the extensions' session. `reason` is `quit` or `reload`.
    pub async fn close(&self, reason: &str) {
        if let Some(extensions) = &self.extensions {
            extensions.close(&self.harness, reason).await;
        }
    }
}
