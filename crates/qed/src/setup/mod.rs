//! Wires flags, settings and plug-ins into a harness.

mod checks;
mod extensions;
mod mcp;
mod plugins;
mod reaper;
mod repair;
mod role;
mod safety;
mod sources;
mod subagents;
mod tools;
mod web;

use std::path::Path;
use std::sync::Arc;

use qed_agent::{CommandError, CommandSpec, Events, Hook, Person, Tool};
use qed_config::{Config, Dirs, ResourceFlags, Resources, Trust};
use qed_exec::Sandbox;
use qed_harness::{Commands, Harness, ModelFlags, PromptFlags, Setup};
use qed_llm::Wanted;
use qed_roles::{ResultCheck, Role};
use qed_secrets::Secrets;
use qed_session::Session;
use qed_spawn::Subagents;
use qed_usage::{Accounts, Ledger, Purse};
use qed_vault::Vault;
use serde_json::{Map, Value};

pub use self::checks::{contracts, court};
pub use self::extensions::{has_extensions, judge_trust, providers};
use self::plugins::Plugins;
pub use self::safety::{Safety, registry};
use self::subagents::{Estate, Family};
pub use self::tools::is_settled;
use crate::cli::Flags;
use crate::front::Console;
use crate::prompt::read_flag_file;

/// Every slash command. The command line is read before the plug-ins that answer some of them exist.
pub fn command_specs() -> Vec<CommandSpec> {
    Commands::default().specs().chain(plugins::COMMANDS.iter().copied().flatten()).copied().collect()
}

pub fn config(flags: &Flags, dirs: Dirs, cwd: &Path) -> Result<Config, CommandError> {
    let config = Config::load(dirs, cwd, flags.trust(), &flags.overrides());
    let mut config = config.map_err(qed_harness::settings_refusal)?;
    config.name_packages(flags.tools.package_sources()).map_err(CommandError::Usage)?;
    Ok(config)
}

/// Asks once whether the project's own settings and resources may load.
pub fn settle_trust(flags: &Flags, config: Config, console: &Console) -> Result<Config, CommandError> {
    if config.trust != Trust::Undecided {
        return Ok(config);
    }
    let Some(trusted) = console.confirm(&trust_question(&config)) else {
        console
            .warn("this project's own settings and resources were left out; pass -a or run `qed /trust` to use them");
        return Ok(config);
    };
    save_trust(flags, config, trusted)
}

pub fn trust_question(config: &Config) -> String {
    format!("{} has settings, skills or prompts of its own. Trust it?", config.cwd.display())
}

pub fn save_trust(flags: &Flags, config: Config, trusted: bool) -> Result<Config, CommandError> {
    config.save_trust(trusted).map_err(CommandError::failed)?;
    self::config(flags, config.dirs, &config.cwd)
}

/// What a front end brings of its own.
#[derive(Clone, Default)]
pub struct Extras {
    pub tools: Vec<Arc<dyn Tool>>,
    pub hooks: Vec<Arc<dyn Hook>>,
    /// A mission's budget. It ends up as `Accounts::purse`, so whatever shares the accounts is bound by it.
    pub governor: Option<Arc<dyn Purse>>,
    pub past: qed_gate::Past,
    /// Those of another conversation, whose limit on cost then covers both.
    pub accounts: Option<Arc<Accounts>>,
    /// Text, where a flag may name a file.
    pub prompt: PromptFlags,
    /// By name, as under `mcpServers` in `mcp.json`.
    pub mcp_servers: Map<String, Value>,
    /// Narrows what flags and settings allow.
    pub role: Option<Role>,
    /// A pattern that outranks the role's model and the flags'.
    pub model: Option<String>,
    /// What the last answer must pass, after the role's schema.
    pub result_check: Option<ResultCheck>,
    /// Gives way to interactive work at a local server.
    pub background: bool,
    /// Extensions can draw.
    pub has_screen: bool,
}

pub struct Parts<'a> {
    pub config: Config,
    pub session: Session,
    /// Directory and environment carry from one shell command to the next.
    pub keep_shell_state: bool,
    pub events: Events,
    pub person: Person,
    pub extras: Extras,
    /// What it replaces. A limit on cost goes on counting, and a project's secrets stay known and unlocked.
    pub earlier: Option<&'a Wired>,
}

impl Parts<'_> {
    /// With nobody to ask.
    pub fn unattended(config: Config, session: Session, events: Events, extras: Extras) -> Self {
        Self { config, session, keep_shell_state: false, events, person: Person::default(), extras, earlier: None }
    }
}

