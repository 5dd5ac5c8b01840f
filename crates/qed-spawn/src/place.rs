//! Where a child works, and how its changes reach its parent's files.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use qed_git::{Applied, Committed, Removal, Repository, Worktree};
use qed_pins::Move;
use tokio::sync::{RwLockWriteGuard, SemaphorePermit};

use crate::team::Team;

const MAX_LISTED: usize = 20;

pub enum Place<'a> {
    /// In the parent's files, which a child that writes has to itself.
    Here {
        _turn: Option<RwLockWriteGuard<'a, ()>>,
    },
    Apart(Box<Apart<'a>>),
}

pub struct Apart<'a> {
    repository: Repository,
    worktree: Worktree,
    /// The files that had conflicts when it was last brought up to date.
    conflicts: Vec<PathBuf>,
    _permit: Option<SemaphorePermit<'a>>,
}

/// Why changes were not brought back, or else what they were.
pub type Return = Result<Option<String>, String>;

impl<'a> Place<'a> {
    pub fn repository(team: &Team) -> Option<Repository> {
        let cwd = &team.terms().config.cwd;
        Repository::discover(cwd).filter(|found| Some(found.root()) == qed_git::workspace(cwd).as_deref())
    }

    /// Where the worktree of a child's session is, or would be.
    pub fn directory(team: &Team, session_id: &str) -> PathBuf {
        team.terms().config.dirs.state.join("subagent-work").join(session_id)
    }

    pub async fn here(team: &'a Team) -> Self {
        Self::Here { _turn: Some(team.checkout.write().await) }
    }

    /// A worktree that an earlier run left is brought up to date with the parent's files.
    pub async fn apart(
        team: &'a Team,
        repository: Repository,
        directory: &Path,
        permit: Option<SemaphorePermit<'a>>,
    ) -> io::Result<Self> {
        let start = {
            let _still = team.checkout.read().await;
            repository.commit_checkout("Before a subagent").await?
        };
        let (worktree, conflicts) = match Worktree::open(&repository, directory).await {
            Some(mut kept) => {
                let conflicts = kept.rebase(&start).await?;
                (kept, conflicts)
            }
            None => {
                directory.parent().map(qed_files::create_private_dir).transpose()?;
                let carry = &team.terms().config.settings.subagents.carry;
                let made = Worktree::create(&repository, directory, &start, carry).await?;
                let moved = Move { from: repository.root().to_owned(), to: made.root().to_owned() };
                let carried: Vec<_> = made.carried().map(Path::to_owned).collect();
                tokio::task::spawn_blocking(move || carried.iter().try_for_each(|path| moved.carried(path))).await??;
                (made, Vec::new())
            }
        };
        Ok(Self::Apart(Box::new(Apart { repository, worktree, conflicts, _permit: permit })))
    }

    /// The root of the parent's files, and that of the child's.
    pub fn worktree(&self) -> Option<(&Path, &Path)> {
        let Self::Apart(apart) = self else { return None };
        Some((apart.repository.root(), apart.worktree.root()))
    }

    pub fn cwd(&self, parents: &Path) -> io::Result<PathBuf> {
        let Some((theirs, own)) = self.worktree() else { return Ok(parents.to_owned()) };
        let cwd: PathBuf = own.join(parents.strip_prefix(theirs).unwrap_or(Path::new(""))).components().collect();
        std::fs::create_dir_all(&cwd).map(|()| cwd)
    }

    /// The parent's words, with the child's paths.
    pub fn inward(&self, text: String) -> String {
        let Self::Apart(apart) = self else { return text };
        let text = moved(&text, apart.repository.root(), apart.worktree.root());
        match apart.conflicts.as_slice() {
            [] => text,
            files => format!(
                "{text}\n\nOthers have changed the same lines as you. Resolve the conflicts in {}.",
                listed(files)
            ),
        }
    }

    pub fn outward(&self, text: String) -> String {
        self.worktree().map(|(theirs, own)| moved(&text, own, theirs)).unwrap_or(text)
    }

