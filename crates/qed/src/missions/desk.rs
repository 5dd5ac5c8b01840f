//! Finds, starts and stops missions.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use clap::Parser;
use qed_agent::{Body, CancellationToken, CommandError, Report, Status};
use qed_config::Config;
use qed_harness::Models;
use qed_mission::{Amounts, Event, Job, Phase};
use qed_runner::views::{self, Standing};
use qed_runner::{Driver, Journal, JournalError, Record, Worker, gates, operator_caps};
use serde_json::json;

use super::intake::without_passwords;
use super::mission::Part;
use super::process::{key, launch, qed};
use super::{cluster, watch};
use crate::cli::Flags;
use crate::families::{Call, Exit};
use crate::{setup, signals};

pub struct Desk {
    pub call: Call,
    pub journal: Arc<Journal>,
}

#[derive(clap::Args, Default)]
pub struct How {
    /// Go on in the background, also after the terminal is closed
    #[arg(long)]
    pub(super) detach: bool,
    /// Only offer its tasks to workers
    #[arg(long, conflicts_with = "detach")]
    pub(super) queue: bool,
    /// Something that this machine offers to a task's `needs`
    #[arg(long)]
    pub(super) label: Vec<String>,
}

/// What a person should know of the checkout that a mission starts from.
#[derive(Default)]
pub struct Remarks {
    pub notice: Option<String>,
    pub warning: Option<&'static str>,
}

impl Desk {
    pub fn open(call: Call) -> Result<Self, CommandError> {
        Ok(Self { journal: Arc::new(Journal::open(&call.dirs.state)?), call })
    }

    /// With no `id`, this repository's latest.
    pub fn record(&self, id: Option<&str>) -> Result<Arc<Record>, CommandError> {
        let id = match id {
            Some(id) => self.journal.find(id)?,
            None => {
                let mut records = self.journal.list()?.into_iter().flatten();
                let latest = records.find(|record| self.call.cwd.starts_with(&record.origin.repository));
                latest
                    .ok_or_else(|| {
                        CommandError::Usage(
                            "this repository has no mission; `qed mission list` shows those of others".into(),
                        )
                    })?
                    .id
                    .clone()
            }
        };
        Ok(self.journal.current(&id)?)
    }

    pub fn part(&self, Part { id, task }: &Part) -> Result<Arc<Record>, CommandError> {
        let record = self.record(id.as_deref())?;
        match task.as_ref().filter(|task| record.mission.task(task).is_none()) {
            Some(task) => Err(CommandError::Usage(format!("{} has no task `{task}`", record.id))),
            None => Ok(record),
        }
    }

    pub async fn run(&self, id: &str, how: &How) -> Exit {
        let record = self.journal.current(id)?;
        let is_at_rest =
            record.mission.phase.has_ended() || matches!(record.mission.phase, Phase::Draft | Phase::Review);
        if is_at_rest && record.origin.away.is_none() {
            return self.conclude(&record, self.journal.places.has_worktrees(id)).await;
        }
        record.repository().map_err(CommandError::failed)?;
        let saved =
            ["qed".to_owned()].into_iter().chain(record.origin.flags.clone()).chain(self.call.profile.other.clone());
        let flags = Flags::try_parse_from(saved).map_err(CommandError::failed)?;
        let config = setup::config(&flags, self.call.dirs.clone(), &record.origin.cwd)?;
        let config = setup::settle_trust(&flags, config, &self.call.console)?;
        // A mission stays with its cluster whatever becomes of the settings, unless this command line names another.
        let is_named = self.call.profile.other.iter().any(|flag| flag.starts_with("--set=cluster"));
        let own = record.origin.away.as_ref().filter(|_| !is_named).map(|away| away.cluster.clone());
        if let Some(cluster) = own.map_or_else(|| cluster::configured(&config), |own| Ok(Some(own)))? {
            return self.run_on(cluster, &record, &config, how).await;
        } else if record.origin.away.is_some() {
            self.journal.come_home(id, Some("taken back from its cluster, which was not told"))?;
            return Box::pin(self.run(id, how)).await;
        }
        let caps = self.caps(&config)?;
        self.start(&record, &caps).await?;
        if how.detach {
            self.detach(id, &how.label).await?;
        }
        if how.detach || how.queue {
            return self.call.print(&views::show(&self.journal, &*self.journal.get(id)?));
        }

        let names_models = |need: &String| need.contains("model:");
        let needs = record.mission.tasks.iter().flat_map(|node| &node.task.needs).chain(&record.mission.plan.needs);
        let mut worker = Worker { mission: Some(id.to_owned()), ..worker(&config, &how.label) };
        if needs.clone().any(names_models) {
            worker.models = Some(models(&config).await?);
        }
        let (quit, stop) = (signals::cancellation().map_err(CommandError::failed)?, CancellationToken::new());
        let pause = async {
            quit.cancelled().await;
            let is_shared =
                self.journal.crew.alive().iter().any(|other| other.id != worker.id && other.mission == worker.mission);
            if !is_shared {
                let _ = self.journal.apply(id, Event::Pause);
            }
            stop.cancel();
            std::future::pending().await
        };
        let work = watch::beside(self, id, self.work(&worker, &caps, false, &stop));
        tokio::select! { worked = work => worked?, never = pause => never }
        let code = self.conclude(&*self.journal.get(id)?, true).await?;
        Ok(if quit.is_cancelled() { Status::Cancelled.exit_code() } else { code })
    }

