//! Wires up what helps a weak model with its tools.

use std::sync::Arc;

use qed_config::{Config, ToolProtocol};
use qed_repair::{Coach, Options, Protocol};

use super::plugins::Plugins;
use crate::cli::Flags;

pub fn plug_in(plugins: &mut Plugins, flags: &Flags, config: &Config) {
    let coach = coach(flags, config);
    plugins.hooks.push(coach.clone());
    plugins.commands.add(coach);
}

pub fn coach(flags: &Flags, config: &Config) -> Arc<Coach> {
    let settings = &config.settings.tool_repair;
    let protocol = match settings.protocol {
        ToolProtocol::Auto => None,
        ToolProtocol::Native => Some(Protocol::Native),
        ToolProtocol::Text => Some(Protocol::Text),
    };
    let options =
        Options { protocol, tells_rules: settings.enabled, learns: settings.enabled && !flags.session.incognito };
    Arc::new(Coach::new(&config.dirs.state, options))
}
