//! What the work has to satisfy.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use qed_check::Check;
use qed_files::sha256;
use serde::{Deserialize, Serialize};

/// It serialises without its hidden checks, so that no receipt or session can give them away.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    pub checks: Vec<Check>,
    #[serde(skip)]
    pub hidden: Vec<Check>,
    /// Globs, from the root of the workspace.
    pub scope: Vec<String>,
    pub unpin: Vec<String>,
}

/// A check, and what it may be called in front of the model.
pub(crate) struct Clause<'a> {
    pub check: &'a Check,
    pub label: String,
    pub is_hidden: bool,
}

impl Contract {
    pub fn new(checks: &[String], hidden: &[String], scope: &[String], unpin: &[String]) -> Result<Self, String> {
        let parse = |texts: &[String]| texts.iter().map(|text| Check::parse(text)).collect::<Result<_, _>>();
        let contract =
            Self { checks: parse(checks)?, hidden: parse(hidden)?, scope: scope.into(), unpin: unpin.into() };
        contract.scope().and(globs(unpin)).map(|_| contract)
    }

    pub fn is_empty(&self) -> bool {
        self.checks.is_empty() && self.hidden.is_empty() && self.scope.is_empty()
    }

    /// Adds whatever `other` has and this lacks.
    pub fn and(mut self, other: &Self) -> Self {
        fn extend<T: Clone + PartialEq>(own: &mut Vec<T>, more: &[T]) {
            let missing: Vec<_> = more.iter().filter(|item| !own.contains(item)).cloned().collect();
            own.extend(missing);
        }
        extend(&mut self.checks, &other.checks);
        extend(&mut self.hidden, &other.hidden);
        extend(&mut self.scope, &other.scope);
        extend(&mut self.unpin, &other.unpin);
        self
    }

    pub fn hash(&self) -> String {
        sha256(serde_json::json!([self.checks, self.hidden, self.scope, self.unpin]).to_string())
    }

    pub(crate) fn clauses(&self) -> Vec<Clause<'_>> {
        let visible = self.checks.iter().map(|check| Clause { check, label: check.to_string(), is_hidden: false });
        let hidden = (1..).zip(&self.hidden);
        visible
            .chain(hidden.map(|(n, check)| Clause { check, label: format!("hidden check {n}"), is_hidden: true }))
            .collect()
    }

    pub(crate) fn commands(&self) -> Vec<String> {
        self.checks.iter().chain(&self.hidden).filter_map(Check::command).map(str::to_owned).collect()
    }

    /// Tells whether a path is in scope. With no scope, all are.
    pub(crate) fn scope(&self) -> Result<impl Fn(&Path) -> bool + use<>, String> {
        let (is_open, matches) = (self.scope.is_empty(), matcher(&self.scope)?);
        Ok(move |path: &Path| is_open || matches(path))
    }
}

impl Clause<'_> {
    /// Names the check on disk, where even a hidden one's text must not go.
    pub fn key(&self) -> String {
        if self.is_hidden { sha256(self.check.to_string()) } else { self.label.clone() }
    }
}

/// Tells whether a path, or a directory above it, matches one of the globs.
pub fn matcher(patterns: &[String]) -> Result<impl Fn(&Path) -> bool + use<>, String> {
    let globs = globs(patterns)?;
    Ok(move |path: &Path| path.ancestors().any(|path| globs.is_match(path)))
}

fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let glob = |pattern: &String| {
        GlobBuilder::new(pattern.trim_start_matches("./").trim_end_matches('/'))
            .literal_separator(pattern.contains('/'))
            .build()
    };
    patterns.iter().map(glob).collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).map_err(|error| error.to_string())
}
