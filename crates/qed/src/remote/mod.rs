//! `qed remote`: the hosts to which missions send tasks through ssh.

mod guest;

use std::io;
use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use qed_agent::{CommandError, Report};
use qed_mission::Fence;
use qed_runner::{Address, Host, Hosts, Journal, views};
use serde_json::{Value, json};

pub use self::guest::Guest;
use crate::families::{Call, Exit, Family};
use crate::missions::Desk;
use crate::signals;

pub const FAMILY: Family =
    Family { name: "remote", grammar: Remote::augment_subcommands, run: |call| Box::pin(run(call)) };

/// Hosts that take, through ssh, the tasks that this machine cannot run
#[derive(Subcommand)]
enum Remote {
    /// Probe a host and save it, in place of any of that name
    Register(Registration),
    /// Connect to a host, or to each, and save what it offers now
    Probe { name: Option<String> },
    /// How the last try to reach a host went, and its jobs
    Status { name: Option<String> },
    /// The hosts, and what each offers
    List,
    /// Forget a host
    Remove { name: String },
}

#[derive(Args)]
struct Registration {
    /// It is also one of the host's labels
    name: String,
    /// [USER@]HOST, or an alias in ssh's configuration; by default, the name
    destination: Option<String>,
    /// Something that the host offers to a task's `needs`
    #[arg(long)]
    label: Vec<String>,
    /// How many jobs it does at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u16).range(1..))]
    slots: u16,
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// A private key
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// In place of ~/.ssh/config
    #[arg(long, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// Where qed is on the host, if not on the PATH that ssh gets there
    #[arg(long, value_name = "PATH", default_value = "qed")]
    qed: String,
    /// The silence after which each side gives the other up
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u16).range(3..))]
    patience: u16,
}

async fn run(call: Call) -> Exit {
    let hosts = Hosts::new(&call.dirs.state);
    let chosen = |name: Option<String>| name.map_or_else(|| hosts.names(), |name| vec![name]);
    let saved = |name| chosen(name).iter().map(|name| hosts.get(name)).collect::<io::Result<Vec<_>>>().map_err(refusal);
    call.print(&match call.subcommand()? {
        Remote::Register(registration) => register(&call, &hosts, registration).await?,
        Remote::Probe { name } => {
            let probed = qed_remote::probe(&hosts, &chosen(name)).await.map_err(refusal)?;
            let printed = call.print(&status(&call, &probed)?)?;
            return Ok(printed.max(probed.iter().any(|host| host.trouble.is_some()).into()));
        }
        Remote::Status { name } => status(&call, &saved(name)?)?,
        Remote::List => list(&saved(None)?),
        Remote::Remove { name } => {
            hosts.remove(&name).map_err(refusal)?;
            Report::text(format!("Removed {name}. Jobs that it has run on to their end."), json!({"name": name}))
        }
    })
}

async fn register(call: &Call, hosts: &Hosts, registration: Registration) -> Result<Report, CommandError> {
    let Registration { name, destination, label, slots, port, identity, ssh_config, qed, patience } = registration;
    if let Some(label) = label.iter().find(|it| it.is_empty() || it.starts_with('!') || it.contains([',', ' '])) {
        return Err(CommandError::Usage(format!("{label:?} cannot be a label: give --label once for each word")));
    }
    // Jobs are sent from other directories.
    let found = |path: PathBuf| {
        let whole = call.cwd.join(&path);
        whole
            .is_file()
            .then_some(whole)
            .ok_or_else(|| CommandError::Usage(format!("there is no file {}", path.display())))
    };
    let (identity, ssh_config) = (identity.map(found).transpose()?, ssh_config.map(found).transpose()?);
    let destination = destination.unwrap_or_else(|| name.clone());
    let address = Address { destination, port, identity, ssh_config, program: qed, patience };
    Hosts::check_name(&name).and_then(|()| qed_remote::check_address(&address)).map_err(refusal)?;
    let offer = qed_remote::describe(&address).await;
    let offer = offer.map_err(|trouble| CommandError::failed(format!("cannot use the host {name}: {trouble}")))?;
    if offer.models.is_empty() {
        call.console.warn(&format!("{name} has no model, and no key is sent to it: run `qed auth login` there"));
    }
    let mut host = Host { name, address, labels: label, slots: slots.into(), offer, ..Host::default() };
    host.tried(None);
    hosts.put(&host).map_err(refusal)?;
    Ok(Report::text(format!("Registered {}. It offers {}.", host.name, host.worker().labels.join(", ")), record(&host)))
}

fn list(hosts: &[Host]) -> Report {
    let row = |host: &Host| {
        let (labels, models) = (host.worker().labels.join(","), host.offer.models.len().to_string());
        [host.name.clone(), host.address.destination.clone(), host.slots.to_string(), labels, models]
    };
    let data = hosts.iter().map(record).collect();
    if hosts.is_empty() {
        none()
    } else {
        Report::table(["host", "destination", "slots", "labels", "models"], hosts.iter().map(row), data)
    }
}

fn status(call: &Call, hosts: &[Host]) -> Result<Report, CommandError> {
    if hosts.is_empty() {
        return Ok(none());
    }
    Ok(views::hosts(&Journal::open(&call.dirs.state)?, hosts)?)
}

fn none() -> Report {
    Report::text("No host is registered.", json!([]))
}

fn record(host: &Host) -> Value {
    let mut record =
        json!({"name": host.name, "slots": host.slots, "labels": host.worker().labels, "models": host.offer.models});
    if let (Value::Object(record), Value::Object(address)) = (&mut record, json!(host.address)) {
        record.extend(address);
    }
    record
}

fn refusal(error: io::Error) -> CommandError {
    match error.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::NotFound => CommandError::Usage(error.to_string()),
        _ => CommandError::failed(error),
    }
}

/// Whether the driver has given this job to a host.
pub fn has(desk: &Desk, id: &str, fence: Fence) -> bool {
    desk.journal.get(id).is_ok_and(|record| record.mission.jobs.get(&fence).and_then(Host::of).is_some())
}

/// The process at home that sees such a job through.
pub async fn job(Desk { call, journal }: Desk, id: &str, fence: Fence) -> Exit {
    let (record, cancel) = (journal.get(id)?, signals::cancellation().map_err(CommandError::failed)?);
    let job = record.mission.jobs.get(&fence).filter(|job| !job.revoked);
    let (job, name) = job.and_then(|job| Some((job, Host::of(job)?))).ok_or_else(qed_agent::Stop::cancelled)?;
    qed_remote::send(&journal, &record, job, name, &call.config()?.settings, &cancel).await?;
    Ok(0)
}
