//! Where secrets are found without being told: the environment, credentials and dotenv files.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use crate::dotenv::{self, is_dotenv};
use crate::judge::{self, Secret};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Sources {
    pub workspace: Option<PathBuf>,
    pub agent_dir: PathBuf,
}

/// Tells whether a file changed.
type Stamp = Option<(SystemTime, u64)>;
type Reader = fn(&Path) -> Option<Vec<Secret>>;

pub(crate) struct Watch {
    sources: Sources,
    has_started: bool,
    workspace: Stamp,
    files: BTreeMap<PathBuf, (Reader, Stamp)>,
}

impl Watch {
    pub fn new(sources: Sources) -> Self {
        Self { sources, has_started: false, workspace: None, files: BTreeMap::new() }
    }

    pub fn add_if_dotenv(&mut self, path: &Path) {
        if is_dotenv(path) {
            self.files.entry(path.to_owned()).or_insert((read_dotenv, None));
        }
    }

    /// The secrets in whatever is new or changed since the last call. A file that cannot be read holds none.
    pub fn poll(&mut self) -> Vec<Secret> {
        let mut found = Vec::new();
        let is_first = !std::mem::replace(&mut self.has_started, true);
        if is_first {
            found = read_environment();
            for name in ["auth.json", "models.json", "mcp-auth.json"] {
                self.files.insert(self.sources.agent_dir.join(name), (read_credentials, None));
            }
            // The sandbox cannot hide these, since their tools need them to start.
            if let Some(home) = qed_files::home() {
                self.files.insert(home.join(".m2/settings.xml"), (read_maven, None));
                self.files.insert(home.join(".gradle/gradle.properties"), (read_properties, None));
            }
        }
        if let Some(workspace) = &self.sources.workspace
            && changed(workspace, &mut self.workspace).is_some()
        {
            for path in dotenv::find_within(workspace, if is_first { dotenv::MAX_DEPTH } else { 0 }) {
                self.add_if_dotenv(&path);
            }
        }
        for (path, (read, stamp)) in &mut self.files {
            // Some password managers make `.env` a pipe, and opening that would wait.
            if changed(path, stamp).is_some_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES) {
                found.extend(read(path).unwrap_or_default());
            }
        }
        found
    }
}

fn changed(path: &Path, stamp: &mut Stamp) -> Option<Metadata> {
    let metadata = fs::metadata(path).ok()?;
    let now = (metadata.modified().ok()?, metadata.len());
    (stamp.replace(now) != Some(now)).then_some(metadata)
}

fn read_environment() -> Vec<Secret> {
    std::env::vars_os()
        .flat_map(|(name, value)| judge::found(&name.to_string_lossy(), &value.to_string_lossy()))
        .collect()
}

fn read_dotenv(path: &Path) -> Option<Vec<Secret>> {
    Some(in_dotenv(&qed_files::read_text(path).ok()?))
}

pub(crate) fn in_dotenv(text: &str) -> Vec<Secret> {
    dotenv::parse(text).iter().flat_map(|(name, value)| judge::found(name, value)).collect()
}

fn read_maven(path: &Path) -> Option<Vec<Secret>> {
    let text = qed_files::read_text(path).ok()?;
    let elements = text.split('<').filter_map(|element| element.split_once('>'));
    Some(elements.flat_map(|(name, value)| judge::found(name, value.trim())).collect())
}

fn read_properties(path: &Path) -> Option<Vec<Secret>> {
    let text = qed_files::read_text(path).ok()?;
    let pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
    Some(pairs.flat_map(|(name, value)| judge::found(name.trim(), value.trim())).collect())
}

/// `auth.json` is keyed by provider, `models.json` is too, under `providers`, and `mcp-auth.json` by server.
fn read_credentials(path: &Path) -> Option<Vec<Secret>> {
    let document: Value = qed_files::read_json(path).ok()??.value;
    let mut found = Vec::new();
    for (provider, entry) in document.get("providers").unwrap_or(&document).as_object()? {
        collect_credentials(provider, "", entry, &mut found);
    }
    Some(found)
}

fn collect_credentials(provider: &str, key: &str, value: &Value, found: &mut Vec<Secret>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| collect_credentials(provider, key, field, found))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_credentials(provider, key, item, found)),
        // A command or a variable's name says where the key is.
        Value::String(text) if text.starts_with('!') || text.bytes().all(|b| b.is_ascii_uppercase() || b == b'_') => {}
        Value::String(text) => {
            // A login's two tokens, and the private part of its DPoP key.
            let secrets = if matches!(key, "access" | "refresh" | "d") { judge::declared } else { judge::found };
            let name = format!("{}.{key}", provider.replace(|c| !judge::is_name_char(c), "_"));
            found.extend(secrets(key, text).into_iter().map(|secret| Secret { name: name.clone(), ..secret }));
        }
        _ => {}
    }
}
