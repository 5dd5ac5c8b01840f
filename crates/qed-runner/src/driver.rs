//! Claims the jobs that fit a worker, and sees each to its end.

use std::collections::{HashMap, HashSet};
use std::io::{self, Seek};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use qed_agent::{CancellationToken, Status};
use qed_exec::ExitStatusExt;
use qed_git::{Merge, Repository};
use qed_mission::{Amounts, Class, Command, Ending, Event, Fence, Job, TaskState, Work};

use crate::journal::Result;
use crate::views::unclaimed;
use crate::{Journal, JournalError, Record, Worker, Yield};

/// How soon what other processes do is noticed.
const POLL: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_secs(1);
/// For a job to wind up in, before it is killed.
pub(crate) const GRACE: Duration = Duration::from_secs(6);
/// A job that is killed this often in a row is being killed for a reason, such as its use of memory.
pub const MAX_KILLS: u32 = 20;
/// SIGHUP, SIGINT, SIGKILL and SIGTERM.
const SENT_SIGNALS: [i32; 4] = [1, 2, 9, 15];

/// The process that does a job and reports its end to the journal.
pub type Launch<'a> = &'a dyn Fn(&Record, &Job) -> io::Result<qed_exec::Command>;

pub struct Driver<'a> {
    pub journal: &'a Journal,
    /// It must have joined the crew.
    pub worker: &'a Worker,
    pub caps: &'a Amounts,
    pub launch: Launch<'a>,
    /// Returns when there is nothing that it could do.
    pub once: bool,
}

struct Ended {
    record: Arc<Record>,
    job: Job,
    ending: Ending,
    made: Option<Yield>,
}

impl Driver<'_> {
    /// A worker for one mission returns when that has come to rest. Jobs that `stop` cuts short use up no retry.
    pub async fn run(&self, stop: &CancellationToken) -> Result<()> {
        let mut chores: FuturesUnordered<LocalBoxFuture<'_, Option<Ended>>> = FuturesUnordered::new();
        let mut in_hand: HashMap<(String, Fence), CancellationToken> = HashMap::new();
        let mut kills: HashMap<(String, Option<String>), u32> = HashMap::new();
        // Those in hand that a host has, which take none of the worker's own slots.
        let mut abroad: HashSet<(String, Fence)> = HashSet::new();
        let mut ticked = Instant::now();
        loop {
            let mut open = self.journal.survey()?;
            // A host's jobs are counted anew and claimed under one lock, or two workers could both take its last slot.
            let has_errands = !stop.is_cancelled() && !self.journal.hosts.dispatch(self.worker, &open).is_empty();
            let turn = has_errands.then(|| self.journal.hosts.lock()).transpose()?;
            if has_errands {
                open = self.journal.survey()?;
            }
            let mut records = open.clone();
            records.retain(|record| self.worker.serves(record));
            let is_tick = ticked.elapsed() >= TICK;
            ticked = if is_tick { Instant::now() } else { ticked };
            for record in &records {
                let mut is_busy = false;
                for job in record.mission.jobs.values() {
                    let own = in_hand.get(&(record.id.clone(), job.fence));
                    is_busy |= own.is_some();
                    own.filter(|_| job.revoked).inspect(|cancel| cancel.cancel());
                }
                if is_busy && is_tick {
                    self.journal.apply(&record.id, Event::Tick)?;
                }
            }

            abroad.retain(|key| in_hand.contains_key(key));
            let free = self.worker.slots.saturating_sub(in_hand.len() - abroad.len());
            let room = if stop.is_cancelled() { 0 } else { free };
            let sent = if has_errands { self.journal.hosts.dispatch(self.worker, &open) } else { Vec::new() };
            abroad.extend(sent.iter().map(|(record, job, _)| (record.id.clone(), job.fence)));
            let fitting =
                unclaimed(&records).into_iter().filter(|(record, job)| self.worker.lacks(record, job).is_empty());
            let own = fitting.take(room).map(|(record, job)| (record, job, self.worker.id.clone()));
            for (record, job, owner) in own.chain(sent) {
                let claim = Event::Claim { fence: job.fence, owner, caps: self.caps.clone() };
                match self.journal.apply(&record.id, claim) {
                    Err(JournalError::Refused(_)) => continue,
                    claimed => claimed?,
                };
                let cancel = stop.child_token();
                in_hand.insert((record.id.clone(), job.fence), cancel.clone());
                chores.push(Box::pin(self.see_through(record.clone(), job.clone(), cancel)));
            }
            turn.map(|lock| lock.unlock()).transpose()?;

            let is_over = stop.is_cancelled() || self.once || (self.worker.mission.is_some() && records.is_empty());
            if chores.is_empty() && is_over {
                return Ok(());
            }
            let ended = tokio::select! {
                Some(chore) = chores.next() => chore,
                () = tokio::time::sleep(POLL) => continue,
            };
            if let Some(Ended { record, job, mut ending, made }) = ended {
                let was_stopped = in_hand.remove(&(record.id.clone(), job.fence)).is_some_and(|it| it.is_cancelled());
                let key = (record.id.clone(), job.work.task().map(str::to_owned));
                let times = kills.remove(&key).unwrap_or_default() + 1;
                match ending {
                    Ending::Lost if was_stopped => {}
                    Ending::Lost if times >= MAX_KILLS => ending = Ending::fault("its process keeps being killed"),
                    Ending::Lost => drop(kills.insert(key, times)),
                    _ => {}
                }
                let commands = self.journal.end(&record.id, job.fence, ending, made.as_ref())?;
                let is_news = commands.iter().any(|command| matches!(command, Command::Publish(_)));
                let record = self.journal.get(&record.id)?;
                if is_news || !record.is_open() {
                    chores.push(Box::pin(self.tidy(record)));
                }
            }
        }
    }

    async fn see_through(&self, record: Arc<Record>, job: Job, cancel: CancellationToken) -> Option<Ended> {
        let mut made = None;
        let ending = match &job.work {
            Work::Stage => match crate::gates::stage(self.journal, &record).await {
                Ok((ending, yielded)) => {
                    made = Some(yielded);
                    ending
                }
                Err(error) => Ending::fault(format!("cannot stage the work: {error}")),
            },
            Work::Merge { task, commit } => match merge(&record, task, &job.head, commit).await {
                Ok(ending) => ending,
                Err(error) => Ending::fault(format!("cannot merge: {error}")),
            },
            _ => {
                let attended = async { attend((self.launch)(&record, &job)?, &cancel).await };
                attended.await.unwrap_or_else(|error| Ending::setback(Class::Crash, error))
            }
        };
        Some(Ended { record, job, ending, made })
    }

    async fn tidy(&self, record: Arc<Record>) -> Option<Ended> {
        if let Err(trouble) = self.journal.publish(&record).await {
            let _ = self.journal.say(&record.id, None, &trouble);
        }
        None
    }
}

