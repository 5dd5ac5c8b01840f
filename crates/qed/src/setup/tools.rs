//! Which tools the model is offered.

use std::sync::Arc;

use qed_agent::{CommandError, Tool};
use qed_config::{Config, select_tools};
use qed_session::Store;
use qed_tools::{ProgramSettings, ShellState, ToolSettings, ToolkitScript};

use super::Safety;
use crate::cli::Flags;

const DEFAULT_TOOLS: [&str; 5] = ["read", "bash", "edit", "write", "spawn"];
const TOOL_ALIASES: [(&str, &str); 7] = [
    ("run_command", "bash"),
    ("ask_user", "ask_question"),
    ("workspace_search_lexical", "workspace_search"),
    ("workspace_search_semantic", "workspace_search"),
    ("workspace_search_symbols", "workspace_search"),
    ("workspace_retrieval_status", "workspace_search"),
    ("workspace_index_refresh", "workspace_search"),
];

pub fn selected(
    mut tools: Vec<Arc<dyn Tool>>,
    flags: &Flags,
    config: &Config,
    has_person: bool,
    has_extensions: bool,
    warnings: &mut Vec<String>,
) -> Result<Vec<Arc<dyn Tool>>, CommandError> {
    let available: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    let defaults: Vec<_> = DEFAULT_TOOLS.into_iter().chain(has_person.then_some("ask_question")).collect();
    let mut names = match &config.settings.default_tools {
        _ if flags.tools.no_tools => Vec::new(),
        Some(list) => select_tools(&available, &defaults, list).tools,
        None => defaults.into_iter().map(String::from).collect(),
    };
    let disabled = disabled(&available, config);
    names.retain(|name| !disabled.contains(name));
    if let Some(list) = &flags.tools.tools {
        let selection = select_tools(&available, &names, &canonical(list));
        // A script written for pi may name an extension's tool, but a slip could leave a tool on that should be off.
        for unknown in selection.unknown.iter().filter(|name| !is_namespaced(name) && !has_extensions) {
            let complaint = format!("there is no tool `{unknown}`; the tools are {}", available.join(", "));
            match qed_files::nearest(unknown, available.iter().copied()) {
                Some(_) => return Err(CommandError::Usage(complaint)),
                None => warnings.push(complaint),
            }
        }
        names = selection.tools;
    }
    let excluded = select_tools(&available, &names, &canonical(&flags.tools.exclude_tools)).tools;
    names.retain(|name| !excluded.contains(name));
    tools.retain(|tool| names.iter().any(|name| name == tool.name()));
    Ok(tools)
}

/// Refuses a program's own tool if a provider would.
pub fn admit(tool: &dyn Tool, others: &[Arc<dyn Tool>]) -> Result<(), CommandError> {
    let name = tool.name();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let fault = match name.len() {
        _ if others.iter().any(|other| other.name() == name) => "has the name of another",
        _ if tool.parameters()["type"] != "object" => r#"needs a schema whose "type" is "object""#,
        1..=64 if is_plain => return Ok(()),
        _ => "needs a name of 1 to 64 letters, digits, `_` or `-`",
    };
    Err(CommandError::Usage(format!("the tool `{name}` {fault}")))
}

/// Those of `tools` that a feature may turn on by itself.
pub fn not_ruled_out(mut tools: Vec<Arc<dyn Tool>>, flags: &Flags, config: &Config) -> Vec<Arc<dyn Tool>> {
    let banned = Bans::new(flags, config).among(&tools.iter().map(|tool| tool.name()).collect::<Vec<_>>());
    tools.retain(|tool| !banned.iter().any(|name| name == tool.name()));
    tools
}

/// Whether the flags or settings turn on a tool that is off by default. `None` if they leave that open.
pub fn is_settled(name: &str, flags: &Flags, config: &Config) -> Option<bool> {
    let listed = config.settings.default_tools.as_ref().map(|list| select_tools(&[name], &[""; 0], list).tools);
    let listed = listed.unwrap_or_default();
    match &flags.tools.tools {
        Some(list) => Some(!select_tools(&[name], &listed, &canonical(list)).tools.is_empty()),
        None if !Bans::new(flags, config).among(&[name]).is_empty() => Some(false),
        None => (!listed.is_empty()).then_some(true),
    }
}

