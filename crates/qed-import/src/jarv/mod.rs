//! jarv's directory, as version 0.68 writes it.

mod accounts;
mod frames;
mod sessions;
mod settings;
mod usage;

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use qed_agent::CommandError;
use qed_session::{Sessions, Store};
use serde_json::Value;

use crate::{Import, Result, object};

const SIGNS: [&str; 4] = ["config.json", "sessions.json", "sessions", "usage.jsonl"];

impl Import<'_> {
    pub async fn jarv(&mut self, dir: &Path, into: &Sessions, store: &Store) -> std::result::Result<(), CommandError> {
        if !SIGNS.iter().any(|name| dir.join(name).exists()) {
            return Err(CommandError::failed(format!("{} holds none of jarv's files", dir.display())));
        }
        match object(&dir.join("config.json")) {
            Ok(config) if config.is_empty() => {}
            Ok(config) => {
                let result = self.accounts(&config.clone().into()).await;
                self.report("provider", result);
                self.settings(&config);
            }
            Err(error) => self.report("settings", Err(error)),
        }
        let ids = self.sessions(dir, into, store);
        let result = self.usage(dir, &ids);
        self.report("usage", result);
        Ok(())
    }
}

/// A file that no person edits, and that may be far larger than any that one does. Null if there is none.
fn stored(path: &Path) -> Result<Value> {
    let read = || -> Result<Value> {
        match std::fs::read(path) {
            Err(error) if qed_files::is_absent(&error) => Ok(Value::Null),
            bytes => Ok(serde_json::from_str(String::from_utf8_lossy(&bytes?).trim_start_matches('\u{feff}'))?),
        }
    };
    read().map_err(|error| format!("{}: {error}", path.display()).into())
}

/// One with no offset is in UTC.
fn time(value: &Value) -> Option<Timestamp> {
    let text = value.as_str()?;
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())
}
