//! Wires up a role: its sandbox, tools, model, instructions and hooks.

use std::sync::Arc;

use qed_agent::{Hook, Tool};
use qed_config::{Config, SandboxLevel};
use qed_exec::{Sandbox, SandboxMode, SandboxSettings};
use qed_llm::Wanted;
use qed_roles::{ResultCheck, Rights, Role, WithinLimits};

use super::tools::not_ruled_out;
use crate::cli::Flags;

const SEARCH_TOOLS: [&str; 3] = ["grep", "find", "ls"];

/// Gives a read-only role a read-only sandbox, wherever one can be enforced.
pub fn confine(role: &Role, config: &mut Config) {
    if role.read_only && Sandbox::new(SandboxSettings::default()).is_ok_and(|sandbox| sandbox.is_enforced()) {
        config.settings.sandbox = SandboxLevel::ReadOnly;
    }
}

pub fn rights(role: &Role, sandbox: &Sandbox) -> Arc<Rights> {
    Arc::new(Rights::new(role, sandbox.mode() == SandboxMode::ReadOnly))
}

/// They go before qed's own, so that no person is asked about a call, and no check is run for a result, in vain.
pub fn hooks(role: Option<(&Role, &Arc<Rights>)>, result: Option<ResultCheck>) -> Vec<Arc<dyn Hook>> {
    let Some((role, rights)) = role else { return result.into_iter().map(|check| Arc::new(check) as _).collect() };
    vec![Arc::new(result.unwrap_or_default().for_role(role)), Arc::new(WithinLimits::new(role)), rights.clone()]
}

/// A role that loses the shell gets the search tools in its place, unless the user has a list of their own.
pub fn narrow(
    selected: &mut Vec<Arc<dyn Tool>>,
    all: &[Arc<dyn Tool>],
    rights: &Rights,
    flags: &Flags,
    config: &Config,
) {
    let has = |name: &str| selected.iter().any(|tool| tool.name() == name);
    if has("bash") && !rights.allows("bash") && flags.tools.tools.is_none() && config.settings.default_tools.is_none() {
        let search = all.iter().filter(|tool| SEARCH_TOOLS.contains(&tool.name()) && !has(tool.name()));
        let search = not_ruled_out(search.cloned().collect(), flags, config);
        selected.extend(search);
    }
    selected.retain(|tool| rights.allows(tool.name()));
}

/// An address and a key from the flags go only with a bare id, since another provider must not be sent them.
pub fn model(pattern: String, flagged: Wanted) -> Wanted {
    let is_on_flagged_server = flagged.base_url.is_some() && !pattern.contains('/');
    Wanted { model: Some(pattern), ..if is_on_flagged_server { flagged } else { Wanted::default() } }
}