pub struct Wired {
    pub harness: Harness,
    pub secrets: Secrets,
    pub sandbox: Sandbox,
    pub accounts: Arc<Accounts>,
    vault: Arc<Vault>,
    mcp: Arc<qed_mcp::Hub>,
    pub extensions: Option<Arc<qed_ext::Extensions>>,
    /// Theme files that extensions have brought.
    pub themes: Vec<std::path::PathBuf>,
    /// Every tool, and whether the model is offered it.
    pub tools: Vec<(String, bool)>,
    pub warnings: Vec<String>,
}

pub fn wire(flags: &Flags, parts: Parts<'_>) -> Result<Wired, CommandError> {
    let Parts { mut config, session, keep_shell_state, events, person, extras, earlier } = parts;
    let role = extras.role.as_ref();
    role.inspect(|role| role::confine(role, &mut config));
    let mut warnings = Vec::new();
    let mut safety = Safety::new(flags, &config)?;
    let in_same_project = earlier.filter(|earlier| earlier.harness.config.cwd == config.cwd);
    if let Some(earlier) = in_same_project {
        safety.secrets = earlier.secrets.clone();
    }
    safety.hide_checks(flags, &mut warnings)?;
    let vault = in_same_project.map(|earlier| earlier.vault.clone()).unwrap_or_else(|| {
        let (secrets, workspace) = (safety.secrets.clone(), safety.workspace.clone());
        Arc::new(Vault::new(secrets, &config.dirs.state, workspace, qed_config::is_offline()))
    });
    let accounts = (earlier.map(|earlier| earlier.accounts.clone()).or(extras.accounts)).unwrap_or_else(|| {
        Arc::new(
            Accounts::new(Ledger::new(&config.dirs.state, !flags.session.incognito))
                .drawing_on(extras.governor.clone()),
        )
    });
    accounts.set_limit(config.settings.max_cost);
    let (settings, model) = (&config.settings, &flags.model);
    let mut resources = Resources::load(&config, &resource_flags(flags));
    safety::screen(&mut resources);
    warnings.extend([&config.warnings, &resources.warnings, session.warnings()].concat());

    let tool_settings = tools::settings(flags, &config, &safety, keep_shell_state);
    let store = tool_settings.store.clone();
    let subagents = Subagents::default();
    let mut tools = qed_tools::builtin(tool_settings.clone());
    tools.push(subagents.spawn_tool());
    tools.push(crate::search::WorkspaceSearch::tool(&config, &safety.sandbox, &safety.secrets));
    tools.extend(web::tools(&config, &tool_settings, &subagents));
    let mut plugins = plugins::plugins(flags, &config, &safety, &accounts, &vault, extras.past.clone())?;
    let servers = in_same_project.map(|earlier| &*earlier.mcp);
    let mcp = mcp::hub(flags, &config, &safety.secrets, &store, &extras.mcp_servers, servers);
    warnings.extend_from_slice(mcp.problems());
    let extensions = extensions::find(flags, &config, extras.has_screen, earlier, &mut warnings)?;
    mcp::plug_in(&mut plugins, &mcp, flags, extensions.is_some());
    let specs = Arc::new(crate::spec::Specs::new(flags, &config, &safety, &accounts));
    plugins.commands.add(specs.clone());
    // A mission's agents work in worktrees, and a read-only role cannot write at all.
    let is_gated = extras.governor.is_none() && !role.is_some_and(|role| role.read_only);
    let unsigned = specs.gate.clone().filter(|_| is_gated).map(|gate| gate as Arc<dyn Hook>);
    plugins.hooks.splice(..0, unsigned.iter().flat_map(|gate| [specs.clone(), gate.clone()]));
    let Plugins { tools: more_tools, on_demand, mut sources, mut hooks, commands } = plugins;
    debug_assert!(
        commands.specs().all(|spec| command_specs().iter().any(|known| known.name == spec.name)),
        "the shell knows a plug-in's commands only if they are in plugins::COMMANDS"
    );
    let rights = role.map(|role| role::rights(role, &safety.sandbox));
    let role_hooks = role::hooks(role.zip(rights.as_ref()), extras.result_check);
    let mut policy = [&role_hooks[..], &[accounts.clone() as _], &extras.hooks, unsigned.as_slice()].concat();
    hooks.splice(..0, role_hooks);
    hooks.extend(extras.hooks);
    if let Some(extensions) = &extensions {
        extensions::plug_in(extensions, &safety.secrets, &mut hooks, &mut policy, &mut sources);
    }
    tools.extend(more_tools);
    let gateways = sources::gateways(&config, store.clone());
    tools.extend(gateways.tools().into_iter().filter(|tool| sources::is_built_in(tool.name(), flags, &config)));
    let shell = tools.iter().find(|tool| tool.name() == "bash").cloned().expect("bash is built in");
    let mut selected =
        tools::selected(tools.clone(), flags, &config, person.is_present(), extensions.is_some(), &mut warnings)?;
    if let Some(rights) = rights {
        role::narrow(&mut selected, &tools, &rights, flags, &config);
        sources.extend((!sources.is_empty()).then_some(rights as _));
    }
    for tool in extras.tools {
        tools::admit(&*tool, &tools)?;
        tools.push(tool.clone());
        selected.push(tool);
    }
    let mut sources = sources::complete(sources, gateways, &selected, flags, &config);
    let is_selected = |name| selected.iter().any(|tool| tool.name() == name);
    let switches = tools.iter().map(|tool| (tool.name().to_owned(), is_selected(tool.name()))).collect();
    let flagged = Wanted {
        provider: model.provider.clone(),
        model: model.model.clone(),
        base_url: model.base_url.clone(),
        api_key: model.api_key.clone(),
    };
    let wanted = match extras.model.or_else(|| role?.model(settings)) {
        Some(pattern) => role::model(pattern, flagged.clone()),
        None => flagged.clone(),
    };
    let mut setup = Setup {
        sessions: crate::session::sessions(flags, &config),
        model: ModelFlags {
            wanted,
            scope: model.models.clone(),
            thinking: model.thinking,
            tier: model.service_tier,
            background: extras.background,
            meter: Some(accounts.clone()),
        },
        prompt: PromptFlags { role: role.map(Role::briefing), ..prompt_flags(flags, extras.prompt)? },
        tools: selected,
        shell,
        on_demand,
        hooks,
        config,
        resources,
        session,
        store,
        commands,
    };
    if setup.tools.iter().any(|tool| web::starts_children(&**tool)) {
        let family = Family {
            flags: flags.clone(),
            resources: setup.resources.clone(),
            prompt: setup.prompt.clone(),
            model: ModelFlags { wanted: flagged, ..setup.model.clone() },
            accounts: accounts.clone(),
            connected: Default::default(),
            project: safety.workspace.clone().unwrap_or_else(|| setup.config.cwd.clone()),
        };
        let estate = Estate {
            family: Arc::new(family),
            config: setup.config.clone(),
            settings: tool_settings,
            snapshots: safety.snapshots.clone(),
            tools: setup.tools.clone(),
            sources: sources.clone(),
            policy,
            allowance: subagents::allowance(&setup.config, role, &accounts),
            generation: 0,
            read_only_sandbox: Default::default(),
        };
        subagents::install(subagents, estate, &mut setup, &mut sources);
    }
    let router = crate::routing::plug_in(&mut setup, flags, &tools, extras.governor.is_some())?;
    let Safety { secrets, sandbox, .. } = safety;
    let mut harness = Harness::new(setup, extensions::watching(&events, extensions.as_ref()), person);
    harness.draw_on(sources);
    harness.router = router;
    let themes = Vec::new();
    let mut wired =
        Wired { harness, secrets, sandbox, accounts, vault, mcp, extensions, themes, tools: switches, warnings };
    extensions::attach(&mut wired, flags, tools);
    Ok(wired)
}

