//! Brings a call into the shape of its tool's schema, wherever the meaning is plain.

mod keys;
mod names;
mod repair;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use qed_llm::{JsonObject, ToolCall};
use serde_json::Value;

pub use self::repair::Repair;
pub(crate) use self::repair::Repaired;
use crate::Tool;

/// Finds the call's tool and mends the call, leaving valid arguments as they are. Unless `is_thorough`, only the
/// types of values are mended, and no repair is reported. The error tells the model what is valid.
pub(crate) fn conform<'a>(
    call: &mut ToolCall,
    tools: &'a [Arc<dyn Tool>],
    is_thorough: bool,
) -> Result<(&'a dyn Tool, Vec<Repaired>), String> {
    if let Some(reason) = &call.malformed {
        return Err(format!("Not run: {reason}. Send the whole call again, with a JSON object as its arguments."));
    }
    let mut mender = Mender { is_thorough, is_foreign: false, repairs: Vec::new() };
    let tool = mender.find_tool(&mut call.name, tools)?;
    let (arguments, schema) = (&mut call.arguments, tool.parameters());
    mender.mend_keys(arguments, &schema, "");
    tool.normalize(arguments);
    mender.mend_fields(arguments, &schema, "").map_err(|fault| format!("Not run: {fault}"))?;
    match keys::stray(tool.name(), arguments, &schema, mender.is_foreign) {
        Some(key) => Err(format!("Not run: `{}` has no field `{key}`. {}", call.name, list_fields(&schema))),
        None => Ok((tool, mender.repairs)),
    }
}

/// How the answer to a call of a tool that is not there begins.
pub const NO_SUCH_TOOL: &str = "There is no tool named";

/// Brings an object into the shape of `schema` as a call's arguments are, or says what is wrong with it.
pub fn conform_object(object: &mut JsonObject, schema: &Value) -> Result<(), String> {
    let mut mender = Mender { is_thorough: true, is_foreign: false, repairs: Vec::new() };
    mender.mend_keys(object, schema, "");
    mender.mend_fields(object, schema, "")
}

struct Mender {
    is_thorough: bool,
    /// The call was written for another agent's tool, so a field that this one lacks cannot just be passed over.
    is_foreign: bool,
    repairs: Vec<Repaired>,
}

impl Mender {
    fn note(&mut self, name: Repair, field: impl Into<String>) {
        if self.is_thorough {
            self.repairs.push(Repaired { name, field: field.into() });
        }
    }

