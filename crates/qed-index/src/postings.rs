//! For each term, the chunks that have it and how often. Each batch of files adds one row to each of its terms.

use foldhash::HashMap;
use rusqlite::Connection;

use crate::Result;
use crate::store::{StoredFile, locate};
use crate::words::Term;

/// A batch this large starts a segment. Among the earlier rows, its own would have every page written again.
const POSTINGS_FOR_A_SEGMENT: usize = 100_000;

/// Pairs of variable-length numbers: the distance from the chunk before, and a count.
#[derive(Default)]
struct List {
    last: i64,
    data: Vec<u8>,
}

impl List {
    fn push(&mut self, chunk: i64, count: u32) {
        for mut number in [chunk.wrapping_sub(self.last) as u64, count.into()] {
            while number >= 0x80 {
                self.data.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.data.push(number as u8);
        }
        self.last = chunk;
    }
}

fn decode(data: &[u8]) -> impl Iterator<Item = (i64, u32)> {
    let value = |bytes: &[u8]| bytes.iter().rfold(0, |number, byte| number << 7 | i64::from(byte & 0x7f));
    let (mut numbers, mut chunk) = (data.split_inclusive(|byte| *byte < 0x80).map(value), 0_i64);
    std::iter::from_fn(move || {
        chunk = chunk.wrapping_add(numbers.next()?);
        Some((chunk, numbers.next()? as u32))
    })
}

#[derive(Default)]
pub struct Batch {
    lists: HashMap<Term, List>,
    pub postings: usize,
}

impl Batch {
    pub fn add(&mut self, chunk: i64, counts: &[(Term, u32)]) {
        counts.iter().for_each(|(term, count)| self.lists.entry(*term).or_default().push(chunk, *count));
        self.postings += counts.len();
    }

    /// `number` must be higher than that of any batch before.
    pub fn write(self, database: &Connection, number: i64) -> Result<()> {
        let segment = last_segment(database)? + i64::from(self.postings >= POSTINGS_FOR_A_SEGMENT);
        let mut lists = Vec::from_iter(self.lists);
        lists.sort_unstable_by_key(|(term, _)| *term);
        let mut insert = database.prepare("INSERT INTO postings VALUES (?, ?, ?, ?)")?;
        for (term, list) in lists {
            insert.execute((segment, term, number, list.data))?;
        }
        Ok(())
    }
}

fn last_segment(database: &Connection) -> Result<i64> {
    Ok(database.prepare_cached("SELECT coalesce(max(segment), 0) FROM postings")?.query_one([], |row| row.get(0))?)
}

/// The ids of chunks in ascending order, dead ones included, and their counts.
pub fn of(database: &Connection, term: Term) -> Result<Vec<(i64, u32)>> {
    let mut select =
        database.prepare_cached("SELECT data FROM postings WHERE segment = ? AND term = ? ORDER BY batch")?;
    let mut postings = Vec::new();
    // No sound index has more, and a damaged number must not keep a search here.
    for segment in 0..=last_segment(database)?.min(u16::MAX.into()) {
        let mut rows = select.query([segment, term])?;
        while let Some(row) = rows.next()? {
            postings.extend(decode(&row.get::<_, Vec<u8>>(0)?));
        }
    }
    Ok(postings)
}

/// Every posting. Those of one term come in the order of their chunks.
pub fn for_each(database: &Connection, mut visit: impl FnMut(Term, i64, u32)) -> Result<()> {
    let mut select = database.prepare("SELECT term, data FROM postings ORDER BY segment, term, batch")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let term = row.get(0)?;
        decode(&row.get::<_, Vec<u8>>(1)?).for_each(|(chunk, count)| visit(term, chunk, count));
    }
    Ok(())
}

/// Leaves one row for each term, without the chunks that no file has any more.
pub fn compact(database: &Connection, files: &[StoredFile]) -> Result<()> {
    let (transaction, mut live) = (database.unchecked_transaction()?, Batch::default());
    for_each(database, |term, chunk, count| {
        if locate(files, chunk).is_some() {
            live.add(chunk, &[(term, count)]);
        }
    })?;
    database.execute_batch("DELETE FROM postings; UPDATE state SET dead_chunks = 0")?;
    live.write(database, 0)?;
    Ok(transaction.commit()?)
}
