//! `mcp-auth.json` and its locks, which are shared with pi.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_files::Lock;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};

use super::Result;

/// A token with less than this to live is renewed, as in pi.
const MARGIN_MS: f64 = 30_000.0;
/// Long enough to outlast the lock of a holder that has only just died.
const PATIENCE: Duration = Duration::from_secs(35);
const POLL: Duration = Duration::from_millis(20);
const HEARTBEAT: Duration = Duration::from_secs(4);

/// What is known of one server. Fields that only pi uses are kept in `rest`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub server_url: String,
    pub client_information: Option<Client>,
    pub tokens: Option<Tokens>,
    tokens_expire_at: Option<f64>,
    pub discovery: Value,
    /// What the server has asked for since the sign-in.
    scope_wanted: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Client {
    pub client_id: String,
    pub client_secret: Option<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Deserialize, Serialize)]
pub struct Tokens {
    access_token: String,
    pub refresh_token: Option<String>,
    expires_in: Option<f64>,
    pub scope: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Entry {
    pub fn access_token(&self) -> Option<String> {
        self.tokens.as_ref().map(|tokens| tokens.access_token.clone())
    }

    pub fn is_due(&self) -> bool {
        let (Some(tokens), Some(end)) = (&self.tokens, self.tokens_expire_at) else { return false };
        // Or a token that never lived longer than the margin would be renewed for every request.
        let margin = tokens.expires_in.map_or(MARGIN_MS, |seconds| MARGIN_MS.min(seconds * 500.0));
        tokens.refresh_token.is_some() && end - margin <= qed_llm::now_ms() as f64
    }

    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let tokens = self.tokens.iter().flat_map(|tokens| tokens.refresh_token.iter().chain([&tokens.access_token]));
        tokens.chain(self.client_information.iter().flat_map(|client| &client.client_secret))
    }

    pub fn granted(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().flat_map(|tokens| &tokens.scope).flat_map(|scope| scope.split_whitespace())
    }

    pub fn wanted(&self) -> impl Iterator<Item = &str> {
        self.scope_wanted.iter().flat_map(|scope| scope.split_whitespace())
    }

    pub fn lacks_scope(&self) -> bool {
        self.wanted().any(|wanted| self.granted().all(|granted| granted != wanted))
    }

    pub fn wanting(self, scope: String) -> Self {
        let mut scopes: Vec<_> = self.wanted().chain(scope.split_whitespace()).collect();
        scopes.sort_unstable();
        scopes.dedup();
        Self { scope_wanted: Some(scopes.join(" ")), ..self }
    }

    pub fn with(self, tokens: Option<Tokens>) -> Self {
        let life = tokens.as_ref().and_then(|tokens| tokens.expires_in);
        Self { tokens, tokens_expire_at: life.map(|seconds| qed_llm::now_ms() as f64 + seconds * 1000.0), ..self }
    }
}

#[derive(Clone)]
pub struct Store {
    agent_dir: PathBuf,
    key: String,
    /// Also the key under which older versions of pi stored the entry.
    url: String,
}

/// The right to replace one server's tokens. Servers take a refresh token that is used twice for a stolen one.
pub struct Turn(Lock);

impl Store {
    pub fn new(agent_dir: &Path, name: &str, url: &Url) -> Self {
        let key = format!("mcp__{}|{url}", name.replace('-', "_"));
        Self { agent_dir: agent_dir.to_owned(), key, url: url.to_string() }
    }

    pub async fn read(&self) -> Result<Entry> {
        match self.file() {
            Ok(None) => Ok(Entry::default()),
            Ok(Some(file)) if !file.is_empty() => Ok(self.entry_in(&file)),
            // pi rewrites the file in place, so one that looks empty or broken gets a second look under the lock.
            _ => self.locked(|store, _lock| Ok(store.entry_in(&store.file()?.unwrap_or_default()))).await,
        }
    }

    /// Replaces the entry with what `change` makes of it, and returns whether there was one.
    pub async fn change(&self, change: impl FnOnce(Entry) -> Option<Entry> + Send + 'static) -> Result<bool> {
        self.locked(|store, lock| {
            let _lock = lock.map_err(|error| store.unwritable(error))?;
            let mut file = store.file()?.unwrap_or_default();
            let (key, entry) = (store.key_in(&file), change(store.entry_in(&file)));
            let existed = file.shift_remove(key).is_some();
            match entry {
                Some(entry) => {
                    let entry = json!(Entry { server_url: store.url.clone(), ..entry });
                    file.insert(store.key.clone(), without_nulls(entry));
                }
                None if existed => {}
                None => return Ok(false),
            }
            let text = format!("{:#}\n", Value::Object(file));
            qed_files::write_private(store.path(), text.as_bytes()).map_err(|error| store.unwritable(error))?;
            Ok(existed)
        })
        .await
    }

    pub async fn turn(&self) -> Result<Turn> {
        let hash = qed_files::short_sha256(&self.key, 16);
        let path = self.agent_dir.join(format!("mcp-auth-refresh-{hash}"));
        let acquire = async {
            qed_files::create_private_dir(&self.agent_dir)?;
            loop {
                match Lock::try_acquire_for_long(&path)? {
                    Some(lock) => return Ok(Turn(lock)),
                    None => sleep(POLL).await,
                }
            }
        };
        let busy = |_| Err(io::Error::other(format!("another program holds {}.lock", path.display())));
        timeout(PATIENCE, acquire).await.unwrap_or_else(busy).map_err(|error| self.unwritable(error))
    }

    async fn locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, io::Result<Lock>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.clone();
        let task = tokio::task::spawn_blocking(move || work(&store, Lock::acquire(qed_files::real(&store.path()))));
        task.await.map_err(|error| error.to_string())?
    }

    fn path(&self) -> PathBuf {
        self.agent_dir.join("mcp-auth.json")
    }

    /// Serde's own errors are not passed on, since they quote the value, which may be a token.
    fn file(&self) -> Result<Option<Map<String, Value>>> {
        match qed_files::read_json(self.path()).map_err(|error| error.to_string())?.map(|file| file.value) {
            Some(Value::Object(file)) => Ok(Some(file)),
            Some(_) => Err(format!("{}: expected an object with an entry for each server", self.path().display())),
            None => Ok(None),
        }
    }

    fn key_in(&self, file: &Map<String, Value>) -> &str {
        if file.contains_key(&self.key) { &self.key } else { &self.url }
    }

    /// An entry that was made for another address, or that makes no sense, is as good as none.
    fn entry_in(&self, file: &Map<String, Value>) -> Entry {
        let entry = file.get(self.key_in(file)).and_then(|entry| Entry::deserialize(entry).ok());
        entry.filter(|entry| entry.server_url == self.url).unwrap_or_default()
    }

    fn unwritable(&self, error: io::Error) -> String {
        format!("cannot write {}: {error}", self.path().display())
    }
}

impl Turn {
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            match timeout(HEARTBEAT, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => self.0.touch(),
            }
        }
    }
}

/// pi tells a field that is absent from one that is null.
fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_nulls(value))).collect()
}