fn resource_flags(flags: &Flags) -> ResourceFlags {
    let context = &flags.context;
    ResourceFlags {
        no_context_files: context.no_context_files,
        no_skills: context.no_skills,
        no_templates: context.no_prompt_templates,
        skills: context.skill.clone(),
        templates: context.prompt_template.clone(),
    }
}

/// With warnings about the skills alone.
pub fn skills(flags: &Flags, config: &Config) -> Resources {
    let flags = ResourceFlags { no_context_files: true, no_templates: true, ..resource_flags(flags) };
    let mut resources = Resources::load(config, &flags);
    safety::screen(&mut resources);
    resources
}

fn prompt_flags(flags: &Flags, own: PromptFlags) -> Result<PromptFlags, CommandError> {
    let text_or_file = |text: &String| match Path::new(text) {
        path if path.exists() && !path.is_dir() => read_flag_file(path),
        _ => Ok(text.clone()),
    };
    let context = &flags.context;
    let from_file = context.system_file.as_deref().map(read_flag_file);
    let appended = context.append_system_prompt.iter().map(text_or_file);
    Ok(PromptFlags {
        replace: from_file.or(context.system_prompt.as_ref().map(text_or_file)).transpose()?.or(own.replace),
        append: appended.chain(own.append.into_iter().map(Ok)).collect::<Result<_, _>>()?,
        role: own.role,
    })
}
