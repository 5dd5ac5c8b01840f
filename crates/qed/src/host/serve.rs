//! The host's loop: one line at work at a time, and beside it whatever can be answered at once.

use futures_util::future::{LocalBoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use qed_agent::{Body, CancellationToken, CommandError, Event, Report, Status};
use qed_config::Config;
use qed_harness::Reload;
use qed_link::{Order, Request, Update};
use qed_llm::{Message, Part};

use super::lines::{Job, command, needs_no_turn};
use super::{Audience, Host, program, requests, state};
use crate::prompt;
use crate::setup::Wired;

struct Work<'a> {
    ending: LocalBoxFuture<'a, Result<Report, CommandError>>,
    cancel: CancellationToken,
    /// A prompt that goes back to the editor if it comes to nothing.
    unanswered: Option<String>,
    ticket: Option<u64>,
    /// It is a prompt, or a command that has set the agent to work.
    talks: bool,
}

pub struct Turn<'a> {
    pub wired: &'a Wired,
    work: Option<Work<'a>>,
    chores: FuturesUnordered<LocalBoxFuture<'a, Update>>,
    status: Option<LocalBoxFuture<'a, Update>>,
    is_status_stale: bool,
}

impl<'a> Turn<'a> {
    pub fn is_busy(&self) -> bool {
        self.work.is_some()
    }

    pub fn is_talking(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.talks && !work.cancel.is_cancelled())
    }

    pub fn cancel(&self, id: u64) {
        self.work.iter().filter(|work| work.ticket == Some(id)).for_each(|work| work.cancel.cancel());
    }

    pub fn answer_aside(&mut self, id: u64, ending: impl Future<Output = Result<Report, CommandError>> + 'a) {
        self.chores.push(ending.map(move |ending| Update::Answered { id, reported: told(ending) }).boxed_local());
    }
}