    fn find_tool<'a>(&mut self, given: &mut String, tools: &'a [Arc<dyn Tool>]) -> Result<&'a dyn Tool, String> {
        let names = || tools.iter().map(|tool| tool.name());
        if self.is_thorough
            && names().all(|name| name != given)
            && let Some(name) = names::tool(given, names())
        {
            name.clone_into(given);
            self.is_foreign = true;
            self.note(Repair::ToolName, name);
        }
        tools.iter().find(|tool| tool.name() == given).map(Arc::as_ref).ok_or_else(|| {
            let names = if tools.is_empty() { "none".to_owned() } else { names().collect::<Vec<_>>().join(", ") };
            format!("{NO_SUCH_TOOL} `{given}`. The tools are: {names}.")
        })
    }

    fn mend_fields(&mut self, object: &mut JsonObject, schema: &Value, path: &str) -> Result<(), String> {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}{name}");
            let is_blank =
                |value: &Value, kind| value.is_null() || (self.is_thorough && is_scalar(kind) && value == "");
            if object.get(name).zip(field["type"].as_str()).is_some_and(|(value, kind)| is_blank(value, kind)) {
                object.shift_remove(name);
                self.note(Repair::NullOptional, &path);
            }
            match object.get_mut(name) {
                Some(value) => self.mend_value(value, field, &path)?,
                None if required(schema).any(|needed| needed == name) => {
                    return Err(format!("`{path}` is missing. {}", list_fields(schema)));
                }
                None => {}
            }
        }
        Ok(())
    }

    fn mend_value(&mut self, value: &mut Value, schema: &Value, path: &str) -> Result<(), String> {
        let Some(kind) = schema["type"].as_str() else { return Ok(()) };
        *value = self.convert(value.take(), kind, path).ok_or_else(|| format!("`{path}` must be of type {kind}."))?;
        if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
            let given = value.as_str().filter(|_| self.is_thorough);
            let meant = given.and_then(|given| names::respelled(given, choices.iter().filter_map(Value::as_str)));
            *value = meant.ok_or_else(|| format!("`{path}` must be one of {}.", schema["enum"]))?.into();
            self.note(Repair::EnumCase, path);
        }
        match value {
            Value::Object(object) => {
                let path = format!("{path}.");
                self.mend_keys(object, schema, &path);
                self.mend_fields(object, schema, &path)
            }
            Value::Array(items) => (items.iter_mut().enumerate())
                .try_for_each(|(index, item)| self.mend_value(item, &schema["items"], &format!("{path}[{index}]"))),
            _ => Ok(()),
        }
    }

    fn convert(&mut self, value: Value, kind: &str, path: &str) -> Option<Value> {
        let (repair, nearer) = match (value, kind) {
            (value, _) if is_a(&value, kind) => return Some(value),
            // To JSON Schema, 3.0 is an integer.
            (Value::Number(number), "integer") => {
                return number.as_f64().filter(|float| float.fract() == 0.0).map(|float| (float as i64).into());
            }
            // How a fraction was written is lost: 1.10 would become "1.1".
            (Value::Number(number), "string") if !number.is_f64() => (Repair::String, number.to_string().into()),
            (Value::Number(number), "boolean") => (Repair::Boolean, self.truth(&number.to_string())?.into()),
            (Value::String(text), "boolean") => (Repair::Boolean, self.truth(&text)?.into()),
            (Value::String(text), "number" | "integer") => (Repair::Number, Value::Number(text.trim().parse().ok()?)),
            (Value::String(text), _) if looks_like_json(&text) => {
                (Repair::StringifiedJson, serde_json::from_str(&text).ok()?)
            }
            (item, "array") => (Repair::WrapItem, vec![item].into()),
            (Value::Array(mut items), _) if self.is_thorough && items.len() == 1 => (Repair::UnwrapItem, items.pop()?),
            (Value::Array(words), "string") if self.is_thorough && path == "command" => {
                self.is_foreign = true;
                (Repair::Argv, command_line(&words)?.into())
            }
            _ => return None,
        };
        self.note(repair, path);
        self.convert(nearer, kind, path)
    }

    fn truth(&self, text: &str) -> Option<bool> {
        match text.trim().to_ascii_lowercase().as_str() {
            "yes" | "1" if self.is_thorough => Some(true),
            "no" | "0" if self.is_thorough => Some(false),
            word => word.parse().ok(),
        }
    }
}

/// `None` for what may be a list of commands, or holds an operator: quoted, `rm a && ls b` would remove `b`.
fn command_line(words: &[Value]) -> Option<String> {
    let words: Vec<_> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
    let is_operator = |word: &&str| word.trim_start_matches(char::is_numeric).starts_with(['&', '|', ';', '<', '>']);
    let is_argv = !words.first()?.contains(char::is_whitespace) && !words.iter().any(is_operator);
    shlex::try_join(words).ok().filter(|_| is_argv)
}

/// Whole or cut off. Of text that only starts with a bracket, such as `[a-z]`, it is false.
fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{'])
        && serde_json::from_str::<serde::de::IgnoredAny>(text).err().is_none_or(|error| error.is_eof())
}

fn is_a(value: &Value, kind: &str) -> bool {
    match kind {
        "string" => value.is_string(),
        "number" => value.is_number(),
        "integer" => value.is_i64() || value.is_u64(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn is_scalar(kind: &str) -> bool {
    matches!(kind, "number" | "integer" | "boolean")
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn list_fields(schema: &Value) -> String {
    let names = schema["properties"].as_object().into_iter().flat_map(JsonObject::keys);
    format!("The fields are: {}.", names.map(String::as_str).collect::<Vec<_>>().join(", "))
}
