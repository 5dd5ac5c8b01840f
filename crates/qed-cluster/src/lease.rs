//! An activity in a worker's hands. Temporal gives it up when its heartbeats stop.
//!
//! The SDK's activity workers hide whether a heartbeat got through, and so let a job run on past its lease.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::Code;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    PollActivityTaskQueueResponse, RecordActivityTaskHeartbeatRequest, RespondActivityTaskCompletedRequest,
};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::engine::{CALL, Engine, PAUSE, call};
use crate::wire::{self, Outcome, Tail, Ticket};

/// Also how soon a cancellation is heard, and how often the log moves.
const BEAT: Duration = Duration::from_secs(1);
const TAIL_BYTES: usize = 4000;

pub struct Lease {
    pub ticket: Ticket,
    pub mission: String,
    pub run: String,
    pub activity: String,
    /// The job is to stop, and say what it has spent.
    pub recalled: CancellationToken,
    /// Notified each time that Temporal has confirmed the lease.
    pub renewed: Notify,
    pub tail: RefCell<Tail>,
    token: Vec<u8>,
}

impl Lease {
    /// `None` if the poll has brought nothing.
    pub fn of(task: PollActivityTaskQueueResponse, stop: &CancellationToken) -> Option<Self> {
        let (ticket, execution) = (wire::decode::<Ticket>(task.input.as_ref())?, task.workflow_execution?);
        Some(Self {
            tail: RefCell::new(Tail { fence: ticket.fence, ..Tail::default() }),
            ticket,
            mission: execution.workflow_id,
            run: execution.run_id,
            activity: task.activity_id,
            recalled: stop.child_token(),
            renewed: Notify::new(),
            token: task.task_token,
        })
    }

    /// Reports what `work` comes to. If the lease is lost first, `work` is dropped, which kills its processes.
    pub async fn hold(&self, engine: &Engine, work: impl Future<Output = Outcome>) {
        tokio::select! {
            biased;
            () = self.renew(engine) => {}
            () = async { self.complete(engine, &work.await).await } => {}
        }
    }

    pub fn say(&self, line: String) {
        let tail = &mut *self.tail.borrow_mut();
        tail.lines.push(line);
        while tail.lines.iter().map(String::len).sum::<usize>() > TAIL_BYTES {
            tail.lines.remove(0);
            tail.after += 1;
        }
    }

    /// Returns when the lease is lost.
    async fn renew(&self, engine: &Engine) {
        let mut confirmed = Instant::now();
        loop {
            tokio::time::sleep(BEAT).await;
            let Some(left) = self.ticket.lease.checked_sub(confirmed.elapsed()) else { return };
            let (task_token, namespace) = (self.token.clone(), engine.namespace.clone());
            let details = wire::encode(&*self.tail.borrow());
            let beat = RecordActivityTaskHeartbeatRequest { task_token, namespace, details, ..Default::default() };
            let (sent, limit, mut service) = (Instant::now(), CALL.min(left), engine.service());
            match tokio::time::timeout(limit, service.record_activity_task_heartbeat(call(beat, limit))).await {
                Ok(Ok(response)) => {
                    confirmed = sent;
                    self.renewed.notify_one();
                    if response.get_ref().cancel_requested {
                        self.recalled.cancel();
                    }
                }
                Ok(Err(status)) if status.code() == Code::NotFound => return,
                Ok(Err(_)) | Err(_) => {}
            }
        }
    }

    async fn complete(&self, engine: &Engine, outcome: &Outcome) {
        let (task_token, namespace, identity) = (self.token.clone(), engine.namespace.clone(), outcome.worker.clone());
        let done = RespondActivityTaskCompletedRequest {
            task_token,
            namespace,
            identity,
            result: wire::encode(outcome),
            ..Default::default()
        };
        let is_final = |code| matches!(code, Code::NotFound | Code::InvalidArgument);
        while engine
            .service()
            .respond_activity_task_completed(call(done.clone(), CALL))
            .await
            .is_err_and(|it| !is_final(it.code()))
        {
            tokio::time::sleep(PAUSE).await;
        }
    }
}
