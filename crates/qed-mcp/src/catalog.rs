//! What a server offers, under names that every provider accepts, and the copy that spares a run from asking again.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_agent::Claim;
use qed_files::short_sha256;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::config::{ServerConfig, Transport};
use crate::server::Context;

const MAX_NAME_BYTES: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub instructions: String,
    pub tools: Vec<ToolInfo>,
    pub prompts: Vec<Prompt>,
    pub has_resources: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolInfo {
    pub name: String,
    /// What the model calls it.
    #[serde(default)]
    pub full_name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub(crate) input_schema: Option<Map<String, Value>>,
    pub(crate) output_schema: Option<Value>,
    annotations: Option<Hints>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hints {
    read_only_hint: Option<bool>,
    destructive_hint: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub(crate) arguments: Vec<PromptArgument>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PromptArgument {
    pub name: String,
    pub required: Option<bool>,
}

impl ToolInfo {
    pub(crate) fn claim(&self) -> Claim {
        match self.annotations {
            Some(Hints { read_only_hint: Some(true), .. }) => Claim::ReadOnly,
            Some(Hints { destructive_hint: Some(true), .. }) => Claim::Destructive,
            _ => Claim::Neither,
        }
    }

    /// Some providers refuse a whole request over one odd parameter name.
    pub(crate) fn can_be_declared(&self) -> bool {
        self.input_schema.as_ref().is_none_or(has_plain_names)
    }
}

fn has_plain_names(schema: &Map<String, Value>) -> bool {
    fn within(value: &Value) -> bool {
        value.as_object().is_none_or(has_plain_names) && value.as_array().is_none_or(|items| items.iter().all(within))
    }
    let is_plain = |name: &str| {
        (1..=MAX_NAME_BYTES).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    schema.iter().all(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties", Value::Object(fields)) => fields.iter().all(|(name, field)| is_plain(name) && within(field)),
        ("const" | "enum" | "default" | "examples", _) => true,
        _ => within(value),
    })
}

/// Gives each tool the name that pi does, so that a session can go on in either.
pub(crate) fn name_tools(server: &str, tools: &mut Vec<ToolInfo>) {
    let mut seen = HashSet::new();
    tools.retain(|tool| seen.insert(tool.name.clone()));
    let mut bearers = HashMap::<_, usize>::new();
    for tool in &mut *tools {
        tool.full_name = format!("mcp__{server}__{}", tool.name).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        *bearers.entry(tool.full_name.clone()).or_default() += 1;
    }
    for tool in tools.iter_mut().filter(|tool| tool.full_name.len() > MAX_NAME_BYTES || bearers[&tool.full_name] > 1) {
        let suffix = format!("_{}", short_sha256(format!("{server}\0{}", tool.name), 8));
        tool.full_name.truncate(MAX_NAME_BYTES - suffix.len());
        tool.full_name.push_str(&suffix);
    }
}

impl Catalog {
    /// The last one, if it is recent and no file that the command names has changed since.
    pub(crate) fn recall(config: &ServerConfig, context: &Context) -> Option<Self> {
        let path = location(config, context);
        let written = |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok();
        let kept = written(&path).filter(|kept| kept.elapsed().is_ok_and(|age| age < KEPT_FOR))?;
        if let Transport::Stdio { command, args, cwd, .. } = &config.transport {
            let directory = context.directory(cwd.as_deref());
            if args.iter().chain([command]).any(|word| written(&qed_files::resolve(&directory, word)) > Some(kept)) {
                return None;
            }
        }
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// A failure costs only time: the next run asks the server.
    pub(crate) fn keep(&self, config: &ServerConfig, context: &Context) {
        if let (true, Ok(bytes)) = (context.keeps_catalogs, serde_json::to_vec(self)) {
            let _ = qed_files::write_private(location(config, context), &bytes);
        }
    }
}

fn location(config: &ServerConfig, context: &Context) -> PathBuf {
    let identity = match &config.transport {
        Transport::Stdio { command, args, env, cwd } => {
            json!([config.name, command, args, env, context.directory(cwd.as_deref()).to_string_lossy()])
        }
        Transport::Http { url, headers, .. } => json!([config.name, url.as_str(), headers]),
    };
    context.dirs.state.join(format!("cache/mcp/{}.json", short_sha256(identity.to_string(), 32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_names_become_valid_and_stay_apart() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..50 {
            let mut name = || {
                let stem = "x".repeat(random.usize(..2) * 70);
                stem + &String::from_iter((0..3).map(|_| ['a', '-', '_', '.', 'é'][random.usize(..5)]))
            };
            let names: HashSet<_> = (0..40).map(|_| name()).collect();
            let mut tools: Vec<ToolInfo> =
                names.iter().map(|name| serde_json::from_value(json!({"name": name})).unwrap()).collect();
            name_tools("my-server", &mut tools);
            let full: HashSet<_> = tools.iter().map(|tool| &tool.full_name).collect();
            assert_eq!(full.len(), names.len());
            for name in full {
                assert!(name.starts_with("mcp__my_server__") && name.len() <= 64, "{name}");
                assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{name}");
            }
        }
    }
}
