//! The JSON forms of those settings that their Rust type does not describe.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::{Error, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct ThinkingLevel(String);

impl TryFrom<String> for ThinkingLevel {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        const LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
        match name.trim().to_ascii_lowercase() {
            level if LEVELS.contains(&level.as_str()) => Ok(Self(level)),
            level if level == "none" => Ok(Self("off".into())),
            _ => Err(format!("`{name}` is not a thinking level; use one of {}", LEVELS.join(", "))),
        }
    }
}

pub fn thinking_level<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<ThinkingLevel>::deserialize(input)?.map(|level| level.0))
}

pub fn thinking_levels<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    let levels = BTreeMap::<String, ThinkingLevel>::deserialize(input)?;
    Ok(levels.into_iter().map(|(model, level)| (model, level.0)).collect())
}

/// One of a few words, in any letter case.
pub fn any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(input)?.trim().to_ascii_lowercase().into_deserializer())
}

/// pi also takes the number in quotes, and rounds it down.
pub fn milliseconds_or_disabled<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let value = Value::deserialize(input)?;
    let number = match value.as_str().map(str::trim) {
        Some(word) if word.eq_ignore_ascii_case("disabled") => Some(0.0),
        Some(digits) => digits.parse().ok(),
        None => value.as_f64(),
    };
    match number {
        Some(number) if number >= 0.0 => Ok(number as u64),
        _ => Err(D::Error::custom(format!("expected milliseconds or \"disabled\", found {value}"))),
    }
}

pub fn dollars<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match Option::deserialize(input)? {
        Some(dollars) if dollars <= 0.0 => Err(D::Error::custom(format!("expected dollars above 0, found {dollars}"))),
        dollars => Ok(dollars),
    }
}

pub fn lossy_path<S: Serializer>(path: &Option<PathBuf>, output: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(output)
}

pub mod seconds {
    use std::time::Duration;

    use super::*;

    /// Decades, yet small enough to add to any clock.
    const MAX: f64 = 1e9;

    pub fn serialize<S: Serializer>(duration: &Duration, output: S) -> Result<S::Ok, S::Error> {
        match duration.subsec_nanos() {
            0 => output.serialize_u64(duration.as_secs()),
            _ => output.serialize_f64(duration.as_secs_f64()),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        let value = Value::deserialize(input)?;
        match value.as_f64() {
            Some(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(MAX))),
            _ => Err(D::Error::custom(format!("expected a number of seconds above 0, found {value}"))),
        }
    }
}

pub mod optional_seconds {
    use std::time::Duration;

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Seconds(#[serde(with = "seconds")] Duration);

    pub fn serialize<S: Serializer>(duration: &Option<Duration>, output: S) -> Result<S::Ok, S::Error> {
        duration.map(Seconds).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::<Seconds>::deserialize(input)?.map(|seconds| seconds.0))
    }
}