    /// `written` are the files that the child's tools wrote. Only finished work is brought back.
    pub async fn leave(self, team: &Team, is_finished: bool, max_files: Option<usize>, written: &[PathBuf]) -> Return {
        let Self::Apart(apart) = self else {
            let cwd = &team.terms().config.cwd;
            let files: Vec<_> = written.iter().map(|path| path.strip_prefix(cwd).unwrap_or(path).to_owned()).collect();
            return Ok((!files.is_empty()).then(|| format!("It edited {}.", listed(&files))));
        };
        let root = apart.worktree.root().display().to_string();
        let kept = |why: String| {
            format!("Its changes were not applied: {why}. They are kept in {root}; resume it to go on from there.")
        };
        match apart.bring_back(team, is_finished, max_files, written).await {
            Ok(returned) => returned.map_err(kept),
            Err(error) => Err(kept(error.to_string())),
        }
    }
}

impl Apart<'_> {
    async fn bring_back(
        self,
        team: &Team,
        is_finished: bool,
        max_files: Option<usize>,
        written: &[PathBuf],
    ) -> io::Result<Return> {
        let Self { repository, worktree, conflicts, _permit } = self;
        let work = commit_work(&worktree).await?;
        let mut lines = Vec::new();
        if !work.changed.is_empty() {
            let unresolved = worktree.unresolved(&conflicts).await?;
            if !is_finished {
                return Ok(Err("it did not finish".into()));
            } else if !unresolved.is_empty() {
                return Ok(Err(format!("conflict markers remain in {}", listed(&unresolved))));
            } else if let Some(most) = max_files.filter(|most| work.changed.len() > *most) {
                return Ok(Err(format!("its role may change {most} files, and it changed {}", listed(&work.changed))));
            }
            let _alone = team.checkout.write().await;
            match repository.apply(worktree.start(), &work.commit).await? {
                Applied::Changed(_) => lines.push(format!("Its changes are applied: {}.", listed(&work.changed))),
                Applied::Conflicts(files) => {
                    return Ok(Err(format!("they conflict with others in {}", listed(&files))));
                }
            }
        }

        let root = worktree.root().to_owned();
        let is_stranded = |path: &&Path| {
            let own = std::fs::read(root.join(path)).ok();
            !work.changed.iter().any(|it| it == path)
                && own.is_some()
                && own != std::fs::read(repository.root().join(path)).ok()
        };
        let stranded: Vec<_> = written
            .iter()
            .filter_map(|path| path.strip_prefix(&root).ok())
            .filter(is_stranded)
            .map(Into::into)
            .collect();
        let removal = match stranded.as_slice() {
            [] => worktree.remove(Some(&work.commit)).await,
            files => {
                Removal::Kept(format!("it holds {}, which git ignores and which was not brought back", listed(files)))
            }
        };
        if let Removal::Kept(why) = removal {
            lines.push(format!("{} is kept, since {why}.", root.display()));
        }
        Ok(Ok((!lines.is_empty()).then(|| lines.join(" "))))
    }
}

/// Leaves out what Python has cached, over which any two children that ran the same code would conflict.
async fn commit_work(worktree: &Worktree) -> io::Result<Committed> {
    const MESSAGE: &str = "A subagent's work";
    let work = worktree.commit(MESSAGE).await?;
    let is_cached =
        |path: &&PathBuf| path.iter().any(|name| name == "__pycache__") && worktree.root().join(path).exists();
    let cached: BTreeSet<_> = work.changed.iter().filter(is_cached).cloned().collect();
    if cached.is_empty() {
        return Ok(work);
    }
    worktree.revert(&cached).await?;
    worktree.commit(MESSAGE).await
}

/// Leaves a path that only starts alike, as `/src/app2` does with `/src/app`.
fn moved(text: &str, from: &Path, to: &Path) -> String {
    let (from, to) = (from.to_string_lossy(), to.to_string_lossy());
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let mut pieces = text.split(&*from);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_other = result.ends_with(is_in_name) || piece.trim_start_matches('.').starts_with(is_in_name);
        result.extend([if is_other { &*from } else { &*to }, piece]);
    }
    result
}

fn listed(files: &[PathBuf]) -> String {
    let names = files.iter().take(MAX_LISTED).map(|path| path.display().to_string());
    let more = (files.len() > MAX_LISTED).then(|| format!("and {} more", files.len() - MAX_LISTED));
    names.chain(more).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_moved() {
        let text = "Fix /app/a.rs in /app. Not /app2, /app.old/b or /srv/app/c.";
        assert_eq!(
            moved(text, Path::new("/app"), Path::new("/w")),
            "Fix /w/a.rs in /w. Not /app2, /app.old/b or /srv/app/c."
        );
    }
}
