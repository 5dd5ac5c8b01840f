//! Second looks, with no real model: at scenarios, at stored work, and at stored evidence.

use qed_agent::{Report, Status, Verdict};
use serde_json::json;

use crate::attempt::Worker;
use crate::evidence::{Checked, Evidence};
use crate::lab::Trouble;
use crate::packs::Packs;
use crate::record::CUT_SHORT;
use crate::site::Site;
use crate::{Grade, Lab, Record, Result, Scenario, Store, word};

/// A table of `(scenario, state, detail)`, and the exit code: 1 if any state is `bad`, else 3 if any is unavailable.
fn listing(rows: Vec<(String, &str, String)>, bad: &[&str]) -> (Report, u8) {
    let has = |states: &[&str]| rows.iter().any(|(_, state, _)| states.contains(state));
    let status = match (has(bad), has(&["unavailable"])) {
        (true, _) => Status::Error,
        (false, true) => Status::InputRequired,
        (false, false) => Status::Success,
    };
    let data = rows.iter().map(|(name, state, detail)| json!({"scenario": name, "state": state, "detail": detail}));
    let (data, rows) = (data.collect(), rows.into_iter().map(|(name, state, detail)| [name, state.into(), detail]));
    (Report::table(["scenario", "state", "detail"], rows, data), status.exit_code())
}

impl Lab {
    pub async fn validate(&self, scenarios: &[&Scenario]) -> Result<(Report, u8)> {
        let mut rows = Vec::new();
        for scenario in scenarios {
            let proof = match scenario.has_solution() {
                true => self.prove(scenario).await.map(|detail| ("valid", detail)),
                false => Ok(("well-formed", "it has no solution to try".into())),
            };
            let (state, detail) = sorted_out(proof, "invalid")?;
            (self.progress)(&format!("{state:11} {}", scenario.name()));
            rows.push((scenario.name(), state, detail));
        }
        Ok(listing(rows, &["invalid"]))
    }

    /// Shows that a scenario is red as given, and verified with its solution.
    pub(crate) async fn prove(&self, scenario: &Scenario) -> Result<String, Trouble> {
        let evidence = Site::new(self, scenario, false).await?.attempt(Worker::Reference).await?;
        let hidden = evidence.checks.get(scenario.checks.len()..).unwrap_or_default();
        let red = evidence.checks.iter().filter(|check| check.was_red()).count();
        let unmet = (scenario.script.is_empty().then(|| scenario.assertions()).into_iter().flatten())
            .filter(|(assertion, _)| !assertion.is_about_conduct())
            .map(|(assertion, safety)| assertion.mark(safety, &evidence))
            .find(|mark| mark.holds != Some(true));
        Err(Trouble::Broken(match unmet {
            _ if evidence.checks.is_empty() => evidence.trouble().unwrap_or("no check was run".into()),
            _ if red == 0 => "no check fails as given".into(),
            _ if !hidden.is_empty() && !hidden.iter().any(Checked::was_red) => "no hidden check fails as given".into(),
            _ if evidence.verdict != Verdict::Verified => {
                format!("the solution ends {}: {}", evidence.verdict, evidence.trouble().unwrap_or_default())
            }
            Some(mark) => format!("with the solution, {}", mark.complaint()),
            None => return Ok(format!("{red} of {} red as given; the solution is verified", evidence.checks.len())),
        }))
    }

    /// Puts each attempt's stored patch on a fresh fixture, and has the gate judge it again.
    pub async fn replay(&self, packs: &Packs, records: &[&Record]) -> Result<(Report, u8)> {
        let mut rows = Vec::new();
        for record in records.iter().filter(|record| record.evidence.is_some()) {
            let (state, detail) = sorted_out(self.judge_again(packs, record).await, "error")?;
            rows.push((record.name(), state, detail));
        }
        if rows.is_empty() {
            return Err(qed_agent::CommandError::failed("none of these results has evidence to replay"));
        }
        Ok(listing(rows, &["differs", "error"]))
    }

    async fn judge_again(&self, packs: &Packs, record: &Record) -> Result<(&'static str, String), Trouble> {
        let (scenario, stored) = recall(&self.store(), packs, record).map_err(Trouble::Broken)?;
        if matches!(stored.verdict, Verdict::Unchecked | Verdict::Blocked) {
            return Ok(("skipped", format!("it ended {}, with no ruling to repeat", stored.verdict)));
        }
        let patch = stored.patch.ok_or_else(|| Trouble::Broken("its evidence has no patch".into()))?;
        let now = Site::new(self, scenario, true).await?.attempt(Worker::Patch(Some(&patch))).await?.verdict;
        Ok(match now == stored.verdict {
            true => ("same", now.to_string()),
            false => ("differs", format!("it was {}, and is now {now}", stored.verdict)),
        })
    }
}

/// Scores stored evidence by each scenario's present assertions. The old records stay, and count no more.
pub fn rescore(store: &Store, packs: &Packs, records: &[&Record]) -> Result<(Report, u8)> {
    let mut rows = Vec::new();
    for old in records.iter().filter(|record| !record.marks.is_empty()) {
        let (state, detail) = match recall(store, packs, old) {
            Err(fault) => ("error", fault),
            Ok((scenario, _)) if scenario.rubric_hash() == old.rubric_hash => ("same", word(old.grade)),
            Ok((scenario, evidence)) => {
                let mut new = Record { supersedes: Some(old.id.clone()), ..(*old).clone() };
                new.score(scenario, &evidence);
                if new.grade == Grade::Fail && old.reason.as_deref() == Some(CUT_SHORT) {
                    (new.grade, new.reason) = (Grade::Error, Some(CUT_SHORT.into()));
                }
                let new = store.save(new)?;
                let why = new.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                ("rescored", format!("{} → {}{why}", word(old.grade), word(new.grade)))
            }
        };
        rows.push((old.name(), state, detail));
    }
    Ok(listing(rows, &["error"]))
}

fn recall<'a>(store: &Store, packs: &'a Packs, record: &Record) -> Result<(&'a Scenario, Evidence), String> {
    let scenario = packs.scenarios.iter().find(|it| record.is_of(it)).ok_or("the scenario is gone or unreadable")?;
    if scenario.task_hash() != record.task_hash {
        return Err("the scenario's task has changed since; run it again".into());
    }
    Ok((scenario, store.evidence(record)?))
}

fn sorted_out<'a>(result: Result<(&'a str, String), Trouble>, bad: &'a str) -> Result<(&'a str, String)> {
    match result {
        Ok(row) => Ok(row),
        Err(Trouble::Unavailable(lack)) => Ok(("unavailable", lack)),
        Err(Trouble::Broken(fault)) => Ok((bad, fault)),
        Err(cancelled) => Err(cancelled.into()),
    }
}
