//! One prompt, from the editor's request to the reason why it stopped.

use futures_util::FutureExt;
use qed_agent::{Body, CancellationToken, Report, Status, Verdict};
use qed_link::{Meanwhile, Order, Reported, Task};
use serde::Deserialize;
use serde_json::{Value, json};

use super::content::{self, Block};
use super::panel::switches_session;
use super::peer::{Code, Fault};
use super::thread::Thread;

impl Thread<'_> {
    pub(super) async fn prompt(&self, request: Value, blocks: Vec<Block>) -> Result<Value, Fault> {
        let cancel = CancellationToken::new();
        let _ended = cancel.drop_guard_ref();
        self.prompts.borrow_mut().retain(|(_, cancel)| !cancel.is_cancelled());
        self.prompts.borrow_mut().push((request, cancel.clone()));
        let (settings, secrets) = (self.loaded.borrow().settings.clone(), self.secrets.clone());
        // Taken before anything is awaited, so that prompts run in the order in which they came.
        let _floor = self.floor.lock().await;
        let said = tokio::task::spawn_blocking(move || content::prompt(blocks, &settings, &secrets)).await;
        let (text, attached) =
            said.map_err(|error| Code::Internal.because(error))?.map_err(|why| Code::Params.because(why))?;
        let command = text.split_whitespace().next().and_then(|word| word.strip_prefix('/')).map(str::to_lowercase);
        if let Some(name) = command.as_deref().filter(|name| switches_session(name)) {
            return Err(
                Code::Params.because(format!("/{name} is not offered here: the editor opens and closes sessions"))
            );
        }
        if cancel.is_cancelled() {
            return Ok(json!({"stopReason": "cancelled"}));
        }
        for event in self.held.take() {
            self.show(|transcript| transcript.event(&event)).await;
        }

        let task = Task::Say { text, attached, meanwhile: Meanwhile::Wait };
        let (id, answer) = self.order(|id| Order::Submit { id, task });
        let mut answer = std::pin::pin!(answer);
        let mut cancelled = std::pin::pin!(cancel.cancelled().fuse());
        let reported = loop {
            tokio::select! {
                biased;
                reported = &mut answer => break reported,
                () = &mut cancelled => self.send(Order::Cancel(id)),
                () = self.steps_moved.notified() => self.show_plan().await,
            }
        };
        self.show_plan().await;
        if let Some(name) = command {
            self.follow_command(&name).await;
        }
        self.conclude(reported, cancel.is_cancelled()).await
    }

    /// Stops prompts, by the ids of their requests.
    pub(super) fn cancel(&self, is_meant: impl Fn(&Value) -> bool) {
        self.prompts.borrow().iter().filter(|(request, _)| is_meant(request)).for_each(|(_, cancel)| cancel.cancel());
    }

    pub(super) async fn show_receipt(&self) {
        if let Ok(Report { body, data }) = self.query("receipt", None).await
            && let (Ok(verdict), Some(receipt)) = (Verdict::deserialize(&data["verdict"]), content::markdown(&body))
        {
            self.show(|transcript| transcript.verdict(verdict, &receipt)).await;
        }
    }

    async fn follow_command(&self, name: &str) {
        if matches!(name, "login" | "logout" | "setup" | "reload") && self.list_models().await.is_err() {
            self.models.take();
        }
        self.update(json!({"sessionUpdate": "config_option_update", "configOptions": self.options().await})).await;
    }

    async fn conclude(&self, reported: Reported, is_cancelled: bool) -> Result<Value, Fault> {
        self.show(|transcript| {
            match &reported {
                Ok(Report { body: Body::Ran(outcome), .. }) => transcript.conclude(outcome),
                Ok(report) => content::markdown(&report.body).iter().for_each(|text| transcript.paragraph(text)),
                Err(_) => {}
            }
            transcript.end_turn();
        })
        .await;
        let (status, error, meta) = match reported {
            Ok(Report { body: Body::Ran(outcome), .. }) => {
                let meta = json!({
                    "status": outcome.status, "verdict": outcome.verdict, "turns": outcome.turns, "usage": outcome.usage,
                    "receipt": outcome.receipt.map(|receipt| receipt.data),
                });
                (outcome.status, outcome.error, meta)
            }
            Ok(report) => (Status::Success, None, json!({"data": report.data})),
            Err(reason) => (Status::Error, Some(reason), Value::Null),
        };
        let reason = match status {
            _ if is_cancelled => "cancelled",
            Status::Cancelled => "cancelled",
            Status::Limit if self.transcript.borrow().was_cut => "max_tokens",
            Status::Limit => "max_turn_requests",
            Status::Success | Status::Unverified | Status::InputRequired => "end_turn",
            Status::Error => {
                let mut fault = Code::Internal.because(error.unwrap_or_default());
                fault.data = meta;
                return Err(fault);
            }
        };
        Ok(json!({"stopReason": reason, "_meta": {"qed": meta}}))
    }
}
