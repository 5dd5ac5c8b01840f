//! The process that does one job of a mission. It dies with its driver, and reports only under its fence.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use qed_agent::{CancellationToken, CommandError, Event, Events, Outcome, Person, Status, Stop};
use qed_config::Config;
use qed_git::Worktree;
use qed_llm::{Message, Part, StopReason};
use qed_mission::{Class, Ending, Fence, Hold, Job, Work};
use qed_runner::{Governor, Journal, Record, Yield};
use qed_secrets::Secrets;
use qed_session::Session;
use tokio::sync::mpsc::Receiver;

use super::desk::Desk;
use super::{attempt, grade, judge, planner};
use crate::cli::Flags;
use crate::families::Exit;
use crate::setup::{self, Extras, Parts, Safety, Wired};
use crate::signals;

const SETUP_OUTPUT_BYTES: usize = 1500;

/// A job's worktree, and all that work in it needs.
pub struct Site {
    pub journal: Arc<Journal>,
    pub record: Arc<Record>,
    pub job: Job,
    pub flags: Flags,
    /// The settings of the user's checkout, for work in the worktree.
    pub config: Config,
    pub worktree: Worktree,
    pub governor: Arc<Governor>,
    pub cancel: CancellationToken,
    pub made: Yield,
    lock: File,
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
        let failed = |error| CommandError::failed(format!("cannot make a worktree: {error}"));
        let mut config = call.config()?;
        let place = job.work.task().map_or_else(|| format!("{}.{}", job.work.kind(), job.fence), str::to_owned);
        // A job that was given up for dead may take a moment to be so.
        let lock = journal.places.lock(&record.id, &place).map_err(failed)?;
        while lock.try_lock().is_err() {
            cancel
                .run_until_cancelled(tokio::time::sleep(Duration::from_millis(5)))
                .await
                .ok_or_else(Stop::cancelled)?;
        }
        let (repository, directory) =
            (record.repository().map_err(failed)?, journal.places.worktree(&record.id, &place));
        let worktree = match Worktree::open(&repository, &directory).await {
            Some(worktree) => worktree,
            None => {
                lock.set_len(0).map_err(failed)?;
                Worktree::create(&repository, &directory, &job.head, &record.mission.plan.carry)
                    .await
                    .map_err(failed)?
            }
        };
        let below = record.origin.cwd.strip_prefix(&record.origin.repository).ok();
        config.cwd = below.into_iter().flatten().fold(worktree.root().to_owned(), |path, name| path.join(name));
        std::fs::create_dir_all(&config.cwd).map_err(failed)?;
        // The mission's budget has taken it over.
        config.settings.max_cost = None;
        let governor = Arc::new(Governor::new(journal.clone(), &record.id, job.fence, job.work.task()));
        Ok(Self {
            journal,
            record,
            job,
            flags: call.flags,
            config,
            worktree,
            governor,
            cancel,
            made: Yield::default(),
            lock,
        })
    }

    /// Runs the mission's `setup`, unless it has already succeeded here.
    pub async fn set_up(&mut self) -> Result<(), CommandError> {
        let is_due = |_: &&String| self.lock.metadata().is_ok_and(|file| file.len() == 0);
        let Some(script) = self.record.mission.plan.setup.as_ref().filter(is_due) else { return Ok(()) };
        let safety = Safety::new(&self.flags, &self.config)?;
        self.say(&format!("→ setup  {script}"), &safety.secrets);
        let command =
            qed_exec::Command::new("bash").args(["-c", script]).cwd(&self.config.cwd).sandbox(&safety.sandbox);
        let output = self.cancel.run_until_cancelled(command.output(self.config.settings.check_timeout)).await;
        let output =
            output.ok_or_else(Stop::cancelled)?.map_err(|error| CommandError::failed(format!("setup: {error}")))?;
        if !output.status.success() {
            let said =
                safety.secrets.mask(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat())).into_owned();
            let end = &said[said.ceil_char_boundary(said.len().saturating_sub(SETUP_OUTPUT_BYTES))..];
            return Err(CommandError::failed(format!("setup failed with {}: {}", output.status, end.trim())));
        }
        self.lock.write_all(b"\n").map_err(CommandError::failed)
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
        let parts = Parts {
            config,
            session,
            keep_shell_state: false,
            events,
            person: Person::default(),
            extras,
            earlier: None,
        };
        let Wired { harness, secrets, warnings, .. } = &setup::wire(&self.flags, parts)?;
        warnings.iter().for_each(|warning| self.say(&format!("! {warning}"), secrets));
        let outcome =
            self.logged(&mut received, secrets, harness.prompt(vec![Part::text(prompt)], &self.cancel)).await?;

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
            _ if reason.contains(qed_roles::NO_RESULT) => Some(Ending::setback(Class::Result, reason)),
            _ => Some(Ending::setback(Class::Crash, reason)),
        };
        Ok((outcome, ending))
    }

    /// Puts the events of `work` in the mission's log.
    pub async fn logged<T>(&self, events: &mut Receiver<Event>, secrets: &Secrets, work: impl Future<Output = T>) -> T {
        let note = |event: Event| match event {
            Event::ToolExecutionEnd { is_error: false, .. } => {}
            Event::CheckStart { check, .. } => self.say(&format!("→ check  {check}"), secrets),
            Event::Notice { message } => self.say(&message, secrets),
            event => qed_tui::progress_line(&event, &self.config.cwd).iter().for_each(|line| self.say(line, secrets)),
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

    fn say(&self, text: &str, secrets: &Secrets) {
        // The work matters more than the log of it.
        let _ = self.journal.say(&self.record.id, self.job.work.task(), &secrets.mask(text));
    }
}