/// What keeps a tool off that would come on by itself.
pub struct Bans {
    bans_all: bool,
    asked_for: Vec<String>,
    excluded: Vec<String>,
    disabled: Vec<String>,
}

impl Bans {
    pub fn new(flags: &Flags, config: &Config) -> Self {
        Self {
            bans_all: flags.tools.no_tools,
            asked_for: canonical(flags.tools.tools.as_deref().unwrap_or_default()),
            excluded: canonical(&flags.tools.exclude_tools),
            disabled: canonical(&config.settings.disabled_tools),
        }
    }

    /// Without the ban of everything.
    pub fn of_names(self) -> Self {
        Self { bans_all: false, ..self }
    }

    pub fn among(&self, names: &[&str]) -> Vec<String> {
        if self.bans_all {
            return names.iter().map(|name| (*name).to_owned()).collect();
        }
        let asked_for = select_tools(names, &[""; 0], &self.asked_for).tools;
        let disabled = select_tools(names, &[""; 0], &self.disabled).tools;
        let excluded = select_tools(names, names, &self.excluded).tools;
        disabled.into_iter().filter(|name| !asked_for.contains(name)).chain(excluded).collect()
    }
}

/// Whether an entry of a list is about tools that come later, from a source.
pub fn is_namespaced(entry: &str) -> bool {
    entry.contains("__")
}

fn disabled(available: &[&str], config: &Config) -> Vec<String> {
    select_tools(available, &[""; 0], &canonical(&config.settings.disabled_tools)).tools
}

pub fn settings(flags: &Flags, config: &Config, safety: &Safety, keep_shell_state: bool) -> ToolSettings {
    let settings = &config.settings;
    let store = match flags.session.saves() {
        true => Store::new(config.dirs.state.join("store"), settings.tool_output.store_bytes),
        false => Store::temporary(settings.tool_output.store_bytes),
    };
    ToolSettings {
        store,
        head_chars: settings.tool_output.head_chars,
        tail_chars: settings.tool_output.tail_chars,
        command_timeout: settings.command_timeout,
        shell_path: settings.shell_path.clone(),
        command_prefix: settings.shell_command_prefix.clone(),
        shell_state: keep_shell_state.then(ShellState::default),
        variables: Vec::new(),
        resize_images: settings.images.auto_resize,
        sandbox: safety.sandbox.clone(),
        secrets: safety.secrets.clone(),
        programs: programs(config),
    }
}

fn programs(config: &Config) -> ProgramSettings {
    let toolkit = config.settings.toolkit.iter().map(|(name, script)| ToolkitScript {
        name: name.clone(),
        path: qed_files::resolve(&config.dirs.agent, &script.path),
        description: script.description.clone(),
        aliases: script.aliases.clone(),
        runner: script.runner.clone(),
    });
    ProgramSettings {
        allowed: config.settings.run_process.allow.clone(),
        passed_variables: config.settings.run_process.env.clone(),
        toolkit: toolkit.collect(),
        offline: qed_config::is_offline(),
    }
}

pub fn canonical(list: &[String]) -> Vec<String> {
    let rename = |entry: &String| {
        let (entry, name) = (entry.trim(), entry.trim().trim_start_matches(['+', '-']));
        let alias = TOOL_ALIASES.iter().find(|(alias, _)| *alias == name);
        alias.map_or(entry.to_owned(), |(alias, name)| entry.replace(alias, name))
    };
    list.iter().map(rename).filter(|entry| !entry.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_name_is_an_alias() {
        let list = ["-run_command", " ask_user", "mcp__shell__run_command"].map(String::from);
        assert_eq!(super::canonical(&list), ["-bash", "ask_question", "mcp__shell__run_command"]);
    }
}
