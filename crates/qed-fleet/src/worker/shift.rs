//! Feeds a host from the inbox, records what it does, and stands between it and a screen.

use std::time::{Duration, Instant};

use qed_agent::{Body, CancellationToken, Event, Outcome, Question, Report, Stop};
use qed_link::{Order, Reported, Request, ScreenEnd, Task, Update};
use qed_llm::{Message, Part};
use qed_runner::Sync;
use serde_json::Value;
use tokio::time::MissedTickBehavior;

use super::Worker;
use crate::Result;
use crate::door::Visitor;

/// The ids of the worker's own orders, which no screen counts up to.
const DELIVERY: u64 = u64::MAX;
const ROLL_CALL: u64 = u64::MAX - 1;
/// How often the inbox is looked at.
const TICK: Duration = Duration::from_millis(20);

pub(super) struct Shift<'a> {
    worker: &'a mut Worker,
    host: &'a mut ScreenEnd,
    /// Those that the host was made with.
    checks: &'a [String],
    /// The message that the host has been given, until it has answered.
    delivery: Option<Delivery>,
    is_busy: bool,
    roll: Roll,
}

struct Delivery {
    id: i64,
    text: String,
    has_started: bool,
    is_recorded: bool,
}

/// A person or a command may have left the host more to do, or another session. Its reply to a request comes after
/// the start of any such work, and names the session.
#[derive(Clone, Copy, PartialEq)]
enum Roll {
    Due,
    Called { is_stale: bool },
    Taken,
}

impl<'a> Shift<'a> {
    pub fn new(worker: &'a mut Worker, host: &'a mut ScreenEnd, checks: &'a [String]) -> Self {
        Self { worker, host, checks, delivery: None, is_busy: false, roll: Roll::Taken }
    }

    /// Until this host has nothing more to do. A run that `quit` cuts short is left as a crash would leave it.
    pub async fn work(&mut self, quit: &CancellationToken) -> Result<()> {
        let mut tick = tokio::time::interval_at((Instant::now() + TICK).into(), TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        if self.worker.screen.is_attached() {
            self.order(Order::Join);
        }
        while self.is_busy || self.delivery.is_some() || self.go_on()? {
            tokio::select! {
                biased;
                () = quit.cancelled() => break,
                Some(visitor) = self.worker.visitors.recv() => self.receive(visitor),
                order = self.worker.screen.order() => self.pass_on(order)?,
                _ = tick.tick() => self.look_at_inbox()?,
                update = self.host.updates.recv() => match update {
                    Some(update) => self.note(update)?,
                    None => break,
                },
            }
        }
        Ok(())
    }

    /// Gives an idle host its next task. Returns whether it is still needed.
    fn go_on(&mut self) -> Result<bool> {
        if self.roll == Roll::Due {
            self.roll = Roll::Called { is_stale: false };
            self.order(Order::Request { id: ROLL_CALL, request: Request::State });
        }
        if self.roll != Roll::Taken {
            return Ok(true);
        }
        let agent = &self.worker.recorder.agent;
        match agent.next_letter(0)?.filter(|_| !self.worker.is_held) {
            Some((id, letter)) if letter.checks == self.checks => {
                let task = Task::Deliver { agent: agent.id.clone(), message: id, text: letter.text.clone() };
                self.order(Order::Submit { id: DELIVERY, task });
                self.delivery = Some(Delivery { id, text: letter.text, has_started: false, is_recorded: false });
                Ok(true)
            }
            Some(_) => Ok(false),
            None => Ok(self.checks.is_empty() && self.worker.has_company()),
        }
    }

    /// A message answers the model's question as it does with nobody there: that run ends, and it starts the next.
    fn look_at_inbox(&mut self) -> Result<()> {
        if let Some((id, Question::Choose(_))) = self.worker.screen.question
            && self.worker.recorder.run.is_some()
            && self.worker.recorder.agent.has_steering()?
        {
            self.order(Order::Answer { id, answer: None });
            self.note(Update::Withdrawn { id })?;
        }
        self.worker.courier.ring()
    }

    fn receive(&mut self, visitor: Visitor) {
        match visitor {
            Visitor::Cancel { run } if self.worker.recorder.run == Some(run) => self.order(Order::Interrupt),
            Visitor::Cancel { .. } => {}
            Visitor::Screen(link) => {
                self.worker.awaits_screen_until = None;
                self.worker.screen.attach(link);
                self.order(Order::Join);
            }
        }
    }

    fn pass_on(&mut self, order: Option<Order>) -> Result<()> {
        self.doubt();
        match order {
            // What is not a run, such as `/login` or a watch, would wait for ever.
            None if self.is_busy && self.worker.recorder.run.is_none() && self.delivery.is_none() => {
                self.order(Order::Interrupt);
            }
            None => {}
            Some(order) => {
                if let Order::Answer { id, .. } = order {
                    self.settle_question(id)?;
                }
                self.order(order);
            }
        }
        Ok(())
    }

    fn note(&mut self, update: Update) -> Result<()> {
        match &update {
            Update::Started(line) => self.start(line)?,
            Update::Event(event) => self.event(event)?,
            Update::Finished(reported) => self.finish(reported)?,
            Update::Question { id, question } => {
                self.worker.screen.question = Some((*id, question.clone()));
                self.worker.recorder.question(Some(question))?;
            }
            Update::Withdrawn { id } => self.settle_question(*id)?,
            Update::Answered { id: DELIVERY, .. } => {
                self.delivery = None;
                return Ok(());
            }
            Update::Replied { id: ROLL_CALL, json } => {
                self.roll = if self.roll == (Roll::Called { is_stale: false }) { Roll::Taken } else { Roll::Due };
                return json.as_ref().map_or(Ok(()), |state| self.follow_session(state.get()));
            }
            _ => {}
        }
        self.worker.screen.show(update, self.is_busy);
        Ok(())
    }

    fn start(&mut self, line: &str) -> Result<()> {
        self.is_busy = true;
        let after = match &mut self.delivery {
            Some(delivery) if !delivery.has_started && delivery.text == line => {
                delivery.has_started = true;
                self.worker.recorder.begin(Some(delivery.id))?;
                Some(delivery.id)
            }
            Some(delivery) => delivery.has_started.then_some(delivery.id),
            None => Some(0),
        };
        self.worker.courier.bring_after(after);
        Ok(())
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::AgentStart | Event::CheckStart { .. } => self.worker.recorder.begin(None).map(drop),
            Event::MessageEnd { message } if let Message::User(user) = &**message => {
                let text = Part::join(&user.content);
                let opening = self.opening().map(|(id, _)| id);
                let id = opening.or_else(|| self.worker.courier.said(|said| said == text).map(|(id, _)| id));
                self.worker.recorder.prompt(id, &text)
            }
            event => self.worker.recorder.event(event),
        }
    }

