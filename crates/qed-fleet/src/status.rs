//! How an agent stands: what the journal says, checked against its lock.

use std::fmt;
use std::path::PathBuf;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::post::Presence;
use crate::{Agent, Result, now};

pub(crate) const LOST: &str = "its process ended in the middle of a run";
const SELECT: &str = "SELECT id, name, created, active, cwd, session, phase, reason, run, told, pruned, \
    (SELECT count(*) FROM messages WHERE agent = agents.id AND run IS NULL) FROM agents WHERE name IS NOT NULL";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Idle,
    Working,
    NeedsInput,
    /// It has lost its process, and no new work has started since.
    Interrupted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    pub id: String,
    pub name: String,
    pub state: State,
    /// What it needs, or why it is interrupted.
    pub reason: Option<String>,
    /// How many messages are yet to be delivered.
    pub waiting: usize,
    pub pid: Option<u32>,
    pub cwd: PathBuf,
    pub session: PathBuf,
    /// In milliseconds since 1970, like `last_activity`.
    pub created: i64,
    pub last_activity: i64,
    pub since_activity_ms: u64,
}

/// What the agent's process last said of itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    Idle,
    Working,
    /// A run waits for an answer that takes a screen.
    Asking,
    /// It waits for one that a message can give too.
    Consulting,
    /// The last run ended for want of a person.
    Stopped,
    /// No run can start.
    Held,
    Interrupted,
}

pub(crate) struct Row {
    pub id: String,
    pub name: String,
    created: i64,
    active: i64,
    pub cwd: PathBuf,
    pub session: PathBuf,
    pub phase: Phase,
    pub reason: Option<String>,
    pub run: Option<i64>,
    pub told: i64,
    pub pruned: i64,
    pub waiting: usize,
}

pub(crate) struct Sighting {
    pub row: Row,
    pub is_alive: bool,
}

impl Row {
    pub fn all(journal: &Connection) -> Result<Vec<Self>> {
        let mut select = journal.prepare(&format!("{SELECT} ORDER BY name"))?;
        Ok(select.query_map([], Self::read)?.collect::<Result<_, _>>()?)
    }

    pub fn of(journal: &Connection, id: &str) -> Result<Option<Self>> {
        Ok(journal.prepare_cached(&format!("{SELECT} AND id = ?"))?.query_row([id], Self::read).optional()?)
    }

    pub fn has_work(&self) -> bool {
        self.run.is_some() || self.waiting > 0
    }

    fn read(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            name: row.get(1)?,
            created: row.get(2)?,
            active: row.get(3)?,
            cwd: row.get::<_, String>(4)?.into(),
            session: row.get::<_, String>(5)?.into(),
            phase: row.get(6)?,
            reason: row.get(7)?,
            run: row.get(8)?,
            told: row.get(9)?,
            pruned: row.get(10)?,
            waiting: row.get::<_, u32>(11)? as usize,
        })
    }
}

/// A process may have ended in good order since `row` was read, so an absence calls for a second reading.
pub(crate) fn confirm(agent: &Agent, row: Row) -> Result<Sighting> {
    Ok(match agent.post.presence()? {
        Presence::Manned => Sighting { row, is_alive: true },
        Presence::Vacant { _hold } => {
            Sighting { row: if row.has_work() { agent.row()? } else { row }, is_alive: false }
        }
    })
}

impl Sighting {
    pub fn status(self, agent: &Agent) -> Status {
        let Self { row, is_alive } = self;
        let (state, reason) = match row.phase {
            Phase::Held => (State::NeedsInput, row.reason),
            Phase::Working | Phase::Asking | Phase::Consulting if !is_alive => (State::Interrupted, Some(LOST.into())),
            Phase::Working => (State::Working, None),
            Phase::Asking | Phase::Consulting => (State::NeedsInput, row.reason),
            Phase::Interrupted => (State::Interrupted, Some(LOST.into())),
            _ if row.waiting > 0 && is_alive => (State::Working, None),
            _ if row.waiting > 0 => (State::Interrupted, Some("its process ended before it took a message".into())),
            Phase::Stopped => (State::NeedsInput, row.reason),
            Phase::Idle => (State::Idle, None),
        };
        Status {
            id: row.id,
            name: row.name,
            state,
            reason,
            waiting: row.waiting,
            pid: is_alive.then(|| agent.post.badge()).flatten().map(|(pid, _)| pid),
            cwd: row.cwd,
            session: row.session,
            created: row.created,
            last_activity: row.active,
            since_activity_ms: (now() - row.active).max(0) as u64,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromSql for Phase {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_value(value.as_str()?.into()).map_err(FromSqlError::other)
    }
}
