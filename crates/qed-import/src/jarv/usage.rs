//! jarv's record of requests.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use qed_llm::{CostStatus, StopReason};
use qed_usage::{Ledger, Line};
use serde::Deserialize;
use serde_json::Value;

use super::accounts::{is_local, renamed};
use super::{stored, time};
use crate::{Fate, Import, Result, list, text};

impl Import<'_> {
    /// `ids` has qed's id for each of jarv's sessions.
    pub(super) fn usage(&mut self, dir: &Path, ids: &HashMap<String, String>) -> Result {
        let legacy = stored(&dir.join("usage.json")).unwrap_or_else(|error| {
            self.report("usage", Err(error));
            Value::Null
        });
        let file = dir.join("usage.jsonl");
        let lines = file.exists().then(|| File::open(file)).transpose()?.map(|file| BufReader::new(file).split(b'\n'));
        let lines =
            lines.into_iter().flatten().filter(|line| !line.as_ref().is_ok_and(|it| it.trim_ascii().is_empty()));
        let records = lines.map(|line| line.map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default()));
        let mut unreadable = 0;
        let lines = list(&legacy["records"]).iter().cloned().map(Ok).chain(records).filter_map(|record| {
            let line = record.map(|record| line(&record, ids)).transpose();
            unreadable += usize::from(line.is_none());
            line
        });
        let counts = Ledger::new(&self.config.dirs.state, self.writes).adopt(lines)?;
        self.count("usage", counts);
        if unreadable > 0 {
            self.tell(Fate::Skipped, "usage", format!("{unreadable} unreadable"));
        }
        Ok(())
    }
}

fn line(record: &Value, ids: &HashMap<String, String>) -> Option<Line<'static>> {
    let count = |name: &str| record[name].as_u64().unwrap_or_default();
    let (cache_read, cache_write) = (count("cached_input_tokens"), count("cache_creation_input_tokens"));
    let provider = record["provider"].as_str().unwrap_or("unknown");
    let (cost_status, cost) = match (record["provider_cost_usd"].as_f64(), record["estimated_cost_usd"].as_f64()) {
        (Some(cost), _) => (CostStatus::Exact, Some(cost)),
        _ if is_local(provider) => (CostStatus::Local, Some(0.0)),
        (_, Some(cost)) => (CostStatus::Estimated, Some(cost)),
        _ if record["cost_status"] == "contract" => (CostStatus::Contract, None),
        _ => (CostStatus::Unknown, None),
    };
    Some(Line {
        v: qed_usage::VERSION,
        time: time(&record["created_at"])?,
        session: ids.get(text(&record["session_id"])).map_or("jarv", String::as_str).to_owned().into(),
        provider: renamed(provider).to_owned().into(),
        model: text(&record["model"]).to_owned().into(),
        purpose: "jarv".into(),
        stop_reason: StopReason::Stop,
        // jarv's count includes what was cached.
        input: count("input_tokens").saturating_sub(cache_read).saturating_sub(cache_write),
        output: count("output_tokens"),
        cache_read,
        cache_write,
        reasoning: count("reasoning_output_tokens"),
        requested_tier: Deserialize::deserialize(&record["requested_service_tier"]).ok(),
        served_tier: record["served_service_tier"].as_str().map(|tier| tier.to_owned().into()),
        cost_status,
        cost,
    })
}
