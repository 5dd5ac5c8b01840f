//! Waiting for an agent, and keeping it at work meanwhile: with no daemon, those who wait do the restarting.

use std::time::{Duration, Instant};

use qed_agent::{Outcome, Stop};
use rusqlite::{OptionalExtension, params};

use crate::agent::Errand;
use crate::status::{Phase, Row, Sighting};
use crate::{Agent, FleetError, Result};

/// How often a process is restarted that gets no further.
const MAX_RESTARTS: u32 = 8;
/// How long a sender stays to hear whether a process can do without a secret.
const OBSTACLE_PATIENCE: Duration = Duration::from_secs(2);
/// A process that stays this long with a message held has a screen, and is not about to leave.
const LEAVING: Duration = Duration::from_secs(1);

/// Pauses between looks, which grow while nothing happens.
#[derive(Default)]
pub(crate) struct Pace(u64);

pub(crate) struct Watch {
    pub pace: Pace,
    began: Instant,
    restarts: u32,
    /// The message that was first in line at the last restart.
    stuck_at: Option<i64>,
    /// A process has had this one's secrets.
    has_woken: bool,
}

impl Pace {
    pub async fn pause(&mut self) {
        self.0 += 1;
        tokio::time::sleep(Duration::from_millis((self.0 / 4).clamp(1, 50))).await;
    }
}

impl Watch {
    pub fn new() -> Self {
        Self { pace: Pace::default(), began: Instant::now(), restarts: 0, stuck_at: None, has_woken: false }
    }

    /// Starts a process for work that has none. Returns what the agent needs a person for, if anything.
    pub fn tend(&mut self, agent: &Agent, Sighting { row, is_alive }: &Sighting) -> Result<Option<String>> {
        match (row.phase, is_alive) {
            (Phase::Asking | Phase::Consulting, true) => return agent.open_question(row),
            (Phase::Held, _) if self.has_woken => return Ok(row.reason.clone()),
            (Phase::Held, true) if self.began.elapsed() > LEAVING => return Ok(row.reason.clone()),
            (_, false) if row.has_work() => {}
            _ => return Ok(None),
        }
        let first = agent.next_letter(0)?.map(|(id, _)| id).or(row.run.map(|run| -run));
        self.restarts = if std::mem::replace(&mut self.stuck_at, first) == first { self.restarts + 1 } else { 0 };
        if self.restarts >= MAX_RESTARTS {
            return Err(agent.keeps_dying());
        }
        self.has_woken |= agent.wake(Errand::Work)?;
        Ok(None)
    }
}

impl Agent {
    /// Waits for the end of the run that takes this message. If the agent needs a person first, the outcome says so
    /// and the agent goes on waiting.
    pub async fn answer(&self, message_id: i64) -> Result<Outcome> {
        let select = "SELECT outcome FROM messages LEFT JOIN agent_runs ON agent_runs.id = run \
            WHERE messages.agent = ? AND messages.id = ?";
        self.until(|_| {
            let journal = self.fleet.journal.connection();
            let found = journal.prepare_cached(select)?.query_row(params![self.id, message_id], |row| row.get(0));
            let unknown = || FleetError::Invalid(format!("{} has no message {message_id}", self.name));
            let outcome: Option<String> = found.optional()?.ok_or_else(unknown)?;
            Ok(outcome.map(|outcome| serde_json::from_str(&outcome)).transpose()?)
        })
        .await
    }

    /// Waits until it has nothing left to do, or needs a person, and returns how its last run ended.
    pub async fn wait(&self) -> Result<Outcome> {
        let select = "SELECT outcome FROM agent_runs WHERE agent = ? AND ended NOT NULL ORDER BY id DESC LIMIT 1";
        self.until(|Sighting { row, .. }| {
            if row.has_work() {
                return Ok(None);
            }
            let last: Option<String> =
                self.fleet.journal.connection().query_row(select, [&self.id], |row| row.get(0)).optional()?;
            Ok(Some(last.map(|outcome| serde_json::from_str(&outcome)).transpose()?.unwrap_or_default()))
        })
        .await
    }

    async fn until(&self, ended: impl Fn(&Sighting) -> Result<Option<Outcome>>) -> Result<Outcome> {
        let mut watch = Watch::new();
        loop {
            let seen = self.look()?;
            if let Some(outcome) = ended(&seen)? {
                return Ok(outcome);
            }
            if let Some(need) = watch.tend(self, &seen)? {
                let mut outcome = Outcome::default();
                outcome.stop(Stop::needs_person(need));
                return Ok(outcome);
            }
            watch.pace.pause().await;
        }
    }

    /// What keeps a message that was just accepted from being delivered.
    pub(crate) async fn obstacle(&self, has_woken: bool) -> Result<Option<String>> {
        let is_in_doubt = has_woken && !self.launch()?.environment.lacking().is_empty();
        let first = if is_in_doubt { self.next_letter(0)?.map(|(id, _)| id) } else { None };
        let (began, mut pace) = (Instant::now(), Pace::default());
        loop {
            let Sighting { row, is_alive } = self.look()?;
            match row.phase {
                Phase::Held => return Ok(row.reason),
                Phase::Asking | Phase::Consulting => return self.open_question(&row),
                _ if !is_alive || first.is_none() || began.elapsed() > OBSTACLE_PATIENCE => break,
                _ if self.next_letter(0)?.map(|(id, _)| id) != first => break,
                _ => pace.pause().await,
            }
        }
        Ok(None)
    }

    /// What it asks, unless the next message is about to answer that.
    fn open_question(&self, Row { phase, reason, name, waiting, .. }: &Row) -> Result<Option<String>> {
        let or_send = match phase {
            Phase::Consulting if self.has_steering()? => return Ok(None),
            // The message may have been taken since the phase was read.
            Phase::Consulting if self.row()?.phase != *phase => return Ok(None),
            // An answer could not pass a message that waits for the run to end.
            Phase::Consulting if *waiting == 0 => format!(", or qed fleet send {name} ANSWER"),
            _ => String::new(),
        };
        Ok(Some(format!("{}\nTo answer: qed fleet attach {name}{or_send}", reason.as_deref().unwrap_or_default())))
    }

    pub(crate) fn keeps_dying(&self) -> FleetError {
        let log = std::fs::read_to_string(self.post.log()).unwrap_or_default();
        let said = if log.trim().is_empty() { "it said nothing" } else { log.trim() };
        FleetError::Unavailable(format!(
            "the process of {} keeps ending before its work is done: {said:.1000}",
            self.name
        ))
    }
}
