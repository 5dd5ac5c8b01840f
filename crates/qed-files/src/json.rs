//! JSON as people save it, with errors that say where to look.

use std::fmt::Display;
use std::io;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::errors::ParseError;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{is_absent, read_text};

/// JSON with comments and trailing commas. Anything looser is more likely a slip than a style.
pub(crate) const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// What is wrong with a file. `origin` is its path, or whatever else a value came from.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {origin}: {error}")]
    Read { origin: String, error: io::Error },
    #[error("cannot write {origin}: {error}")]
    Write { origin: String, error: io::Error },
    #[error("{origin}: line {line}, column {column}: {message}")]
    Syntax { origin: String, line: usize, column: usize, message: String },
    #[error("{origin}: `{field}`: {message}")]
    Field { origin: String, field: String, message: String },
    #[error("{origin}: {message}")]
    Content { origin: String, message: String },
}

impl FileError {
    pub(crate) fn syntax(path: &Path, error: &ParseError) -> Self {
        Self::Syntax {
            origin: path.display().to_string(),
            line: error.line_display(),
            column: error.column_display(),
            message: error.kind().to_string(),
        }
    }
}

#[derive(Debug)]
pub struct Parsed<T> {
    pub value: T,
    /// The keys that `T` has no field for, as paths such as `providers.local.models[0].contextWindw`.
    pub unknown: Vec<String>,
}

/// A small value takes dozens of times its size in memory, so the limit on bytes is not enough.
const MAX_COMMAS: usize = 1_000_000;

/// Reads a JSON file, or `None` if there is none. A file with no value in it reads as `{}`.
pub fn read_json<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<Option<Parsed<T>>, FileError> {
    let path = path.as_ref();
    let text = match read_text(path) {
        Ok(text) => text,
        Err(error) if is_absent(&error) => return Ok(None),
        Err(error) => return Err(FileError::Read { origin: path.display().to_string(), error }),
    };
    if text.len() > MAX_COMMAS && commas_between_values(&text) > MAX_COMMAS {
        let message = format!("it has more than {MAX_COMMAS} values");
        return Err(FileError::Content { origin: path.display().to_string(), message });
    }
    let value: Option<Value> =
        jsonc_parser::parse_to_serde_value(&text, &DIALECT).map_err(|error| FileError::syntax(path, &error))?;
    let mut value = value.unwrap_or_else(|| Map::new().into());
    make_whole(&mut value);
    from_value(value, path.display()).map(Some)
}

fn commas_between_values(text: &str) -> usize {
    let unescaped = text.replace(r"\\", "").replace(r#"\""#, "");
    unescaped.split('"').step_by(2).map(|outside| outside.matches(',').count()).sum()
}

/// To JSON, and so to pi, `1200.0` and `2e5` are integers; to serde they are not.
fn make_whole(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        Value::Number(number) if number.is_f64() => {
            if let Some(float) = number.as_f64().filter(|&float| float as i64 as f64 == float) {
                *value = (float as i64).into();
            }
        }
        _ => {}
    }
}

/// Gives a value its type. Errors name `origin` and the field.
pub fn from_value<T: DeserializeOwned>(value: Value, origin: impl Display) -> Result<Parsed<T>, FileError> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(key_path(&path));
    match serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut note)) {
        Ok(value) => Ok(Parsed { value, unknown }),
        Err(error) => {
            let (origin, message) = (origin.to_string(), error.inner().to_string());
            Err(match error.path().iter().next() {
                Some(_) => FileError::Field { origin, field: error.path().to_string(), message },
                None => FileError::Content { origin, message },
            })
        }
    }
}

/// Spells a path as the file does; its own `Display` also shows Rust's `Option`s and newtypes.
fn key_path(path: &serde_ignored::Path) -> String {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
    match path {
        Root => String::new(),
        Seq { parent, index } => format!("{}[{index}]", key_path(parent)),
        Map { parent, key } => match key_path(parent) {
            parent if parent.is_empty() => key.clone(),
            parent => format!("{parent}.{key}"),
        },
        Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => key_path(parent),
    }
}
