//! Runs the loop until nothing more can be done: again after a passing failure, and after making room.

use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{Agent, Event, Hook, Interruption, Retry, Run, Stop, async_trait};
use qed_config::RetrySettings;
use qed_llm::{AssistantMessage, Failure, FailureKind, StopReason};

use crate::compaction::Compactor;
use crate::retry::{self, Retries};

pub struct Recovery {
    settings: RetrySettings,
    compactor: Arc<Compactor>,
    tried: Mutex<Tried>,
}

/// Since the last good reply.
#[derive(Default)]
struct Tried {
    retries: Retries,
    compaction: bool,
}

impl Recovery {
    pub fn new(settings: RetrySettings, compactor: Arc<Compactor>) -> Self {
        Self { settings, compactor, tried: Mutex::default() }
    }

    pub async fn settle(&self, agent: &Agent, run: &Run<'_>) -> Result<AssistantMessage, Stop> {
        loop {
            run.emit(Event::AgentStart).await;
            let ending = agent.work(run).await;
            let retry = match &ending {
                Err(Interruption::Failed(failure)) => self.plan(run, failure).await,
                _ => None,
            };
            run.emit(Event::AgentEnd { messages: run.take_recorded(), will_retry: retry.is_some() }).await;

            let recovered = match (ending, retry) {
                (Ok(reply), _) => return Ok(reply),
                (Err(Interruption::Stopped(stop)), _) => Err(stop),
                (Err(Interruption::Failed(failure)), None) => self.make_room(run, failure).await,
                (Err(Interruption::Failed(_)), Some(retry)) => {
                    run.emit(Event::AutoRetryStart(retry.clone())).await;
                    retry::pause(run, &retry).await
                }
            };
            if let Err(stop) = recovered {
                self.start_over(run, Some(stop.reason.clone())).await;
                return Err(stop);
            }
        }
    }

    async fn plan(&self, run: &Run<'_>, failure: &Failure) -> Option<Retry> {
        let mut retries = self.tried.lock().retries;
        let retry = retries.next(&self.settings, run, failure).await;
        self.tried.lock().retries = retries;
        retry
    }

    async fn make_room(&self, run: &Run<'_>, failure: Failure) -> Result<(), Stop> {
        let FailureKind::Overflow { window } = failure.kind else {
            return run.proceed().and(Err(retry::stop(&failure)));
        };
        if std::mem::replace(&mut self.tried.lock().compaction, true) {
            return Err(Stop::error(format!("the request does not fit the context even after compaction: {failure}")));
        }
        self.compactor.recover(run, &failure, window).await
    }

    async fn start_over(&self, run: &Run<'_>, final_error: Option<String>) {
        let attempt = std::mem::take(&mut *self.tried.lock()).retries.made;
        if attempt > 0 {
            run.emit(Event::AutoRetryEnd { success: final_error.is_none(), attempt, final_error }).await;
        }
    }
}

#[async_trait]
impl Hook for Recovery {
    async fn after_reply(&self, run: &Run<'_>, reply: &AssistantMessage) {
        if reply.is_complete() {
            self.start_over(run, None).await;
        }
    }
}

/// A last reply that is blank or unfinished is no answer.
pub fn judge(reply: &AssistantMessage) -> Result<(), Stop> {
    if reply.stop_reason == StopReason::Length {
        return Err(Stop::limit("the answer was cut off at the model's output limit"));
    }
    if reply.text().trim().is_empty() && reply.calls().next().is_none() {
        return Err(Stop::error("the model gave an empty answer"));
    }
    Ok(())
}
