//! Missions in the journal. An event is a step of the state machine inside one transaction.

use std::path::PathBuf;
use std::sync::Arc;

use qed_mission::{Command, Ending, Event, Fence, Mission, Phase, Refusal, Resource};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::history::{self, Yield};
use super::{Journal, JournalError, Result, Sync, now, to_json};
use crate::cluster::Away;

const SLUG_BYTES: usize = 24;

/// Where a mission came from, and how its agents are started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Origin {
    pub repository: PathBuf,
    pub cwd: PathBuf,
    pub model_flags: Vec<String>,
    pub flags: Vec<String>,
    /// The checkout, when that is on another host and `repository` stands in for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<PathBuf>,
    /// While a cluster has the mission.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub away: Option<Box<Away>>,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub id: String,
    pub created: i64,
    pub updated: i64,
    pub origin: Origin,
    pub mission: Mission,
    version: i64,
}

/// A mission, or its id and what is wrong with its record.
pub type Listed = std::result::Result<Arc<Record>, (String, String)>;

impl Record {
    pub fn branch(&self) -> String {
        format!("qed/{}", self.id)
    }

    pub fn is_open(&self) -> bool {
        self.mission.phase == Phase::Running || !self.mission.jobs.is_empty() || self.origin.away.is_some()
    }
}

impl Journal {
    /// Returns the new id.
    pub fn create(&self, origin: &Origin, mission: &Mission) -> Result<String> {
        let words =
            mission.plan.goal.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut slug = String::new();
        for word in words {
            if slug.len() + word.len() > SLUG_BYTES {
                break;
            }
            slug += &format!("{}-", word.to_ascii_lowercase());
        }
        let (id, origin, state) =
            (format!("{slug}{:06x}", fastrand::u32(..1 << 24)), to_json(origin)?, to_json(mission)?);
        self.write(Sync::Now, |db| {
            db.execute(
                "INSERT INTO missions VALUES (?1, ?2, ?2, 0, FALSE, ?3, ?4)",
                params![id, now(), origin, state],
            )?;
            Ok(id)
        })
    }

