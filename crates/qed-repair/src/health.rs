//! The record of each model, in one file that every qed process shares.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use qed_agent::Repair;
use qed_files::{FileError, Lock};
use serde::{Deserialize, Serialize};

const RULE_AFTER: u32 = 3;
const MAX_RULES: usize = 5;
const RETIRE_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

/// How a model is offered tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Native,
    Text,
}

/// By `provider/id`.
pub type Models = BTreeMap<String, Health>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    pub probe: Option<Verdict>,
    pub repairs: BTreeMap<Repair, Tally>,
}

/// The trials that passed under each protocol. Text is tried only if a native trial failed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Verdict {
    pub native: u32,
    pub text: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub count: u32,
    pub last: Timestamp,
}

impl Verdict {
    /// `None` if neither worked.
    pub fn protocol(self) -> Option<Protocol> {
        match self.text {
            Some(text) if text > self.native => Some(Protocol::Text),
            _ => (self.native > 0).then_some(Protocol::Native),
        }
    }
}

impl Health {
    pub fn count(&mut self, repair: Repair) {
        let (count, last) = (self.repairs.get(&repair).map_or(0, |tally| tally.count), Timestamp::now());
        self.repairs.insert(repair, Tally { count: count.saturating_add(1), last });
    }

    /// The commonest mistakes, in an order that their counts do not change.
    pub fn rules(&self) -> Vec<Repair> {
        let mut rules: Vec<_> = self.repairs.keys().copied().collect();
        rules.retain(|repair| self.repairs[repair].count >= RULE_AFTER);
        rules.sort_by_key(|repair| Reverse(self.repairs[repair].count));
        rules.truncate(MAX_RULES);
        rules.sort();
        rules
    }
}

#[derive(Clone)]
pub struct Records(PathBuf);

impl Records {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("tool-health.json"))
    }

    /// Without the mistakes that a model has not made for a long time.
    pub fn load(&self) -> Result<Models, FileError> {
        let mut models: Models = qed_files::read_json(&self.0)?.map(|parsed| parsed.value).unwrap_or_default();
        models.retain(|_, health| {
            health.repairs.retain(|_, tally| Timestamp::now().duration_since(tally.last) < RETIRE_AFTER);
            health.probe.is_some() || !health.repairs.is_empty()
        });
        Ok(models)
    }

    /// Changes the record of one model as it is on disk now. A file that cannot be read is left alone.
    pub async fn update<T: Send + 'static>(
        &self,
        model: String,
        change: impl FnOnce(&mut Health) -> T + Send + 'static,
    ) -> io::Result<T> {
        let records = self.clone();
        let update = move || {
            records.0.parent().map_or(Ok(()), qed_files::create_private_dir)?;
            let _lock = Lock::acquire(&records.0)?;
            let mut models = records.load().map_err(io::Error::other)?;
            let result = change(models.entry(model).or_default());
            qed_files::write_private(&records.0, &serde_json::to_vec_pretty(&models)?).map(|()| result)
        };
        tokio::task::spawn_blocking(update).await?
    }
}
