//! What each provider last said of a subscription's allowance.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use qed_files::FileError;
use qed_llm::{QuotaWindow, now_ms};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Ledger;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// Milliseconds since the Unix epoch.
    pub time: u64,
    pub windows: Vec<QuotaWindow>,
}

#[derive(Debug)]
pub(crate) struct Quotas {
    file: PathBuf,
    unsaved: Mutex<BTreeMap<String, Reading>>,
}

impl Quotas {
    pub fn beside(ledger: &Ledger) -> Self {
        Self { file: ledger.dir().join("quotas.json"), unsaved: Mutex::default() }
    }

    pub fn note(&self, provider: &str, windows: &[QuotaWindow]) {
        if !windows.is_empty() {
            self.unsaved.lock().insert(provider.to_owned(), Reading { time: now_ms(), windows: windows.to_vec() });
        }
    }

    pub async fn save(&self) -> Result<(), FileError> {
        let (file, readings) = (self.file.clone(), std::mem::take(&mut *self.unsaved.lock()));
        if readings.is_empty() {
            return Ok(());
        }
        let save = move || {
            let _ = file.parent().map(qed_files::create_private_dir);
            let set =
                |(provider, reading): (&String, _)| qed_files::edit_json(&file, &[provider], Some(json!(reading)));
            readings.iter().try_for_each(|reading| set(reading).map(drop))
        };
        tokio::task::spawn_blocking(save).await.unwrap_or(Ok(()))
    }

    /// By provider, without the windows that have been reset since.
    pub fn current(&self) -> Result<BTreeMap<String, Reading>, FileError> {
        let mut readings: BTreeMap<String, Reading> =
            qed_files::read_json(&self.file)?.map(|parsed| parsed.value).unwrap_or_default();
        readings.extend(self.unsaved.lock().clone());
        let now = now_ms();
        for reading in readings.values_mut() {
            reading.windows.retain(|window| window.resets_at.is_none_or(|reset| reset > now));
        }
        Ok(readings)
    }
}
