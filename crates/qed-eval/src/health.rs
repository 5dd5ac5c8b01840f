//! The state of the packs and the store. Nothing is run or changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Packs, Store};

#[derive(Debug, Serialize)]
pub struct Health {
    pub packs: usize,
    pub scenarios: usize,
    pub results: usize,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub file: PathBuf,
    pub problem: String,
    pub fix: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Failure,
}

/// `project` is the workspace's root.
pub fn health(state_dir: &Path, project: Option<&Path>) -> Health {
    let (packs, store) = (Packs::load(project), Store::new(state_dir));
    let results = store.results();
    let mut findings = Vec::new();
    let mut note = |severity, file, problem, fix| findings.push(Finding { severity, file, problem, fix });
    for fault in packs.faults {
        note(Severity::Failure, fault.file, fault.message, "mend or move it, then run `qed eval validate`");
    }
    for (file, fault) in results.damaged {
        note(Severity::Warning, file, format!("this result counts for nothing: {fault}"), "delete the file");
    }
    for record in &results.records {
        if let Some(file) = store.evidence_file(record).filter(|_| store.evidence(record).is_err()) {
            let problem = format!("the evidence of {} in run {} is missing or changed", record.name(), record.run);
            note(Severity::Warning, file, problem, "run the scenario again; this result cannot be replayed");
        }
    }
    let baselines = store.baselines().unwrap_or_else(|fault| {
        note(Severity::Failure, store.baselines_file(), fault, "delete the file, and set the baselines again");
        Default::default()
    });
    for (pack, run) in baselines.values().flatten() {
        if !results.records.iter().any(|record| record.run == *run) {
            let problem = format!("the baseline of {pack} is the run {run}, which has no results");
            note(Severity::Warning, store.baselines_file(), problem, "choose another with `qed eval baseline RUN`");
        }
    }
    let names: BTreeSet<_> = packs.scenarios.iter().map(|scenario| &scenario.pack).collect();
    Health { packs: names.len(), scenarios: packs.scenarios.len(), results: results.records.len(), findings }
}