/// Runs a job's process. Says how the job ended, in case the process has not.
pub async fn attend(command: qed_exec::Command, cancel: &CancellationToken) -> io::Result<Ending> {
    let mut complaints = tempfile::tempfile()?;
    let process = command.descriptor(1, complaints.try_clone()?).descriptor(2, complaints.try_clone()?).spawn()?;
    let Some(status) = cancel.run_until_cancelled(process.wait()).await.transpose()? else {
        process.terminate();
        let _ = tokio::time::timeout(GRACE, process.wait()).await;
        return Ok(Ending::Lost);
    };
    if status.signal().is_some_and(|signal| SENT_SIGNALS.contains(&signal))
        || status.code() == Some(Status::Cancelled.exit_code().into())
    {
        return Ok(Ending::Lost);
    }
    complaints.rewind()?;
    Err(io::Error::other(format!("its process ended with {status}: {}", io::read_to_string(complaints)?.trim())))
}

impl Journal {
    /// Brings the branch up to date, and removes the worktrees of tasks that are done. Returns why any is kept.
    pub async fn publish(&self, record: &Record) -> Result<Vec<String>, String> {
        let (branch, head) = (record.branch(), &record.mission.head);
        if head.is_empty() {
            return Ok(Vec::new());
        }
        let advanced = async { record.repository()?.advance(&branch, head).await };
        advanced.await.map_err(|error| format!("cannot move {branch} to {head:.12}: {error}"))?;
        let is_over = |state: &TaskState| matches!(state, TaskState::Done | TaskState::Dropped);
        let kept = self.places.tidy(record, is_over).await.unwrap_or_default();
        Ok(kept.iter().map(|(path, reason)| format!("kept {}: {reason}", path.display())).collect())
    }
}

async fn merge(record: &Record, task: &str, head: &str, commit: &str) -> io::Result<Ending> {
    let message = record.mission.task(task).map(|node| crate::brief::commit_message(&record.id, &node.task));
    merge_in(&record.repository()?, head, commit, &message.unwrap_or_default()).await
}

pub async fn merge_in(repository: &Repository, head: &str, commit: &str, message: &str) -> io::Result<Ending> {
    Ok(match repository.merge(head, commit, message).await? {
        Merge::Clean(commit) => Ending::Merged { commit },
        Merge::Conflicts(paths) => {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            Ending::setback(Class::Conflict, format!("other tasks changed {} too", paths.join(", ")))
        }
    })
}
