//! Does one job: gets its commits, has qed do the work, and pushes what comes of it.

use std::time::Duration;

use anyhow::{Result, ensure};
use qed_git::Repository;
use qed_mission::{Class, Ending};
use qed_runner::cluster::API_KEY_VARIABLE;
use qed_runner::errand::{Courier, Errand, Parcel, Return, Word};
use temporalio_client::WorkflowExecuteUpdateOptions;

use super::Host;
use crate::MissionWorkflow;
use crate::engine::{PAUSE, briefly};
use crate::lease::Lease;
use crate::shelf::Shelf;
use crate::wire::{self, Claim, Grant, Merging, Outcome};

/// For a job that is recalled to say what it has spent and made.
const WINDING_UP: Duration = Duration::from_secs(20);
/// The tasks of a plan stay in the mission's state, which has to fit in a payload.
const MAX_ENDING_BYTES: usize = 50_000;

impl Host<'_> {
    pub(super) async fn see_through(&self, lease: Lease) {
        let work = async {
            let back = match &lease.ticket.merge {
                Some(merging) => {
                    Some(Return::unbegun(self.merge(&lease, merging).await.unwrap_or_else(|it| self.crash(&it))))
                }
                None => match lease.recalled.run_until_cancelled(self.claim(&lease)).await.flatten() {
                    Some(grant) => Some(self.run(&lease, grant).await),
                    None => None,
                },
            };
            Outcome { worker: self.shift.worker.id.clone(), back }
        };
        lease.hold(self.engine, work).await;
    }

    /// Asks until there is an answer, or the lease is lost. Temporal takes the same question only once.
    async fn claim(&self, lease: &Lease) -> Option<Grant> {
        let claim =
            Claim { fence: lease.ticket.fence, worker: self.shift.worker.id.clone(), caps: self.shift.caps.clone() };
        let workflow = self.engine.workflow(&lease.mission, Some(&lease.run));
        loop {
            let options = WorkflowExecuteUpdateOptions::builder().update_id(format!("claim-{}", lease.activity));
            match workflow
                .execute_update(MissionWorkflow::claim, claim.clone(), options.rpc_options(briefly()).build())
                .await
            {
                Ok(grant) => return grant,
                Err(temporalio_client::errors::WorkflowUpdateError::NotFound(_)) => return None,
                Err(_) => tokio::time::sleep(PAUSE / 5).await,
            }
        }
    }

    async fn run(&self, lease: &Lease, grant: Grant) -> Return {
        let (shelf, mut courier) = match lease.recalled.run_until_cancelled(self.set_out(lease, grant.clone())).await {
            Some(Ok(started)) => started,
            Some(Err(error)) => return Return::unbegun(self.crash(&error)),
            None => return Return::unbegun(Ending::Lost),
        };
        let mut back = match attend(lease, &mut courier).await {
            Ok(back) => back,
            // Nobody can say how much it has spent.
            Err(error) => Return { ending: self.crash(&error), used: grant.errand.excerpt.plan.budget, parcel: None },
        };
        let push = async {
            let Some(parcel) = &back.parcel else { return Ok(()) };
            shelf.put([(lease.ticket.place.clone(), parcel.clone())]).await
        };
        if let (Err(error), ()) = tokio::join!(push, courier.finish()) {
            (back.ending, back.parcel) = (self.crash(&error), None);
        } else if wire::size(&back.ending) > MAX_ENDING_BYTES {
            let reason = format!("a plan for a cluster can have {MAX_ENDING_BYTES} bytes at most");
            (back.ending, back.parcel) = (Ending::fault(reason), None);
        }
        back
    }

    async fn set_out<'a>(
        &'a self,
        lease: &'a Lease,
        Grant { mut errand, sources }: Grant,
    ) -> Result<(Shelf<'a>, Courier)> {
        let commits: Vec<_> = errand.commits().into_iter().chain(sources.values().map(String::as_str)).collect();
        let shelf = self.stocked(lease, &commits).await?;
        for (task, parcel) in &sources {
            errand.reports.insert(task.clone(), Parcel::read(&shelf.repository, parcel).await?.made.answer);
        }
        lease.tail.borrow_mut().task = errand.job()?.work.task().map(str::to_owned);
        let courier = self.start(&shelf.repository, &errand).await?;
        Ok((shelf, courier))
    }

    async fn start(&self, repository: &Repository, errand: &Errand) -> std::io::Result<Courier> {
        let qed = qed_exec::Command::new(&self.shift.qed).args(&self.shift.flags).args(["mission", "errand"]);
        Courier::start(qed.cwd(repository.root()).env_remove(API_KEY_VARIABLE), errand).await
    }

    async fn merge(&self, lease: &Lease, Merging { head, commit, parcel, message }: &Merging) -> Result<Ending> {
        let shelf = self.stocked(lease, &[head, parcel]).await?;
        let is_bound = Parcel::read(&shelf.repository, parcel).await?.holds(commit);
        ensure!(is_bound, "the evidence of the task is not that of {commit:.12}");
        let ending = qed_runner::merge_in(&shelf.repository, head, commit, message).await?;
        if let Ending::Merged { commit } = &ending {
            shelf.put([(lease.ticket.place.clone(), commit.clone())]).await?;
        }
        Ok(ending.clipped(MAX_ENDING_BYTES / 10))
    }

    /// This host's, for the remote and for hashes `like` this one.
    pub(super) async fn repository(&self, like: &str) -> std::io::Result<Repository> {
        let name = wire::digest(&format!("{} {}", self.remote, like.len()));
        Repository::ensure(&self.state_dir.join("cluster").join(name), like).await
    }

    /// With `commits` in its repository. The first is the mission's head.
    async fn stocked<'a>(&'a self, lease: &'a Lease, commits: &[&str]) -> Result<Shelf<'a>> {
        let repository = self.repository(commits.first().copied().unwrap_or_default()).await?;
        let shelf = Shelf { remote: self.remote, repository, mission: &lease.mission };
        let _turn = self.fetching.lock().await;
        shelf.get(commits, true).await.map(|()| shelf)
    }

    fn crash(&self, error: &anyhow::Error) -> Ending {
        Ending::setback(Class::Crash, format!("on {}: {error:#}", self.shift.worker.id)).clipped(MAX_ENDING_BYTES / 10)
    }
}

/// The job hears that it is still wanted only as often as Temporal says so. It stops by itself when that ceases, even
/// if this process is suspended.
async fn attend(lease: &Lease, courier: &mut Courier) -> Result<Return> {
    let mut deadline = None;
    loop {
        tokio::select! {
            word = courier.next() => match word? {
                Word::Said(line) => lease.say(line),
                Word::Done(back) => return Ok(back),
            },
            () = lease.renewed.notified() => courier.reassure(),
            () = lease.recalled.cancelled(), if deadline.is_none() => {
                courier.recall();
                deadline = Some(tokio::time::Instant::now() + WINDING_UP);
            }
            () = tokio::time::sleep_until(deadline.unwrap_or_else(tokio::time::Instant::now)), if deadline.is_some() => {
                anyhow::bail!("the job did not stop when it was asked to");
            }
        }
    }
}
