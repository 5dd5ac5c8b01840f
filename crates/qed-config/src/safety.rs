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
    remove_if("index", &|value| {
        !user.index.embeddings && (value.is_null() || value.get("embeddings").is_some_and(|it| it != false))
    });
    remove_if("spec", &|value| {
        user.spec.required && (value.is_null() || value.get("required").is_some_and(|it| it != true))
    });
    remove_if("serviceTiers", &|value| value.is_null() && !user.service_tiers.is_empty());
    remove_if("governance", &|value| value.is_null() && !user.governance.is_empty());
    if let Some(Value::Object(caps)) = project.get_mut("governance") {
        caps.retain(|name, wanted| {
            let loosens =
                user.governance.get(name).is_some_and(|cap| wanted.as_f64().is_none_or(|wanted| wanted > *cap));
            removed.extend(loosens.then(|| format!("governance.{name}")));
            !loosens
        });
    }
    if let Some(Value::Object(tiers)) = project.get_mut("serviceTiers") {
        tiers.retain(|provider, tier| {
            let is_dearer = dearness(tier.as_str()) > dearness(user.service_tiers.get(provider).map(String::as_str));
            removed.extend(is_dearer.then(|| format!("serviceTiers.{provider}")));
            !is_dearer
        });
    }
    if let Some(Value::Object(index)) = project.get_mut("index") {
        // Where code and keys are sent is for the user alone to say.
        for name in ["endpoint", "apiKeyEnv", "allowRemote", "hub"] {
            removed.extend(index.shift_remove(name).map(|_| format!("index.{name}")));
        }
    }
    if let Some(Value::Object(paths)) = project.get_mut("sandboxPaths") {
        paths.retain(|name, value| {
            let tightens = name == "hidden" && value.is_array();
            removed.extend((!tightens).then(|| format!("sandboxPaths.{name}")));
            tightens
        });
    }
    removed
}

/// No tier, like one that is not known, is as dear as the standard one.
fn dearness(tier: Option<&str>) -> i8 {
    match tier.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "flex" => -1,
        "priority" => 1,
        "ultrafast" => 2,
        _ => 0,
    }
}

fn level<'de, T: Deserialize<'de>>(value: &'de Value) -> Option<T> {
    crate::values::any_case(value).ok()
}
