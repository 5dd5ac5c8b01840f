//! Which workers there are. Each polls a queue that never has a task, under a name that says what it offers.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use qed_runner::Worker;
use temporalio_client::grpc::WorkflowService;
use temporalio_common::protos::temporal::api::enums::v1::{TaskQueueKind, TaskQueueType};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeTaskQueueRequest, PollWorkflowTaskQueueRequest,
};

use crate::engine::{CALL, Engine, PAUSE, call, plain};
use crate::wire::{self, CREW};

const POLL: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(25);
/// Temporal refuses a longer name.
const NAME_BYTES: usize = 1000;

/// Goes on until it is dropped. `met` are those of the needs for a tool or a model that the worker meets.
pub async fn announce(engine: &Engine, worker: &Worker, met: Vec<String>) {
    let labels = [worker.labels.clone(), met].concat();
    let mut card = Worker { labels, path: String::new(), models: Some(Vec::new()), ..worker.clone() };
    while wire::size(&card) > NAME_BYTES && card.labels.pop().is_some() {}
    let identity = serde_json::to_string(&card).unwrap_or_default();
    let poll = PollWorkflowTaskQueueRequest {
        namespace: engine.namespace.clone(),
        task_queue: queue(),
        identity,
        ..Default::default()
    };
    loop {
        let _ = engine.service().poll_workflow_task_queue(call(poll.clone(), POLL)).await;
        tokio::time::sleep(PAUSE).await;
    }
}

pub async fn crew(engine: &Engine) -> Result<Vec<Worker>> {
    let asked = DescribeTaskQueueRequest {
        namespace: engine.namespace.clone(),
        task_queue: queue(),
        task_queue_type: TaskQueueType::Workflow.into(),
        ..Default::default()
    };
    let pollers = engine.service().describe_task_queue(call(asked, CALL)).await.map_err(plain)?.into_inner().pollers;
    let mut crew = BTreeMap::new();
    for poller in pollers {
        let seen = poller.last_access_time.and_then(|time| SystemTime::try_from(time).ok());
        if seen.is_some_and(|seen| seen.elapsed().unwrap_or_default() < SILENCE)
            && let Ok(worker) = serde_json::from_str::<Worker>(&poller.identity)
        {
            // It takes a new name when it finds that it meets another need.
            let known: &mut Worker = crew.entry(worker.id.clone()).or_insert_with(|| worker.clone());
            if known.labels.len() < worker.labels.len() {
                *known = worker;
            }
        }
    }
    Ok(crew.into_values().collect())
}

/// Unlike an ordinary queue, a sticky one is never split into partitions, each of which sees only some pollers.
fn queue() -> Option<TaskQueue> {
    Some(TaskQueue { name: CREW.into(), kind: TaskQueueKind::Sticky.into(), normal_name: format!("{CREW}/none") })
}
