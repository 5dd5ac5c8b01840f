//! `qed worker`, `qed route` and `qed governance`.

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_mission::{Class, Resource};
use qed_runner::{Worker, operator_caps, views};
use serde_json::{Map, json};

use super::cluster;
use super::desk::{self, Desk};
use super::mission::Part;
use crate::families::{Call, Exit, Family};
use crate::signals;

pub const WORKER: Family =
    Family { name: "worker", grammar: Workers::augment_subcommands, run: |call| Box::pin(worker(call)) };
pub const ROUTE: Family =
    Family { name: "route", grammar: Route::augment_subcommands, run: |call| Box::pin(route(call)) };
pub const GOVERNANCE: Family =
    Family { name: "governance", grammar: Governance::augment_subcommands, run: |call| Box::pin(governance(call)) };

/// Processes that take the tasks of any mission that has been started
#[derive(Subcommand)]
enum Workers {
    /// Take the tasks that fit, by priority and then by age
    Run {
        /// Something that this machine offers to a task's `needs`
        #[arg(long)]
        label: Vec<String>,
        /// How many jobs it does at once
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
        slots: u16,
        /// Exit when there is nothing that it could do
        #[arg(long)]
        once: bool,
    },
    /// The workers that are alive
    List,
    /// The jobs that wait for a worker, in order
    Queue,
    /// Who has which job
    Assignments,
}

/// Where tasks can run
#[derive(Subcommand)]
enum Route {
    /// Why each task waits
    Explain(Part),
}

/// Budgets
#[derive(Subcommand)]
enum Governance {
    /// The caps on every mission, and where each comes from
    Policy,
    /// What a mission has spent and reserved; by default, each that has not ended
    Status { id: Option<String> },
}

async fn worker(call: Call) -> Exit {
    let (verb, desk) = (call.subcommand()?, Desk::open(call)?);
    if matches!(verb, Workers::Queue | Workers::Assignments) {
        desk.catch_up().await?;
    }
    desk.call.print(&match verb {
        Workers::List => match cluster::configured(&desk.call.config()?)? {
            Some(cluster) => views::workers(&desk.journal, desk.workers_of(&cluster).await?)?,
            None => views::workers(&desk.journal, Vec::new())?,
        },
        Workers::Queue => views::queue(&desk.journal)?,
        Workers::Assignments => views::assignments(&desk.journal)?,
        Workers::Run { label, slots, once } => {
            let (config, stop) = (desk.call.config()?, signals::cancellation().map_err(CommandError::failed)?);
            let worker = Worker {
                slots: slots.into(),
                models: Some(desk::models(&config).await?),
                ..desk::worker(&config, &label)
            };
            if let Some(cluster) = cluster::configured(&config)? {
                return desk.join(&cluster, worker, desk.caps(&config)?, once);
            }
            desk.call.console.progress(&format!("worker {} offers {}", worker.id, worker.labels.join(", ")));
            desk.work(&worker, &desk.caps(&config)?, once, &stop).await?;
            Report::text(format!("Worker {} has stopped.", worker.id), json!({"id": worker.id}))
        }
    })
}

async fn route(call: Call) -> Exit {
    let (Route::Explain(part), desk) = (call.subcommand()?, Desk::open(call)?);
    desk.catch_up().await?;
    desk.call.print(&views::explain(&desk.journal, &*desk.part(&part)?, part.task.as_deref()))
}

async fn governance(call: Call) -> Exit {
    let Governance::Status { id } = call.subcommand()? else { return call.print(&policy(&call)?) };
    let desk = Desk::open(call)?;
    desk.catch_up().await?;
    let records = match id {
        Some(id) => vec![desk.record(Some(&id))?],
        None => desk.journal.list()?.into_iter().flatten().filter(|record| !record.mission.phase.has_ended()).collect(),
    };
    desk.call.print(&views::status(&records))
}

fn policy(call: &Call) -> Result<Report, CommandError> {
    let settings = call.config()?.settings;
    let (caps, given) = operator_caps(&settings).map_err(CommandError::Usage)?;
    let source =
        |resource| given.iter().find(|it| it.0 == resource && Some(it.1) == caps.cap(resource)).map(|it| it.2.clone());
    let cap = |resource: Resource| {
        [
            resource.to_string(),
            caps.cap(resource).map_or("none".into(), |cap| views::amount(resource, cap)),
            source(resource).unwrap_or_default(),
        ]
    };
    let retries =
        |class: Class| [format!("retries.{class}"), class.retries().to_string(), "unless a mission says".into()];
    let data = json!({
        "caps": caps,
        "sources": Map::from_iter(Resource::ALL.into_iter().filter_map(|it| Some((it.to_string(), source(it)?.into())))),
        "retries": Map::from_iter(Class::ALL.map(|class| (class.to_string(), class.retries().into()))),
        "stallTurns": settings.missions.stall_turns,
        "escalateTo": settings.missions.escalate_to,
    });
    Ok(Report::table(["limit", "cap", "from"], Resource::ALL.map(cap).into_iter().chain(Class::ALL.map(retries)), data))
}
