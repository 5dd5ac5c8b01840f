//! What extensions ask that takes the harness. Whoever is at work with it carries these out beside that work.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use qed_agent::{Arguments, CancellationToken, CommandError, Outcome, Report, Status};
use qed_harness::Harness;
use qed_llm::Part;
use serde_json::{Value, json};

use crate::extensions::{Extensions, read};
use crate::sidecar::Incoming;

/// These can go on beside any work. The others wait for work that has the conversation to itself.
const SMALL: &str = "switchModel";

impl Extensions {
    /// Returns once there is an errand for [`Self::run_errands`], or with `false` once an extension wants qed to end.
    pub async fn called(&self) -> bool {
        loop {
            let rung = self.bell.notified();
            match &*self.state.lock() {
                state if !state.errands.is_empty() => return true,
                state if state.wants_to_quit => return false,
                _ => {}
            }
            rung.await;
        }
    }

    pub async fn run_errands(&self, harness: &Harness, cancel: &CancellationToken) -> Report {
        let ((), outcome) = self.attending(harness, Some(cancel), async {}).await;
        outcome.map_or_else(|| Report::text("", Value::Null), Report::from)
    }

    pub(crate) fn add_errand(&self, errand: Incoming) {
        self.state.lock().errands.push_back(errand);
        self.bell.notify_waiters();
    }

    /// Does `work`, and small errands beside it.
    pub(crate) async fn beside<T>(&self, harness: &Harness, work: impl Future<Output = T>) -> T {
        self.attending(harness, None, work).await.0
    }

    /// Does `work`, and every errand that comes before both are done; without `turn`, only the small ones. Also gives
    /// the outcome of the runs that they started.
    pub(crate) async fn attending<T>(
        &self,
        harness: &Harness,
        turn: Option<&CancellationToken>,
        work: impl Future<Output = T>,
    ) -> (T, Option<Outcome>) {
        let (mut work, cancel) = (std::pin::pin!(work), turn.cloned().unwrap_or_default());
        let (mut done, mut total, mut busy) = (None, None, FuturesUnordered::new());
        loop {
            let rung = self.bell.notified();
            {
                let errands = &mut self.state.lock().errands;
                let (taken, left) = errands.drain(..).partition(|errand| turn.is_some() || errand.method == SMALL);
                *errands = left;
                busy.extend(taken.into_iter().map(|errand| self.carry_out(harness, errand, &cancel)));
            }
            if let Some(done) = done.take_if(|_| busy.is_empty()) {
                return (done, total);
            }
            tokio::select! {
                biased;
                Some(outcome) = busy.next() => total = sum(total, outcome),
                ending = &mut work, if done.is_none() => done = Some(ending),
                () = rung => {}
            }
        }
    }

    fn carry_out<'a>(
        &'a self,
        harness: &'a Harness,
        Incoming { id, method, params, .. }: Incoming,
        cancel: &'a CancellationToken,
    ) -> futures_util::future::BoxFuture<'a, Option<Outcome>> {
        Box::pin(async move {
            let (answer, outcome) = match method.as_str() {
                "converse" => match self.converse(harness, None, cancel).await {
                    Ok(outcome) => (Ok(Value::Null), outcome),
                    Err(error) => (Err(error.to_string()), None),
                },
                "expand" => (expand(harness, &params), None),
                _ => (self.obey(harness, params, cancel).await, None),
            };
            match (id, answer, self.sidecar()) {
                (None, Err(fault), _) => self.warn(format!("an extension's message was not sent: {fault}")).await,
                (_, answer, Ok(sidecar)) => sidecar.reply(id, answer),
                _ => {}
            }
            outcome
        })
    }

    /// Runs one of qed's own commands.
    async fn obey(&self, harness: &Harness, params: Value, cancel: &CancellationToken) -> Result<Value, String> {
        let (name, arguments): (String, Arguments) = read(params)?;
        let report = self.watch_command(harness, &name, &arguments, cancel).await.map_err(|error| error.to_string())?;
        Ok(report.map_or(json!({"cancelled": true}), |report| json!({"cancelled": false, "data": report.data})))
    }

    /// Works on `first`, and then on each message of an extension that calls for a run, for as long as all goes well.
    pub(crate) async fn converse(
        &self,
        harness: &Harness,
        mut first: Option<Vec<Part>>,
        cancel: &CancellationToken,
    ) -> Result<Option<Outcome>, CommandError> {
        let (_turn, mut total) = (self.turn.lock().await, None);
        while let Some(content) = first.take().or_else(|| self.state.lock().outbox.take_prompt()) {
            self.follow_model(harness, Some("restore")).await;
            let outcome = harness.plain_prompt(content, cancel).await;
            let goes_on = outcome.as_ref().is_ok_and(|outcome| outcome.status == Status::Success);
            if !goes_on && self.state.lock().outbox.drop_triggers() > 0 {
                self.warn("what an extension wanted to say next was not sent".into()).await;
            }
            total = sum(total, Some(outcome?));
        }
        Ok(total)
    }
}

fn expand(harness: &Harness, line: &Value) -> Result<Value, String> {
    let expanded = harness.resources.expand(line.as_str().unwrap_or_default()).map_err(|error| error.to_string())?;
    Ok(expanded.map_or_else(|| line.clone(), Value::from))
}

/// The later one, with what both have spent.
pub(crate) fn sum(earlier: Option<Outcome>, later: Option<Outcome>) -> Option<Outcome> {
    match (earlier, later) {
        (Some(earlier), Some(mut later)) => {
            later.turns += earlier.turns;
            later.usage += earlier.usage;
            Some(later)
        }
        (earlier, later) => later.or(earlier),
    }
}
