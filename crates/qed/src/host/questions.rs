//! Questions to the person, which cross the link by id.

use qed_agent::{Answer, Asked, Choice, ChoiceOption, CommandError};
use qed_config::Config;
use qed_link::{Order, Update};
use tokio::sync::oneshot;

use super::Host;
use crate::setup;

const TRUST: [(&str, &str); 3] = [
    ("Not now", "Go on without them, and ask again next time"),
    ("Trust", "Load them, here and in the directories below. They can run commands"),
    ("Do not trust", "Leave them out, and do not ask again; /trust changes that"),
];

/// The question that is on the screen. The next waits for its answer.
#[derive(Default)]
pub struct Open {
    id: u64,
    reply: Option<oneshot::Sender<Answer>>,
}

impl Open {
    pub fn is_free(&self) -> bool {
        self.reply.is_none()
    }

    pub fn put(&mut self, Asked { question, reply }: Asked) -> Update {
        *self = Self { id: self.id + 1, reply: Some(reply) };
        Update::Question { id: self.id, question }
    }

    pub fn answer(&mut self, id: u64, answer: Option<Answer>) {
        if let (Some(reply), Some(answer)) = (self.reply.take_if(|_| id == self.id), answer) {
            let _ = reply.send(answer);
        }
    }

    /// Waits until whoever asked no longer wants to know.
    pub async fn withdrawn(&mut self) -> Option<Update> {
        self.reply.as_mut()?.closed().await;
        self.reply = None;
        Some(Update::Withdrawn { id: self.id })
    }
}

impl Host<'_> {
    /// Passes on the events and questions of `work`, and keeps other orders for later. `None` if qed is to quit.
    pub(super) async fn attending<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        loop {
            let update = tokio::select! {
                biased;
                done = &mut work => return Some(done),
                () = self.quit.cancelled() => return None,
                Some(event) = self.events.1.recv() => Update::Event(event),
                Some(asked) = self.questions.1.recv(), if self.open.is_free() => self.open.put(asked),
                order = self.link.orders.recv() => {
                    match order {
                        Some(Order::Answer { id, answer }) => self.open.answer(id, answer),
                        Some(Order::Extension(message)) if self.extensions.is_some() => self.tell_extensions(message),
                        Some(order) => self.early.push_back(order),
                        None => self.quit.cancel(),
                    }
                    continue;
                }
            };
            self.tell(update).await;
        }
    }

    pub(super) async fn settle_trust(&mut self, config: Config) -> Result<Config, CommandError> {
        let option =
            |(label, description): (&str, &str)| ChoiceOption { label: label.into(), description: description.into() };
        let choice = Choice {
            header: "Trust".into(),
            question: setup::trust_question(&config),
            options: TRUST.map(option).into(),
            is_closed: true,
            ..Choice::default()
        };
        let person = self.questions.0.clone();
        let chosen = self.attending(person.choose(vec![choice])).await.flatten().unwrap_or_default();
        let label = chosen.first().and_then(|selection| selection.labels.first());
        match TRUST.iter().position(|(known, _)| label.is_some_and(|label| label == known)) {
            None | Some(0) => Ok(config),
            Some(index) => setup::save_trust(self.flags, config, index == 1),
        }
    }
}
