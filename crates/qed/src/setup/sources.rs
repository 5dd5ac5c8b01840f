//! Wires up tools that come and go: which of them flags and settings leave, and the ways to those not declared.

use std::sync::Arc;

use qed_agent::{Exposure, Tool, ToolSource, Toolbox};
use qed_codemode::{CODEMODE, Gateways, TOOL_SEARCH};
use qed_config::{Config, select_tools};
use qed_session::Store;

use super::tools::{Bans, canonical, is_namespaced};
use crate::cli::Flags;

const GATEWAYS: [&str; 2] = [CODEMODE, TOOL_SEARCH];

pub fn gateways(config: &Config, store: Store) -> Gateways {
    let resize = config.settings.images.auto_resize;
    let picture = move |data: &str| qed_tools::received_image(data, resize);
    Gateways::new(config.settings.codemode.clone(), store, Arc::new(picture))
}

/// Whether pi's switches for its built-in extensions leave `tool`.
pub fn is_built_in(tool: &str, flags: &Flags, config: &Config) -> bool {
    let name = tool.replace('_', "-");
    flags.tools.wants_builtin(&name).unwrap_or_else(|| config.settings.has_builtin(&name))
}

/// Stays empty unless there is a source, or a gateway was selected.
pub fn complete(
    mut sources: Vec<Arc<dyn ToolSource>>,
    gateways: Gateways,
    selected: &[Arc<dyn Tool>],
    flags: &Flags,
    config: &Config,
) -> Vec<Arc<dyn ToolSource>> {
    let has_gateway = selected.iter().any(|tool| GATEWAYS.contains(&tool.name()));
    if sources.is_empty() && !has_gateway {
        return sources;
    }
    let asked = canonical(flags.tools.tools.as_deref().unwrap_or_default());
    let is_signed = |entry: &String| entry.starts_with(['+', '-']);
    let (signed, plain): (Vec<_>, Vec<_>) = asked.into_iter().partition(is_signed);
    let is_narrowed = !plain.is_empty() || signed.is_empty() && flags.tools.tools.is_some();
    let names_some = plain.iter().any(|entry| entry == "*" || is_namespaced(entry));
    // As in pi, a list of qed's own tools leaves the others behind the gateways that it names.
    let is_behind_gateways = is_narrowed && !names_some;
    let list = match (is_narrowed, names_some) {
        (true, true) => plain.into_iter().chain(GATEWAYS.map(String::from)).collect(),
        (true, false) if !has_gateway => Vec::new(),
        _ => ["*".to_owned()]
            .into_iter()
            .chain(config.settings.default_tools.iter().flatten().filter(|entry| is_signed(entry)).cloned())
            .collect(),
    };
    sources.push(Arc::new(Selection {
        list: [list, signed].concat(),
        bans: Bans::new(flags, config),
        is_behind_gateways,
        declined: GATEWAYS.into_iter().filter(|name| is_behind_gateways || !is_built_in(name, flags, config)).collect(),
    }));
    sources.push(Arc::new(gateways));
    sources
}

struct Selection {
    /// For [`select_tools`].
    list: Vec<String>,
    bans: Bans,
    is_behind_gateways: bool,
    declined: Vec<&'static str>,
}

impl ToolSource for Selection {
    fn stock(&self, toolbox: &mut Toolbox) {
        let Toolbox { offers, declined, .. } = toolbox;
        let names: Vec<_> = offers.iter().map(|offer| offer.tool.name()).chain(GATEWAYS).collect();
        let is_everything = self.list == ["*"];
        let listed = (!is_everything).then(|| select_tools(&names, &[""; 0], &self.list).tools);
        let banned = self.bans.among(&names);
        let is_off = |name: &str| {
            banned.iter().any(|it| it == name) || listed.as_ref().is_some_and(|all| all.iter().all(|it| it != name))
        };
        declined.extend(GATEWAYS.into_iter().filter(|name| is_off(name) || self.declined.contains(name)));
        for offer in
            offers.iter_mut().filter(|offer| offer.namespace.as_ref().is_some_and(|it| it != qed_ext::NAMESPACE))
        {
            if is_off(offer.tool.name()) {
                offer.exposure = Exposure::Hidden;
            } else if self.is_behind_gateways && offer.exposure == Exposure::Direct {
                offer.exposure = Exposure::Deferred;
            }
        }
    }
}