    pub fn caps(&self, config: &Config) -> Result<Amounts, CommandError> {
        config.warnings.iter().for_each(|warning| self.call.console.warn(warning));
        Ok(operator_caps(&config.settings).map_err(CommandError::Usage)?.0)
    }

    pub async fn work(
        &self,
        worker: &Worker,
        caps: &Amounts,
        once: bool,
        stop: &CancellationToken,
    ) -> Result<(), CommandError> {
        let _badge = self.journal.crew.join(worker).map_err(JournalError::from)?;
        let launch =
            |record: &Record, job: &Job| launch(&self.call, &self.journal, record, job, worker.mission.is_some());
        Ok(Driver { journal: &self.journal, worker, caps, launch: &launch, once }.run(stop).await?)
    }

    pub async fn recover(&self, id: Option<&str>) -> Result<Report, CommandError> {
        let only = id.map(|id| self.journal.find(id)).transpose()?;
        let is_chosen = |id: &String| only.as_ref().is_none_or(|only| only == id);
        self.journal.survey()?;
        let (crew, mut rows) = (self.journal.crew.alive(), Vec::new());
        for listed in self.journal.list()? {
            match listed {
                Err((id, fault)) if is_chosen(&id) => rows.push([id, "corrupt".into(), fault]),
                Ok(record) if is_chosen(&record.id) && Standing::of(&record, &crew).state != record.mission.phase => {
                    rows.push(match self.detach(&record.id, &[]).await {
                        Ok(()) => [record.id.clone(), "resumed".into(), "it goes on in the background".into()],
                        Err(error) => [record.id.clone(), "held".into(), error.to_string()],
                    });
                }
                _ => {}
            }
        }
        let data = rows.iter().map(|[id, state, reason]| json!({"id": id, "state": state, "reason": reason})).collect();
        Ok(if rows.is_empty() {
            Report::text("Nothing needs recovery.", data)
        } else {
            Report::table(["id", "state", "why"], rows, data)
        })
    }

    pub async fn start(&self, record: &Record, caps: &Amounts) -> Result<(), CommandError> {
        let Remarks { notice, warning } = self.start_silently(record, caps).await?;
        notice.inspect(|notice| self.call.console.progress(notice));
        warning.inspect(|warning| self.call.console.warn(warning));
        Ok(())
    }

