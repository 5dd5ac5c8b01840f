//! The host's side: a repository for each of its homes' projects, which holds commits and no files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use qed_files::os::Canonical;
use qed_git::Repository;
use serde::{Deserialize, Serialize};
use serde_json::json;

const KEY_BYTES: usize = 12;

pub struct Depot(PathBuf);

/// The line before a bundle, which says what kind of repository it is from.
#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    /// Any of its hashes.
    pub like: String,
    pub horizon: BTreeSet<String>,
}

impl Label {
    /// The name of the depot. A shallow clone that is deepened gets a new one, since the old would stay shallow.
    pub fn key(&self, repository: &Repository) -> String {
        let identity = json!([repository.root().to_string_lossy(), self.like.len(), self.horizon]);
        qed_files::short_sha256(identity.to_string(), 2 * KEY_BYTES)
    }
}

impl Depot {
    pub fn new(state_dir: &Path, key: &str) -> io::Result<Self> {
        match hex::decode(key).is_ok_and(|bytes| bytes.len() == KEY_BYTES) {
            true => Ok(Self(state_dir.join("depots").join(key))),
            false => Err(io::Error::other(format!("{key:?} is not the name of a depot"))),
        }
    }

    /// None above it will do, although a home directory may be one.
    pub fn repository(&self) -> io::Result<Repository> {
        let root = self.0.canonical().ok();
        let found = root.and_then(|root| Repository::discover(&root).filter(|found| found.root() == root));
        found.ok_or_else(|| io::Error::other(format!("{} is not a repository", self.0.display())))
    }

    /// The commits that need not be sent.
    pub async fn stock(&self) -> io::Result<Vec<String>> {
        if self.0.exists() { self.repository()?.stocked().await } else { Ok(Vec::new()) }
    }

    /// Reads a label and a bundle.
    pub async fn take(&self, mut input: impl BufRead) -> io::Result<()> {
        let mut line = String::new();
        input.read_line(&mut line)?;
        let Label { like, horizon } = serde_json::from_str(&line)?;
        let repository = Repository::ensure(&self.0, &like).await?;
        repository.set_horizon(&horizon)?;
        let mut bundle = tempfile::tempfile_in(&self.0)?;
        io::copy(&mut input, &mut bundle)?;
        // An old history often has flaws that do no harm.
        repository.stock(&repository.unbundle(&bundle, false).await?).await
    }

    /// Writes a bundle of `commit`, for a home that has `theirs`.
    pub async fn give(&self, commit: &str, theirs: &[String], output: &File) -> io::Result<()> {
        let repository = self.repository()?;
        repository.bundle(&[commit], &Vec::from_iter(theirs.iter().map(String::as_str)), output).await
    }
}
