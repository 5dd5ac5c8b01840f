//! Brings the index in line with the files. Work is saved batch by batch, so one that is killed is carried on.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Instant;
use std::{io, thread};

use foldhash::HashMap;
use rusqlite::Connection;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::chunks::chunks;
use crate::postings::{self, Batch};
use crate::scan::{Scan, UNSETTLED};
use crate::store::{self, StoredChunk, StoredFile};
use crate::symbols::{Grammars, Symbol};
use crate::words::{self, Lexicon, Term};
use crate::{Index, Progress, Result, Watch, report};

/// Bounds the memory of a build, and what is lost if it is killed.
const POSTINGS_PER_BATCH: usize = 1_000_000;
const KEPT_GENERATIONS: i64 = 100;

/// A refresh that changed something.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Generation {
    pub id: i64,
    /// In seconds since 1970.
    pub at: i64,
    pub added: i64,
    pub changed: i64,
    pub removed: i64,
    pub milliseconds: i64,
}

pub(crate) struct Refreshed {
    pub files: Vec<StoredFile>,
    pub generation: Generation,
    pub skipped: Vec<String>,
}

/// A file that is new, or may have changed.
pub(crate) struct Suspect<'a> {
    path: &'a str,
    stamp: i64,
    old: Option<&'a StoredFile>,
}

struct Analysis {
    hash: i64,
    symbols: Vec<Symbol>,
    chunks: Vec<(StoredChunk, Vec<(Term, u32)>)>,
}

pub(crate) fn hash(text: &str) -> i64 {
    xxh3_64(text.as_bytes()) as i64
}

impl Index {
    /// Returns what changed, which may be nothing, and what could not be read.
    pub fn refresh(&self, watch: Watch) -> Result<(Generation, Vec<String>)> {
        let scan = self.careful_scan()?;
        let refreshed = self.with_database(watch, |database| self.catch_up(database, &scan, watch))?;
        Ok((refreshed.generation, refreshed.skipped))
    }

    /// Removes all but the vectors, which depend only on a text and a model, and take far longer to make.
    pub fn clear(&self, watch: Watch) -> Result<()> {
        let _lock = self.lock(watch)?;
        Ok(store::remove(&self.database())?)
    }

    /// The files to read, and those to forget.
    pub(crate) fn compare<'a>(
        &self,
        scan: &'a Scan,
        files: &'a [StoredFile],
    ) -> (Vec<Suspect<'a>>, Vec<&'a StoredFile>) {
        let mut unseen: HashMap<_, _> = files.iter().map(|file| (&*file.path, file)).collect();
        let mut suspects = Vec::new();
        for (path, stamp) in &scan.files {
            let is_same = unseen.get(&**path).is_some_and(|old| old.stamp == *stamp && *stamp != UNSETTLED);
            if is_same || self.shows(path) {
                let old = unseen.remove(&**path);
                suspects.extend((!is_same).then_some(Suspect { path, stamp: *stamp, old }));
            }
        }
        (suspects, unseen.into_values().collect())
    }

    pub(crate) fn is_as_indexed(&self, suspect: &Suspect) -> bool {
        self.read(suspect.path).ok().map(|text| hash(&text)) == suspect.old.map(|old| old.hash)
    }

    pub(crate) fn catch_up(&self, database: &Connection, scan: &Scan, watch: Watch) -> Result<Refreshed> {
        let (files, mut skipped) = (store::files(database)?, scan.skipped.clone());
        let (suspects, gone) = self.compare(scan, &files);
        if suspects.is_empty() && gone.is_empty() {
            return Ok(Refreshed { files, generation: Generation::default(), skipped });
        }
        let mut writer = Writer::new(database)?;
        for file in gone {
            writer.forget(file)?;
            writer.generation.removed += 1;
        }
        let next = AtomicUsize::new(0);
        let ending = thread::scope(|scope| {
            let (sender, analyses) = mpsc::sync_channel(256);
            for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(suspects.len()).min(16) {
                let (sender, suspects, next) = (sender.clone(), &suspects, &next);
                scope.spawn(move || {
                    let (mut grammars, mut lexicon) = Default::default();
                    while let Some(suspect) = suspects.get(next.fetch_add(1, Ordering::Relaxed))
                        && sender.send((suspect, self.analyse(suspect, &mut grammars, &mut lexicon))).is_ok()
                    {
                    }
                });
            }
            drop(sender);
            for (done, (suspect, analysis)) in analyses.into_iter().enumerate() {
                if let Some(error) = analysis.as_ref().err().filter(|error| !qed_files::is_absent(error)) {
                    skipped.push(format!("{}: {error}", suspect.path));
                }
                writer.take(suspect, analysis)?;
                if let Err(stop) = report(watch, Progress::Indexing { done: done + 1, total: suspects.len() }) {
                    return writer.save().and(Err(stop));
                }
            }
            writer.save()
        });
        let files = ending.and_then(|()| store::files(database))?;
        let dead: i64 = database.query_one("SELECT dead_chunks FROM state", [], |row| row.get(0))?;
        if dead as usize > 100 + files.iter().map(|file| file.chunks.len()).sum::<usize>() / 2 {
            postings::compact(database, &files)?;
        }
        Ok(Refreshed { files, generation: writer.generation, skipped })
    }

    /// `None` if only its stamp has changed.
    fn analyse(&self, file: &Suspect, grammars: &mut Grammars, lexicon: &mut Lexicon) -> io::Result<Option<Analysis>> {
        let text = self.read(file.path)?;
        let hash = hash(&text);
        if file.old.is_some_and(|old| old.hash == hash) {
            return Ok(None);
        }
        let (symbols, lines) = (grammars.symbols(file.path, &text), Vec::from_iter(text.lines()));
        let (mut ahead, mut terms) = (symbols.iter().peekable(), Vec::new());
        let chunks = chunks(file.path, &lines, &symbols).into_iter().map(|chunk| {
            terms.clear();
            while let Some(symbol) = ahead.next_if(|symbol| symbol.first_line < chunk.lines.end) {
                let start = terms.len();
                lexicon.add_terms(&symbol.name, &mut terms);
                terms[start..].iter_mut().for_each(|term| *term = words::in_name(*term));
                terms.push(words::whole_name(&symbol.name));
            }
            lexicon.add_terms(file.path.rsplit_once('.').map_or(file.path, |(stem, _)| stem), &mut terms);
            lines[chunk.lines.clone()].iter().for_each(|line| lexicon.add_terms(line, &mut terms));
            terms.sort_unstable();
            let counts = terms.chunk_by(Term::eq).map(|run| (run[0], run.len() as u32)).collect();
            (StoredChunk { key: chunk.key(), end: chunk.lines.end as u32, terms: terms.len() as u32 }, counts)
        });
        Ok(Some(Analysis { hash, chunks: chunks.collect(), symbols }))
    }
}

