//! Every plug-in, and the order of their hooks.

use std::sync::Arc;

use qed_agent::{CommandError, CommandSpec, Hook, Tool};
use qed_config::Config;
use qed_gate::{Gate, GateCommands};
use qed_goal::Goals;
use qed_guard::{Grants, Masking};
use qed_harness::{Commands, ToolsOnDemand};
use qed_llm::Meter;
use qed_undo::Undo;
use qed_vault::Vault;

use super::reaper::Reaper;
use super::{Safety, checks, registry};
use crate::cli::Flags;

pub const COMMANDS: [&[CommandSpec]; 8] = [
    qed_goal::COMMANDS,
    qed_gate::COMMANDS,
    qed_undo::COMMANDS,
    qed_guard::COMMANDS,
    qed_vault::COMMANDS,
    qed_login::COMMANDS,
    qed_usage::COMMANDS,
    qed_repair::COMMANDS,
];

pub struct Plugins {
    /// Off unless they are selected.
    pub tools: Vec<Arc<dyn Tool>>,
    pub on_demand: ToolsOnDemand,
    pub hooks: Vec<Arc<dyn Hook>>,
    pub commands: Commands,
    pub meter: Option<Arc<dyn Meter>>,
}

pub fn plugins(flags: &Flags, config: &Config, safety: &Safety) -> Result<Plugins, CommandError> {
    let mut plugins = Plugins {
        tools: Vec::new(),
        on_demand: Box::new(|_| Vec::new()),
        hooks: Vec::new(),
        commands: Commands::default(),
        meter: None,
    };
    plugins.meter = super::usage::plug_in(&mut plugins, flags, config)?;
    let (state, secrets) = (&config.dirs.state, &safety.secrets);
    let project = safety.workspace.as_ref().unwrap_or(&config.cwd);
    let (asked, standing) = checks::contracts(flags, config, safety)?;
    let goals = Arc::new(Goals::new(checks::terms(flags)));
    let undo = Arc::new(Undo::new(safety.snapshots.clone(), secrets.clone()));
    let grants = Grants::new(state, project, !flags.session.incognito);
    let vault = Arc::new(Vault::new(secrets.clone(), state, safety.workspace.clone(), qed_config::is_offline()));

    // Nothing sees a secret. The starting state is on record before a call changes it, and before policy relies on a
    // snapshot. A run ends in reverse: its processes go, then its traps, and only then is the tree final.
    plugins.hooks.extend::<[Arc<dyn Hook>; _]>([
        Arc::new(Masking(secrets.clone())),
        goals.clone(),
        Arc::new(Gate::new(checks::court(config, safety), asked, standing)),
        undo.clone(),
        Arc::new(safety.guard(config, grants.clone(), plugins.meter.clone())),
        Arc::new(Reaper::new(registry(state, secrets.clone()))),
    ]);

    let commands = &mut plugins.commands;
    commands.add(goals.clone());
    commands.add(Arc::new(GateCommands { state_dir: state.clone(), workspace: project.clone() }));
    commands.add(undo);
    commands.add(Arc::new(grants));
    commands.add(vault.clone());
    crate::auth::plug_in(commands, flags, config);

    plugins.tools.extend(goals.tools().into_iter().chain([vault as _]));
    let allowed = super::tools::not_ruled_out(goals.tools(), flags);
    plugins.on_demand = Box::new(move |session| {
        let wanted = Goals::wanted_tools(session);
        allowed.iter().filter(|tool| wanted.contains(&tool.name())).cloned().collect()
    });
    super::repair::plug_in(&mut plugins, flags, config);
    Ok(plugins)
}
