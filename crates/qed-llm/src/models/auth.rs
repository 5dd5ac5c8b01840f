//! `auth.json`: the keys and logins that are stored for each provider.

use std::path::Path;

use indexmap::IndexMap;
use qed_files::FileError;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::keys::{fields, unknown_key_warning};
use crate::{AuthFile, Login, Renewing};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    #[serde(rename = "type")]
    kind: String,
    pub key: Option<String>,
    pub env: IndexMap<String, String>,
    /// What `key` came to, so that a password manager is asked once.
    #[serde(skip)]
    pub resolved: OnceCell<String>,
    /// Set if it is a login that qed may use.
    #[serde(skip)]
    pub login: Option<Renewing>,
}

impl Stored {
    pub fn is_login(&self) -> bool {
        self.kind == "oauth"
    }
}

pub(super) fn load(path: &Path, warnings: &mut Vec<String>) -> Result<IndexMap<String, Stored>, FileError> {
    let agent_dir = path.parent().unwrap_or(path);
    let file = AuthFile::new(agent_dir);
    let mut entries = file.entries()?;
    let mut logins = Vec::new();
    for (provider, entry) in &mut entries {
        logins.push(Login::stored(provider, entry, || own_client(agent_dir, provider)));
        // Serde's own error would quote the value, which is most likely a key.
        let entry = entry.as_object_mut().ok_or_else(|| FileError::Field {
            origin: path.display().to_string(),
            field: provider.clone(),
            message: r#"expected {"type": "api_key", "key": "..."}"#.to_owned(),
        })?;
        if entry.get("type").is_some_and(|kind| kind == "oauth") {
            entry.retain(|key, _| key == "type" || key == "env");
        }
    }
    let mut parsed = qed_files::from_value::<IndexMap<String, Stored>>(entries.into(), path.display())?;
    warnings.extend(parsed.unknown.iter().filter_map(|key| unknown_key_warning(path, key, fields::<Stored>())));
    for (stored, login) in parsed.value.values_mut().zip(logins) {
        stored.login = login.map(|login| Renewing::new(file.clone(), login));
    }
    Ok(parsed.value)
}

fn own_client(agent_dir: &Path, provider: &str) -> Option<String> {
    let settings: Value = qed_files::read_json(agent_dir.join("settings.json")).ok()??.value;
    settings["oauthClientIds"][provider].as_str().map(String::from)
}
