//! `qed worker run` on a cluster: polls the queues whose needs it meets.

mod jobs;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use qed_config::Cluster;
use qed_runner::cluster::Shift;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Status};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    ListWorkflowExecutionsRequest, PollActivityTaskQueueRequest,
};
use tokio::sync::{Mutex, Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::engine::{self, CALL, Engine, PAUSE, call, plain};
use crate::lease::Lease;
use crate::presence;
use crate::wire::{self, Notice, Outcome};

/// How soon a mission with new needs is noticed.
const SURVEY: Duration = Duration::from_secs(1);
/// Temporal allows all workers together only a few listings a second, so in a crowd each asks less often.
const SLOWEST_SURVEY: Duration = Duration::from_secs(120);
/// Temporal answers a little sooner, if only to say that there is nothing.
const LONG_POLL: Duration = Duration::from_secs(30);
/// With `--once`, how long the queues must have been empty.
const IDLE: Duration = Duration::from_secs(3);
/// For the jobs in hand to wind up in, and push what they have.
const GRACE: Duration = Duration::from_secs(30);

struct Host<'a> {
    engine: &'a Engine,
    remote: &'a str,
    state_dir: &'a Path,
    shift: Shift,
    slots: Semaphore,
    /// One fetch at a time, since most want the same commits.
    fetching: Mutex<()>,
    /// The queues that it is to poll, and those that it does.
    wanted: RefCell<BTreeSet<String>>,
    polled: RefCell<BTreeSet<String>>,
    /// When it last had a job.
    busy: Cell<Instant>,
    trouble: RefCell<String>,
    stop: CancellationToken,
}

pub async fn work(cluster: &Cluster, state_dir: &Path, mut shift: Shift) -> Result<String> {
    let stop = stop_on_signal()?;
    let engine = &Engine::connect(cluster).await?;
    shift.worker.id = format!("{}-{}", engine::host(), shift.worker.id);
    let host = Host {
        engine,
        remote: cluster.git_remote.as_deref().unwrap_or_default(),
        state_dir,
        slots: Semaphore::new(shift.worker.slots),
        shift,
        fetching: Mutex::default(),
        wanted: RefCell::default(),
        polled: RefCell::default(),
        busy: Cell::new(Instant::now()),
        trouble: RefCell::default(),
        stop,
    };
    // It would otherwise take jobs and fail them, at the cost of their retries.
    host.repository(&"0".repeat(40)).await?.reach(host.remote).await.context("cannot use cluster.gitRemote")?;
    let worker = &host.shift.worker;
    host.tell(&format!("worker {} offers {}", worker.id, worker.labels.join(", ")));
    engine.hosting(host.serve()).await?;
    Ok(match host.shift.is_json {
        true => serde_json::json!({"id": worker.id}).to_string(),
        false => format!("Worker {} has stopped.", worker.id),
    })
}

