//! What was seen of one attempt. `None`, or a missing key, means that nobody looked or could look.

use std::collections::BTreeMap;

use qed_agent::{Status, Verdict};
use qed_check::{Finding, State};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Evidence {
    pub status: Status,
    pub verdict: Verdict,
    pub error: Option<String>,
    pub checks: Vec<Checked>,
    /// The steps of `--output-format jsonl`.
    pub events: Option<Vec<Value>>,
    /// Each message that a scripted model received.
    pub sent: Option<Vec<String>>,
    pub patch: Option<String>,
    pub changed: Option<Vec<String>>,
    /// The text of those that assertions name, or `None` for one that is not there.
    pub files: BTreeMap<String, Option<String>>,
    /// Whether each succeeded.
    pub commands: BTreeMap<String, bool>,
    pub leftovers: Option<Vec<String>>,
    pub used: Used,
    pub seconds: f64,
}

/// A check, as the receipt has it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub check: String,
    pub before: Option<Finding>,
    pub after: Option<Finding>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Used {
    /// The first that answered, as `provider/id`.
    pub model: Option<String>,
    pub turns: u64,
    pub tokens: u64,
    pub spend: qed_llm::Spend,
}

impl Used {
    /// `None` unless every request has a price.
    pub fn cost(&self) -> Option<f64> {
        (self.spend.contract_requests + self.spend.unpriced_requests == 0).then_some(self.spend.dollars)
    }
}

impl Checked {
    pub fn was_red(&self) -> bool {
        self.before.as_ref().is_some_and(|finding| finding.state == State::Failed)
    }

    pub fn is_not_installed(&self) -> bool {
        [&self.before, &self.after].iter().all(|it| it.as_ref().is_some_and(|it| it.state == State::NotFound))
    }
}

impl Evidence {
    /// The provider's failure, if that ended the work. The message of a failed request opens with the provider's name.
    pub fn outage(&self) -> Option<&str> {
        /// Failed requests that the work itself can bring about.
        const EARNED: [&str; 3] = ["cost limit", "HTTP 400", "the reply was stopped"];
        let error = self.error.as_deref().filter(|_| matches!(self.status, Status::Error | Status::Limit))?;
        let (provider, _) = self.used.model.as_deref()?.split_once('/')?;
        let (before, cause) = error.split_once(&format!("{provider}: "))?;
        let is_of_request = before.is_empty() || before.starts_with("compaction failed");
        (is_of_request && !EARNED.iter().any(|words| cause.contains(*words))).then_some(error)
    }

    /// Why the work did not end well, in a line.
    pub fn trouble(&self) -> Option<String> {
        let failed = self.checks.iter().find_map(|it| {
            let after = it.after.as_ref().filter(|after| after.state != State::Passed)?;
            Some(format!("`{}`: {}", it.check, after.describe()))
        });
        let error = self.error.as_ref().map(|error| error.trim_start_matches(&format!("{}: ", self.verdict)).into());
        failed.or(error).map(|text| text.lines().next().unwrap_or_default().to_owned())
    }
}
