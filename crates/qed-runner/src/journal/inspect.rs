//! A look at the journal that leaves every file as it is.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use super::{Journal, JournalError, MIGRATIONS, Result, format};
use crate::{Crew, Hosts, Places};

impl Journal {
    pub fn file(state_dir: &Path) -> PathBuf {
        state_dir.join("journal.db")
    }

    /// For reading only. `None` if there is no journal yet.
    pub fn inspect(state_dir: &Path) -> Result<Option<Self>> {
        let file = std::path::absolute(Self::file(state_dir))?;
        if !file.exists() {
            return Ok(None);
        }
        // An ordinary reader would create the log and its index, or rebuild the index.
        let has_log = ["db-wal", "db-shm"].into_iter().all(|extension| file.with_extension(extension).exists());
        let mut uri = "file://".to_owned();
        for byte in file.as_os_str().as_encoded_bytes() {
            let _ = if *byte == b'/' { write!(uri, "/") } else { write!(uri, "%{byte:02x}") };
        }
        uri += if has_log { "?readonly_shm=1" } else { "?immutable=1" };
        let connection =
            Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
        match format(&connection)? {
            0 => return Ok(None),
            found if found as usize > MIGRATIONS.len() => return Err(JournalError::Newer(found)),
            _ => {}
        }
        let (places, crew, hosts) = (Places::new(state_dir), Crew::new(state_dir), Hosts::new(state_dir));
        Ok(Some(Self {
            places,
            crew,
            hosts,
            connection: Mutex::new(connection),
            parsed: Mutex::default(),
            is_passing: true,
        }))
    }

    /// The first thing that SQLite finds wrong with its own structure.
    pub fn damage(&self) -> Result<Option<String>> {
        let verdict: String = self.read(|db| Ok(db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?))?;
        Ok((verdict != "ok").then_some(verdict))
    }
}
