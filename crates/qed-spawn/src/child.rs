//! One run of a child, from its turn in the schedule to its report.

use std::sync::Arc;
use std::time::{Duration, Instant};

use qed_agent::{Events, Outcome, Person, Status, Stop};
use qed_llm::{Llm, Message, Part, Thinking};
use qed_roles::Role;
use qed_session::Session;
use tokio::sync::oneshot;

use crate::batch::Order;
use crate::member::Ending;
use crate::minder::Minder;
use crate::place::Place;
use crate::team::Team;
use crate::{Birth, brief};

pub struct Child {
    pub team: Arc<Team>,
    pub order: Order,
    pub model: (Llm, Thinking),
    pub may_work_in_place: bool,
    pub timeout: Duration,
    /// The parent's, as is the person.
    pub events: Events,
    pub person: Person,
}

impl Child {
    pub async fn live(self, start: oneshot::Receiver<()>) {
        let (team, member) = (self.team.clone(), self.order.member.clone());
        let is_attended = self.person.is_present();
        // As a task of its own, so that a panic in a program's tool does not leave the parent waiting.
        let work = tokio::spawn(async move { self.work(start).await.unwrap_or_else(|ending| ending) });
        let mut ending = work.await.unwrap_or_else(Ending::failed);
        // A person who gives no answer has said to stop. With nobody there, the others may finish their work.
        if is_attended && ending.status == Status::InputRequired {
            team.interrupt_all();
        }

        let mut schedule = team.schedule.lock();
        let (mut record, mut live) = (member.record.lock(), member.live.lock());
        if !live.mail.is_empty() {
            let missed = "It ended before your last message reached it.";
            ending.changes = Some(ending.changes.map_or(missed.into(), |changes| format!("{changes}\n{missed}")));
        }
        if let (Status::InputRequired, Some(reason)) = (ending.status, &ending.reason) {
            team.debts
                .lock()
                .stop
                .get_or_insert(Stop::needs_person(format!("the subagent {}: {reason}", member.label)));
        }
        (record.ending, live.took) = (Some(ending), live.started.map(|since| since.elapsed()));
        schedule.end(&live.id);
        drop((record, live, schedule));
        team.ring();
    }

    async fn work(&self, start: oneshot::Receiver<()>) -> Result<Ending, Ending> {
        let Order { member, role, deps, .. } = &self.order;
        let cancel = member.live.lock().cancel.clone();
        let _ = cancel.run_until_cancelled(start).await.ok_or_else(Ending::interrupted)?;
        if let Some(dep) = deps.iter().find(|dep| dep.ending().is_some_and(|it| it.status != Status::Success)) {
            return Err(Ending::failed(format!("not started, since {} did not succeed", dep.label)));
        }
        let place = self.place().await?;
        member.live.lock().started = Some(Instant::now());
        self.team.ring();

        let minder = Arc::new(Minder::new(member.clone(), self.team.terms().allowance.clone(), &place));
        let outcome = self.converse(&place, minder.clone()).await.unwrap_or_else(|reason| {
            let status = if cancel.is_cancelled() { Status::Cancelled } else { Status::Error };
            Outcome { status, error: Some(reason), ..Outcome::default() }
        });
        self.team.debts.lock().usage += outcome.usage;
        member.live.lock().usage = outcome.usage;

        let Outcome { status, error, text, .. } = outcome;
        let mut ending = Ending { status, reason: error.filter(|_| status != Status::Cancelled), ..Ending::default() };
        let report = place.outward(text.trim().to_owned());
        ending.summarize(&report);
        if !report.is_empty() {
            match self.team.terms().store.put(report.as_bytes()) {
                Ok(reference) => ending.report = Some(reference.to_string()),
                Err(error) => self.events.warn(format!("cannot keep the report of {}: {error}", member.label)).await,
            }
        }
        let max_files = role.as_ref().and_then(|role| role.max_files);
        match place.leave(&self.team, status == Status::Success, max_files, &minder.written()).await {
            Ok(changes) => ending.changes = changes,
            Err(kept) => {
                self.events.warn(format!("subagent {}: {kept}", member.label)).await;
                ending.status = if status == Status::Success { Status::Error } else { status };
                ending.changes = Some(kept);
            }
        }
        Ok(ending)
    }

    async fn place(&self) -> Result<Place<'_>, Ending> {
        let (team, member) = (&*self.team, &self.order.member);
        if !team.writes(self.order.role.as_ref()) {
            return Ok(Place::Here { _turn: None });
        }
        let cancel = member.live.lock().cancel.clone();
        let directory = Place::directory(team, &member.record.lock().session_id);
        let Some(repository) = Place::repository(team).filter(|_| !self.may_work_in_place || directory.exists()) else {
            return cancel.run_until_cancelled(Place::here(team)).await.ok_or_else(Ending::interrupted);
        };
        let permit = cancel.run_until_cancelled(team.worktrees.0.acquire()).await.ok_or_else(Ending::interrupted)?;
        let made = Place::apart(team, repository, &directory, permit.ok()).await;
        made.map_err(|error| Ending::failed(format!("cannot make its worktree: {error}")))
    }

    async fn converse(&self, place: &Place<'_>, minder: Arc<Minder>) -> Result<Outcome, String> {
        let (Order { member, role, .. }, terms) = (&self.order, self.team.terms());
        let cwd = place.cwd(&terms.config.cwd).map_err(|error| error.to_string())?;
        let (record, in_memory) = (member.record.lock().clone(), member.live.lock().session.take());
        let session = match (in_memory, record.session_file) {
            (Some(session), _) => Ok(session),
            (None, Some(file)) if file.exists() => Session::open(file),
            (None, _) => Session::create(self.team.roster.lock().dir.as_deref(), &cwd, Some(record.session_id)),
        };
        let (session, stand_in) = (session.map_err(|error| error.to_string())?, Session::create(None, &cwd, None));
        member.record.lock().session_file = session.path().map(Into::into);
        let is_first = session.context().iter().all(|item| matches!(*item.message, Message::System(_)));
        let ((events, heard), (person, asked)) = (Events::channel(), Person::channel());
        // So that it is told to finish before the time that it really has is up.
        let in_time = |mut role: Role| {
            role.limits.seconds = role.limits.seconds.min(self.timeout.as_secs_f64().ceil() as u32);
            role
        };
        let birth = Birth {
            role: role.clone().map(in_time),
            worktree: place.worktree().map(|(_, own)| own.to_owned()),
            cwd,
            session,
            model: self.model.clone(),
            instructions: brief::instructions(place, role.as_ref().is_some_and(|role| role.result_schema.is_some())),
            hook: minder,
            may_spawn: record.may_spawn && self.team.nursery().depth() > 1,
            kit: self.order.kit.clone(),
            events,
            person: if self.person.is_present() { person } else { Person::default() },
        };
        let harness = self.team.nursery().raise(birth).await?;
        let prompt = vec![Part::text(place.inward(brief::prompt(&self.order, is_first)))];
        let outcome = self.watch(&harness, prompt, heard, asked).await;

        let mut session = harness.conversation.session();
        let said = session.last_answer();
        if let (None, Ok(stand_in)) = (session.path(), stand_in) {
            member.live.lock().session = Some(std::mem::replace(&mut session, stand_in));
        }
        outcome.map(|outcome| {
            if outcome.text.is_empty() && outcome.turns > 0 { Outcome { text: said, ..outcome } } else { outcome }
        })
    }
}
