//! Stands in for a child's front end, and keeps its time.

use std::time::{Duration, Instant};

use qed_agent::{Asked, Event, Outcome, Question, Status, Stop};
use qed_harness::Harness;
use qed_llm::Part;
use tokio::sync::mpsc::Receiver;

use crate::board::first_line;
use crate::child::Child;

const TICK: Duration = Duration::from_millis(250);

impl Child {
    pub(crate) async fn watch(
        &self,
        harness: &Harness,
        prompt: Vec<Part>,
        mut events: Receiver<Event>,
        questions: Receiver<Asked>,
    ) -> Result<Outcome, String> {
        let cancel = self.order.member.live.lock().cancel.child_token();
        let listen = async {
            while let Some(event) = events.recv().await {
                self.hear(event).await;
            }
        };
        let mut is_late = false;
        let keep_time = async {
            self.out_of_time(harness).await;
            is_late = true;
            cancel.cancel();
        };
        let attend = async {
            tokio::join!(listen, self.relay(questions), keep_time);
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            never = attend => never,
            outcome = Box::pin(harness.prompt(prompt, &cancel)) => outcome,
        };
        while let Ok(event) = events.try_recv() {
            self.hear(event).await;
        }
        let mut outcome = outcome.map_err(|error| error.to_string())?;
        if is_late && outcome.status == Status::Cancelled {
            outcome.stop(Stop::limit(format!("stopped at the time limit of {} s", self.timeout.as_secs_f64())));
        }
        Ok(outcome)
    }

    /// Waiting for a person or for a local model's slot takes none of its time.
    async fn out_of_time(&self, harness: &Harness) {
        let llm = harness.model().await.ok().map(|(llm, _)| llm);
        let mut spent = Duration::ZERO;
        while spent.saturating_sub(llm.as_ref().map(|llm| llm.waited()).unwrap_or_default()) < self.timeout {
            let since = Instant::now();
            tokio::time::sleep(TICK).await;
            spent += if harness.conversation.person.is_being_asked() { Duration::ZERO } else { since.elapsed() };
        }
    }

    async fn hear(&self, event: Event) {
        let member = &self.order.member;
        match event {
            Event::TurnStart => member.live.lock().doing = "thinking".into(),
            Event::ToolExecutionStart { tool_name, args, .. } => {
                let subject = ["command", "pattern", "path"].iter().find_map(|key| args.get(*key)?.as_str());
                member.live.lock().doing = first_line(&format!("{tool_name} {}", subject.unwrap_or_default()));
            }
            Event::AutoRetryStart(retry) => member.live.lock().doing = format!("trying again: {}", retry.error_message),
            Event::MessageEnd { message } => match message.as_assistant() {
                Some(reply) => member.live.lock().usage += reply.usage,
                None => return,
            },
            Event::Warning { message } if !self.team.debts.lock().warnings.contains(&message) => {
                self.team.debts.lock().warnings.push(message.clone());
                return self.events.warn(format!("subagent {}: {message}", member.label)).await;
            }
            Event::Notice { .. } => return self.events.emit(event).await,
            _ => return,
        }
        self.team.ring();
    }

    /// Puts its questions to the parent's person.
    async fn relay(&self, mut questions: Receiver<Asked>) {
        while let Some(Asked { mut question, mut reply }) = questions.recv().await {
            if let Question::Approve(approval) = &mut question {
                approval.reasons.push(format!("the subagent {} asks", self.order.member.label));
                approval.call_id = None;
            }
            let answer = tokio::select! {
                () = reply.closed() => None,
                answer = self.person.ask(question) => answer,
            };
            if let Some(answer) = answer {
                let _ = reply.send(answer);
            }
        }
    }
}
