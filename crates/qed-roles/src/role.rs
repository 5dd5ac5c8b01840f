//! One role.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use qed_config::{Settings, select_tools};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::answer;
use crate::definition::normal;

/// The classes of model that the built-in roles name. Settings may add others.
pub const CLASSES: [&str; 3] = ["fast", "standard", "strong"];

/// Of no use but to reach the tools of servers.
const WAYS_TO_SERVERS: [&str; 5] =
    ["codemode", "tool_search", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub name: String,
    pub summary: String,
    pub aliases: Vec<String>,
    pub extends: Option<String>,
    /// `None` if it is built in.
    pub path: Option<PathBuf>,
    pub instructions: String,
    pub read_only: bool,
    pub max_files: Option<usize>,
    /// Names, in which `*` matches anything.
    pub tools: Vec<String>,
    /// With `None`, the user's own model.
    pub model_class: Option<String>,
    pub limits: Limits,
    /// A JSON Schema of the last answer.
    pub result_schema: Option<Value>,
    /// A result with one of these fields at this value is a rejection.
    pub objects_if: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub turns: u32,
    pub tool_calls: u32,
    pub seconds: u32,
}

impl Role {
    /// The pattern of the role's model, or `None` for the user's own.
    pub fn model(&self, settings: &Settings) -> Option<String> {
        let pattern = class_entry(&settings.model_classes, self.model_class.as_deref()?)?.trim();
        (!pattern.is_empty()).then(|| pattern.to_owned())
    }

    /// Whether `name`, in any letter case, is its own or an alias.
    pub fn goes_by(&self, name: &str) -> bool {
        let name = normal(name);
        self.name == name || self.aliases.contains(&name)
    }

    /// Takes on the limits that the user has set for it, higher or lower.
    pub fn limited_by(mut self, settings: &Settings) -> Self {
        for (name, own) in &settings.role_limits {
            if self.goes_by(name) {
                self.limits = Limits {
                    turns: own.max_turns.map_or(self.limits.turns, NonZeroU32::get),
                    tool_calls: own.max_tool_calls.map_or(self.limits.tool_calls, NonZeroU32::get),
                    seconds: own.max_seconds.map_or(self.limits.seconds, NonZeroU32::get),
                };
            }
        }
        self
    }

    pub fn allows(&self, tool: &str) -> bool {
        !select_tools(&[tool], &[""; 0], &self.tools).tools.is_empty()
            || WAYS_TO_SERVERS.contains(&tool) && self.tools.iter().any(|entry| entry.starts_with("mcp__"))
    }

    /// All that the model is told of its role.
    pub fn briefing(&self) -> String {
        let Limits { turns, tool_calls, seconds } = self.limits;
        let mut text = format!("Your role is {}. {}\n\n", self.name, self.instructions);
        text += &format!("You have at most {turns} replies, {tool_calls} tool calls and {seconds} seconds.");
        text.extend(self.max_files.map(|files| format!(" You may change at most {files} files.")));
        text.extend(
            self.result_schema
                .as_ref()
                .map(|schema| format!("\nYour last reply must be one JSON object that fits this schema: {schema}")),
        );
        text
    }

    /// The result in a last answer: an object if the role has a schema, and otherwise the text.
    pub fn check_result(&self, answer: &str) -> Result<Value, String> {
        let answer = answer::filled(answer)?;
        let Some(schema) = &self.result_schema else { return Ok(answer.into()) };
        // The last is meant, but an approval that is only quoted must not hide a rejection.
        let results = answer::objects(answer, schema)?;
        Ok(results.into_iter().max_by_key(|result| self.objection(result).is_some()).unwrap_or_default())
    }

    /// Why the work is rejected, if `result` rejects it.
    pub fn objection(&self, result: &Value) -> Option<String> {
        self.objects_if.iter().find(|(field, value)| result[field] == **value)?;
        let finding = |finding: &Value| {
            let place = match (finding["path"].as_str(), finding["line"].as_u64()) {
                (Some(path), Some(line)) => format!("{path}:{line}: "),
                (Some(path), None) => format!("{path}: "),
                _ => String::new(),
            };
            Some(format!("- {place}{}", finding["detail"].as_str().or(finding.as_str())?))
        };
        let summary = result["summary"].as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        let findings = result["findings"].as_array().into_iter().flatten().filter_map(finding);
        let lines: Vec<_> = summary.into_iter().chain(findings).collect();
        Some(if lines.is_empty() { format!("the {} rejected it: {result}", self.name) } else { lines.join("\n") })
    }
}

pub(crate) fn class_entry<'a>(classes: &'a BTreeMap<String, String>, class: &str) -> Option<&'a String> {
    classes.iter().find(|(name, _)| name.eq_ignore_ascii_case(class)).map(|(_, pattern)| pattern)
}
