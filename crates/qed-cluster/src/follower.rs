//! Mirrors a workflow in the journal, and passes on what people do there, until the mission is back.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use qed_config::Cluster;
use qed_runner::cluster::{Away, Happening};
use qed_runner::{Journal, Record, Worker};
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::{WorkflowQueryOptions, WorkflowSignalOptions};
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::enums::v1::{HistoryEventFilterType, WorkflowExecutionStatus};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::GetWorkflowExecutionHistoryRequest;

use crate::engine::{CALL, Engine, PAUSE, briefly, call, plain};
use crate::shelf::Shelf;
use crate::wire::{self, News, Tail};
use crate::{MissionWorkflow, departure, presence};

const LOOK: Duration = Duration::from_millis(200);
const ROLL_CALL: Duration = Duration::from_secs(1);

struct Follower<'a> {
    engine: &'a Engine,
    journal: &'a Journal,
    id: &'a str,
    /// The length of the run's history when it was last mirrored.
    mirrored: Option<i64>,
    /// How many of home's events have been sent.
    told: u64,
}

pub async fn follow(cluster: &Cluster, state_dir: &Path, id: &str) -> Result<()> {
    departure::send(cluster, state_dir, id).await?;
    let journal = &Journal::open(state_dir)?;
    let (turn, is_home) =
        (journal.places.lock(id, "cluster.follow")?, || journal.get(id).map(|it| it.origin.away.is_none()));
    while turn.try_lock().is_err() && !is_home()? {
        tokio::time::sleep(LOOK).await;
    }
    if is_home()? {
        return Ok(());
    }
    let connected = Engine::connect(cluster).await;
    let engine = &connected.inspect_err(|error| drop(journal.report_on_cluster(id, Some(format!("{error:#}")))))?;
    let mirror = async {
        let (mut follower, mut last) = (Follower { engine, journal, id, mirrored: None, told: 0 }, None);
        while let Some(away) = journal.get(id)?.origin.away.clone() {
            // Without it there is nowhere to mirror to, however long one waits.
            journal.get(id)?.repository()?;
            let trouble = match follower.look(&away).await {
                // Whoever waits for the first report is to see the latest run.
                Ok(false) => continue,
                looked => looked.err().map(|error| format!("{error:#}")),
            };
            if last.replace(trouble.clone()).as_ref() != Some(&trouble) {
                journal.report_on_cluster(id, trouble.clone())?;
            }
            if !is_home()? {
                tokio::time::sleep(if trouble.is_some() { PAUSE } else { LOOK }).await;
            }
        }
        Ok(())
    };
    // It hosts workflows too, so that a mission can be seen and stopped when no worker is running.
    engine
        .hosting(async {
            tokio::select! { biased; never = roll_call(engine, journal, id) => never, done = mirror => done }
        })
        .await
}

/// The cluster's workers count as this mission's crew for as long as it goes on.
async fn roll_call(engine: &Engine, journal: &Journal, id: &str) -> Result<()> {
    let mut badges: Vec<(Worker, _)> = Vec::new();
    loop {
        if let Ok(crew) = presence::crew(engine).await {
            let crew: Vec<_> =
                crew.into_iter().map(|worker| Worker { mission: Some(id.to_owned()), ..worker }).collect();
            for worker in &crew {
                if badges.iter().all(|(known, _)| known != worker) {
                    badges.push((worker.clone(), journal.crew.vouch_for(worker)?));
                }
            }
            badges.retain(|(known, _)| crew.contains(known));
        }
        tokio::time::sleep(ROLL_CALL).await;
    }
}

