//! The first line of a session file.

use std::path::{Path, PathBuf};

use qed_llm::JsonObject;
use serde::{Deserialize, Serialize, Serializer};

use crate::{SessionError, line};

pub(crate) const VERSION: u64 = 3;
/// Leaves room for the rest of a file name.
const MAX_ID_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    #[serde(rename = "type")]
    tag: Tag,
    #[serde(default = "first_version")]
    pub version: u64,
    pub id: String,
    #[serde(default)]
    pub timestamp: String,
    #[serde(default = "current_dir", serialize_with = "lossy")]
    pub cwd: PathBuf,
    /// The file that this session was forked from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<String>,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tag {
    Session,
}

impl Header {
    pub(crate) fn new(cwd: &Path, id: Option<String>) -> Result<Self, SessionError> {
        let id = match id {
            Some(id) if is_valid_id(&id) => id,
            Some(id) => return Err(SessionError::BadId(id)),
            None => uuid::Uuid::now_v7().to_string(),
        };
        Ok(Self {
            tag: Tag::Session,
            version: VERSION,
            id,
            timestamp: line::now(),
            cwd: cwd.to_owned(),
            parent_session: None,
            other: JsonObject::new(),
        })
    }

    /// Someone else's header, made fit to name a file of ours.
    pub(crate) fn checked(&self) -> Result<Self, SessionError> {
        let Self { id, timestamp, .. } = Self::new(&self.cwd, Some(self.id.clone()))?;
        let started = self.timestamp.parse().map_or(timestamp, |time: jiff::Timestamp| format!("{time:.3}"));
        Ok(Self { id, timestamp: started, ..self.clone() })
    }

    pub(crate) fn file_name(&self) -> String {
        format!("{}_{}.jsonl", self.timestamp.replace([':', '.'], "-"), self.id)
    }
}

fn is_valid_id(id: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    id.len() <= MAX_ID_BYTES
        && id.starts_with(plain)
        && id.ends_with(plain)
        && id.chars().all(|c| plain(c) || "._-".contains(c))
}

fn first_version() -> u64 {
    1
}

pub(crate) fn current_dir() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

/// JSON cannot hold a path that is not UTF-8, and such a directory should still have sessions.
pub(crate) fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
