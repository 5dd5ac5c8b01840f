//! The screen that is attached, and what a later one needs in order to catch up.

use std::sync::Arc;

use qed_agent::{Event, Question};
use qed_link::{HostEnd, Order, Page, Update};
use qed_llm::{Block, Message};

#[derive(Default)]
pub(super) struct Screen {
    link: Option<HostEnd>,
    stage: Stage,
    /// The events that the session does not show yet: the reply in progress, or its calls.
    unsaved: Vec<Event>,
    /// What the work in hand began with, until the run has told of it.
    line: String,
    pub question: Option<(u64, Question)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    AwaitsLoaded,
    AwaitsSession,
    Follows,
}

impl Screen {
    pub fn is_attached(&self) -> bool {
        self.link.is_some()
    }

    /// In place of any other. The host is then to introduce itself.
    pub fn attach(&mut self, link: HostEnd) {
        (self.link, self.stage) = (Some(link), Stage::AwaitsLoaded);
    }

    /// `None` when it hangs up.
    pub async fn order(&mut self) -> Option<Order> {
        let Some(link) = &mut self.link else { return std::future::pending().await };
        let order = link.orders.recv().await;
        self.link.take_if(|_| order.is_none());
        order
    }

    pub fn show(&mut self, update: Update, is_busy: bool) {
        match &update {
            Update::Started(line) => self.line.clone_from(line),
            Update::Event(Event::MessageEnd { message }) if matches!(**message, Message::System(_)) => {}
            Update::Event(Event::MessageEnd { .. }) | Update::Finished(_) => {
                (self.unsaved, self.line) = Default::default()
            }
            Update::Event(
                event @ (Event::MessageStart { .. }
                | Event::MessageUpdate { .. }
                | Event::ToolExecutionStart { .. }
                | Event::ToolExecutionEnd { .. }
                | Event::CheckStart { .. }
                | Event::CheckEnd { .. }),
            ) => self.unsaved.push(event.clone()),
            _ => {}
        }
        match (self.stage, update) {
            _ if self.link.is_none() => {}
            (Stage::Follows, update) => self.send(update),
            (_, loaded @ Update::Loaded(_)) => {
                self.stage = Stage::AwaitsSession;
                self.send(loaded);
            }
            (Stage::AwaitsSession, Update::Session(mut page)) => {
                self.stage = Stage::Follows;
                if is_busy {
                    self.leave_out_the_unfinished(&mut page);
                }
                let (session, started) = (Update::Session(page), is_busy.then(|| Update::Started(self.line.clone())));
                let asked = self.question.clone().map(|(id, question)| Update::Question { id, question });
                let events = self.unsaved.clone().into_iter().map(Update::Event);
                [session].into_iter().chain(started).chain(events).chain(asked).for_each(|update| self.send(update));
            }
            _ => {}
        }
    }

    /// It would be shown twice.
    fn leave_out_the_unfinished(&self, page: &mut Page) {
        page.messages.retain(|message| !matches!(**message, Message::System(_)));
        match page.messages.last_mut().map(Arc::make_mut) {
            Some(Message::User(_)) if !self.line.is_empty() => drop(page.messages.pop()),
            Some(Message::Assistant(reply)) => reply.content.retain(|said| !matches!(said, Block::ToolCall(_))),
            _ => {}
        }
    }

    fn send(&mut self, update: Update) {
        self.link.take_if(|link| link.updates.try_send(update).is_err());
    }
}
