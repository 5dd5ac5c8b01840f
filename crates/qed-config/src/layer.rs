//! One source of settings, and how several combine.

use std::fmt;
use std::path::{Path, PathBuf};

use qed_files::{FileError, Parsed};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{ConfigError, Settings, keys, tools};

pub const FILE_NAME: &str = "settings.json";

const GROWING_LISTS: [&str; 5] = ["extensions", "skills", "prompts", "packages", "hidden"];

type Object = Map<String, Value>;

/// Where a value comes from. Later ones win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Default,
    Global,
    Project,
    #[serde(rename = "--set")]
    CommandLine,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Settings that are known to be valid, as they were written.
#[derive(Clone, Debug)]
pub struct Layer {
    pub source: Source,
    /// What its relative resource paths start from.
    pub dir: PathBuf,
    pub values: Object,
}

impl Layer {
    /// Reads the settings file in `dir`. If there is none, the layer is empty.
    pub fn read(source: Source, dir: &Path, warnings: &mut Vec<String>) -> Result<Self, FileError> {
        let path = dir.join(FILE_NAME);
        let mut values = qed_files::read_json(&path)?.map_or_else(Object::new, |file| file.value);
        let mut warn = |message| warnings.push(format!("{}: {message}", path.display()));
        modernise(&mut values);
        for key in keys::GLOBAL_ONLY {
            if source == Source::Project && values.shift_remove(key).is_some() {
                warn(format!("`{key}` is ignored, because only global settings can set it"));
            }
        }
        for key in typed([&values], path.display())?.unknown {
            warn(keys::unknown(&key));
        }
        Ok(Self { source, dir: dir.to_owned(), values })
    }

    /// The layer of one `--set KEY=VALUE`.
    pub fn from_override(assignment: &str, cwd: &Path) -> Result<Self, ConfigError> {
        let usage = |message| ConfigError::Usage(format!("--set: {message}"));
        let (key, text) =
            assignment.split_once('=').ok_or_else(|| usage(format!("expected KEY=VALUE, found `{assignment}`")))?;
        let key = key.trim();
        let values = nest(key, parse_value(key, text).map_err(usage)?);
        Ok(Self { source: Source::CommandLine, dir: cwd.to_owned(), values })
    }

    /// What this layer says of `key`. A `null` speaks for every key under it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut names = keys::split(key).into_iter();
        let top = self.values.get(names.next()?)?;
        names.try_fold(top, |value, name| if value.is_null() { Some(value) } else { value.get(name) })
    }
}

/// The settings that these layers make together, and the keys in them that neither qed nor pi knows.
pub fn typed<'a>(
    layers: impl IntoIterator<Item = &'a Object>,
    origin: impl fmt::Display,
) -> Result<Parsed<Settings>, FileError> {
    let mut merged = Object::new();
    for layer in layers {
        merge(&mut merged, layer);
    }
    // Serde would fill a section from a list, field by field.
    let is_section = |key: &str| serde_json::json!(Settings::default())[key].is_object();
    if let Some((key, _)) = merged.iter().find(|(key, value)| value.is_array() && is_section(key)) {
        let message = "invalid type: sequence, expected an object".to_owned();
        return Err(FileError::Field { origin: origin.to_string(), field: key.clone(), message });
    }
    let mut parsed = qed_files::from_value(merged.into(), origin)?;
    parsed.unknown.retain(|key| !keys::is_pis(key));
    Ok(parsed)
}

/// Objects merge key by key, resource lists grow, `null` restores the default, and all else is replaced.
fn merge(below: &mut Object, above: &Object) {
    for (key, value) in above {
        match (below.get_mut(key), value) {
            (_, Value::Null) => _ = below.shift_remove(key),
            (Some(Value::Object(inherited)), Value::Object(fields)) => merge(inherited, fields),
            (_, Value::Object(fields)) => {
                let mut without_nulls = Object::new();
                merge(&mut without_nulls, fields);
                below.insert(key.clone(), without_nulls.into());
            }
            (Some(Value::Array(inherited)), Value::Array(items)) if GROWING_LISTS.contains(&key.as_str()) => {
                inherited.extend_from_slice(items);
            }
            (Some(Value::Array(inherited)), Value::Array(items))
                if key == "defaultTools" && tools::only_adjusts(items.iter().filter_map(Value::as_str)) =>
            {
                // An empty list means no tools, which it would stop meaning once it had grown.
                if inherited.is_empty() {
                    inherited.push("-*".into());
                }
                inherited.extend_from_slice(items);
            }
            _ => _ = below.insert(key.clone(), value.clone()),
        }
    }
}

/// Rewrites the spellings of earlier versions of pi, and Jensen's.
fn modernise(values: &mut Object) {
    if let Some(mode) = values.shift_remove("queueMode") {
        values.entry("steeringMode").or_insert(mode);
    }
    if let Some(tools) = values.get_mut("tools").and_then(|it| it.as_object_mut()?.remove("defaultActiveToolNames")) {
        values.retain(|key, rest| key != "tools" || rest.as_object().is_some_and(|rest| !rest.is_empty()));
        values.entry("defaultTools").or_insert(tools);
    }
    if let Some(Value::Object(skills)) = values.get_mut("skills") {
        let (commands, dirs) = (skills.remove("enableSkillCommands"), skills.remove("customDirectories"));
        values.insert("skills".into(), dirs.unwrap_or_else(|| Value::Array(Vec::new())));
        if let Some(commands) = commands {
            values.entry("enableSkillCommands").or_insert(commands);
        }
    }
}

/// Reads a value as typed in a shell: the first of JSON, bare text and a comma-separated list that suits `key`.
pub fn parse_value(key: &str, text: &str) -> Result<Value, String> {
    let check = |value: Value| match typed([&nest(key, value.clone())], "") {
        Ok(parsed) => parsed.unknown.first().map_or(Ok(value), |key| Err(keys::unknown(key))),
        Err(FileError::Field { field, message, .. }) => Err(format!("`{field}`: {message}")),
        Err(error) => Err(error.to_string()),
    };
    match serde_json::from_str(text) {
        Ok(Value::Null) => require_known(key).map(|()| Value::Null),
        Ok(json) if text.starts_with(['[', '{', '"']) => check(json),
        json => {
            let list: Vec<_> = text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
            let is_list = !list.is_empty() && !text.starts_with(['[', '{']);
            check(json.unwrap_or_else(|_| text.into())).or_else(|error| {
                check(text.into()).ok().or_else(|| is_list.then(|| check(list.into()).ok())?).ok_or(error)
            })
        }
    }
}

pub fn require_known(key: &str) -> Result<(), String> {
    // Whatever the value, a key that is known is either taken or refused for its type, and never ignored.
    match typed([&nest(key, true.into())], "") {
        Ok(parsed) if !parsed.unknown.is_empty() => Err(keys::unknown(key)),
        _ => Ok(()),
    }
}

/// `a.b` and `1` make `{"a": {"b": 1}}`.
fn nest(key: &str, value: Value) -> Object {
    let wrap = |inner: Value, name: &str| Object::from_iter([(name.to_owned(), inner)]);
    let mut names = keys::split(key);
    let innermost = wrap(value, names.pop().unwrap_or_default());
    names.into_iter().rfold(innermost, |inner, name| wrap(inner.into(), name))
}
