//! Every plug-in, and the order of their hooks.

use std::sync::Arc;

use qed_agent::{CommandError, CommandSpec, Hook, Tool, ToolSource};
use qed_config::Config;
use qed_gate::{Gate, GateCommands};
use qed_goal::Goals;
use qed_guard::{Grants, Masking};
use qed_harness::{Commands, ToolsOnDemand};
use qed_undo::Undo;
use qed_usage::{Accounts, CacheWatch, ContextAudit};
use qed_vault::Vault;

use super::reaper::Reaper;
use super::{Safety, checks, registry};
use crate::cli::Flags;

pub const COMMANDS: &[&[CommandSpec]] = &[
    qed_goal::COMMANDS,
    qed_gate::COMMANDS,
    crate::spec::COMMANDS,
    crate::missions::COMMANDS,
    crate::fleet::COMMANDS,
    qed_undo::COMMANDS,
    qed_guard::COMMANDS,
    qed_vault::COMMANDS,
    qed_login::COMMANDS,
    qed_usage::COMMANDS,
    qed_repair::COMMANDS,
    qed_html::COMMANDS,
    qed_mcp::COMMANDS,
    crate::share::COMMANDS,
    crate::upkeep::COMMANDS,
];

pub struct Plugins {
    /// Off unless they are selected.
    pub tools: Vec<Arc<dyn Tool>>,
    pub on_demand: ToolsOnDemand,
    pub sources: Vec<Arc<dyn ToolSource>>,
    pub hooks: Vec<Arc<dyn Hook>>,
    pub commands: Commands,
}

pub fn plugins(
    flags: &Flags,
    config: &Config,
    safety: &Safety,
    accounts: &Arc<Accounts>,
    vault: &Arc<Vault>,
    past: qed_gate::Past,
) -> Result<Plugins, CommandError> {
    let (state, secrets) = (&config.dirs.state, &safety.secrets);
    let project = safety.workspace.as_ref().unwrap_or(&config.cwd);
    let (asked, standing) = checks::contracts(flags, config, safety)?;
    let goals = Arc::new(Goals::new(checks::terms(flags)));
    let undo = Arc::new(Undo::new(safety.snapshots.clone(), secrets.clone()));
    let grants = Grants::new(state, project, !flags.session.incognito);

    // Nothing sees a secret. The starting state is on record before a call changes it, and before policy relies on a
    // snapshot. A run ends in reverse: its processes go, then its traps, and only then is the tree final.
    let hooks: Vec<Arc<dyn Hook>> = vec![
        accounts.clone(),
        Arc::new(CacheWatch::new(config.settings.notices.cache_misses)),
        Arc::new(Masking(secrets.clone())),
        goals.clone(),
        Arc::new(Gate::new(checks::court(config, safety), asked, standing).after(past)),
        undo.clone(),
        Arc::new(safety.guard(config, grants.clone(), Some(accounts.clone()))),
        Arc::new(Reaper::new(registry(state, secrets.clone()))),
    ];

    let mut commands = Commands::default();
    commands.add(accounts.clone());
    commands.add(Arc::new(ContextAudit));
    commands.add(goals.clone());
    commands.add(Arc::new(GateCommands { state_dir: state.clone(), workspace: project.clone() }));
    commands.add(Arc::new(crate::missions::MissionCommand { state_dir: state.clone() }));
    commands.add(Arc::new(crate::fleet::FleetCommand { state_dir: state.clone() }));
    commands.add(undo);
    commands.add(Arc::new(grants));
    commands.add(vault.clone());
    commands.add(Arc::new(qed_html::Export));
    commands.add(Arc::new(crate::share::Share(secrets.clone())));
    let (dirs, proxy) = (config.dirs.clone(), config.settings.http_proxy.clone());
    commands.add(Arc::new(crate::upkeep::Upkeep { dirs, proxy, secrets: secrets.clone() }));
    crate::auth::plug_in(&mut commands, flags, config);

    let tools = goals.tools().into_iter().chain([vault.clone() as _, Arc::new(ContextAudit) as _]).collect();
    let allowed = super::tools::not_ruled_out(goals.tools(), flags, config);
    let on_demand: ToolsOnDemand = Box::new(move |session| {
        let wanted = Goals::wanted_tools(session);
        allowed.iter().filter(|tool| wanted.contains(&tool.name())).cloned().collect()
    });
    let mut plugins = Plugins { tools, on_demand, sources: Vec::new(), hooks, commands };
    super::repair::plug_in(&mut plugins, flags, config);
    Ok(plugins)
}
