//! The safety settings' levels, and the rule that a project may tighten them but never loosen them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Settings;

/// From loosest to tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandSafety {
    None,
    Risky,
    All,
}

/// From loosest to tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxLevel {
    Off,
    Auto,
    Workspace,
    ReadOnly,
}

/// Takes out of a project's settings whatever is looser than the `user`'s own, and returns those keys.
pub fn remove_loosening(project: &mut Map<String, Value>, user: &Settings) -> Vec<String> {
    let mut removed = Vec::new();
    let mut remove_if = |key: &str, loosens: &dyn Fn(&Value) -> bool| {
        if project.get(key).is_some_and(loosens) {
            project.shift_remove(key);
            removed.push(key.to_owned());
        }
    };
    remove_if("commandSafety", &|value| level(value) < Some(user.command_safety));
    remove_if("sandbox", &|value| level(value) < Some(user.sandbox));
    remove_if("maxCost", &|value| user.max_cost.is_some_and(|cap| value.as_f64().is_none_or(|wanted| wanted > cap)));
    remove_if("sandboxPaths", &Value::is_null);
    if let Some(Value::Object(paths)) = project.get_mut("sandboxPaths") {
        paths.retain(|name, value| {
            let tightens = name == "hidden" && value.is_array();
            removed.extend((!tightens).then(|| format!("sandboxPaths.{name}")));
            tightens
        });
    }
    removed
}

fn level<'de, T: Deserialize<'de>>(value: &'de Value) -> Option<T> {
    crate::values::any_case(value).ok()
}
