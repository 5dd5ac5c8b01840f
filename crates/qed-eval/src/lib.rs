//! Measures what a model, a way of working or a build of qed gets done.
//!
//! A [`Scenario`] is a task on a fixture. A [`Lab`] lays it out in a throwaway home, has the qed program work on it
//! behind the usual gate, and gathers evidence. Assertions turn that into a [`Record`], which the [`Store`] keeps.
//! [`outcomes`] and [`health`] are for those who only read.

mod assertion;
mod attempt;
mod compare;
mod evidence;
mod harvest;
mod health;
mod judge;
mod lab;
mod outcomes;
mod packs;
mod page;
mod record;
mod review;
mod scenario;
mod scripted;
mod site;
mod statistics;
mod store;
mod suite;
pub mod views;

pub use compare::Comparison;
pub use harvest::Harvest;
pub use health::{Finding, Health, Severity, health};
pub use lab::{Lab, Live};
pub use outcomes::{Outcome, outcomes};
pub use packs::Packs;
pub use record::{Candidate, Grade, Record, Way};
pub use review::rescore;
pub use scenario::{Mode, Scenario};
pub use store::{Results, Store};
pub use suite::Suite;

type Result<T, E = qed_agent::CommandError> = std::result::Result<T, E>;

/// An enum's variant, as JSON spells it.
fn word(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or("-").to_owned()
}

/// What is in a directory, in order and without hidden files. There is nothing in one that does not exist.
fn entries(directory: &std::path::Path) -> std::io::Result<Vec<std::path::PathBuf>> {
    let listing = match std::fs::read_dir(directory) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing?.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")),
    };
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}
