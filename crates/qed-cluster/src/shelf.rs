//! The git remote, through which commits, evidence and transcripts travel.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use qed_git::Repository;

/// A remote may be busy, or another fetch may hold a lock.
const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

pub struct Shelf<'a> {
    pub remote: &'a str,
    pub repository: Repository,
    pub mission: &'a str,
}

impl Shelf<'_> {
    /// Each goes to its place under `refs/qed/MISSION/`.
    pub async fn put(&self, commits: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let named = commits.into_iter().map(|(place, commit)| (format!("refs/qed/{}/{place}", self.mission), commit));
        let refs: Vec<_> = named.collect();
        persist(|| self.repository.push(self.remote, &refs)).await.context("cannot push to cluster.gitRemote")
    }

    /// With `marks`, the first commit gets a ref, which a repository that has no branches needs.
    pub async fn get(&self, commits: &[&str], marks: bool) -> Result<()> {
        let mark = marks.then(|| format!("refs/marks/{}", self.mission));
        let fetch = || self.repository.fetch(self.remote, commits, mark.as_deref());
        persist(fetch).await.context("cannot fetch from cluster.gitRemote")
    }
}

async fn persist<F: Future<Output = io::Result<()>>>(work: impl Fn() -> F) -> io::Result<()> {
    for pause in PAUSES {
        if work().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(pause).await;
    }
    work().await
}
