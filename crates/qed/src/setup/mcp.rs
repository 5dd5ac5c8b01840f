//! Wires up MCP servers.

use qed_agent::CommandSpec;
use qed_config::Config;
use serde_json::{Map, Value};

use super::Safety;
use super::plugins::Plugins;
use crate::cli::Flags;

pub const COMMANDS: &[CommandSpec] = &[];

/// What outlives a reload.
pub struct Servers;

/// `given` are a front end's own servers, by name, as `mcp.json` would have them.
pub fn plug_in(
    _plugins: &mut Plugins,
    _flags: &Flags,
    _config: &Config,
    _safety: &Safety,
    _given: &Map<String, Value>,
    _earlier: Option<&Servers>,
    _warnings: &mut Vec<String>,
) -> Servers {
    Servers
}
