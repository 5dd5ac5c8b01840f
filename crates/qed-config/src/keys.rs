//! Settings by their dotted names.

use serde_json::Value;

use crate::Settings;

/// Keys that a project may not set, since they decide what is trusted, what may run and where requests go.
pub const GLOBAL_ONLY: [&str; 11] = [
    "defaultProjectTrust",
    "httpProxy",
    "auditor",
    "runProcess",
    "toolkit",
    "undo",
    "oauthClientIds",
    "externalEditor",
    "disabledTools",
    "roleLimits",
    "web",
];

/// Keys that pi reads or writes, now or in an earlier version, and qed has no use for.
const PI_ONLY: &str = "$schema branchSummary.reserveTokens cacheWarming collapseChangelog deviceId enableAnalytics \
    enableInstallTelemetry extensionChangelogVersions lastChangelogVersion markdown notices.cacheWarming \
    notices.compactionCosts notices.reasoningDrops radiusIntroShown retry.maxDelayMs \
    retry.provider selfUpdateCommand sessionShareDestination showCacheMissNotices showHardwareCursor \
    terminal.clearOnShrink trackingId warnings websocketConnectTimeoutMs websockets";

pub fn is_pis(key: &str) -> bool {
    PI_ONLY.split(' ').any(|known| known == key)
}

/// Splits a key at its dots, except for those in a model's name, as in `modelThinkingLevels.openai/gpt-5.1`.
pub fn split(key: &str) -> Vec<&str> {
    if let Some((map @ ("modelThinkingLevels" | "serviceTiers" | "oauthClientIds"), name)) = key.split_once('.') {
        return vec![map, name];
    }
    if let Some(provider) = key.strip_prefix("inference.slots.") {
        return vec!["inference", "slots", provider];
    }
    match key.strip_prefix("compaction.modelOverrides.") {
        Some(rest) => match rest.rsplit_once('.') {
            Some((model, field)) if field.ends_with("Tokens") => vec!["compaction", "modelOverrides", model, field],
            _ => vec!["compaction", "modelOverrides", rest],
        },
        None => key.split('.').collect(),
    }
}

/// Every setting's key and value, in the order of declaration.
pub fn flatten(settings: &Settings) -> Vec<(String, Value)> {
    fn walk(key: String, value: Value, leaves: &mut Vec<(String, Value)>) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (name, field) in fields {
                    walk(if key.is_empty() { name } else { format!("{key}.{name}") }, field, leaves);
                }
            }
            leaf => leaves.push((key, leaf)),
        }
    }
    let mut leaves = Vec::new();
    walk(String::new(), serde_json::json!(settings), &mut leaves);
    leaves
}

/// Says that there is no such setting, and which one may have been meant.
pub fn unknown(key: &str) -> String {
    let settings = flatten(&Settings::default());
    let keys = || settings.iter().map(|(key, _)| key.as_str());
    let sections = keys().filter_map(|key| Some(key.split_once('.')?.0));
    let misplaced = || keys().find(|known| known.rsplit('.').next() == key.rsplit('.').next());
    match qed_files::nearest(key, keys().chain(sections).chain(PI_ONLY.split(' '))).or_else(misplaced) {
        Some(meant) if meant == key => format!("`{key}` must be written as nested objects, not with a dot"),
        Some(meant) => format!("unknown setting `{key}`; did you mean `{meant}`?"),
        None => format!("unknown setting `{key}`"),
    }
}
