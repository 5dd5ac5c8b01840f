//! Puts fields that are misnamed or misplaced where the schema has them.

use qed_llm::JsonObject;
use serde_json::{Value, json};

use super::{Mender, Repair, names, required};

const ENVELOPES: [&str; 5] = ["arguments", "parameters", "params", "args", "input"];
/// Fields that are only remarks.
const REMARKS: [&str; 4] = ["description", "explanation", "justification", "reason"];
/// Switches that ask for nothing when they are off. Others do, as `overwrite` does.
const EXTRAS: [&str; 7] =
    ["append", "background", "is_background", "run_in_background", "dry_run", "replace_all", "requires_approval"];
/// Without one of these, a call would act in another place, or destroy what it was meant to spare.
const WEIGHTY: [&str; 7] = ["workdir", "cwd", "working_dir", "working_directory", "append", "dry_run", "overwrite"];

impl Mender {
    pub(super) fn mend_keys(&mut self, object: &mut JsonObject, schema: &Value, path: &str) {
        let Some(fields) = schema["properties"].as_object() else { return };
        if !self.is_thorough || takes_any_key(schema) || object.keys().all(|key| fields.contains_key(key)) {
            return;
        }
        if !object.keys().any(|key| fields.contains_key(key))
            && let Some((key, inside)) = ENVELOPES.iter().find_map(|key| Some((key, as_object(object.get(*key)?)?)))
        {
            object.shift_remove(*key);
            object.extend(inside);
            self.is_foreign = true;
            self.note(Repair::Envelope, format!("{path}{key}"));
        }
        for (key, name, repair) in matches(object, fields, fields) {
            if let Some(value) = object.shift_remove(&key) {
                self.is_foreign |= required(schema).any(|needed| needed == name);
                self.note(repair, format!("{path}{name}"));
                object.insert(name, value);
            }
        }
        for name in required(schema) {
            if !object.contains_key(name) {
                self.gather_item(object, fields, name, path);
            }
        }
    }

    /// Makes the missing array `name` from the fields of its one item, if they stand beside the others.
    fn gather_item(&mut self, object: &mut JsonObject, fields: &JsonObject, name: &str, path: &str) -> Option<()> {
        let schema = &fields.get(name)?["items"];
        let found = matches(object, schema["properties"].as_object()?, fields);
        if found.is_empty() || !required(schema).all(|needed| found.iter().any(|(_, name, _)| name == needed)) {
            return None;
        }
        let item: JsonObject = found.iter().filter_map(|(key, ..)| object.shift_remove_entry(key)).collect();
        object.insert(name.to_owned(), json!([item]));
        self.is_foreign = true;
        self.note(Repair::FlatItem, format!("{path}{name}"));
        Some(())
    }
}

/// A field that the schema lacks and that may change what the call means, as `workdir` or `append` would. In a call
/// that was written for this very tool, only the weighty ones count.
pub(super) fn stray<'a>(tool: &str, object: &'a JsonObject, schema: &Value, is_foreign: bool) -> Option<&'a str> {
    let fields = schema["properties"].as_object().filter(|_| !takes_any_key(schema))?;
    let matters = |key: &str, value: &Value| match value {
        Value::Null => false,
        _ if !is_foreign && names::respelled(key, WEIGHTY.into_iter()).is_none() => false,
        Value::Bool(true) if !is_foreign && key == "overwrite" => false,
        Value::Bool(false) => names::respelled(key, EXTRAS.into_iter()).is_none(),
        Value::String(name) if key == "name" => names::tool(name, [tool].into_iter()).is_none(),
        _ => !REMARKS.contains(&key),
    };
    object.iter().find(|(key, value)| !fields.contains_key(*key) && matters(key, value)).map(|(key, _)| key.as_str())
}

/// Each key of `object` that is not one of `own` and stands for one of `fields`, unless another key does too.
fn matches(object: &JsonObject, fields: &JsonObject, own: &JsonObject) -> Vec<(String, String, Repair)> {
    let meant = |key: &str| match names::respelled(key, fields.keys().map(String::as_str)) {
        Some(name) => Some((name, Repair::KeyCase)),
        None => names::field(key).filter(|name| fields.contains_key(*name)).map(|name| (name, Repair::KeyAlias)),
    };
    let found: Vec<_> = object.keys().filter_map(|key| Some((key, meant(key)?))).collect();
    let only_claim = |field: &String| {
        let mut claims = found.iter().filter(|(_, (name, _))| name == field);
        let (key, (_, repair)) = claims.next().filter(|(key, _)| claims.next().is_none() && !own.contains_key(*key))?;
        Some(((*key).clone(), field.clone(), *repair))
    };
    fields.keys().filter_map(only_claim).collect()
}

fn takes_any_key(schema: &Value) -> bool {
    ["additionalProperties", "patternProperties"].iter().any(|key| schema.get(key).is_some_and(|rule| *rule != false))
}

fn as_object(value: &Value) -> Option<JsonObject> {
    value.as_str().map_or_else(|| value.as_object().cloned(), |text| serde_json::from_str(text).ok())
}
