//! The process that does one job of a mission. It dies with its driver, and reports only under its fence.

use std::path::PathBuf;
use std::sync::Arc;

use qed_agent::{CancellationToken, Cause, CommandError, Event, Events, Outcome, Status, Stop};
use qed_config::Config;
use qed_git::Snapshot;
use qed_llm::{Message, StopReason};
use qed_mission::{Class, Ending, Fence, Hold, Job, Work};
use qed_runner::{Bench, Governor, Journal, Places, Record, Yield};
use qed_secrets::Secrets;
use qed_session::Session;
use tokio::sync::mpsc::Receiver;

use super::desk::Desk;
use super::furnish::furnish;
use super::{attempt, grade, judge, planner};
use crate::cli::Flags;
use crate::families::Exit;
use crate::setup::{self, Extras, Parts, Safety, Wired};
use crate::signals;

/// A job's worktree, and all that work in it needs.
pub struct Site {
    pub journal: Arc<Journal>,
    pub record: Arc<Record>,
    pub job: Job,
    pub flags: Flags,
    /// The settings of the user's checkout, for work in the worktree.
    pub config: Config,
    pub bench: Bench,
    pub governor: Arc<Governor>,
    pub cancel: CancellationToken,
    pub made: Yield,
}

pub async fn run(desk: Desk, id: &str, fence: Fence) -> Exit {
    let (journal, cancel) = (desk.journal.clone(), signals::cancellation().map_err(CommandError::failed)?);
    let record = journal.get(id)?;
    let job = record.mission.jobs.get(&fence).filter(|job| !job.revoked).cloned().ok_or_else(Stop::cancelled)?;
    let mut made = Yield::default();
    let work = async {
        let mut site = Site::open(desk, record, job, cancel.clone()).await?;
        let ending = match site.job.work.clone() {
            Work::Attempt { task } => attempt::run(&mut site, &task).await,
            Work::Plan { because } => planner::run(&mut site, because.as_deref()).await,
            Work::Verify(group) => judge::run(&mut site, &group).await,
            Work::Grade => grade::run(&mut site).await,
            Work::Merge { .. } | Work::Stage => Err(CommandError::failed("that is the driver's to do")),
        };
        made = site.made;
        ending
    };
    let ending = match work.await {
        Err(_) if cancel.is_cancelled() => Ending::Lost,
        ending => ending.unwrap_or_else(Ending::fault),
    };
    journal.end(id, fence, ending, Some(&made))?;
    Ok(0)
}

impl Site {
    async fn open(
        Desk { call, journal }: Desk,
        record: Arc<Record>,
        job: Job,
        cancel: CancellationToken,
    ) -> Result<Self, CommandError> {
        let mut config = call.config()?;
        // The mission's budget has taken over the one, and the gate of a resumed task reads the other's store.
        (config.settings.max_cost, config.settings.undo.enabled) = (None, true);
        if record.mission.plan.mode.is_some() {
            // Each phase adds a commit, and the context is not to grow.
            config.settings.context.git_commits = 1;
        }
        if config.named_packages.iter().chain(&config.packages()).any(|package| !package.is_installed()) {
            cancel.run_until_cancelled(crate::packages::provide(&config, &call.console)).await;
        }
        let start = if matches!(job.work, Work::Verify(_)) { &record.mission.base } else { &job.head };
        let place = Places::of(&job);
        let bench = cancel.run_until_cancelled(Bench::open(&journal, &record, &place, start)).await;
        let bench = bench
            .ok_or_else(Stop::cancelled)?
            .map_err(|error| CommandError::failed(format!("cannot make a worktree: {error}")))?;
        config.cwd.clone_from(&bench.cwd);
        let governor = Arc::new(Governor::new(journal.clone(), &record.id, job.fence, job.work.task()));
        let mut flags = call.flags;
        flags.checkout = Some(record.origin.repository.clone());
        Ok(Self { journal, record, job, flags, config, bench, governor, cancel, made: Yield::default() })
    }

    /// Runs the mission's `setup`, unless it has already succeeded here. The inner error is its own failure.
    pub async fn set_up(&mut self) -> Result<Result<(), String>, CommandError> {
        let Some(script) = self.record.mission.plan.setup.as_ref().filter(|_| !self.bench.is_set_up()) else {
            return Ok(Ok(()));
        };
        self.log().say("→ setup");
        furnish(&mut self.bench, &self.record, script, (&self.flags, &self.config), &self.cancel).await
    }

    /// The worktree as it was before any work. With furnishings, that is found by making another.
    pub async fn baseline(&self) -> Result<Snapshot, CommandError> {
        let (plan, start, config) = (&self.record.mission.plan, self.bench.worktree.start(), &self.config);
        if plan.setup.is_none() && plan.carry.is_empty() {
            return Safety::new(&self.flags, config)?.snapshots.of_commit(start).await.map_err(CommandError::failed);
        }
        let place = format!("baseline.{}", self.job.fence);
        let mut spare = Bench::open(&self.journal, &self.record, &place, start).await.map_err(CommandError::failed)?;
        let mut config = self.config.clone();
        config.cwd.clone_from(&spare.cwd);
        if let Some(script) = &plan.setup {
            // If it fails there, it failed before the work too.
            let _ = furnish(&mut spare, &self.record, script, (&self.flags, &config), &self.cancel).await?;
        }
        let snapshot = Safety::new(&self.flags, &config)?.snapshots.take().await.map_err(CommandError::failed)?;
        spare.worktree.discard().await.map(|()| snapshot).map_err(CommandError::failed)
    }

