//! An agent's events in the journal. Readers only ever read that, so none can hold up the agent or another reader.

use std::collections::VecDeque;
use std::time::Duration;

use qed_runner::Sync;
use rusqlite::{Connection, params};

use crate::waiting::{Pace, Watch};
use crate::{Agent, Cursor, Event, FleetError, Happening, Result, now};

const BATCH: i64 = 64;

#[derive(Clone, Debug, Default)]
pub enum Since {
    #[default]
    Now,
    /// The oldest event that is kept.
    Start,
    After(Cursor),
}

/// An agent's events in order, with no gap or repeat.
pub struct Subscription {
    agent: Agent,
    /// The number of the last event that was fetched.
    after: i64,
    fetched: VecDeque<Event>,
    watch: Watch,
    has_ended: bool,
}

impl Agent {
    /// The place is fixed at once, so nothing that is sent afterwards is missed.
    pub fn receive(&self, since: Since) -> Result<Subscription> {
        let row = self.row()?;
        let refused = |fault| Err(FleetError::InvalidCursor(format!("the cursor is {fault}")));
        let after = match since {
            Since::Now => row.told,
            Since::Start => row.pruned,
            Since::After(cursor) if cursor.agent != self.id => return refused("another agent's"),
            Since::After(cursor) if cursor.number > row.told => return refused("past the agent's last event"),
            Since::After(cursor) if cursor.number < row.pruned => return Err(expired()),
            Since::After(cursor) => cursor.number,
        };
        Ok(Subscription { agent: self.clone(), after, fetched: VecDeque::new(), watch: Watch::new(), has_ended: false })
    }

    pub(crate) fn tell(&self, journal: &Connection, activity: &str, happening: &impl serde::Serialize) -> Result<()> {
        let (count, at) = ("UPDATE agents SET told = told + 1, active = ? WHERE id = ? RETURNING told", now());
        let number: i64 = journal.prepare_cached(count)?.query_row(params![at, self.id], |row| row.get(0))?;
        let mut insert = journal.prepare_cached("INSERT INTO agent_events VALUES (?, ?, ?, ?, ?)")?;
        insert.execute(params![self.id, number, at, activity, serde_json::to_string(happening)?])?;
        Ok(())
    }

    /// Forgets the events that are older than `age`, and the messages that were answered by then.
    pub(crate) fn prune(&self, age: Duration) -> Result<()> {
        let before = now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
        let old_runs = "SELECT id FROM agent_runs WHERE agent = ?1 AND ended < ?2";
        let last_old = "SELECT max(number) FROM agent_events WHERE agent = ?1 AND at < ?2";
        self.change(Sync::Later, |journal, _| {
            for statement in [
                format!("UPDATE agents SET pruned = coalesce(({last_old}), pruned) WHERE id = ?1"),
                format!("DELETE FROM agent_events WHERE agent = ?1 AND number <= ({last_old})"),
                format!("DELETE FROM messages WHERE agent = ?1 AND run IN ({old_runs})"),
                format!("DELETE FROM agent_runs WHERE id IN ({old_runs})"),
            ] {
                journal.execute(&statement, params![self.id, before])?;
            }
            Ok(())
        })
    }
}

impl Subscription {
    /// Waits for the next event. There is none after [`Happening::Destroyed`]. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        while self.fetched.is_empty() && !self.has_ended {
            match self.fetch() {
                Err(FleetError::NotFound(_)) => {
                    self.has_ended = true;
                    self.push(now(), self.agent.id.clone(), Happening::Destroyed);
                }
                Err(error) => return Err(error),
                Ok(()) if self.fetched.is_empty() => self.watch.pace.pause().await,
                Ok(()) => self.watch.pace = Pace::default(),
            }
        }
        Ok(self.fetched.pop_front())
    }

    fn fetch(&mut self) -> Result<()> {
        let (agent, seen) = (self.agent.clone(), self.agent.look()?);
        if seen.row.told == self.after {
            return self.watch.tend(&agent, &seen).map(drop);
        }
        let select = "SELECT at, activity, happening FROM agent_events WHERE agent = ? AND number BETWEEN ? AND ? \
            ORDER BY number";
        let last = seen.row.told.min(self.after + BATCH);
        let rows: Vec<(i64, String, String)> = (agent.fleet.journal.connection().prepare_cached(select)?)
            .query_map(params![agent.id, self.after + 1, last], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        if rows.len() as i64 != last - self.after {
            return agent.row().and(Err(expired()));
        }
        for (at, activity, happening) in rows {
            self.push(at, activity, serde_json::from_str(&happening)?);
        }
        Ok(())
    }

    fn push(&mut self, timestamp: i64, activity_id: String, happening: Happening) {
        self.after += 1;
        let cursor = Cursor { agent: self.agent.id.clone(), number: self.after };
        let event_id = format!("{}-{}", cursor.agent, cursor.number);
        self.fetched.push_back(Event { happening, cursor, event_id, activity_id, timestamp });
    }
}

fn expired() -> FleetError {
    FleetError::InvalidCursor("the events after the cursor are no longer kept (fleet.keepDays)".into())
}
