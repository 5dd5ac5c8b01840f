//! Missions on a cluster. All that concerns Temporal is done by a second program, `qed-cluster`.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::time::Duration;

use qed_agent::{CancellationToken, CommandError, Status};
use qed_config::{Cluster, Config};
use qed_mission::{Amounts, Event, Work};
use qed_runner::cluster::{API_KEY_VARIABLE, Away, Duty, Orders, Shift, endpoint};
use qed_runner::errand::Posting;
use qed_runner::views::{self, Standing};
use qed_runner::{JournalError, Record, Worker};

use super::desk::{Desk, How};
use super::process;
use super::watch;
use crate::families::Exit;
use crate::signals;

const PROGRAM: &str = "qed-cluster";
const FOR_VERSION: &str = concat!("--for=", env!("CARGO_PKG_VERSION"));

/// The cluster that the settings name, if they do.
pub fn configured(config: &Config) -> Result<Option<Cluster>, CommandError> {
    let mut cluster = config.settings.cluster.clone();
    if cluster.address.as_deref().is_none_or(|address| address.trim().is_empty()) {
        return Ok(None);
    }
    let has_key =
        cluster.api_key_file.is_some() || std::env::var_os(API_KEY_VARIABLE).is_some_and(|key| !key.is_empty());
    endpoint(&cluster, has_key).map_err(CommandError::Usage)?;
    // These are read in other directories than this one.
    let Cluster { client_cert, client_key, api_key_file, ca_cert, git_remote, .. } = &mut cluster;
    for file in [client_cert, client_key, api_key_file, ca_cert].into_iter().flatten() {
        *file = qed_files::expand_home(&file.to_string_lossy());
        if file.is_relative() {
            return Err(CommandError::Usage(format!("give the whole path of {}, or start it with ~", file.display())));
        }
    }
    let local = git_remote.as_ref().map(|remote| qed_files::resolve(&config.cwd, remote)).filter(|path| path.is_dir());
    *git_remote = local.map(|path| path.display().to_string()).or(git_remote.take());
    program().map(|_| Some(cluster))
}

impl Desk {
    /// Moves a mission to `cluster`, unless it is on one, and sees it back.
    pub(super) async fn run_on(&self, cluster: Cluster, record: &Record, config: &Config, how: &How) -> Exit {
        let (id, journal) = (&record.id, &self.journal);
        if !how.label.is_empty() {
            return Err(CommandError::Usage(
                "on a cluster only workers take tasks; give --label to `qed worker run`".into(),
            ));
        }
        if !record.mission.plan.carry.is_empty() {
            self.call
                .console
                .warn("`carry` copies nothing to a cluster's workers; have `setup` make what the tasks need");
        }
        let caps = self.caps(config)?;
        // One that is away may be ending just now.
        self.start(record, &caps).await.or_else(|error| record.origin.away.as_ref().map(drop).ok_or(error))?;
        journal.mirror(id, |away, _| away.cluster = cluster.clone())?;
        self.send(id, &cluster, config).await?;
        if how.detach {
            self.detach(id, &[]).await?;
        }
        if how.detach || how.queue {
            return self.call.print(&views::show(journal, &*journal.get(id)?));
        }

        let quit = signals::cancellation().map_err(CommandError::failed)?;
        let pause = async {
            quit.cancelled().await;
            let _ = journal.apply(id, Event::Pause);
            std::future::pending().await
        };
        let work = async {
            // It goes out again if it was resumed while it was coming to rest.
            while self.follow(id, &caps).await? {
                self.send(id, &cluster, config).await?;
            }
            Ok(())
        };
        tokio::select! { worked = watch::beside(self, id, work) => worked?, never = pause => never }
        let code = self.conclude(&*journal.get(id)?, true).await?;
        Ok(if quit.is_cancelled() { Status::Cancelled.exit_code() } else { code })
    }

    async fn send(&self, id: &str, cluster: &Cluster, config: &Config) -> Result<(), CommandError> {
        let record = self.journal.current(id)?;
        if record.origin.away.is_none() && !needs_workers(&record) {
            return Ok(());
        }
        // A job that is cut off has stopped by the time that Temporal gives it to another worker.
        let posting = Posting::new(&record, &config.settings, cluster.lease * 3 / 4);
        if !self.journal.depart(id, Away::new(cluster.clone(), posting))? {
            return Err(CommandError::failed(format!("a process on this machine is working on {id}; stop that first")));
        }
        self.order(cluster, Duty::Send { mission: id.into() }).await.map(drop)
    }

