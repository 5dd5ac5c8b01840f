//! A role's file, and the rule that it can only narrow the role that it extends.

use qed_config::Document;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Limits, Role};

const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
const WRITING_TOOLS: [&str; 2] = ["edit", "write"];
const SCHEMA_KEYWORDS: [&str; 7] = ["type", "properties", "required", "items", "enum", "description", "title"];
const SCHEMA_TYPES: [&str; 6] = ["object", "array", "string", "integer", "number", "boolean"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definition {
    pub name: Option<String>,
    pub extends: String,
    description: Option<String>,
    aliases: Vec<String>,
    model: Option<String>,
    tools: Option<Vec<String>>,
    read_only: Option<bool>,
    max_files: Option<i64>,
    max_turns: Option<i64>,
    max_tool_calls: Option<i64>,
    max_seconds: Option<i64>,
    result: Option<Value>,
    objects_if: Option<Map<String, Value>>,
    #[serde(skip)]
    body: String,
}

fn schema() -> Value {
    let [text, count, object] = ["string", "integer", "object"].map(|kind| json!({"type": kind}));
    let list = json!({"type": "array", "items": text});
    json!({"properties": {
        "name": text, "extends": text, "description": text, "aliases": list, "model": text, "tools": list,
        "readOnly": {"type": "boolean"}, "maxFiles": count, "maxTurns": count, "maxToolCalls": count,
        "maxSeconds": count, "result": object, "objectsIf": object,
    }})
}

impl Definition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let Document { frontmatter: mut fields, body } = Document::<Map<String, Value>>::parse(text, "it has")
            .map_err(|error| error.to_string().replacen(':', "", 1))?;
        let schema = schema();
        qed_agent::conform_object(&mut fields, &schema)?;
        let keys = || schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        if let Some(unknown) = fields.keys().find(|key| keys().all(|known| known != *key)) {
            return Err(format!("there is no key `{unknown}`{}", hint(unknown, keys())));
        }
        if body.len() > MAX_INSTRUCTION_BYTES {
            return Err(format!("its instructions are longer than {} KiB", MAX_INSTRUCTION_BYTES >> 10));
        }
        Ok(Self { body, ..serde_json::from_value(fields.into()).map_err(|error| error.to_string())? })
    }

    pub fn into_built_in(self) -> Result<Role, String> {
        let limits = Limits { turns: u32::MAX, tool_calls: u32::MAX, seconds: u32::MAX };
        let anything = Role { tools: vec!["*".into()], limits, ..Role::default() };
        let name = self.name.clone().unwrap_or_default();
        Ok(Role { extends: None, ..self.narrow(name, &anything)? })
    }

    pub fn narrow(self, name: String, base: &Role) -> Result<Role, String> {
        let widens = |what: String| format!("a role can only narrow `{}`, which {what}", base.name);
        let at_most = |key: &str, wanted: Option<i64>, cap: u32| match wanted {
            None => Ok(cap),
            Some(..=0) => Err(format!("`{key}` must be at least 1")),
            Some(wanted) => (u32::try_from(wanted).ok().filter(|wanted| *wanted <= cap))
                .ok_or_else(|| widens(format!("has a `{key}` of {cap}"))),
        };
        let read_only = self.read_only.unwrap_or(base.read_only);
        if base.read_only && !read_only {
            return Err(widens("is read-only".into()));
        }
        let is_ruled_out = |tool: &String| read_only && WRITING_TOOLS.contains(&tool.as_str());
        let inherited = || base.tools.iter().filter(|tool| !is_ruled_out(tool)).cloned().collect();
        let tools: Vec<_> = self.tools.as_deref().map_or_else(inherited, |list| words(list).map(tool_name).collect());
        if let Some(tool) = tools.iter().find(|tool| !base.allows(tool)) {
            return Err(widens(format!("has no tool `{tool}`{}", hint(tool, base.tools.iter().map(String::as_str)))));
        }
        if let Some(tool) = tools.iter().find(|tool| is_ruled_out(tool)) {
            return Err(format!("a read-only role cannot have `{tool}`"));
        }
        if base.result_schema.is_some() && (self.result.is_some() || self.objects_if.is_some()) {
            return Err(widens("has a `result` already".into()));
        }
        if let Some(result) = &self.result {
            check_schema(result, "result")?;
            (result["type"] == "object").then_some(()).ok_or("`result` must have `type: object`")?;
        }
        let result_schema = self.result.or_else(|| base.result_schema.clone());
        let objects_if = self.objects_if.unwrap_or_else(|| base.objects_if.clone());
        let is_field = |key: &String| result_schema.as_ref().is_some_and(|it| it["properties"].get(key).is_some());
        if let Some(stray) = objects_if.keys().find(|key| !is_field(key)) {
            return Err(format!("`objectsIf` names `{stray}`, which `result` does not have"));
        }
        let max_files = at_most("maxFiles", self.max_files, base.max_files.map_or(u32::MAX, |files| files as u32))?;
        let inherited_aliases = base.aliases.iter().filter(|_| name == base.name).cloned();
        Ok(Role {
            summary: self.description.unwrap_or_else(|| base.summary.clone()).trim().to_owned(),
            aliases: inherited_aliases.chain(words(&self.aliases).map(normal)).collect(),
            name,
            extends: Some(base.name.clone()),
            path: None,
            instructions: format!("{}\n\n{}", base.instructions, self.body).trim().to_owned(),
            read_only,
            max_files: (max_files < u32::MAX).then_some(max_files as usize),
            tools,
            model_class: self.model.map(|class| class.trim().to_lowercase()).or_else(|| base.model_class.clone()),
            limits: Limits {
                turns: at_most("maxTurns", self.max_turns, base.limits.turns)?,
                tool_calls: at_most("maxToolCalls", self.max_tool_calls, base.limits.tool_calls)?,
                seconds: at_most("maxSeconds", self.max_seconds, base.limits.seconds)?,
            },
            result_schema,
            objects_if,
        })
    }
}