    fn finish(&mut self, reported: &Reported) -> Result<()> {
        self.is_busy = false;
        self.worker.courier.bring_after(None);
        self.worker.screen.question = None;
        let opening = self.opening();
        // Only a prompt that nobody has watched is sure to leave nothing behind.
        if self.worker.screen.is_attached() || self.roll != Roll::Taken || opening.is_some() || self.delivery.is_none()
        {
            self.doubt();
        }
        let mut outcome = Outcome::default();
        match reported {
            Err(reason) if opening.is_some() => {
                outcome.stop(Stop::needs_person(reason));
                return self.worker.recorder.finish(outcome).and_then(|()| self.worker.hold(reason));
            }
            Err(reason) => outcome.stop(Stop::error(reason)),
            Ok(Report { body: Body::Ran(ran), .. }) => outcome = ran.clone(),
            Ok(Report { body: Body::Table { header, rows }, .. }) => {
                outcome.text = qed_draw::table(&Vec::from_iter(header.iter().map(String::as_str)), rows, None);
            }
            Ok(Report {
                body: Body::Text(text) | Body::Markdown(text) | Body::Diff(text) | Body::Prompt(text),
                ..
            }) => {
                outcome.text.clone_from(text);
            }
        }
        // A person may have put right what held the messages.
        self.worker.is_held = false;
        let rest = std::iter::from_fn(|| self.worker.courier.said(|_| true));
        for (id, text) in opening.into_iter().chain(rest) {
            self.worker.recorder.prompt(Some(id), &text)?;
        }
        self.worker.recorder.finish(outcome)
    }

    /// The message that the work in hand began with, the first time that it is asked for.
    fn opening(&mut self) -> Option<(i64, String)> {
        let delivery = self.delivery.as_mut().filter(|delivery| delivery.has_started)?;
        (!std::mem::replace(&mut delivery.is_recorded, true)).then(|| (delivery.id, delivery.text.clone()))
    }

    fn settle_question(&mut self, id: u64) -> Result<()> {
        let settled = self.worker.screen.question.take_if(|(asked, _)| *asked == id);
        settled.map_or(Ok(()), |_| self.worker.recorder.question(None))
    }

    fn follow_session(&self, state: &str) -> Result<()> {
        let (agent, state) = (&self.worker.recorder.agent, serde_json::from_str::<Value>(state)?);
        match state["sessionFile"].as_str() {
            Some(file) if agent.row()?.session != std::path::Path::new(file) => {
                agent.change(Sync::Now, |journal, row| {
                    journal.execute("UPDATE agents SET session = ? WHERE id = ?", [file, &row.id])?;
                    Ok(())
                })
            }
            _ => Ok(()),
        }
    }

    fn doubt(&mut self) {
        self.roll = if matches!(self.roll, Roll::Called { .. }) { Roll::Called { is_stale: true } } else { Roll::Due };
    }

    /// A host that is gone shows in its updates ending.
    fn order(&self, order: Order) {
        let _ = self.host.orders.send(order);
    }
}