    /// The flags of this command line join those that the mission has.
    pub async fn start_silently(&self, record: &Record, caps: &Amounts) -> Result<Remarks, CommandError> {
        let (Record { id, mission, .. }, profile) = (record, &self.call.profile);
        let mut origin = record.origin.clone();
        origin.flags.retain(|flag| !profile.other.contains(flag));
        origin.flags.extend_from_slice(&profile.other);
        if !profile.model.is_empty() {
            origin.model_flags = without_passwords(&profile.model);
        }
        if origin != record.origin {
            self.journal.set_origin(id, &origin)?;
        }
        let is_settled = origin.away.is_none_or(|away| away.outbox.is_empty());
        if is_settled && mission.phase == Phase::Running && mission.obstacle().is_none() && mission.caps == *caps {
            return Ok(Remarks::default());
        }
        let (base, remarks) = match mission.base.as_str() {
            "" => (snapshot(record).await)
                .map_err(|error| CommandError::failed(format!("cannot take a snapshot of the checkout: {error}")))?,
            base => (base.to_owned(), Remarks::default()),
        };
        // Nothing is spent on work that could not be handed over.
        let head = if mission.head.is_empty() { &base } else { &mission.head };
        let advanced = async { record.repository()?.advance(&record.branch(), head).await };
        advanced
            .await
            .map_err(|error| CommandError::failed(format!("cannot use the branch {}: {error}", record.branch())))?;
        self.journal.apply(id, Event::Start { base, caps: caps.clone() })?;
        Ok(remarks)
    }

    pub async fn detach(&self, id: &str, labels: &[String]) -> Result<(), CommandError> {
        let (record, profile) = (self.journal.get(id)?, &self.call.profile);
        let labels = labels.iter().map(|label| format!("--label={label}"));
        // The saved flags may set caps of their own.
        let launch = |qed: qed_exec::Command| {
            let qed = qed.args(&record.origin.flags).args(&profile.other).args(&profile.model).args(key(&self.call));
            qed.args(["--quiet", "mission", "run", id]).args(labels).cwd(&record.origin.cwd).detach()
        };
        qed(&self.call)
            .and_then(launch)
            .map_err(|error| CommandError::failed(format!("cannot start a process for {id}: {error}")))?;
        let is_served = || self.journal.crew.alive().iter().any(|worker| worker.mission.as_deref() == Some(id));
        match qed_runner::wait_for(|| Ok(is_served() || !self.journal.get(id)?.is_open())).await? {
            true => Ok(()),
            false => Err(CommandError::failed(format!(
                "it did not start in the background; `qed mission run {id}` says why"
            ))),
        }
    }

    /// Says how a mission has come to rest, and returns the exit code for that.
    pub(super) async fn conclude(&self, record: &Record, is_fresh: bool) -> Exit {
        let (console, mission) = (&self.call.console, &record.mission);
        // A branch that the user has deleted since stays deleted.
        let published = if is_fresh { self.journal.publish(record).await } else { Ok(Vec::new()) };
        published.iter().flatten().for_each(|kept| console.warn(kept));
        let (report, color) = (views::show(&self.journal, record), !self.call.flags.io.no_color);
        if mission.phase == Phase::Review && !self.call.flags.io.json {
            self.call.print(&gates::packet(&self.journal, record)?)?;
        }
        let printed = match (mission.verdict, &report.body) {
            (Some(verdict), Body::Text(_)) => console.receipt(&report, verdict, color),
            _ => console.report(&report, color),
        };
        if let Some(hold) = mission.obstacle().filter(|_| mission.phase == Phase::Held && !io::stdout().is_terminal()) {
            console.tell(&format!("{} is held: {hold}", record.id));
        }
        let unpublished = published.inspect_err(|trouble| console.tell(trouble)).is_err();
        Ok(printed.max(unpublished.into()).max(mission.status().exit_code()))
    }
}

pub fn worker(config: &Config, labels: &[String]) -> Worker {
    Worker::here(config.settings.missions.labels.iter().chain(labels).cloned())
}

pub async fn models(config: &Config) -> Result<Vec<String>, CommandError> {
    Ok(Models::load(config)?.available().await.0.iter().map(qed_llm::Model::reference).collect())
}

async fn snapshot(record: &Record) -> io::Result<(String, Remarks)> {
    let repository = record.repository()?;
    let base = repository.commit_checkout(&format!("Uncommitted work before {}", record.id)).await?;
    let notice = (repository.commit().await.as_ref() != Some(&base))
        .then(|| format!("Your uncommitted and untracked files are the first commit of {}.", record.branch()));
    let warning = (record.mission.plan.setup.is_none() && repository.root().join(".gitmodules").exists())
        .then_some("submodules are empty in a task's worktree, unless the mission's `setup` fills them");
    Ok((base, Remarks { notice, warning }))
}
