//! The secrets that this process knows of.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use crate::judge::{self, Secret};
use crate::matcher::{Matcher, masked_names};
use crate::sources::{Watch, in_dotenv};
use crate::{MaskStream, Sources, shapes};

/// Variables that open a whole password manager. No command gets them.
pub const WITHHELD: &[&str] = &["BW_SESSION", "BW_PASSWORD", "BW_CLIENTID", "BW_CLIENTSECRET", "BWS_ACCESS_TOKEN"];

/// A shared handle. Nothing is read until the first text is masked.
#[derive(Clone)]
pub struct Secrets(Arc<Mutex<State>>);

struct State {
    watch: Watch,
    /// Only grows: a value that left its file may still be valid, and may still turn up in a log.
    known: Vec<Secret>,
    values: HashSet<String>,
    names: BTreeSet<String>,
    matcher: Option<Arc<Matcher>>,
    active: Vec<(String, String)>,
}

impl Secrets {
    pub fn new(sources: Sources) -> Self {
        Self(Arc::new(Mutex::new(State {
            watch: Watch::new(sources),
            known: Vec::new(),
            values: HashSet::new(),
            names: BTreeSet::new(),
            matcher: None,
            active: Vec::new(),
        })))
    }

    /// Masks `value` from now on, whatever its name, unless it is so commonplace that ordinary output holds it too.
    pub fn learn(&self, name: &str, value: &str) {
        self.0.lock().add(judge::declared(name, value));
    }

    /// Masks `value` if `name` says that it is a secret, and otherwise the password of any URL in it.
    pub fn learn_if_secret(&self, name: &str, value: &str) {
        self.0.lock().add(judge::found(name, value));
    }

    /// Learns from the text of a dotenv file that need not be on the disk.
    pub fn learn_dotenv(&self, text: &str) {
        self.0.lock().add(in_dotenv(text));
    }

    /// Learns from `path` too if it is named like a dotenv file, wherever it lies.
    pub fn notice(&self, path: &Path) {
        self.0.lock().watch.add_if_dotenv(path);
    }

    /// The names and values that are known by now, for another process that must mask as this one does.
    pub fn export(&self) -> Vec<(String, String)> {
        self.refreshed().known.iter().map(|secret| (secret.name.clone(), secret.value.clone())).collect()
    }

    /// Takes what [`Self::export`] gave, without judging it again.
    pub fn import(&self, secrets: Vec<(String, String)>) {
        self.0.lock().add(secrets.into_iter().map(|(name, value)| Secret { name, value }));
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.matcher().mask(text)
    }

    /// Masks every string in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        mask_strings(&self.matcher(), value);
    }

    /// Masks a text that comes in chunks, with the secrets that are known now.
    pub fn stream(&self) -> MaskStream {
        MaskStream::new(self.matcher())
    }

    /// The name in each mask in `text` that stands for a secret. Text that only looks like a mask is passed over.
    pub fn masks_in<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let mut names: Vec<_> = masked_names(text).collect();
        if !names.is_empty() {
            let state = self.refreshed();
            names.retain(|name| state.names.contains(*name) || shapes::is_name(name));
        }
        names
    }

    /// Sets the variables that commands get, in place of the last ones. Their values stay masked for good.
    pub fn activate(&self, mut variables: Vec<(String, String)>) {
        let mut state = self.0.lock();
        state.add(variables.iter().flat_map(|(name, value)| judge::declared(name, value)));
        variables.retain(|(name, _)| !WITHHELD.contains(&name.as_str()));
        state.active = variables;
    }

    pub fn deactivate(&self) {
        self.0.lock().active.clear();
    }

    pub fn active(&self) -> Vec<(String, String)> {
        self.0.lock().active.clone()
    }

    fn refreshed(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock();
        let found = state.watch.poll();
        state.add(found);
        state
    }

    fn matcher(&self) -> Arc<Matcher> {
        let State { known, matcher, .. } = &mut *self.refreshed();
        matcher.get_or_insert_with(|| Arc::new(Matcher::new(known))).clone()
    }
}

impl State {
    fn add(&mut self, secrets: impl IntoIterator<Item = Secret>) {
        for secret in secrets {
            self.names.insert(secret.name.clone());
            if self.values.insert(secret.value.clone()) {
                self.known.push(secret);
                self.matcher = None;
            }
        }
    }
}

fn mask_strings(matcher: &Matcher, value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = matcher.mask(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(matcher, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(matcher, field)),
        _ => {}
    }
}
