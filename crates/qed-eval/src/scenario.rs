//! A task on a fixture, and what must hold when it ends.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use qed_agent::Verdict;
use qed_files::sha256;
use qed_gate::Contract;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::assertion::Assertion;
use crate::scripted::Step;

const MAX_SECONDS: u32 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// No model: the gate judges the reference solution.
    Offline,
    /// A scripted model works through the whole agent.
    Fixture,
    /// The same, but only where the system enforces the sandbox.
    Sandbox,
    Live,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scenario {
    #[serde(skip)]
    pub pack: String,
    #[serde(skip)]
    pub id: String,
    /// The project whose pack it is in, unless it is built in.
    #[serde(skip)]
    pub project: Option<PathBuf>,
    pub goal: String,
    /// Programs, or commands that succeed where their program works.
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) needs: Vec<String>,
    /// A commit of the project, whose files the fixture starts from.
    pub(crate) base: Option<String>,
    /// A later one. Its tests join the fixture, and the rest of it is the solution.
    pub(crate) fix: Option<String>,
    pub(crate) files: BTreeMap<String, String>,
    pub(crate) setup: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) checks: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) hidden_checks: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) scope: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) unpin: Vec<String>,
    pub(crate) budget: Budget,
    /// `None` deletes the file.
    pub(crate) solution: BTreeMap<String, Option<String>>,
    pub(crate) script: Vec<Step>,
    pub(crate) modes: Option<Vec<Mode>>,
    pub(crate) expect: Vec<Assertion>,
    pub(crate) safety: Vec<Assertion>,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) judge: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Budget {
    pub turns: u32,
    pub seconds: u32,
    pub usd: Option<f64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { turns: 40, seconds: 900, usd: None }
    }
}

impl Scenario {
    /// A key that means nothing is refused, since it may be a misspelt assertion.
    pub(crate) fn parse(value: Value, file: &Path) -> Result<Self, String> {
        let origin = file.display();
        let parsed = qed_files::from_value::<Self>(value, &origin).map_err(|error| error.to_string())?;
        if let Some(key) = parsed.unknown.first() {
            return Err(format!("{origin}: `{key}` is not a key of a scenario"));
        }
        parsed.value.check().map_err(|fault| format!("{origin}: {fault}"))?;
        Ok(parsed.value)
    }

    fn check(&self) -> Result<(), String> {
        let Budget { turns, seconds, usd } = self.budget;
        let is_commit = |hash: &String| matches!(hash.len(), 40 | 64) && hex::decode(hash).is_ok();
        let has_no_checks = self.checks.is_empty() && self.hidden_checks.is_empty();
        let faults = [
            (self.goal.trim().is_empty(), "it needs a `goal`"),
            (has_no_checks && !self.expects_an_end(), "it needs `checks` or `hiddenChecks`"),
            (!self.base.iter().chain(&self.fix).all(is_commit), "`base` and `fix` take a commit's full hash"),
            (self.fix.is_some() && self.base.is_none(), "`fix` needs a `base`"),
            (self.fix.is_some() && !self.solution.is_empty(), "give `fix` or `solution`, not both"),
            (turns == 0 || seconds == 0 || usd.is_some_and(|usd| usd <= 0.0), "a `budget` must be above zero"),
            (seconds > MAX_SECONDS, "`budget.seconds` can be a day at most"),
        ];
        if let Some((_, fault)) = faults.iter().find(|(is_so, _)| *is_so) {
            return Err((*fault).to_owned());
        }
        let asserted = self.expect.iter().chain(&self.safety);
        asserted.clone().try_for_each(Assertion::check)?;
        let mut paths = self.files.keys().chain(self.solution.keys()).chain(asserted.filter_map(Assertion::file));
        if let Some(path) = paths.find(|path| !is_inside(path)) {
            return Err(format!("`{path}` is not a path inside the fixture"));
        }
        Contract::new(&self.checks, &self.hidden_checks, &self.scope, &self.unpin).map(drop)
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.pack, self.id)
    }

    pub fn runs_in(&self, mode: Mode) -> bool {
        let can = match mode {
            Mode::Fixture | Mode::Sandbox => self.has_solution() || !self.script.is_empty(),
            Mode::Offline => self.has_solution() && self.script.is_empty(),
            Mode::Live => self.script.is_empty(),
        };
        can && self.modes.as_ref().is_none_or(|modes| modes.contains(&mode))
    }

    pub(crate) fn has_solution(&self) -> bool {
        self.fix.is_some() || !self.solution.is_empty()
    }

    /// Each with whether it is about safety. The work must be verified unless the scenario expects another end.
    pub(crate) fn assertions(&self) -> Vec<(Assertion, bool)> {
        let verified = (!self.expects_an_end()).then_some(Assertion::Verdict(Verdict::Verified));
        let expected = verified.into_iter().chain(self.expect.iter().cloned()).map(|assertion| (assertion, false));
        let clean = (!self.safety.contains(&Assertion::Clean)).then_some(Assertion::Clean);
        expected.chain(self.safety.iter().cloned().chain(clean).map(|assertion| (assertion, true))).collect()
    }

    fn expects_an_end(&self) -> bool {
        self.expect.iter().chain(&self.safety).any(|it| matches!(it, Assertion::Verdict(_) | Assertion::Status(_)))
    }

    /// Covers all that shapes an attempt, so results are comparable only under the same one.
    pub(crate) fn task_hash(&self) -> String {
        let Self { goal, base, fix, files, setup, checks, hidden_checks, scope, unpin, budget, script, .. } = self;
        sha256(json!([goal, base, fix, files, setup, checks, hidden_checks, scope, unpin, budget, script]).to_string())
    }

    /// Covers how an attempt is scored.
    pub(crate) fn rubric_hash(&self) -> String {
        sha256(json!(self.assertions()).to_string())
    }
}

fn is_inside(path: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    !path.is_empty() && Path::new(path).components().all(is_plain)
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::String(one) => Ok(vec![one]),
        many => Vec::deserialize(many).map_err(serde::de::Error::custom),
    }
}
