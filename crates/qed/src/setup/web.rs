//! Wires up the web tools, which stay off until they are named.

use std::sync::Arc;

use qed_agent::Tool;
use qed_config::Config;
use qed_spawn::{RESEARCH, SPAWN, Subagents};
use qed_tools::ToolSettings;

pub fn tools(config: &Config, settings: &ToolSettings, subagents: &Subagents) -> [Arc<dyn Tool>; 4] {
    qed_web::tools(config, settings.store.clone(), settings.secrets.clone(), subagents.clone())
}

/// Research needs what subagents need, also where the model cannot `spawn`.
pub fn starts_children(tool: &dyn Tool) -> bool {
    [SPAWN, RESEARCH].contains(&tool.name())
}