/// Has a transaction open from its first change until it saves.
struct Writer<'a> {
    database: &'a Connection,
    started: Instant,
    generation: Generation,
    next_chunk: i64,
    batch: Batch,
}

impl<'a> Writer<'a> {
    fn new(database: &'a Connection) -> Result<Self> {
        let sql = "SELECT next_chunk, (SELECT coalesce(max(id), 0) + 1 FROM generations), unixepoch() FROM state";
        let (next_chunk, id, at) = database.query_one(sql, [], |row| row.try_into())?;
        let generation = Generation { id, at, ..Generation::default() };
        Ok(Self { database, started: Instant::now(), generation, next_chunk, batch: Batch::default() })
    }

    fn run(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        if self.database.is_autocommit() {
            self.database.execute_batch("BEGIN")?;
        }
        self.database.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }

    fn take(&mut self, file: &Suspect, analysis: io::Result<Option<Analysis>>) -> Result<()> {
        match (analysis, file.old) {
            (Ok(Some(analysis)), old) => {
                old.map_or(Ok(()), |old| self.forget(old))?;
                *if old.is_some() { &mut self.generation.changed } else { &mut self.generation.added } += 1;
                self.add(file, analysis)
            }
            (Ok(None), Some(old)) if old.stamp != file.stamp => {
                self.run("UPDATE files SET stamp = ? WHERE first = ?", (file.stamp, old.first))
            }
            (Err(_), Some(old)) => {
                self.generation.removed += 1;
                self.forget(old)
            }
            _ => Ok(()),
        }
    }

    fn forget(&self, file: &StoredFile) -> Result<()> {
        self.run("DELETE FROM files WHERE first = ?", [file.first])?;
        self.run("DELETE FROM symbols WHERE file = ?", [file.first])?;
        self.run("UPDATE state SET dead_chunks = dead_chunks + ?", [file.chunks.len() as i64])
    }

    fn add(&mut self, file: &Suspect, Analysis { hash, symbols, chunks }: Analysis) -> Result<()> {
        let (first, stored) = (self.next_chunk, Vec::from_iter(chunks.iter().flat_map(|(chunk, _)| chunk.to_bytes())));
        let row = (first, file.path, file.stamp, hash, self.generation.id, stored);
        self.run("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", row)?;
        for (Symbol { name, container, kind, first_line, last_line }, ordinal) in symbols.into_iter().zip(0..) {
            let folded = words::folded(&container) + &words::folded(&name);
            let row = (first, ordinal, folded, name, container, kind, first_line as i64, last_line as i64);
            self.run("INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        chunks.iter().zip(first..).for_each(|((_, counts), id)| self.batch.add(id, counts));
        self.next_chunk += chunks.len().max(1) as i64;
        if self.batch.postings > POSTINGS_PER_BATCH { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<()> {
        self.generation.milliseconds = self.started.elapsed().as_millis() as i64;
        let Generation { id, at, added, changed, removed, milliseconds } = self.generation;
        if added + changed + removed > 0 {
            self.run(
                "REPLACE INTO generations VALUES (?, ?, ?, ?, ?, ?)",
                [id, at, added, changed, removed, milliseconds],
            )?;
            self.run("DELETE FROM generations WHERE id <= ?", [id - KEPT_GENERATIONS])?;
            self.run("UPDATE state SET next_chunk = ?", [self.next_chunk])?;
            std::mem::take(&mut self.batch).write(self.database, self.next_chunk)?;
        }
        if !self.database.is_autocommit() {
            self.database.execute_batch("COMMIT")?;
        }
        Ok(())
    }
}
