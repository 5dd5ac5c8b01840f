//! Subcommands that have subcommands or flags of their own, such as `qed mission run ID --detach`.

use std::path::PathBuf;

use clap::{ArgMatches, FromArgMatches};
use futures_util::future::LocalBoxFuture;
use qed_agent::{CommandError, Report};
use qed_config::{Config, Dirs};
use serde_json::Value;

use crate::cli::{Flags, Profile};
use crate::front::Console;
use crate::{missions, packages, setup};

/// The exit code.
pub type Exit = Result<u8, CommandError>;

pub struct Family {
    pub name: &'static str,
    /// Adds its subcommands, as `Subcommand::augment_subcommands` does. qed's usual flags work beside theirs.
    pub grammar: fn(clap::Command) -> clap::Command,
    pub run: fn(Call) -> LocalBoxFuture<'static, Exit>,
}

pub static FAMILIES: &[Family] = &[
    crate::fleet::FAMILY,
    missions::MISSION,
    missions::ORCHESTRATOR,
    missions::CAVECREW,
    missions::WORKER,
    missions::ROUTE,
    missions::GOVERNANCE,
    crate::spec::FAMILY,
    crate::inference::FAMILY,
    crate::import::FAMILY,
    crate::remote::FAMILY,
    crate::eval::FAMILY,
    crate::routing::FAMILY,
    crate::doctor::FAMILY,
    crate::search::SEARCH,
    crate::search::INDEX,
    crate::search::RETRIEVAL,
    crate::roles::AGENTS,
    crate::roles::SKILLS,
    packages::INSTALL,
    packages::REMOVE,
    packages::UNINSTALL,
    packages::UPDATE,
    packages::LIST,
    packages::CONFIG,
    crate::cli::COMPLETIONS,
];

pub struct Call {
    pub flags: Flags,
    pub profile: Profile,
    pub console: Console,
    pub dirs: Dirs,
    pub cwd: PathBuf,
    pub matches: ArgMatches,
}

impl Call {
    pub fn subcommand<T: FromArgMatches>(&self) -> Result<T, CommandError> {
        T::from_arg_matches(&self.matches).map_err(|error| CommandError::Usage(error.to_string()))
    }

    pub fn config(&self) -> Result<Config, CommandError> {
        setup::config(&self.flags, self.dirs.clone(), &self.cwd)
    }

    pub fn print(&self, report: &Report) -> Exit {
        Ok(self.console.report(report, !self.flags.io.no_color))
    }
}

/// Some fields of each record for people, and all of them for programs.
pub fn table<const N: usize>(columns: [&str; N], records: Vec<Value>, if_empty: &str) -> Report {
    let cell = |value: &Value| match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let rows: Vec<_> = records.iter().map(|record| columns.map(|column| cell(&record[column]))).collect();
    if rows.is_empty() { Report::text(if_empty, records.into()) } else { Report::table(columns, rows, records.into()) }
}