    /// The id that `name` is, or else starts or ends.
    pub fn find(&self, name: &str) -> Result<String> {
        let name = name.trim().trim_start_matches("qed/").to_ascii_lowercase();
        let mut ids = self.ids("SELECT id FROM missions ORDER BY id")?;
        ids.retain(|id| !name.is_empty() && (id.starts_with(&name) || id.ends_with(&name)));
        match ids.as_slice() {
            _ if ids.contains(&name) => Ok(name),
            [only] => Ok(only.clone()),
            [] => Err(JournalError::NotFound(format!("there is no mission `{name}`; `qed mission list` shows them"))),
            many => Err(JournalError::NotFound(format!("`{name}` could be {}", many.join(" or ")))),
        }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Record>> {
        self.read(|db| self.load(db, id))
    }

    /// Newest first.
    pub fn list(&self) -> Result<Vec<Listed>> {
        self.listed("SELECT id FROM missions ORDER BY created DESC, rowid DESC")
    }

    /// The missions with work in hand, after the jobs of dead owners have been given up.
    pub fn survey(&self) -> Result<Vec<Arc<Record>>> {
        let open = self.listed("SELECT id FROM missions WHERE is_open")?.into_iter().flatten();
        let open = open.map(|record| self.without_dead(record)).collect::<Result<Vec<_>>>()?;
        self.parsed.lock().retain(|_, record| record.is_open());
        Ok(open)
    }

    /// Like [`get`](Self::get), after the jobs of dead owners have been given up.
    pub fn current(&self, id: &str) -> Result<Arc<Record>> {
        self.without_dead(self.get(id)?)
    }

    pub fn apply(&self, id: &str, event: Event) -> Result<Vec<Command>> {
        self.apply_all(id, [event], None)
    }

    /// Ends a job. Returns nothing if it had been ended already.
    pub fn end(&self, id: &str, fence: Fence, ending: Ending, made: Option<&Yield>) -> Result<Vec<Command>> {
        if !self.get(id)?.mission.jobs.contains_key(&fence) {
            return Ok(Vec::new());
        }
        match self.apply_all(id, [Event::Ended { fence, ending }], made) {
            Err(JournalError::Refused(Refusal::Stale)) => Ok(Vec::new()),
            applied => applied,
        }
    }

    /// All of the events count, or none.
    pub fn apply_all<const N: usize>(
        &self,
        id: &str,
        events: [Event; N],
        made: Option<&Yield>,
    ) -> Result<Vec<Command>> {
        let counts_money = self.get(id)?.mission.budget().cap(Resource::Usd).is_some();
        // After a power cut, what a job had said is said again. Not so a person's word, an outcome, or money spent.
        let must_last = |event: &Event| match event {
            Event::Borrow { .. } => counts_money,
            Event::Tick | Event::Claim { .. } | Event::Settle { .. } => false,
            Event::Reserve { amounts, .. } => counts_money && amounts.of(Resource::Usd) > 0.0,
            _ => true,
        };
        let sync = if events.iter().any(must_last) { Sync::Now } else { Sync::Later };
        self.change(id, sync, |db, record| {
            if record.origin.away.is_some() {
                return super::away::post(db, record, events).map(|()| Vec::new());
            }
            let mut commands = Vec::new();
            for event in events {
                history::note(db, record, &event, made)?;
                commands.extend(record.mission.step(record.updated as u64, event)?);
            }
            Ok(commands)
        })
    }

    /// Saves what `work` makes of a record, unless it fails.
    pub(super) fn change<T>(
        &self,
        id: &str,
        sync: Sync,
        work: impl FnOnce(&Connection, &mut Record) -> Result<T>,
    ) -> Result<T> {
        let (record, made) = self.write(sync, |db| {
            let mut record = Record::clone(&*self.load(db, id)?);
            (record.updated, record.version) = (now(), record.version + 1);
            let made = work(db, &mut record)?;
            let mut update = db.prepare_cached(
                "UPDATE missions SET updated = ?2, version = ?3, is_open = ?4, origin = ?5, state = ?6 WHERE id = ?1",
            )?;
            let (origin, state) = (to_json(&record.origin)?, to_json(&record.mission)?);
            update.execute(params![id, record.updated, record.version, record.is_open(), origin, state])?;
            Ok((record, made))
        })?;
        self.parsed.lock().insert(id.to_owned(), Arc::new(record));
        Ok(made)
    }

    /// Waits a few seconds for its jobs to stop.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        if self.current(id)?.mission.phase != Phase::Cancelled {
            self.apply(id, Event::Cancel)?;
        }
        crate::wait_for(|| Ok(!self.current(id)?.is_open())).await.map(drop)
    }

    pub fn set_origin(&self, id: &str, origin: &Origin) -> Result<()> {
        self.change(id, Sync::Now, |_, record| {
            record.origin = Origin { away: record.origin.away.take(), ..origin.clone() };
            Ok(())
        })
    }

    pub fn forget(&self, id: &str) -> Result<()> {
        self.write(Sync::Now, |db| Ok(db.execute("DELETE FROM missions WHERE id = ?1", [id]).map(drop)?))
    }

    fn without_dead(&self, record: Arc<Record>) -> Result<Arc<Record>> {
        let is_dead = |owner: &String| record.origin.away.is_none() && !self.crew.is_alive(owner);
        let mut lost = record.mission.jobs.values().filter(|job| job.owner.as_ref().is_some_and(is_dead)).peekable();
        if lost.peek().is_none() {
            return Ok(record.clone());
        }
        lost.try_for_each(|job| self.end(&record.id, job.fence, Ending::Lost, None).map(drop))?;
        self.get(&record.id)
    }

    fn ids(&self, query: &str) -> Result<Vec<String>> {
        self.read(|db| Ok(db.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?))
    }

    fn listed(&self, query: &str) -> Result<Vec<Listed>> {
        let list = |id: String| match self.get(&id) {
            Ok(record) => Some(Ok(Ok(record))),
            Err(JournalError::Corrupt { id, fault }) => Some(Ok(Err((id, fault)))),
            Err(JournalError::NotFound(_)) => None,
            Err(error) => Some(Err(error)),
        };
        self.ids(query)?.into_iter().filter_map(list).collect()
    }

    fn load(&self, db: &Connection, id: &str) -> Result<Arc<Record>> {
        let gone = || JournalError::NotFound(format!("there is no mission `{id}`"));
        let version =
            db.prepare_cached("SELECT version FROM missions WHERE id = ?1")?.query_row([id], |row| row.get(0));
        let version: i64 = version.optional()?.ok_or_else(gone)?;
        if let Some(record) = self.parsed.lock().get(id).filter(|record| record.version == version) {
            return Ok(record.clone());
        }
        let mut query =
            db.prepare_cached("SELECT created, updated, version, origin, state FROM missions WHERE id = ?1")?;
        let mut rows = query.query([id])?;
        let row = rows.next()?.ok_or_else(gone)?;
        let parse = || -> Result<_, Box<dyn std::error::Error>> {
            let origin = serde_json::from_slice(row.get_ref(3)?.as_bytes()?)?;
            let mission: Mission = serde_json::from_slice(row.get_ref(4)?.as_bytes()?)?;
            mission.plan.check()?;
            Ok(Record {
                id: id.to_owned(),
                created: row.get(0)?,
                updated: row.get(1)?,
                version: row.get(2)?,
                origin,
                mission,
            })
        };
        let record =
            Arc::new(parse().map_err(|fault| JournalError::Corrupt { id: id.into(), fault: fault.to_string() })?);
        self.parsed.lock().insert(id.to_owned(), record.clone());
        Ok(record)
    }
}
