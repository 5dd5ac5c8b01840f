//! Brings over what another agent kept. Its files are only read, and what qed already has always stays.
//!
//! Nothing records that an import happened. Each part is compared with what is there, so a repeat, also after a crash,
//! adds only what is missing.

mod jarv;
mod zense;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use qed_agent::CommandError;
use qed_config::{Config, Scope};
use qed_secrets::{Secrets, Sources};
use serde::Serialize;
use serde_json::{Map, Value};

type Object = Map<String, Value>;
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Imported,
    /// qed has it already, or something of its own in that place.
    Kept,
    /// It has no counterpart, or is for a person to decide.
    Skipped,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub result: Fate,
    pub what: String,
    pub detail: String,
}

pub struct Import<'a> {
    config: &'a Config,
    writes: bool,
    secrets: Secrets,
    pub items: Vec<Item>,
    _turn: Option<File>,
}

impl<'a> Import<'a> {
    /// Waits for any other import to end. Unless it `writes`, it only says what it would do.
    pub fn new(config: &'a Config, writes: bool) -> std::result::Result<Self, CommandError> {
        let take_turn = || {
            qed_files::create_private_dir(&config.dirs.state)?;
            let file = File::create(config.dirs.state.join("import.lock"))?;
            file.lock().map(|()| file)
        };
        let unwritable = |error| CommandError::failed(format!("cannot write {}: {error}", config.dirs.state.display()));
        let sources = Sources { workspace: Some(config.cwd.clone()), agent_dir: config.dirs.agent.clone() };
        let _turn = writes.then(take_turn).transpose().map_err(unwritable)?;
        Ok(Self { config, writes, secrets: Secrets::new(sources), items: Vec::new(), _turn })
    }

    fn tell(&mut self, result: Fate, what: impl Display, detail: impl Display) {
        let [what, detail] = [what.to_string(), detail.to_string()].map(|text| self.secrets.mask(&text).into_owned());
        self.items.push(Item { result, what, detail });
    }

    /// One part's failure stops no other.
    fn report(&mut self, what: impl Display, result: Result) {
        if let Err(error) = result {
            self.tell(Fate::Failed, what, error);
        }
    }

    fn count(&mut self, what: &str, (new, old): (usize, usize)) {
        if new + old > 0 {
            let fate = if new > 0 { Fate::Imported } else { Fate::Kept };
            self.tell(fate, what, format!("{new} new, {old} there already"));
        }
    }

    fn has_setting(&self, scope: Scope, key: &str) -> Result<bool> {
        let saved = Value::Object(object(&scope.file(&self.config.dirs, &self.config.cwd))?);
        Ok(key.split('.').try_fold(&saved, |value, name| value.get(name)).is_some())
    }

    fn setting(&mut self, what: &str, scope: Scope, key: &str, value: &Value) {
        let fill = || -> Result<bool> {
            let is_missing = !self.has_setting(scope, key)?;
            if is_missing && self.writes {
                Config::set(&self.config.dirs, &self.config.cwd, scope, key, &value.to_string())?;
            }
            Ok(is_missing)
        };
        match fill() {
            Ok(true) => self.tell(Fate::Imported, what, format!("{key} = {value}")),
            Ok(false) => self.tell(Fate::Kept, what, format!("{key} is set already")),
            Err(error) => self.tell(Fate::Failed, what, error),
        }
    }

    fn file(&mut self, what: impl Display, path: &Path, text: &str) -> Result {
        if path.symlink_metadata().is_ok() {
            self.tell(Fate::Kept, what, format!("{} exists already", path.display()));
            return Ok(());
        }
        if self.writes {
            qed_files::write_atomic(path, text.as_bytes())?;
        }
        self.tell(Fate::Imported, what, path.display());
        Ok(())
    }
}

/// Empty if there is no such file. Serde's own complaint about a type would quote the value, which may be a key.
fn object(path: &Path) -> Result<Object> {
    match qed_files::read_json::<Value>(path)?.map(|file| file.value) {
        None => Ok(Object::new()),
        Some(Value::Object(fields)) => Ok(fields),
        Some(_) => Err(format!("{}: expected an object", path.display()).into()),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The names of the files in `dir` that start and end so, in order.
fn names(dir: &Path, start: &str, end: &str) -> Result<Vec<String>> {
    let entries = match std::fs::read_dir(dir) {
        Err(error) if qed_files::is_absent(&error) => return Ok(Vec::new()),
        entries => entries?.collect::<std::io::Result<Vec<_>>>()?,
    };
    let mut names = Vec::from_iter(entries.iter().filter_map(|entry| entry.file_name().into_string().ok()));
    names.retain(|name| name.starts_with(start) && name.ends_with(end));
    names.sort();
    Ok(names)
}
