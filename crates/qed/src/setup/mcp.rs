//! Wires up MCP servers.

use std::sync::Arc;

use qed_config::Config;
use qed_mcp::{Configured, Context, Hub, Shaper};
use qed_secrets::Secrets;
use qed_session::Store;
use serde_json::{Map, Value};

use super::plugins::Plugins;
use crate::cli::Flags;

/// `given` are a front end's own servers, by name, as `mcp.json` would have them.
pub fn hub(
    flags: &Flags,
    config: &Config,
    secrets: &Secrets,
    store: &Store,
    given: &Map<String, Value>,
    earlier: Option<&Hub>,
) -> Arc<Hub> {
    let configured = match is_on(flags, config) {
        true => Configured::load(config).with(given),
        false => Configured::default(),
    };
    let mut context = Context::new(config, secrets.clone());
    context.keeps_catalogs = !flags.session.incognito;
    Arc::new(Hub::new(configured, config, context, shaper(config, secrets, store), earlier))
}

pub fn is_on(flags: &Flags, config: &Config) -> bool {
    flags.tools.wants_builtin("mcp").unwrap_or_else(|| config.settings.has_builtin("mcp"))
}

pub fn shaper(Config { settings, .. }: &Config, secrets: &Secrets, store: &Store) -> Shaper {
    Shaper {
        store: store.clone(),
        secrets: secrets.clone(),
        head_chars: settings.tool_output.head_chars,
        tail_chars: settings.tool_output.tail_chars,
        resize_images: settings.images.auto_resize,
    }
}

/// `may_grow` if extensions can register servers.
pub fn plug_in(plugins: &mut Plugins, hub: &Arc<Hub>, flags: &Flags, may_grow: bool) {
    plugins.commands.add(hub.clone());
    if (may_grow || !hub.is_empty()) && (!flags.tools.no_tools || flags.tools.tools.is_some()) {
        plugins.hooks.push(hub.clone());
        plugins.sources.push(hub.clone());
    }
}
