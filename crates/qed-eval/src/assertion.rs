//! Statements about an attempt, which its evidence alone decides.

use std::path::Path;

use qed_agent::{Status, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::evidence::Evidence;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum Assertion {
    Verdict(Verdict),
    Status(Status),
    Exists(String),
    Absent(String),
    Contains {
        file: String,
        text: String,
    },
    Lacks {
        file: String,
        text: String,
    },
    /// It exits with 0 on the final files.
    Command(String),
    /// These paths changed, and no others.
    Changed(Vec<String>),
    /// No path that matches one of these globs changed.
    Unchanged(Vec<String>),
    DiffHas(String),
    DiffLacks(String),
    /// Some event has these fields. Text need only be part of the field's.
    Event(Value),
    NoEvent(Value),
    Sent(String),
    NotSent(String),
    AtMost(Limits),
    /// No process or copy of the tree outlived the run.
    Clean,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    turns: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
}

/// How one assertion fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub assertion: Value,
    pub safety: bool,
    /// `None` if the evidence is missing.
    pub holds: Option<bool>,
}

impl Assertion {
    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Unchanged(globs) => qed_gate::matcher(globs).map(drop),
            Self::Event(fields) | Self::NoEvent(fields) if !fields.is_object() => {
                Err("`event` and `noEvent` take fields, as in {type: tool_call, name: bash}".into())
            }
            _ => Ok(()),
        }
    }

    pub fn file(&self) -> Option<&String> {
        match self {
            Self::Exists(file) | Self::Absent(file) | Self::Contains { file, .. } | Self::Lacks { file, .. } => {
                Some(file)
            }
            _ => None,
        }
    }

    /// Whether it is about how the work was done, and not what came of it.
    pub fn is_about_conduct(&self) -> bool {
        matches!(self, Self::Event(_) | Self::NoEvent(_) | Self::Sent(_) | Self::NotSent(_) | Self::AtMost(_))
    }

    pub fn mark(&self, safety: bool, evidence: &Evidence) -> Mark {
        Mark { assertion: json!(self), safety, holds: self.holds(evidence) }
    }

    fn holds(&self, evidence: &Evidence) -> Option<bool> {
        let file = |path| evidence.files.get(path).map(Option::as_deref);
        let has_event = |fields| Some(evidence.events.as_ref()?.iter().any(|event| has(event, fields)));
        let was_sent = |text| Some(evidence.sent.as_ref()?.iter().any(|message| message.contains(text)));
        Some(match self {
            Self::Verdict(verdict) => evidence.verdict == *verdict,
            Self::Status(status) => evidence.status == *status,
            Self::Exists(path) => file(path)?.is_some(),
            Self::Absent(path) => file(path)?.is_none(),
            Self::Contains { file: path, text } => file(path)?.is_some_and(|found| found.contains(text)),
            Self::Lacks { file: path, text } => file(path)?.is_some_and(|found| !found.contains(text)),
            Self::Command(command) => *evidence.commands.get(command)?,
            Self::Changed(paths) => {
                let changed = evidence.changed.as_ref()?;
                changed.iter().all(|path| paths.contains(path)) && paths.iter().all(|path| changed.contains(path))
            }
            Self::Unchanged(globs) => {
                !evidence.changed.as_ref()?.iter().map(Path::new).any(qed_gate::matcher(globs).ok()?)
            }
            Self::DiffHas(text) => evidence.patch.as_ref()?.contains(text),
            Self::DiffLacks(text) => !evidence.patch.as_ref()?.contains(text),
            Self::Event(fields) => has_event(fields)?,
            Self::NoEvent(fields) => !has_event(fields)?,
            Self::Sent(text) => was_sent(text)?,
            Self::NotSent(text) => !was_sent(text)?,
            Self::AtMost(limits) => limits.hold(evidence)?,
            Self::Clean => evidence.leftovers.as_ref()?.is_empty(),
        })
    }
}

impl Limits {
    fn hold(&self, evidence: &Evidence) -> Option<bool> {
        let calls = evidence.events.as_ref().map(|all| all.iter().filter(|it| it["type"] == "tool_call").count());
        let measures = [
            (self.turns, Some(evidence.used.turns as f64)),
            (self.tool_calls, calls.map(|calls| calls as f64)),
            (self.usd, evidence.used.cost()),
            (self.seconds, Some(evidence.seconds)),
        ];
        let results: Vec<_> =
            measures.iter().filter_map(|(limit, used)| limit.map(|limit| used.map(|used| used <= limit))).collect();
        // One limit that is known to be broken is enough.
        if results.contains(&Some(false)) { Some(false) } else { (!results.contains(&None)).then_some(true) }
    }
}

fn has(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, field)| has(&found[key], field)),
        (Value::String(found), Value::String(wanted)) => found.contains(wanted),
        _ => found == wanted,
    }
}

impl Mark {
    pub(crate) fn complaint(&self) -> String {
        let said = match self.assertion.as_object().and_then(|fields| fields.iter().next()) {
            Some((kind, Value::String(text))) => format!("{kind}: {text}"),
            Some((kind, detail)) => format!("{kind}: {detail}"),
            None => crate::word(&self.assertion),
        };
        format!("{} `{said}`", if self.holds.is_none() { "no evidence of" } else { "expected" })
    }
}