    /// Mirrors a mission until it is back, and stages its work if that is due. Returns whether it has more to do.
    pub(super) async fn follow(&self, id: &str, caps: &Amounts) -> Result<bool, CommandError> {
        let worker = Worker { mission: Some(id.to_owned()), ..Worker::here([]) };
        let watcher = Worker { slots: 0, mission: worker.mission.clone(), ..Worker::here([]) };
        let _badge = self.journal.crew.join(&watcher).map_err(JournalError::from)?;
        if let Some(away) = &self.journal.get(id)?.origin.away {
            let followed = self.order(&away.cluster, Duty::Follow { mission: id.into() }).await;
            followed.inspect_err(|error| drop(self.journal.report_on_cluster(id, Some(error.to_string()))))?;
        }
        let record = self.journal.get(id)?;
        if needs_workers(&record) {
            return Ok(true);
        } else if record.is_open() {
            self.work(&worker, caps, true, &CancellationToken::new()).await?;
        }
        Ok(false)
    }

    /// Has each mission that is on a cluster followed in the background, and waits for the first look.
    pub async fn catch_up(&self) -> Result<(), CommandError> {
        let mut awaited = Vec::new();
        for record in self.journal.survey()? {
            if let Some(away) = record.origin.away.as_ref().filter(|_| !Standing::is_moving(&self.journal, &record)) {
                let follow = process::qed(&self.call).map(|qed| qed.args(["--quiet", "mission", "follow", &record.id]));
                follow.and_then(qed_exec::Command::detach).map_err(CommandError::failed)?;
                awaited.push((record.id.clone(), away.reports));
            }
        }
        for (id, reports) in awaited {
            let has_looked = || Ok(self.journal.get(&id)?.origin.away.as_ref().is_none_or(|it| it.reports > reports));
            if !qed_runner::wait_for(has_looked).await? {
                self.call
                    .console
                    .warn(&format!("{id} is on a cluster, and this may be behind: it is still being read"));
            }
        }
        Ok(())
    }

    pub(super) async fn workers_of(&self, cluster: &Cluster) -> Result<Vec<Worker>, CommandError> {
        serde_json::from_slice(&self.order(cluster, Duty::List).await?).map_err(CommandError::failed)
    }

    /// This process becomes the worker, so that whatever is done to the one is done to the other.
    pub(super) fn join(&self, cluster: &Cluster, worker: Worker, caps: Amounts, once: bool) -> Exit {
        let (call, profile) = (&self.call, &self.call.profile);
        let dirs = process::dirs(call).map(|word| word.to_string_lossy().into_owned());
        // Settings that only this directory has would not hide the credentials from the agents.
        let secret = [("clientKey", &cluster.client_key), ("apiKeyFile", &cluster.api_key_file)];
        let secret = secret.map(|(name, file)| Some(format!("--set=cluster.{name}={}", file.as_ref()?.display())));
        let flags = dirs.chain([&profile.other[..], &profile.model].concat()).chain(process::key(call));
        let shift = Shift {
            worker,
            caps,
            qed: std::env::current_exe().map_err(CommandError::failed)?,
            flags: flags.chain(secret.into_iter().flatten()).collect(),
            once,
            is_quiet: call.console.quiet,
            is_json: call.flags.io.json,
        };
        let orders = self.orders(cluster, Duty::Work(shift.into())).map_err(CommandError::failed)?;
        let error = qed_exec::hand_over(std::process::Command::new(program()?).arg(FOR_VERSION).stdin(orders));
        Err(CommandError::failed(format!("cannot start {PROGRAM}: {error}")))
    }

    /// Returns what it prints.
    async fn order(&self, cluster: &Cluster, duty: Duty) -> Result<Vec<u8>, CommandError> {
        let command = qed_exec::Command::new(program()?).arg(FOR_VERSION);
        let output = async { command.descriptor(0, self.orders(cluster, duty)?).output(Duration::MAX).await };
        let output = output.await.map_err(|error| CommandError::failed(format!("cannot start {PROGRAM}: {error}")))?;
        match String::from_utf8_lossy(&output.stderr).trim() {
            _ if output.status.success() => Ok(output.stdout),
            "" => Err(CommandError::failed(format!("{PROGRAM} ended with {}", output.status))),
            complaint => Err(CommandError::failed(complaint)),
        }
    }

    /// In a file with no name, since they may hold a model's key.
    fn orders(&self, cluster: &Cluster, duty: Duty) -> io::Result<File> {
        let mut file = tempfile::tempfile()?;
        serde_json::to_writer(
            &file,
            &Orders { cluster: cluster.clone(), state_dir: self.call.dirs.state.clone(), duty },
        )?;
        file.rewind().map(|()| file)
    }
}

fn needs_workers(record: &Record) -> bool {
    record.mission.jobs.values().any(|job| job.work != Work::Stage)
}

/// Beside qed, or else on the `PATH`.
fn program() -> Result<PathBuf, CommandError> {
    let beside =
        std::env::current_exe().ok().map(|qed| qed.with_file_name(PROGRAM)).and_then(qed_files::os::executable);
    let on_path = qed_exec::find_programs(PROGRAM);
    beside.into_iter().chain(on_path).find(|file| file.is_file()).ok_or_else(|| {
        let build = "cargo install --locked --path crates/qed-cluster";
        CommandError::failed(format!("a cluster needs {PROGRAM}, beside qed or on the PATH; `{build}` builds it"))
    })
}
