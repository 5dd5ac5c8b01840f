//! The database, and the lock under which one process at a time uses it.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::scan::UNSETTLED;
use crate::{Error, Index, Progress, Result, Watch, report};

pub const EXTENSION: &str = "sqlite";

/// Goes up when the schema changes, or the way in which files are cut or words are hashed. The index is then rebuilt.
const FORMAT: i64 = 2;

/// A file's chunks have the ids from `first` on, and no id is used twice. So when a file changes, its old postings can
/// stay until there are enough of them to be worth removing.
const SCHEMA: &str = "
    CREATE TABLE state (root BLOB, next_chunk INTEGER, dead_chunks INTEGER);
    CREATE TABLE files (
        first INTEGER PRIMARY KEY, path TEXT, stamp INTEGER, hash INTEGER, generation INTEGER, chunks BLOB);
    CREATE TABLE symbols (
        file INTEGER, ordinal INTEGER, folded TEXT, name TEXT, container TEXT, kind TEXT, first_line INTEGER,
        last_line INTEGER, PRIMARY KEY (file, ordinal)) WITHOUT ROWID;
    CREATE TABLE postings (
        segment INTEGER, term INTEGER, batch INTEGER, data BLOB, PRIMARY KEY (segment, term, batch)) WITHOUT ROWID;
    CREATE TABLE generations (
        id INTEGER PRIMARY KEY, at INTEGER, added INTEGER, changed INTEGER, removed INTEGER, milliseconds INTEGER);";

pub struct StoredFile {
    pub first: i64,
    pub path: String,
    pub stamp: i64,
    /// Of the masked text.
    pub hash: i64,
    pub generation: i64,
    pub chunks: Vec<StoredChunk>,
}

#[derive(Clone, Copy)]
pub struct StoredChunk {
    pub key: u64,
    /// The number of its last line. It starts where the one before it ends.
    pub end: u32,
    pub terms: u32,
}

impl StoredChunk {
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.key) << 64 | u128::from(self.end) << 32 | u128::from(self.terms)).to_le_bytes()
    }

    fn from_bytes(bytes: &[u8; 16]) -> Self {
        let bits = u128::from_le_bytes(*bytes);
        Self { key: (bits >> 64) as u64, end: (bits >> 32) as u32, terms: bits as u32 }
    }
}

impl StoredFile {
    /// Has the next refresh read the file, whatever its stamp.
    pub fn doubt(&self, database: &Connection) -> Result<()> {
        database.execute("UPDATE files SET stamp = ? WHERE first = ?", [UNSETTLED, self.first])?;
        Ok(())
    }

    /// From 0.
    pub fn lines_of(&self, chunk: usize) -> std::ops::Range<usize> {
        chunk.checked_sub(1).map_or(0, |before| self.chunks[before].end as usize)..self.chunks[chunk].end as usize
    }
}

/// In the order of their ids.
pub fn files(database: &Connection) -> Result<Vec<StoredFile>> {
    let mut all = database.prepare("SELECT first, path, stamp, hash, generation, chunks FROM files ORDER BY first")?;
    let files = all.query_map([], |row| {
        let chunks = row.get_ref(5)?.as_blob()?.as_chunks().0.iter().map(StoredChunk::from_bytes).collect();
        let (first, path, stamp, hash, generation) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?);
        Ok(StoredFile { first, path, stamp, hash, generation, chunks })
    })?;
    Ok(files.collect::<Result<_, _>>()?)
}

/// Which file has the chunk with this id, and which of its chunks that is.
pub fn locate(files: &[StoredFile], id: i64) -> Option<(usize, usize)> {
    let file = files.partition_point(|file| file.first <= id).checked_sub(1)?;
    let chunk = usize::try_from(id.checked_sub(files[file].first)?).ok()?;
    (chunk < files[file].chunks.len()).then_some((file, chunk))
}

impl Index {
    /// Runs `work` on the database, which is made if it is missing, and made anew if it turns out to be damaged.
    pub(crate) fn with_database<T>(&self, watch: Watch, mut work: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        let _lock = self.lock(watch)?;
        match self.create().and_then(|database| work(&database)) {
            Err(error) if error.is_damage() => {
                remove(&self.database())?;
                work(&self.create()?)
            }
            result => result,
        }
    }

    /// The system releases it when its holder dies.
    pub(crate) fn lock(&self, watch: Watch) -> Result<File> {
        qed_files::create_private_dir(&self.folder)?;
        let lock = File::create(self.database().with_extension("lock"))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => report(watch, Progress::Waiting)?,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
            thread::sleep(Duration::from_millis(3));
        }
    }

    fn create(&self) -> Result<Connection> {
        if let Some(database) = open(&self.database())? {
            return Ok(database);
        }
        remove(&self.database())?;
        self.forget_lost_worktrees();
        let database = Connection::open(self.database())?;
        database.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT};"))?;
        database.execute("INSERT INTO state VALUES (?, 0, 0)", [self.root.as_os_str().as_encoded_bytes()])?;
        database.execute_batch("COMMIT")?;
        Ok(database)
    }
}

/// `None` if there is none in this format.
pub fn open(path: &Path) -> Result<Option<Connection>> {
    if !path.exists() {
        return Ok(None);
    }
    let database = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    let format: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((format == FORMAT).then_some(database))
}

pub fn is_locked(database: &Path) -> bool {
    File::open(database.with_extension("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

pub fn remove(database: &Path) -> io::Result<()> {
    let journal = database.with_extension(format!("{EXTENSION}-journal"));
    [database, &journal].into_iter().filter(|path| path.exists()).try_for_each(fs::remove_file)
}

impl Error {
    /// Whether the database holds nonsense, as opposed to being out of reach.
    pub(crate) fn is_damage(&self) -> bool {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
        let is_nonsense = |code| matches!(code, ConstraintViolation | DatabaseCorrupt | NotADatabase | Unknown);
        matches!(self, Self::Database(error) if error.sqlite_error_code().is_none_or(is_nonsense))
    }
}
