//! Messages, from their acceptance to the run that takes them.

use qed_agent::{Outcome, Stop};
use qed_files::sha256;
use qed_runner::Sync;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::agent::Errand;
use crate::status::Phase;
use crate::{Agent, FleetError, Result, now};

const MAX_BYTES: usize = 1 << 20;
const MAX_KEY_BYTES: usize = 256;
const MAX_WAITING: usize = 10_000;

/// A message to an agent: a prompt, a template or a slash command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Letter {
    pub(crate) text: String,
    follows_up: bool,
    pub(crate) checks: Vec<String>,
    #[serde(skip)]
    key: Option<String>,
}

/// The message is on the disk, and will be delivered once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sent {
    pub message_id: i64,
    /// In milliseconds since 1970.
    pub accepted_at: i64,
    /// Its key had been sent before.
    pub is_repeat: bool,
    /// Why it is not being delivered yet, if that is known.
    pub held: Option<String>,
}

impl Letter {
    /// It steers the run in hand, or else starts one.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Waits for the run in hand to end.
    pub fn follow_up(self) -> Self {
        Self { follows_up: true, ..self }
    }

    /// However often it is sent under this key, it is one message.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Gives it a run of its own, in which this command or probe must pass.
    pub fn check(mut self, check: impl Into<String>) -> Self {
        self.checks.push(check.into());
        self
    }

    /// Commands and templates are read only at the start of a run.
    pub(crate) fn steers(&self) -> bool {
        !self.follows_up && self.checks.is_empty() && !self.text.trim_start().starts_with('/')
    }

    fn vet(&self) -> Result<()> {
        let size = self.text.len() + self.checks.iter().map(String::len).sum::<usize>();
        let fault = match &self.key {
            _ if self.text.trim().is_empty() => "the message is empty".into(),
            _ if size > MAX_BYTES => "a message can have 1 MiB; put more in a file, and name that".into(),
            Some(key) if !(1..=MAX_KEY_BYTES).contains(&key.len()) => format!("a key has 1 to {MAX_KEY_BYTES} bytes"),
            _ => match self.checks.iter().find_map(|check| qed_check::Check::parse(check).err()) {
                Some(fault) => fault.to_string(),
                None => return Ok(()),
            },
        };
        Err(FleetError::Invalid(fault))
    }
}

impl<T: Into<String>> From<T> for Letter {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

impl Agent {
    /// Returns once the message is on the disk. Messages are delivered in the order in which they were accepted.
    pub async fn send(&self, letter: impl Into<Letter>) -> Result<Sent> {
        let letter = letter.into();
        letter.vet()?;
        // Once it is accepted nothing is an error, for which the sender would send it again.
        let (mut sent, woken) = self.change(Sync::Now, |journal, row| {
            let sent = self.accept(journal, &letter, row.waiting)?;
            let is_needed = row.has_work() || !sent.is_repeat;
            Ok((sent, if is_needed { self.wake_in(journal, &row, Errand::Work) } else { Ok(false) }))
        })?;
        sent.held = match woken {
            Ok(has_woken) => self.obstacle(has_woken).await.unwrap_or_default(),
            Err(error) => Some(error.to_string()),
        };
        Ok(sent)
    }

    fn accept(&self, journal: &Connection, letter: &Letter, waiting: usize) -> Result<Sent> {
        let (written, accepted_at) = (serde_json::to_string(letter)?, now());
        let select = "SELECT id, accepted, letter IN (?, ?) FROM messages WHERE agent = ? AND key = ?";
        let earlier =
            journal.query_row(select, params![written, sha256(&written), self.id, letter.key], |row| row.try_into());
        match earlier.optional()? {
            Some((message_id, accepted_at, true)) => Ok(Sent { message_id, accepted_at, is_repeat: true, held: None }),
            Some(_) => Err(FleetError::KeyReused(letter.key.clone().unwrap_or_default())),
            None if waiting >= MAX_WAITING => Err(FleetError::InboxFull(waiting)),
            None => {
                let insert = "INSERT INTO messages (agent, key, accepted, letter) VALUES (?, ?, ?, ?)";
                journal.execute(insert, params![self.id, letter.key, accepted_at, written])?;
                Ok(Sent { message_id: journal.last_insert_rowid(), accepted_at, is_repeat: false, held: None })
            }
        }
    }

    /// The first message that waits, of those after `after`.
    pub(crate) fn next_letter(&self, after: i64) -> Result<Option<(i64, Letter)>> {
        let journal = self.fleet.journal.connection();
        let select = "SELECT id, letter FROM messages WHERE agent = ? AND run IS NULL AND id > ? ORDER BY id LIMIT 1";
        let found = journal.prepare_cached(select)?.query_row(params![self.id, after], |row| row.try_into());
        let found: Option<(i64, String)> = found.optional()?;
        found.map(|(id, letter)| Ok((id, serde_json::from_str(&letter)?))).transpose()
    }

    pub(crate) fn has_steering(&self) -> Result<bool> {
        Ok(self.next_letter(0)?.is_some_and(|(_, letter)| letter.steers()))
    }

    /// Ends all that wait as cancelled, and counts them.
    pub(crate) fn drop_waiting(&self) -> Result<usize> {
        let dropped = self.change(Sync::Now, |journal, row| {
            if row.waiting > 0 {
                let mut outcome = Outcome::default();
                outcome.stop(Stop::cancelled());
                let insert = "INSERT INTO agent_runs (agent, ended, outcome) VALUES (?, ?, ?)";
                journal.execute(insert, params![self.id, now(), serde_json::to_string(&outcome)?])?;
                let run = journal.last_insert_rowid();
                let mut select = journal.prepare("SELECT id FROM messages WHERE agent = ? AND run IS NULL")?;
                for id in select.query_map([&self.id], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()? {
                    hand_over(journal, id, run)?;
                }
            }
            if row.phase == Phase::Held {
                self.set_phase(journal, Phase::Idle, None)?;
            }
            Ok(row.waiting)
        })?;
        self.fleet.journal.purge();
        Ok(dropped)
    }
}

/// Gives a message to a run. Its words, which may hold a secret, make way for a digest by which its key still knows it.
/// Returns what was written, if it still waited.
pub(crate) fn hand_over(journal: &Connection, id: i64, run: i64) -> Result<Option<String>> {
    let select = "SELECT letter FROM messages WHERE id = ? AND run IS NULL";
    let written: Option<String> = journal.query_row(select, [id], |row| row.get(0)).optional()?;
    let update = "UPDATE messages SET run = ?, letter = coalesce(?, letter) WHERE id = ?";
    journal.execute(update, params![run, written.as_deref().map(sha256), id])?;
    Ok(written)
}
