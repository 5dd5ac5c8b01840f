//! Reads a mission file, in YAML or JSON.

use std::fmt::Display;
use std::path::Path;

use qed_mission::Plan;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn read_plan(path: &Path) -> Result<Plan, String> {
    checked_plan(read_value(path)?, path.display())
}

pub fn checked_plan(value: Value, origin: impl Display) -> Result<Plan, String> {
    let plan: Plan = from_value(value, &origin)?;
    plan.check().map(|()| plan).map_err(|fault| format!("{origin}: {fault}"))
}

/// Of a mission and of a task, to say what a misspelt one may be.
const USUAL_KEYS: &str =
    "goal checks hiddenChecks scope unpin setup carry needs budget retries priority gates tasks after role optional";

pub fn read_value(path: &Path) -> Result<Value, String> {
    let origin = path.display();
    let text = qed_files::read_text(path).map_err(|error| format!("cannot read {origin}: {error}"))?;
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json") || it.eq_ignore_ascii_case("jsonc")) {
        let file = qed_files::read_json(path).map_err(|error| error.to_string())?;
        return Ok(file.map(|file| file.value).unwrap_or_default());
    }
    qed_files::parse_untagged_yaml(&text).map_err(|fault| format!("{origin}: {fault}"))
}

/// A key that means nothing is refused: it may be a misspelt check or budget. One with no value is left out.
pub fn from_value<T: DeserializeOwned>(mut value: Value, origin: impl Display) -> Result<T, String> {
    drop_nulls(&mut value);
    let parsed = qed_files::from_value(value, &origin)
        .map_err(|error| error.to_string().replace(".?`", "`").replace("expected f64", "expected a number"))?;
    match parsed.unknown.first() {
        Some(key) => {
            let advice = qed_files::suggestion(
                key.rsplit('.').next().unwrap_or(key),
                USUAL_KEYS.split(' ').filter(|usual| !key.ends_with(usual)),
            );
            Err(format!("{origin}: `{key}` is not a key of a mission{advice}"))
        }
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