    /// A check that names the checkout by its path would judge that, and not the work.
    pub fn in_worktree(&self, checks: &[String]) -> Vec<String> {
        let origin = &self.record.origin;
        let from = origin.home.as_ref().unwrap_or(&origin.repository).clone();
        let moved = qed_pins::Move { from, to: self.bench.worktree.root().to_owned() };
        let turned = |check: &String| String::from_utf8(moved.bytes(check.as_bytes())?).ok();
        checks.iter().map(|check| turned(check).unwrap_or_else(|| check.clone())).collect()
    }

    pub fn log(&self) -> Log {
        let task = self.job.work.task().map(str::to_owned);
        Log { journal: self.journal.clone(), mission: self.record.id.clone(), task, cwd: self.config.cwd.clone() }
    }

    /// A task has the same one in every attempt. Any other job has one for each `agent`.
    pub fn session(&self, agent: &str) -> Result<Session, CommandError> {
        let name = self.job.work.task().map_or_else(|| format!("{agent}.{}", self.job.fence), str::to_owned);
        let path = self.journal.places.session(&self.record.id, &name);
        Ok(if path.exists() { Session::open(path) } else { Session::create_at(path, &self.config.cwd) }?)
    }

    /// Runs an agent. If that was cut short, also says how the job has to end.
    pub async fn converse(
        &mut self,
        session: Session,
        extras: Extras,
        prompt: String,
    ) -> Result<(Outcome, Option<Ending>), CommandError> {
        let governor = self.governor.clone();
        let result_check = extras.result_check.clone().unwrap_or_default().on_retry(move || governor.pay_for_retry());
        let extras = Extras {
            governor: Some(self.governor.clone()),
            result_check: Some(result_check),
            background: true,
            ..extras
        };
        let ((events, mut received), config) = (Events::channel(), self.config.clone());
        let parts = Parts::unattended(config, session, events, extras);
        let wired @ Wired { harness, secrets, warnings, .. } = &setup::wire(&self.flags, parts)?;
        warnings.iter().for_each(|warning| self.log().say(&format!("! {}", secrets.mask(warning))));
        let outcome = self.log().of(&mut received, secrets, wired.prompt_once(prompt, &self.cancel)).await?;

        let mut session = harness.conversation.session();
        let model = session.model().map(|(provider, id)| format!("{provider}/{id}"));
        self.made = Yield {
            answer: secrets.mask(&outcome.text).into(),
            model,
            receipt: outcome.receipt.as_deref().cloned(),
            ..Yield::default()
        };
        let last = session
            .branch()?
            .into_iter()
            .rev()
            .find_map(|entry| entry.kind.message().and_then(Message::as_assistant).cloned());
        let reason = secrets.mask(outcome.error.as_deref().unwrap_or_default()).into_owned();
        let ending = match (outcome.status, last) {
            (Status::Success, _) => None,
            (Status::Cancelled, _) => Some(Ending::Lost),
            _ if let Some(ending) = self.governor.ending() => Some(ending),
            // Only now, since it may be a subagent that the budget stopped.
            (Status::Unverified, _) => None,
            (Status::InputRequired, _) => {
                let file = session.path().map(|path| path.display().to_string()).unwrap_or_default();
                let reason = format!("{reason}\nTo answer it, open the task's session: qed resume {file}");
                Some(Ending::Held { hold: Hold::Person { reason } })
            }
            (_, Some(reply)) if reply.stop_reason == StopReason::Error => {
                Some(Ending::setback(Class::Provider, reason))
            }
            (Status::Limit, _) => Some(Ending::setback(Class::Stall, reason)),
            _ if outcome.cause == Some(Cause::NoResult) => Some(Ending::setback(Class::Result, reason)),
            _ => Some(Ending::setback(Class::Crash, reason)),
        };
        Ok((outcome, ending))
    }
}

/// A job's part of the mission's log.
pub struct Log {
    journal: Arc<Journal>,
    mission: String,
    task: Option<String>,
    cwd: PathBuf,
}

impl Log {
    /// Takes down the events of `work`.
    pub async fn of<T>(&self, events: &mut Receiver<Event>, secrets: &Secrets, work: impl Future<Output = T>) -> T {
        let note = |event: Event| {
            let line = match event {
                Event::ToolExecutionEnd { is_error: false, .. } => None,
                Event::CheckStart { check, .. } => Some(format!("→ check  {check}")),
                Event::Notice { message } => Some(message),
                event => qed_tui::progress_line(&event, &self.cwd),
            };
            line.iter().for_each(|line| self.say(&secrets.mask(line)));
        };
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                Some(event) = events.recv() => note(event),
                done = &mut work => {
                    std::iter::from_fn(|| events.try_recv().ok()).for_each(note);
                    return done;
                }
            }
        }
    }

    fn say(&self, text: &str) {
        // The work matters more than the log of it.
        let _ = self.journal.say(&self.mission, self.task.as_deref(), text);
    }
}
