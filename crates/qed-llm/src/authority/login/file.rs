//! Changing `auth.json` while pi, or another qed, may be doing the same.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_files::{FileError, Lock};
use serde_json::{Map, Value};
use tokio::time::{sleep, timeout};

/// Long enough to outlast the lock of a holder that has only just died.
const PATIENCE: Duration = Duration::from_secs(35);
const POLL: Duration = Duration::from_millis(20);
/// Well within the ten seconds after which a hasty reader in pi breaks a lock.
const HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct AuthFile(PathBuf);

/// The file under its lock.
pub(super) struct Held<'a> {
    file: &'a AuthFile,
    lock: Lock,
}

impl AuthFile {
    pub fn new(agent_dir: &Path) -> Self {
        Self(agent_dir.join("auth.json"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// pi rewrites the file in place, so one that looks empty or broken gets a second look under pi's lock.
    pub fn entries(&self) -> Result<Map<String, Value>, FileError> {
        match self.read() {
            Ok(None) => Ok(Map::new()),
            Ok(Some(entries)) if !entries.is_empty() => Ok(entries),
            _ => {
                // Where the lock cannot be made, as in a read-only directory, nobody is writing either.
                let _lock = Lock::acquire(qed_files::real(&self.0));
                self.read().map(Option::unwrap_or_default)
            }
        }
    }

    /// Replaces a provider's entry with what `change` makes of it, and returns the old one. `None` is no entry.
    pub async fn change(
        &self,
        provider: &str,
        change: impl FnOnce(Option<&Value>) -> Option<Value>,
    ) -> Result<Option<Value>, FileError> {
        let held = self.hold().await?;
        let (name, old) = held.entry(provider)?;
        held.write(&name, change(old.as_ref()))?;
        Ok(old)
    }

    /// Fails now if a write would fail later, when a token that has been rotated could no longer be saved.
    pub(super) async fn hold(&self) -> Result<Held<'_>, FileError> {
        let real = qed_files::real(&self.0);
        let acquire = async {
            real.parent().map_or(Ok(()), qed_files::create_private_dir)?;
            let lock = loop {
                match Lock::try_acquire_for_long(&real)? {
                    Some(lock) => break lock,
                    None => sleep(POLL).await,
                }
            };
            if !real.exists() {
                qed_files::write_private(&real, b"{\n}\n")?;
            }
            if File::options().append(true).open(&real)?.metadata()?.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            Ok(lock)
        };
        let busy = |_| Err(io::Error::other(format!("another program holds {}.lock", real.display())));
        match timeout(PATIENCE, acquire).await.unwrap_or_else(busy) {
            Ok(lock) => Ok(Held { file: self, lock }),
            Err(error) => Err(FileError::Write { origin: self.0.display().to_string(), error }),
        }
    }

    fn read(&self) -> Result<Option<Map<String, Value>>, FileError> {
        // Serde's own error would quote the value, which may be a key.
        match qed_files::read_json::<Value>(&self.0)?.map(|file| file.value) {
            Some(Value::Object(mut entries)) => {
                for kind in entries.values_mut().filter_map(|entry| entry.get_mut("type")) {
                    if let Value::String(kind) = kind {
                        *kind = kind.trim().to_ascii_lowercase();
                    }
                }
                Ok(Some(entries))
            }
            Some(_) => Err(FileError::Content {
                origin: self.0.display().to_string(),
                message: "expected an object with an entry for each provider".to_owned(),
            }),
            None => Ok(None),
        }
    }
}

impl Held<'_> {
    /// The provider's name as the file spells it, and its entry.
    pub fn entry(&self, provider: &str) -> Result<(String, Option<Value>), FileError> {
        let mut entries = self.file.read()?.into_iter().flatten();
        let found = entries.find(|(name, _)| name.eq_ignore_ascii_case(provider));
        Ok(found.map_or_else(|| (provider.to_owned(), None), |(name, entry)| (name, Some(entry))))
    }

    pub fn write(&self, name: &str, entry: Option<Value>) -> Result<bool, FileError> {
        qed_files::edit_json_under(&self.lock, &self.file.0, &[name], entry)
    }

    /// Keeps the lock from going stale until `work` is done.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            match timeout(HEARTBEAT, &mut work).await {
                Ok(result) => return result,
                Err(_) => self.lock.touch(),
            }
        }
    }
}