/// A role's name as it is compared.
pub fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}

pub fn hint<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match qed_files::nearest(word, known.clone()) {
        Some(near) => format!("; did you mean `{near}`?"),
        None => format!("; choose from {}", known.collect::<Vec<_>>().join(", ")),
    }
}

/// A list may be written as one string.
fn words(list: &[String]) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|entry| entry.split([',', ' ', '\n'])).filter(|word| !word.is_empty())
}

/// Only a server's tools have capitals of their own.
fn tool_name(word: &str) -> String {
    if word.contains("__") { word.to_owned() } else { word.to_lowercase() }
}

/// Refuses what would be passed over when a result is checked.
fn check_schema(schema: &Value, path: &str) -> Result<(), String> {
    let keywords = schema.as_object().ok_or_else(|| format!("`{path}` must be a schema, such as {{type: string}}"))?;
    if let Some(key) = keywords.keys().find(|key| !SCHEMA_KEYWORDS.contains(&key.as_str())) {
        return Err(format!("`{path}.{key}` cannot be checked{}", hint(key, SCHEMA_KEYWORDS.into_iter())));
    }
    if !SCHEMA_TYPES.iter().any(|kind| schema["type"] == *kind) {
        return Err(format!("`{path}.type` must be one of {}", SCHEMA_TYPES.join(", ")));
    }
    if let Some(key) = ["required", "enum"].into_iter().find(|key| schema.get(key).is_some_and(|it| !it.is_array())) {
        return Err(format!("`{path}.{key}` must be a list"));
    }
    let is_described = |name: &&Value| name.as_str().is_some_and(|name| schema["properties"].get(name).is_some());
    if let Some(name) = schema["required"].as_array().into_iter().flatten().find(|name| !is_described(name)) {
        return Err(format!("`{path}` requires {name}, which is not among its `properties`"));
    }
    let mut fields = schema["properties"].as_object().into_iter().flatten();
    fields.try_for_each(|(name, field)| check_schema(field, &format!("{path}.properties.{name}")))?;
    schema.get("items").map_or(Ok(()), |items| check_schema(items, &format!("{path}.items")))
}
