//! Moves a mission from the journal to the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use qed_config::Cluster;
use qed_runner::Journal;
use qed_runner::cluster::Away;
use temporalio_client::WorkflowStartOptions;
use temporalio_common::protos::temporal::api::enums::v1::WorkflowExecutionStatus;

use crate::MissionWorkflow;
use crate::engine::Engine;
use crate::shelf::Shelf;
use crate::wire::{self, Charter, Notice};

// A payload has 2 MB at most, and the state grows by up to 1 kB for each task.
const MAX_WRITTEN_BYTES: usize = 750_000;
const MAX_STATE_BYTES: usize = 1_900_000;

pub async fn send(cluster: &Cluster, state_dir: &Path, id: &str) -> Result<()> {
    let journal = Journal::open(state_dir)?;
    // Whoever has it is sending the mission, or has.
    let turn = journal.places.lock(id, "cluster.send")?;
    turn.lock()?;
    if journal.get(id)?.origin.away.as_ref().is_none_or(|away| away.run.is_some()) {
        return Ok(());
    }
    let sent = async { start(&Engine::connect(cluster).await?, &journal, id).await }.await;
    if sent.is_err() && journal.get(id)?.origin.away.as_ref().is_some_and(|away| !away.may_have_left) {
        journal.come_home(id, Some("it could not be moved to the cluster"))?;
    }
    sent
}

async fn start(engine: &Engine, journal: &Journal, id: &str) -> Result<()> {
    let record = journal.get(id)?;
    let (Away { cluster, posting, trip, .. }, mission) =
        (*record.origin.away.clone().context("it is back")?, &record.mission);
    let arrived = |run: String| Ok(journal.mirror(id, |away, _| away.run = Some(run))?);
    if let Some(last) = engine.describe(id, None).await?.and_then(|it| it.workflow_execution_info) {
        // The process that started it died before it could say so.
        if Notice::of(last.memo.as_ref()).is_some_and(|notice| notice.trip == trip) {
            return arrived(last.first_run_id);
        }
        ensure!(
            last.status() != WorkflowExecutionStatus::Running,
            "the cluster is already running a workflow named {id}"
        );
    }

    let written =
        wire::size(&(&mission.plan, &mission.contract, Vec::from_iter(mission.tasks.iter().map(|it| &it.task))));
    ensure!(
        written <= MAX_WRITTEN_BYTES && wire::size(&(mission, &posting)) <= MAX_STATE_BYTES,
        "the mission is too large for a cluster: its text may have {MAX_WRITTEN_BYTES} bytes, and has {written}"
    );
    let open = mission.tasks.iter().filter(|node| !node.is_settled()).map(|node| &node.task);
    let mut parcels = BTreeMap::new();
    for task in BTreeSet::from_iter(open.flat_map(|task| task.after.iter().chain([&task.id]))) {
        parcels.extend(journal.pack_task(&record, task).await?.map(|parcel| (task.clone(), parcel)));
    }
    let remote = cluster.git_remote.as_deref().unwrap_or_default();
    let luggage = parcels.iter().map(|(task, parcel)| (format!("home/{trip}/tasks/{task}"), parcel.clone()));
    let shelf = Shelf { remote, repository: record.repository()?, mission: id };
    shelf.put(luggage.chain([(format!("home/{trip}/head"), mission.head.clone())])).await?;

    let charter = Charter {
        trip,
        posting,
        lease: cluster.lease,
        history_events: cluster.history_events,
        mission: mission.clone(),
        parcels,
        heard: 0,
        losses: BTreeMap::new(),
    };
    let options = WorkflowStartOptions::new(wire::MISSIONS, id).memo(charter.memo()).build();
    journal.mirror(id, |away, _| away.may_have_left = true)?;
    let workflow = engine.client.start_workflow(MissionWorkflow::run, charter, options).await;
    arrived(workflow.context("cannot start the mission's workflow")?.run_id().context("it has no run")?.to_owned())
}
