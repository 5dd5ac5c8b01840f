//! What has happened in a mission: its jobs, what they made, and its log.

use qed_agent::Report;
use qed_mission::{Ending, Event, Fence};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Journal, Record, Result, Sync, now, to_json};
use crate::gates::{Change, Opinion};

const MAX_LINE_BYTES: usize = 2000;

/// What a job made that the state machine has no use for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Yield {
    pub answer: String,
    pub model: Option<String>,
    pub receipt: Option<Report>,
    pub opinion: Option<Opinion>,
    pub flags: Vec<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct JobRecord {
    pub fence: Fence,
    pub kind: String,
    pub task: Option<String>,
    pub owner: String,
    pub started: i64,
    pub ended: Option<i64>,
    pub ending: Option<Ending>,
    #[serde(skip)]
    pub made: Yield,
}

#[derive(Clone, Debug, Serialize)]
pub struct LogLine {
    pub id: i64,
    pub task: Option<String>,
    pub at: i64,
    pub text: String,
}

impl Journal {
    pub fn jobs(&self, id: &str) -> Result<Vec<JobRecord>> {
        let query = "SELECT fence, kind, task, owner, started, ended, ending, yield FROM jobs WHERE mission = ?1 ORDER BY fence";
        let record = |row: &Row<'_>| {
            Ok(JobRecord {
                fence: row.get::<_, i64>(0)? as Fence,
                kind: row.get(1)?,
                task: row.get(2)?,
                owner: row.get(3)?,
                started: row.get(4)?,
                ended: row.get(5)?,
                ending: parsed(row, 6)?,
                made: parsed(row, 7)?.unwrap_or_default(),
            })
        };
        self.read(|db| Ok(db.prepare(query)?.query_map([id], record)?.collect::<Result<_, _>>()?))
    }

    /// The last thing that a task's agent said.
    pub fn answer(&self, id: &str, task: &str) -> Result<String> {
        let query = "SELECT yield FROM jobs WHERE mission = ?1 AND task = ?2 AND yield NOT NULL ORDER BY fence DESC";
        let made = self.read(|db| Ok(db.query_row(query, [id, task], |row| parsed::<Yield>(row, 0)).optional()?))?;
        Ok(made.flatten().unwrap_or_default().answer)
    }

    pub fn say(&self, id: &str, task: Option<&str>, text: &str) -> Result<()> {
        self.write(Sync::Later, |db| say(db, id, task, text))
    }

    /// The lines that follow the one with the id `after`.
    pub fn log(&self, id: &str, after: i64) -> Result<Vec<LogLine>> {
        let query = "SELECT id, task, at, text FROM log WHERE mission = ?1 AND id > ?2 ORDER BY id";
        let line =
            |row: &Row<'_>| Ok(LogLine { id: row.get(0)?, task: row.get(1)?, at: row.get(2)?, text: row.get(3)? });
        self.read(|db| Ok(db.prepare_cached(query)?.query_map(params![id, after], line)?.collect::<Result<_, _>>()?))
    }
}

/// Comes before the step, in the transaction that a refusal rolls back.
pub(super) fn note(db: &Connection, record: &Record, event: &Event, made: Option<&Yield>) -> Result<()> {
    let (id, jobs) = (&record.id, &record.mission.jobs);
    match event {
        Event::Claim { fence, owner, .. } if let Some(job) = jobs.get(fence).filter(|job| job.owner.is_none()) => {
            let insert =
                "INSERT INTO jobs (mission, fence, kind, task, owner, started) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
            db.prepare_cached(insert)?.execute(params![
                id,
                *fence as i64,
                job.work.kind(),
                job.work.task(),
                owner,
                now()
            ])?;
            Ok(())
        }
        Event::Ended { fence, ending } | Event::Returned { fence, ending, .. } if let Some(job) = jobs.get(fence) => {
            let ending = if job.revoked { &Ending::Lost } else { ending };
            let update = "UPDATE jobs SET ended = ?3, ending = ?4, yield = ?5 WHERE mission = ?1 AND fence = ?2";
            let made = made.map(to_json).transpose()?;
            db.prepare_cached(update)?.execute(params![id, *fence as i64, now(), to_json(ending)?, made])?;
            say(db, id, job.work.task(), &ending.to_string())
        }
        Event::Start { .. } => say(db, id, None, if record.mission.base.is_empty() { "started" } else { "resumed" }),
        Event::Raise { task, budget } if !budget.is_empty() => {
            say(db, id, task.as_deref(), &format!("budget set: {}", to_json(budget)?))
        }
        Event::Sign(signature) => say(db, id, None, &format!("signed by {}", signature.signer)),
        Event::Edit(_) => say(db, id, None, "the contract was edited"),
        Event::Close { closing } => say(db, id, None, &format!("{closing:?}").to_lowercase()),
        Event::Cancel => say(db, id, None, "cancelled"),
        _ => Ok(()),
    }
}

pub(super) fn say(db: &Connection, id: &str, task: Option<&str>, text: &str) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO log (mission, task, at, text) VALUES (?1, ?2, ?3, ?4)")?;
    insert.execute(params![id, task, now(), &text[..text.floor_char_boundary(MAX_LINE_BYTES)]])?;
    Ok(())
}

fn parsed<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<T>> {
    let damaged =
        |error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(error));
    row.get::<_, Option<String>>(column)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
}
