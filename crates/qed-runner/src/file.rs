//! Reads a mission file, in YAML or JSON.

use std::fmt::Display;
use std::path::Path;

use qed_mission::Plan;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Stands in for `!`, which YAML would take for a tag and drop, turning the check `! grep TODO` into its opposite.
const BANG: &str = "\u{f8f0}";

pub fn read_plan(path: &Path) -> Result<Plan, String> {
    let plan: Plan = from_value(read_value(path)?, path.display())?;
    plan.check().map(|()| plan).map_err(|fault| format!("{}: {fault}", path.display()))
}

pub fn read_value(path: &Path) -> Result<Value, String> {
    let origin = path.display();
    let text = qed_files::read_text(path).map_err(|error| format!("cannot read {origin}: {error}"))?;
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json") || it.eq_ignore_ascii_case("jsonc")) {
        return Ok(qed_files::read_json(path)
            .map_err(|error| error.to_string())?
            .map(|file| file.value)
            .unwrap_or_default());
    }
    // Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
    let text = text.replace('\u{a0}', " ").replace('!', BANG);
    let value: Value = serde_saphyr::from_str(&text).map_err(|error| {
        let told = error.without_snippet().to_string().replace(BANG, "!");
        format!("{origin}: {}", told.replace(", set DuplicateKeyPolicy in Options if acceptable", ""))
    })?;
    serde_json::from_str(&value.to_string().replace(BANG, "!")).map_err(|error| format!("{origin}: {error}"))
}

/// A key that means nothing is refused: it may be a misspelt check or budget. One with no value is left out.
pub fn from_value<T: DeserializeOwned>(mut value: Value, origin: impl Display) -> Result<T, String> {
    drop_nulls(&mut value);
    let parsed = qed_files::from_value(value, &origin)
        .map_err(|error| error.to_string().replace(".?`", "`").replace("expected f64", "expected a number"))?;
    match parsed.unknown.first() {
        Some(key) => Err(format!("{origin}: `{key}` is not a key of a mission")),
        None => Ok(parsed.value),
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}
