//! Clones a package's repository at the commit that its source names.

use std::path::Path;
use std::time::Duration;

use qed_config::{GitSource, Package};

use crate::change::Change;
use crate::npm::Npm;
use crate::program::{self, TO_FETCH, TO_LOOK};
use crate::{Error, Result};

/// A checkout that is out of date is replaced by a new clone, so it works until the new one does.
pub async fn fetch(package: &Package, source: &GitSource, npm: &Npm<'_>) -> Result<Change> {
    if is_current(&package.root, source).await? && has_dependencies(&package.root) {
        return Ok(Change::default());
    }
    refuse_if_edited(&package.root).await?;
    let change = Change::replacing(package)?;
    let staged = change.staged();
    let clone = ["clone", "--quiet", "--origin", "origin", "--", &source.url, &staged.to_string_lossy()];
    git(&package.store, &clone, TO_FETCH).await?;
    if let Some(reference) = &source.reference
        && git(&staged, &["checkout", "--quiet", reference, "--"], TO_FETCH).await.is_err()
    {
        // A clone lacks some refs, such as those of pull requests.
        git(&staged, &["fetch", "--quiet", "origin", reference], TO_FETCH).await?;
        git(&staged, &["checkout", "--quiet", "FETCH_HEAD", "--"], TO_FETCH).await?;
    }
    npm.furnish(&staged).await?;
    Ok(change)
}

pub async fn head(checkout: &Path) -> Option<String> {
    // Without this, git would answer for a repository further up.
    checkout.join(".git").exists().then_some(())?;
    git(checkout, &["rev-parse", "HEAD"], TO_LOOK).await.ok()
}

/// Lock files do not count, since installing the dependencies may rewrite them.
async fn refuse_if_edited(checkout: &Path) -> Result<()> {
    let diff = ["-c", "core.fileMode=false", "diff", "--name-only", "HEAD", "--", ":!*lock.*", ":!*.lock"];
    if head(checkout).await.is_some()
        && let Some(file) = git(checkout, &diff, TO_LOOK).await?.lines().next()
    {
        let advice = "a new clone would lose that. Save or revert it first";
        return Err(Error::Failed(format!("{} has been edited, and {advice}", checkout.join(file).display())));
    }
    Ok(())
}

async fn is_current(checkout: &Path, source: &GitSource) -> Result<bool> {
    let Some(head) = head(checkout).await else { return Ok(false) };
    let reference = source.reference.as_deref().unwrap_or("HEAD");
    if reference.len() >= 7 && head.starts_with(&reference.to_ascii_lowercase()) {
        return Ok(true);
    }
    let peeled = format!("{reference}^{{}}");
    let listed = git(checkout, &["ls-remote", "--", &source.url, reference, &peeled], TO_LOOK).await?;
    let commit_of = |name: String| listed.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'));
    let mut names = ["", "refs/", "refs/tags/", "refs/heads/"].into_iter();
    let commit = names.find_map(|at| commit_of(format!("{at}{peeled}")).or(commit_of(format!("{at}{reference}"))));
    Ok(commit == Some(&head))
}

fn has_dependencies(checkout: &Path) -> bool {
    let manifest = qed_config::manifest(checkout);
    let mut names = manifest["dependencies"].as_object().into_iter().flat_map(|names| names.keys());
    names.all(|name| checkout.join("node_modules").join(name).exists())
}

async fn git(dir: &Path, words: &[&str], limit: Duration) -> Result<String> {
    program::run(program::command("git").args(words).cwd(dir), ["git", words[0]], limit).await
}