impl Host<'_> {
    async fn serve(&self) -> Result<()> {
        let ((found, mut queues), (took, mut taken)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (met, mut all_met) = watch::channel(BTreeSet::new());
        let mut standing: FuturesUnordered<LocalBoxFuture<'_, ()>> = FuturesUnordered::new();
        standing.push(Box::pin(self.survey(&found, &met)));
        standing.push(Box::pin(async {
            loop {
                let met = all_met.borrow_and_update().iter().cloned().collect();
                tokio::select! {
                    () = presence::announce(self.engine, &self.shift.worker, met) => {}
                    _ = all_met.changed() => {}
                }
            }
        }));
        let mut jobs = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(queue) = queues.recv() => standing.push(Box::pin(self.poll(queue, &took))),
                Some((lease, slot)) = taken.recv() => jobs.push(async move { (self.see_through(lease).await, slot) }),
                Some(_) = jobs.next() => self.busy.set(Instant::now()),
                Some(()) = standing.next() => {}
                () = self.stop.cancelled() => break,
            }
        }
        drop(standing);
        let _ = tokio::time::timeout(GRACE, jobs.count()).await;
        Ok(())
    }

    /// Learns from the running missions which queues there are.
    async fn survey(&self, found: &mpsc::UnboundedSender<String>, met: &watch::Sender<BTreeSet<String>>) {
        let (worker, mut all_needs, mut pause) = (&self.shift.worker, BTreeSet::new(), SURVEY);
        loop {
            let fitting = all_needs.iter().filter(|needs: &&Vec<String>| needs.iter().all(|need| worker.meets(need)));
            let wanted: BTreeSet<_> =
                fitting.map(|needs| wire::queue(needs)).chain([wire::queue(&[]), wire::MERGES.into()]).collect();
            for queue in wanted.iter().filter(|queue| self.polled.borrow_mut().insert((*queue).clone())) {
                let _ = found.send(queue.clone());
            }
            self.wanted.replace(wanted);
            let asked = all_needs.iter().flatten().map(|need| need.trim_start_matches('!'));
            let asked = asked
                .filter(|need| !worker.labels.iter().any(|it| it.eq_ignore_ascii_case(need)) && worker.meets(need));
            met.send_if_modified(|met| asked.filter(|need| met.insert((*need).to_owned())).count() > 0);
            if self.shift.once && self.slots.available_permits() == worker.slots && self.busy.get().elapsed() > IDLE {
                self.stop.cancel();
            }
            tokio::time::sleep(pause.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
            match self.needs_of_missions().await {
                Ok(needs) => (all_needs, pause) = (needs, SURVEY.max(pause * 3 / 4)),
                Err(status) if status.code() == Code::ResourceExhausted => pause = SLOWEST_SURVEY.min(pause * 2),
                Err(status) => self.complain(&format!("cannot reach Temporal, and goes on trying: {}", plain(status))),
            }
        }
    }

    async fn needs_of_missions(&self) -> Result<BTreeSet<Vec<String>>, Status> {
        let query = format!("TaskQueue = '{}' AND ExecutionStatus = 'Running'", wire::MISSIONS);
        let mut asked =
            ListWorkflowExecutionsRequest { namespace: self.engine.namespace.clone(), query, ..Default::default() };
        let mut needs = BTreeSet::new();
        loop {
            let page = self.engine.service().list_workflow_executions(call(asked.clone(), CALL)).await?.into_inner();
            needs.extend(page.executions.iter().filter_map(|it| Notice::of(it.memo.as_ref())).flat_map(|it| it.needs));
            if page.next_page_token.is_empty() {
                self.trouble.take();
                return Ok(needs);
            }
            asked.next_page_token = page.next_page_token;
        }
    }

    /// Merges are quick and take no slot.
    async fn poll<'s>(&'s self, name: String, took: &mpsc::UnboundedSender<(Lease, tokio::sync::SemaphorePermit<'s>)>) {
        let asked = PollActivityTaskQueueRequest {
            namespace: self.engine.namespace.clone(),
            task_queue: Some(TaskQueue { name: name.clone(), kind: 1, ..Default::default() }),
            identity: self.shift.worker.id.clone(),
            ..Default::default()
        };
        while self.wanted.borrow().contains(&name) {
            if name != wire::MERGES {
                drop(self.slots.acquire().await);
            }
            let Ok(task) = self.engine.service().poll_activity_task_queue(call(asked.clone(), LONG_POLL)).await else {
                tokio::time::sleep(PAUSE).await;
                continue;
            };
            let Some(lease) = Lease::of(task.into_inner(), &self.stop) else { continue };
            self.busy.set(Instant::now());
            if lease.ticket.merge.is_some() {
                self.see_through(lease).await;
            } else if let Ok(slot) = self.slots.try_acquire() {
                let _ = took.send((lease, slot));
            } else {
                // Another queue has filled the last slot meanwhile.
                lease.hold(self.engine, async { Outcome { worker: asked.identity.clone(), back: None } }).await;
            }
        }
        self.polled.borrow_mut().remove(&name);
    }

    fn complain(&self, trouble: &str) {
        if self.trouble.replace(trouble.to_owned()) != trouble {
            self.tell(&format!("worker {} {trouble}", self.shift.worker.id));
        }
    }

    fn tell(&self, line: &str) {
        if !self.shift.is_quiet {
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
}

fn stop_on_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    let (mut interruptions, cancel) = (qed_exec::Interruptions::new()?, stop.clone());
    tokio::spawn(async move {
        let first = interruptions.next().await;
        cancel.cancel();
        while interruptions.next().await != first {}
        std::process::exit(130);
    });
    Ok(stop)
}
