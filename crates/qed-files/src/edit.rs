//! Changing one key of a JSON file and nothing else in it.

use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::json::DIALECT;
use crate::{FileError, Lock, is_absent, text, write_atomic};

/// Sets the key at `key_path`, or removes it if `value` is `None`, under the file's [`Lock`].
///
/// Comments, layout and other keys stay as they are, and a file that does not parse is left alone.
/// Returns whether the file changed.
pub fn edit_json(path: impl AsRef<Path>, key_path: &[&str], value: Option<Value>) -> Result<bool, FileError> {
    let path = path.as_ref();
    if value.is_none() && !path.exists() {
        return Ok(false);
    }
    let lock = Lock::acquire(path).map_err(|error| FileError::Write { origin: path.display().to_string(), error })?;
    edit_json_under(&lock, path, key_path, value)
}

/// Like [`edit_json`], for a caller that holds the lock already.
pub fn edit_json_under(_: &Lock, path: &Path, key_path: &[&str], value: Option<Value>) -> Result<bool, FileError> {
    let origin = || path.display().to_string();
    let refuse = |message: &str| FileError::Content { origin: origin(), message: message.to_owned() };
    let unwritable = |error| FileError::Write { origin: origin(), error };
    let before = match text::decode(path) {
        Ok((text, false)) => text,
        Ok((_, true)) => return Err(refuse("it is not valid UTF-8, and saving would damage it")),
        Err(error) if is_absent(&error) => String::new(),
        Err(error) => return Err(FileError::Read { origin: origin(), error }),
    };
    let document = CstRootNode::parse(&before, &DIALECT).map_err(|error| FileError::syntax(path, &error))?;
    let root = document.object_value_or_create().ok_or_else(|| refuse("expected an object"))?;
    match value {
        Some(value) => set(&root, key_path, value),
        None => remove(&root, key_path),
    }

    let after = document.to_string();
    if after != before {
        write_atomic(path, after.as_bytes()).map_err(unwritable)?;
    }
    Ok(after != before)
}

fn set(object: &CstObject, key_path: &[&str], value: Value) {
    let Some((key, rest)) = key_path.split_first() else { return };
    // Of several keys with one name, readers take the last.
    let property = named(object, key).last().unwrap_or_else(|| object.append(key, CstInputValue::Null));
    match rest {
        [] => property.set_value(syntax_of(value)),
        _ => set(&property.object_value_or_set(), rest, value),
    }
}

fn remove(object: &CstObject, key_path: &[&str]) {
    let Some((key, rest)) = key_path.split_first() else { return };
    for property in named(object, key) {
        if rest.is_empty() {
            property.remove();
        } else if let Some(inner) = property.object_value() {
            remove(&inner, rest);
        }
    }
}

fn named(object: &CstObject, key: &str) -> impl Iterator<Item = CstObjectProp> {
    let name_of = |property: &CstObjectProp| property.name()?.decoded_value().ok();
    object.properties().into_iter().filter(move |property| name_of(property).is_some_and(|name| name == key))
}

fn syntax_of(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(syntax_of).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.into_iter().map(|(key, item)| (key, syntax_of(item))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    #[test]
    fn any_series_of_edits_reads_back_as_made() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file.json");
        fs::write(&path, "// mine\r\n{\"a\": 1, \"a\": {\"b\": 2, \"b\": 3,}, /* too */ \"kept\": 1e3}").unwrap();
        let mut expected = json!({"a": {"b": 3}, "kept": 1000});
        let mut random = fastrand::Rng::with_seed(3);
        let keys = ["a", "b", "c.d", "\"é\\\n"];
        let values = [json!(1.5), json!("*/ \" \\ \u{1} \n"), json!([null, {"x": true}])];
        for _ in 0..100 {
            let [outer, inner] = [(); 2].map(|()| keys[random.usize(..keys.len())]);
            let value = values.get(random.usize(..=values.len())).cloned();
            edit_json(&path, &[outer, inner], value.clone()).unwrap();
            match value {
                Some(value) => expected[outer][inner] = value,
                None => _ = expected.get_mut(outer).and_then(|object| object.as_object_mut()?.remove(inner)),
            }
            assert_eq!(crate::read_json::<Value>(&path).unwrap().unwrap().value, expected);
        }
        let text = fs::read_to_string(path).unwrap();
        assert!(["// mine\r\n", "/* too */", "1e3"].iter().all(|kept| text.contains(kept)), "{text}");
    }
}