impl Follower<'_> {
    /// Returns whether the run is the latest.
    async fn look(&mut self, away: &Away) -> Result<bool> {
        let (Self { engine, journal, id, .. }, run) = (&*self, away.run.as_deref().context("it has not been sent")?);
        let (engine, journal, id) = (*engine, *journal, *id);
        self.pass_on(away).await?;
        let Some(described) = engine.describe(id, Some(run)).await? else {
            let reason =
                "the cluster no longer has its workflow, so what it did and spent since the last look is not known";
            return Ok(journal.come_home(id, Some(reason)).map(|()| true)?);
        };
        for tail in described.pending_activities.iter().filter_map(|it| wire::decode(it.heartbeat_details.as_ref())) {
            let Tail { fence, task, after, lines } = tail;
            journal.mirror_log(id, fence, task.as_deref(), after, &lines)?;
        }
        let info = described.workflow_execution_info.unwrap_or_default();
        if self.mirrored != Some(info.history_length) {
            while !self.catch_up(&*journal.get(id)?, run).await? {}
            self.mirrored = Some(info.history_length);
        }
        match info.status() {
            WorkflowExecutionStatus::Running => {}
            WorkflowExecutionStatus::ContinuedAsNew => {
                let next = self.successor(run).await?;
                journal.mirror(id, |away, _| (away.run, away.read) = (Some(next), 0))?;
                self.mirrored = None;
                return Ok(false);
            }
            WorkflowExecutionStatus::Completed => journal.come_home(id, None)?,
            WorkflowExecutionStatus::Paused => anyhow::bail!("its workflow has been paused"),
            _ => journal.come_home(id, Some("its workflow was ended from outside"))?,
        }
        Ok(true)
    }

    async fn pass_on(&mut self, away: &Away) -> Result<()> {
        for (serial, event) in (away.heard..).zip(&away.outbox) {
            if serial >= self.told {
                let (workflow, options) =
                    (self.engine.workflow(self.id, None), WorkflowSignalOptions::builder().rpc_options(briefly()));
                match workflow.signal(MissionWorkflow::tell, (serial, event.clone()), options.build()).await {
                    // What an ended workflow has not heard is done at home.
                    Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => self.told = serial + 1,
                    Err(error) => return Err(anyhow::anyhow!("{}", anyhow::Error::from(error).root_cause())),
                }
            }
        }
        Ok(())
    }

    /// Takes in a page of news, and returns whether it was the last.
    async fn catch_up(&self, record: &Record, run: &str) -> Result<bool> {
        let (journal, id) = (self.journal, self.id);
        let Some(away) = &record.origin.away else { return Ok(true) };
        let (workflow, options) =
            (self.engine.workflow(id, Some(run)), WorkflowQueryOptions::builder().rpc_options(briefly()));
        let asked = workflow.query(MissionWorkflow::news, away.read, options.build()).await;
        let News { happenings, state } = asked.map_err(|_| anyhow::anyhow!("no host has answered for its workflow"))?;

        let head = state.as_ref().map(|(mission, _)| mission.head.as_str()).filter(|head| *head != record.mission.head);
        let commits: Vec<_> = happenings.iter().filter_map(Happening::parcel).chain(head).collect();
        let remote = away.cluster.git_remote.as_deref().unwrap_or_default();
        Shelf { remote, repository: record.repository()?, mission: id }.get(&commits, false).await?;
        for happening in &happenings {
            journal.mirror_happening(record, happening).await?;
        }
        let (has_moved, is_last) = (head.is_some(), state.is_some());
        if let Some((mission, heard)) = state {
            journal.mirror(id, |away, own| {
                away.acknowledge(heard);
                *own = mission;
            })?;
        }
        if has_moved && let Err(trouble) = journal.publish(&*journal.get(id)?).await {
            journal.say(id, None, &trouble)?;
        }
        Ok(is_last)
    }

    async fn successor(&self, run: &str) -> Result<String> {
        let asked = GetWorkflowExecutionHistoryRequest {
            namespace: self.engine.namespace.clone(),
            execution: Some(WorkflowExecution { workflow_id: self.id.into(), run_id: run.into() }),
            history_event_filter_type: HistoryEventFilterType::CloseEvent.into(),
            ..Default::default()
        };
        let history = self.engine.service().get_workflow_execution_history(call(asked, CALL)).await.map_err(plain)?;
        match history.into_inner().history.and_then(|mut history| history.events.pop()?.attributes) {
            Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(it)) => Ok(it.new_execution_run_id),
            _ => anyhow::bail!("its workflow has no next run"),
        }
    }
}
