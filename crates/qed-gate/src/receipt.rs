//! What a gated run proved, for people and for programs.

use std::path::PathBuf;

use qed_agent::{Report, Verdict};
use qed_check::{Finding, State};
use qed_git::{Change, Snapshot};
use qed_llm::Usage;
use serde::{Deserialize, Serialize};

use crate::Contract;
use crate::trial::{Ruling, Trial, list};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub version: u32,
    pub verdict: Verdict,
    /// Why it is not better than it is.
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
    pub base: Snapshot,
    pub tree: Snapshot,
    pub contract: Contract,
    /// Covers the hidden checks too.
    pub contract_hash: String,
    pub checks: Vec<Evidence>,
    /// The model's own, which prove nothing.
    pub proposed: Vec<Evidence>,
    pub changes: Vec<Change>,
    /// What the checks rest on, and the work has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pinned: Vec<PathBuf>,
    /// What the checks wrote, which is no part of the work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_products: Vec<PathBuf>,
    /// Absent when no model was involved.
    #[serde(serialize_with = "reported")]
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub check: String,
    pub before: Option<Finding>,
    /// Absent if the run ended before the gate.
    pub after: Option<Finding>,
}

impl Receipt {
    pub(crate) fn new(trial: &Trial, ruling: &Ruling) -> Self {
        // A check's output is for the model to act on. A receipt is short, and may be passed around.
        let brief = |finding: &Finding| Finding { excerpt: String::new(), ..finding.clone() };
        let clauses = trial.contract.clauses();
        let checks: Vec<_> = (clauses.into_iter().zip(&trial.before).enumerate())
            .map(|(index, (clause, before))| Evidence {
                check: clause.label,
                before: Some(brief(before)),
                after: ruling.after.get(index).map(brief),
            })
            .collect();
        let failures = checks.iter().filter_map(|evidence| {
            let after = evidence.after.as_ref().filter(|after| after.state != State::Passed)?;
            Some(format!("`{}`: {}", evidence.check, after.describe()))
        });
        Self {
            version: VERSION,
            verdict: ruling.verdict,
            reasons: failures.chain(ruling.doubts.iter().cloned()).collect(),
            notes: ruling.notes.clone(),
            base: trial.base.clone(),
            tree: ruling.tree.clone(),
            contract: trial.contract.clone(),
            contract_hash: trial.contract.hash(),
            checks,
            proposed: Vec::new(),
            changes: ruling.changes.clone(),
            pinned: ruling.pinned.clone(),
            by_products: trial.by_products(),
            usage: None,
        }
    }

    /// Lowers a good verdict to `needs_review`.
    pub fn doubt(&mut self, reason: String) {
        self.verdict = self.verdict.min(Verdict::NeedsReview);
        self.reasons.push(reason);
    }

    pub fn report(&self) -> Report {
        let mark = |finding: &Option<Finding>| match finding {
            Some(finding) => {
                format!("{} {}", if finding.state == State::Passed { '✓' } else { '✗' }, finding.describe())
            }
            None => "not run".to_owned(),
        };
        let changed: Vec<_> = self.changes.iter().map(|change| change.path.clone()).collect();
        let mut facts = vec![("verdict", format!("{}: {}", self.verdict, self.verdict.meaning()))];
        facts.extend(
            self.checks.iter().map(|it| ("check", format!("{}: {} → {}", it.check, mark(&it.before), mark(&it.after)))),
        );
        facts.extend(
            self.proposed.iter().map(|it| ("proposed", format!("{}: {} (the model's own)", it.check, mark(&it.after)))),
        );
        let is_shown_above =
            |reason: &&String| self.checks.iter().any(|it| reason.starts_with(&format!("`{}`: ", it.check)));
        facts.extend(
            self.reasons.iter().filter(|reason| !is_shown_above(reason)).map(|reason| ("because", reason.clone())),
        );
        facts.extend(self.notes.iter().map(|note| ("note", note.clone())));
        facts.push(("changed", if changed.is_empty() { "nothing".to_owned() } else { list(&changed) }));
        facts.push(("tree", format!("{:.12}, contract {:.12}", self.tree.id(), self.contract_hash)));
        facts.extend(self.usage.map(|usage| ("cost", cost(&usage))));
        Report::facts(facts, serde_json::json!(self))
    }
}

fn reported<S: serde::Serializer>(usage: &Option<Usage>, serializer: S) -> Result<S::Ok, S::Error> {
    usage.map(|usage| usage.reported()).serialize(serializer)
}

fn cost(usage: &Usage) -> String {
    let tokens = usage.context_tokens();
    usage.spend().told().map_or(format!("{tokens} tokens"), |spend| format!("{spend}, {tokens} tokens"))
}