impl Host<'_> {
    /// Returns newer settings, or `None` to quit.
    pub(super) async fn serve(&mut self, wired: &Wired) -> Option<(Config, Reload)> {
        let mut turn = Turn { wired, work: None, chores: FuturesUnordered::new(), status: None, is_status_stale: true };
        let mut newer: Option<(Config, Reload)> = None;
        loop {
            newer = self.reconsider(wired, newer.as_ref().map(|(_, reload)| *reload)).await.or(newer);
            match (&turn.work, &newer) {
                (None, _) if self.quit.is_cancelled() => return None,
                (None, Some(_)) if turn.chores.is_empty() => return newer,
                (None, None) if std::mem::take(&mut self.owes_receipt) => {
                    let line = String::from("/receipt");
                    let reported = told(Job::Line(line.clone()).run(&wired.harness, self.quit.child_token()).await);
                    self.tell(Update::Reported { line, reported }).await;
                    continue;
                }
                (None, None) => self.start_next(&mut turn).await,
                _ => {}
            }
            let wants_status = self.audience != Audience::Program { wants_status: false };
            if wants_status && turn.status.is_none() && std::mem::take(&mut turn.is_status_stale) {
                turn.status = Some(state::status(wired, turn.work.is_some()).map(Update::Status).boxed_local());
            }
            if let Some(order) = self.early.pop_front() {
                self.obey(order, &mut turn).await;
                continue;
            }
            let idle_extensions = wired.extensions.as_ref().filter(|_| turn.work.is_none() && newer.is_none());
            tokio::select! {
                biased;
                order = self.link.orders.recv(), if !self.quit.is_cancelled() => match order {
                    Some(order) => self.obey(order, &mut turn).await,
                    None => self.quit.cancel(),
                },
                Some(event) = self.events.1.recv() => self.relay(event, &mut turn).await,
                Some(asked) = self.questions.1.recv(), if self.open.is_free() => {
                    let question = self.open.put(asked);
                    self.tell(question).await;
                }
                Some(withdrawn) = self.open.withdrawn() => self.tell(withdrawn).await,
                Some(ending) = OptionFuture::from(turn.work.as_mut().map(|work| &mut work.ending)) => {
                    self.finish(ending, &mut turn).await;
                }
                Some(update) = turn.chores.next() => {
                    self.catch_up(&mut turn).await;
                    if turn.work.is_none() {
                        self.follow_session(wired).await;
                    }
                    turn.is_status_stale = true;
                    self.tell(update).await;
                }
                Some(status) = OptionFuture::from(turn.status.as_mut()) => {
                    turn.status = None;
                    self.tell(status).await;
                }
                Some(has_errands) = OptionFuture::from(idle_extensions.map(|it| it.called())) => match has_errands {
                    true => self.waiting.extend(idle_extensions.map(|it| (None, Job::Errands(it.clone())))),
                    false => self.quit.cancel(),
                },
                () = self.quit.cancelled(), if turn.work.is_none() => {}
            }
        }
    }

    async fn obey<'a>(&mut self, order: Order, turn: &mut Turn<'a>) {
        let harness = &turn.wired.harness;
        match order {
            Order::Send { text, .. } if text.trim().is_empty() => {}
            Order::Send { text, .. } if turn.work.is_none() => self.waiting.push_back((None, Job::Line(text))),
            Order::Send { text, follows_up } => self.send_meanwhile(text, follows_up, turn).await,
            Order::Join => {
                self.catch_up(turn).await;
                (self.audience, turn.is_status_stale) = (Audience::Screen, true);
                self.introduce(turn.wired).await;
                self.tell_waiting().await;
                self.tell(Update::Event(harness.conversation.inbox.update())).await;
            }
            Order::Extension(message) => self.tell_extensions(message),
            Order::Interrupt => turn.work.iter().for_each(|work| work.cancel.cancel()),
            Order::TakeBack => self.give_back(None, turn).await,
            Order::Answer { id, answer } => self.open.answer(id, answer),
            Order::Query { id, name, arguments } => {
                let cancel = self.quit.child_token();
                turn.answer_aside(id, async move { harness.command(&name, &arguments, &cancel).await });
            }
            Order::Earlier(end) => self.show_earlier(&end, turn.wired).await,
            Order::Submit { id, task } => self.submit(id, task, turn).await,
            Order::Cancel(id) => self.cancel(id, turn).await,
            Order::Request { id, request: Request::Queue { .. } } if !self.has_room(turn) => {
                self.tell(Update::Replied { id, json: told(Err(program::overfull())) }).await;
            }
            Order::Request { id, request } => {
                let answer = requests::answer(harness, request);
                turn.chores.push(answer.map(move |json| Update::Replied { id, json: told(json) }).boxed_local());
            }
        }
    }

    async fn send_meanwhile<'a>(&mut self, line: String, follows_up: bool, turn: &mut Turn<'a>) {
        let harness = &turn.wired.harness;
        let inbox = &harness.conversation.inbox;
        match command(&line, harness) {
            Some(spec) if needs_no_turn(&spec) => {
                let ending = Job::Line(line.clone()).run(harness, self.quit.child_token());
                turn.chores.push(ending.map(|ending| Update::Reported { line, reported: told(ending) }).boxed_local());
            }
            None if harness.is_running() && !line.starts_with('!') => {
                match prompt::typed(harness, &line).await {
                    Ok(message) if follows_up => inbox.follow_up(message),
                    Ok(message) => inbox.steer(message),
                    Err(error) => {
                        self.warn(error.to_string()).await;
                        self.tell(Update::Returned(vec![line])).await;
                    }
                }
                self.tell(Update::Event(inbox.update())).await;
            }
            _ => {
                self.waiting.push_back((None, Job::Line(line)));
                self.tell_waiting().await;
            }
        }
    }

    async fn start_next<'a>(&mut self, turn: &mut Turn<'a>) {
        let Some((ticket, job)) = self.waiting.pop_front() else { return };
        let (harness, cancel) = (&turn.wired.harness, self.quit.child_token());
        self.tell(Update::Started(job.text())).await;
        self.tell_waiting().await;
        let talks = job.is_prompt(harness);
        let unanswered = (talks && ticket.is_none()).then(|| job.text());
        let ending = job.run(harness, cancel.clone()).boxed_local();
        turn.work = Some(Work { ending, cancel, unanswered, ticket, talks });
    }

    async fn catch_up(&mut self, turn: &mut Turn<'_>) {
        while let Ok(event) = self.events.1.try_recv() {
            self.relay(event, turn).await;
        }
    }

    async fn relay(&self, event: Event, turn: &mut Turn<'_>) {
        match (&event, &mut turn.work) {
            (Event::MessageUpdate { .. }, Some(work)) => work.unanswered = None,
            (Event::AgentStart, Some(work)) => work.talks = true,
            (Event::MessageEnd { message }, _) => turn.is_status_stale |= !matches!(**message, Message::System(_)),
            (Event::CompactionEnd { .. }, _) => turn.is_status_stale = true,
            _ => {}
        }
        self.tell(Update::Event(event)).await;
    }

    /// What waits goes on after work that went well, and otherwise back to the person.
    async fn finish(&mut self, ending: Result<Report, CommandError>, turn: &mut Turn<'_>) {
        self.catch_up(turn).await;
        let Some(Work { cancel, unanswered, ticket, talks, .. }) = turn.work.take() else { return };
        let (conversation, outcome) = (
            &turn.wired.harness.conversation,
            match &ending {
                Ok(Report { body: Body::Ran(outcome), .. }) => Some(outcome),
                _ => None,
            },
        );
        let came_to_nothing = cancel.is_cancelled() || ending.is_err();
        // What a program has queued is for a run, and stays through any other work.
        let mut left = Vec::new();
        if talks || ticket.is_none() {
            if came_to_nothing || outcome.is_some_and(|outcome| outcome.status != Status::Success) {
                self.give_back(unanswered.filter(|_| came_to_nothing), turn).await;
            }
            left = conversation.inbox.clear();
            self.tell(Update::Event(conversation.inbox.update())).await;
        }
        // A task goes on for as long as messages that joined it are left.
        let answered = ticket.filter(|_| left.is_empty());
        if ticket.is_some() && !left.is_empty() {
            left = vec![left.concat()];
        }
        left.into_iter().rev().for_each(|message| self.waiting.push_front((ticket, Job::Prompt(message))));
        // The screen has seen a run as it went.
        if outcome.is_some() {
            self.shown = Some(state::place(&conversation.session()));
        }
        self.follow_session(turn.wired).await;
        let reported = told(ending);
        self.tell(Update::Finished(reported.clone())).await;
        if let Some(id) = answered {
            self.tell(Update::Answered { id, reported }).await;
        }
        (turn.status, turn.is_status_stale) = (None, true);
    }

    async fn give_back(&mut self, first: Option<String>, turn: &Turn<'_>) {
        let inbox = &turn.wired.harness.conversation.inbox;
        let queued = inbox.clear().into_iter().map(|message| Part::join(&message));
        let typed = self.waiting.iter().filter(|(ticket, _)| ticket.is_none()).map(|(_, job)| job.text());
        let lines: Vec<_> = first.into_iter().chain(queued).chain(typed).collect();
        self.waiting.retain(|(ticket, _)| ticket.is_some());
        self.tell(Update::Event(inbox.update())).await;
        self.tell_waiting().await;
        if !lines.is_empty() {
            self.tell(Update::Returned(lines)).await;
        }
    }

    async fn tell_waiting(&self) {
        if self.audience == Audience::Screen {
            self.tell(Update::Waiting(self.waiting.iter().map(|(_, job)| job.text()).collect())).await;
        }
    }
}

pub fn told<T>(ending: Result<T, CommandError>) -> Result<T, String> {
    ending.map_err(|error| error.to_string())
}
