//! Stopping an agent's work, or the agent.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use qed_exec::pipe;
use qed_git::{Removal, Repository, Worktree};
use qed_runner::Sync;
use serde::Serialize;

use crate::door::PATIENCE;
use crate::status::{Phase, Sighting};
use crate::waiting::Pace;
use crate::{Agent, FleetError, Result};

/// How long a process has to wind up before it is taken for hung.
const GRACE: Duration = Duration::from_secs(3);

/// What is left of an agent's work.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Destroyed {
    /// It has what was changed in the agent's worktree.
    pub branch: Option<String>,
    /// The worktree, if it holds more than a branch could take, and what that is.
    pub worktree: Option<PathBuf>,
    pub reason: Option<String>,
}

impl Agent {
    /// Cancels the run in hand, and returns whether there was one. Messages that wait are then delivered.
    ///
    /// A process that does not react is killed.
    pub async fn cancel(&self) -> Result<bool> {
        let run = self.run_in_hand().await?;
        self.end_run(run).await
    }

    /// Also drops the messages that wait, and counts them.
    pub async fn cancel_all(&self) -> Result<(bool, usize)> {
        let run = self.run_in_hand().await?;
        let dropped = self.drop_waiting()?;
        Ok((self.end_run(run).await?, dropped))
    }

    /// Stops it, erases what the fleet has kept of it, and frees its name.
    pub async fn destroy(&self) -> Result<Destroyed> {
        // It may hang in the middle of a write.
        if self.fleet.journal.stays_locked(GRACE) {
            self.kill().await?;
        }
        let forget_name = "UPDATE agents SET name = NULL WHERE id = ?";
        self.change(Sync::Now, |journal, _| Ok(journal.execute(forget_name, [&self.id])?))?;
        if !self.stop(false, GRACE).await? {
            self.kill().await?;
        }
        let _lock = self.post.claim();
        self.stop_orphans()?;
        self.erase().await
    }

    /// A message that was only just sent counts as in hand.
    async fn run_in_hand(&self) -> Result<Option<i64>> {
        let (began, mut pace) = (Instant::now(), Pace::default());
        loop {
            let Sighting { row, is_alive } = self.look()?;
            match row.run {
                _ if !is_alive || !row.has_work() || row.phase == Phase::Held => return Ok(None),
                Some(run) if row.phase != Phase::Interrupted => return Ok(Some(run)),
                _ if began.elapsed() > PATIENCE => return self.kill().await.map(|()| None),
                _ => pace.pause().await,
            }
        }
    }

    async fn end_run(&self, run: Option<i64>) -> Result<bool> {
        let Some(run) = run else { return Ok(false) };
        let (began, mut pace, mut has_asked) = (Instant::now(), Pace::default(), false);
        while let Sighting { row, is_alive: true } = self.look()?
            && row.run == Some(run)
        {
            if began.elapsed() > PATIENCE {
                self.kill().await?;
            }
            has_asked = has_asked || self.ask_to_cancel(run).await;
            pace.pause().await;
        }
        Ok(true)
    }

    pub(crate) async fn kill(&self) -> Result<()> {
        if !self.stop(true, PATIENCE).await? {
            let post = self.post.0.display();
            return Err(FleetError::Unavailable(format!("the process that has {post}/lock open does not end")));
        }
        self.stop_orphans()
    }

    /// Returns whether the process is gone. The system says who listens at the socket, so no other can be signalled.
    async fn stop(&self, by_force: bool, patience: Duration) -> Result<bool> {
        let (began, mut pace, mut has_signalled) = (Instant::now(), Pace::default(), false);
        while self.post.is_manned()? {
            if began.elapsed() > patience {
                return Ok(false);
            }
            if !has_signalled && let Ok(call) = pipe::call(&self.post.0).await {
                has_signalled = pipe::stop_listener(&call, by_force).is_ok();
            }
            pace.pause().await;
        }
        Ok(true)
    }

    /// Ends the commands that a dead process has left running.
    pub(crate) fn stop_orphans(&self) -> Result<()> {
        qed_exec::Registry::new(&self.fleet.state_dir, str::to_owned).recover()?;
        Ok(())
    }

    pub(crate) async fn erase(&self) -> Result<Destroyed> {
        let left = self.put_work_away().await?;
        qed_files::remove_tree(&self.post.0)?;
        let journal = &self.fleet.journal;
        journal.transact(Sync::Now, |journal| journal.execute("DELETE FROM agents WHERE id = ?", [&self.id]))?;
        journal.purge();
        Ok(left)
    }

    fn has_row(&self) -> Result<bool> {
        Ok(self.fleet.journal.connection().prepare("SELECT 1 FROM agents WHERE id = ?")?.exists([&self.id])?)
    }

    async fn put_work_away(&self) -> Result<Destroyed> {
        let (directory, mut left) = (self.worktree(), Destroyed::default());
        let repository = match self.launch() {
            _ if !directory.exists() => return Ok(left),
            Ok(launch) => launch.repository.as_deref().and_then(Repository::discover),
            // Another process has just erased it, and kept this.
            Err(FleetError::NotFound(_)) if !self.has_row()? => {
                let reason = Some("it holds more than its branch".into());
                return Ok(Destroyed { branch: None, worktree: Some(directory), reason });
            }
            // It was never finished, and so has done no work.
            Err(FleetError::NotFound(_)) => {
                let parts = [directory.with_file_name(format!("{}@qed", self.id)), directory];
                return Ok(parts.iter().try_for_each(|part| qed_files::remove_tree(part)).map(|()| left)?);
            }
            Err(error) => return Err(error),
        };
        let save = async {
            let repository = repository.ok_or_else(|| std::io::Error::other("its repository is gone"))?;
            let worktree = Worktree::open(&repository, &directory).await;
            let worktree = worktree.ok_or_else(|| std::io::Error::other("qed's record of it is damaged"))?;
            let work = worktree.commit(format!("Work of the agent {}", self.name).trim()).await?;
            if !work.changed.is_empty() {
                let branch = format!("qed/{}", self.id);
                repository.advance(&branch, &work.commit).await?;
                left.branch = Some(branch);
            }
            Ok(match worktree.ignored_work().await? {
                Some(path) => Removal::Kept(format!("it holds {}, which git ignores", path.display())),
                None => worktree.remove(Some(&work.commit)).await,
            })
        };
        if let Removal::Kept(reason) =
            save.await.unwrap_or_else(|error: std::io::Error| Removal::Kept(error.to_string()))
        {
            (left.worktree, left.reason) = (Some(directory), Some(reason));
        }
        Ok(left)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Agent, Fleet};

    #[tokio::test]
    async fn the_second_to_erase_an_agent_leaves_the_worktree_that_the_first_kept() {
        let state = tempfile::tempdir().unwrap();
        let agent = Agent::new(Fleet::open(state.path(), None).unwrap(), "erased".into(), "a".into());
        std::fs::create_dir_all(agent.worktree()).unwrap();
        assert!(agent.erase().await.unwrap().worktree.is_some_and(|kept| kept.exists()));
    }
}
