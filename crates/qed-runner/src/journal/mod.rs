//! The SQLite database that every qed of a user shares.

mod away;
mod history;
mod inspect;
mod missions;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use qed_agent::CommandError;
use qed_mission::Refusal;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use self::history::{JobRecord, LogLine, Yield};
pub use self::missions::{Listed, Origin, Record};
use crate::{Crew, Hosts, Places};

/// Each brings the format to the next version.
const MIGRATIONS: [&str; 1] = [concat!(include_str!("schema.sql"), include_str!("fleet.sql"))];
/// Only a process that was suspended in mid-write holds the database for so long.
const PATIENCE: Duration = Duration::from_secs(60);
/// The first process to open the journal reads all of its log.
const MAX_KEPT_LOG_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot use the journal, journal.db in the state directory: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("cannot use the state directory: {0}")]
    Io(#[from] std::io::Error),
    #[error("the journal has format {0}, and needs a newer qed")]
    Newer(u32),
    #[error("the record of `{id}` is corrupt: {fault}")]
    Corrupt { id: String, fault: String },
    #[error("{0}")]
    NotFound(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

pub(crate) type Result<T, E = JournalError> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Journal {
    pub places: Places,
    pub crew: Crew,
    pub hosts: Hosts,
    connection: Mutex<Connection>,
    parsed: Mutex<HashMap<String, Arc<Record>>>,
    is_passing: bool,
}

/// Whether a commit waits for the disk. Either kind survives the death of a process.
#[derive(Clone, Copy, PartialEq)]
pub enum Sync {
    Now,
    Later,
}

impl Journal {
    pub fn open(state_dir: &Path) -> Result<Self> {
        Self::open_as(state_dir, false)
    }

    /// One that is of no use after a power cut, and so never waits for the disk.
    pub fn open_passing(directory: &Path) -> Result<Self> {
        Self::open_as(directory, true)
    }

    fn open_as(state_dir: &Path, is_passing: bool) -> Result<Self> {
        qed_files::create_private_dir(state_dir)?;
        let mut connection = Connection::open(Self::file(state_dir))?;
        connection.busy_timeout(PATIENCE)?;
        if is_passing {
            connection.pragma_update(None, "synchronous", "OFF")?;
        }
        if format(&connection).ok() != Some(MIGRATIONS.len() as u32) {
            // SQLite does not wait for others when it changes its journal mode.
            let turn = File::create(state_dir.join("journal.lock"))?;
            turn.lock()?;
            migrate(&mut connection)?;
        }
        connection.pragma_update(None, "foreign_keys", true)?;
        connection.pragma_update(None, "secure_delete", true)?;
        let (places, crew, hosts) = (Places::new(state_dir), Crew::new(state_dir), Hosts::new(state_dir));
        Ok(Self { places, crew, hosts, connection: Mutex::new(connection), parsed: Mutex::default(), is_passing })
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&self.connection.lock())
    }

    pub(crate) fn write<T>(&self, sync: Sync, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        self.transact(sync, work)
    }

    /// For reading.
    pub fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock()
    }

    /// Leaves a short write-ahead log for the next process, which spares the two of them four waits for the disk.
    pub fn keep_log(&self) -> Result<()> {
        self.connection.lock().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(())
    }

    /// Leaves no copy of what was deleted in the write-ahead log, unless a reader is still using that.
    pub fn purge(&self) {
        self.empty_log(Duration::from_secs(1));
    }

    /// Whether another process keeps all others from writing for this long.
    pub fn stays_locked(&self, patience: Duration) -> bool {
        let tried = self.run_within(patience, "BEGIN IMMEDIATE; ROLLBACK");
        tried.is_err_and(|error| error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy))
    }

    fn empty_log(&self, patience: Duration) {
        let _ = self.run_within(patience, "PRAGMA wal_checkpoint(TRUNCATE)");
    }

    fn run_within(&self, patience: Duration, statements: &str) -> rusqlite::Result<()> {
        let connection = self.connection.lock();
        connection.busy_timeout(patience)?;
        let ran = connection.execute_batch(statements);
        connection.busy_timeout(PATIENCE).and(ran)
    }

    /// No other process writes meanwhile.
    pub fn transact<T, E: From<rusqlite::Error>>(
        &self,
        sync: Sync,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut connection = self.connection.lock();
        if !self.is_passing {
            connection.pragma_update(None, "synchronous", if sync == Sync::Now { "FULL" } else { "NORMAL" })?;
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let made = work(&transaction)?;
        transaction.commit()?;
        Ok(made)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let log = self.connection.get_mut().path().and_then(|path| std::fs::metadata(format!("{path}-wal")).ok());
        if log.is_some_and(|log| log.len() > MAX_KEPT_LOG_BYTES) {
            self.empty_log(Duration::ZERO);
        }
    }
}

fn format(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let found = format(connection)?;
    let due = MIGRATIONS.get(found as usize..).ok_or(JournalError::Newer(found))?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    due.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

pub(crate) fn now() -> i64 {
    qed_llm::now_ms() as i64
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(std::io::Error::other)?)
}

impl From<JournalError> for CommandError {
    fn from(error: JournalError) -> Self {
        match error {
            JournalError::NotFound(reason) => Self::Usage(reason),
            error => Self::failed(error),
        }
    }
}
