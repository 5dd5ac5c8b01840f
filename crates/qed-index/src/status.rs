//! What the index holds, and whether it is sound. Nothing here changes it.

use rusqlite::{Connection, Params};
use serde::Serialize;

use crate::kinds::{self, Class};
use crate::scan::UNSETTLED;
use crate::store::{self, StoredFile, locate};
use crate::{Generation, Index, Result, postings, refresh};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Missing,
    /// Another process is building or searching it.
    Busy,
    /// Files have changed, which the next search will see to.
    Behind,
    Ready,
    /// The next search that comes upon the damage rebuilds it.
    Corrupt,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    pub root: String,
    pub database: String,
    /// With the vectors.
    pub bytes: u64,
    pub generation: i64,
    pub files: usize,
    pub changed_files: usize,
    pub lines: usize,
    pub symbols: usize,
    pub chunks: usize,
    pub embedded_chunks: usize,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct FileFacts {
    pub path: String,
    pub language: String,
    pub class: Class,
    pub lines: usize,
    pub chunks: usize,
    /// The one in which it was last indexed.
    pub generation: i64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: String,
    pub container: String,
    pub kind: String,
    /// From 1, and inclusive.
    pub start_line: usize,
    pub end_line: usize,
}

/// Where a hit came from.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    #[serde(flatten)]
    pub file: FileFacts,
    pub start_line: usize,
    pub end_line: usize,
    pub symbol: Option<String>,
    pub embedded: bool,
    /// Whether the file is still as it was indexed.
    pub current: bool,
}

impl Definition {
    /// With the id of each one's file.
    pub(crate) fn all(database: &Connection, condition: &str, parameters: impl Params) -> Result<Vec<(i64, Self)>> {
        let sql = format!("SELECT file, name, container, kind, first_line, last_line FROM symbols WHERE {condition}");
        let mut select = database.prepare_cached(&sql)?;
        let rows = select.query_map(parameters, |row| {
            let (file, name, container, kind, first, last): (_, _, _, _, u32, u32) = row.try_into()?;
            Ok((file, Self { name, container, kind, start_line: first as usize + 1, end_line: last as usize + 1 }))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn full_name(&self) -> String {
        if self.container.is_empty() { self.name.clone() } else { format!("{}.{}", self.container, self.name) }
    }
}

impl From<&StoredFile> for FileFacts {
    fn from(StoredFile { path, generation, chunks, .. }: &StoredFile) -> Self {
        let (language, lines) = (kinds::language(path).into(), chunks.last().map_or(0, |chunk| chunk.end as usize));
        Self {
            path: path.clone(),
            language,
            class: Class::of(path),
            lines,
            chunks: chunks.len(),
            generation: *generation,
        }
    }
}

impl Index {
    /// `model` is an embedder's id. A `thorough` look reads all of the database and every file.
    pub fn status(&self, model: Option<&str>, thorough: bool) -> Result<Status> {
        let (root, database) = (self.root.display().to_string(), self.database().display().to_string());
        let mut status = Status { root, database, ..Status::default() };
        match self.look(|database, files| self.survey(database, &files, model, thorough, &mut status)) {
            Err(error) if error.is_damage() => status.problems.push(error.to_string()),
            result => result?,
        }
        if !status.problems.is_empty() {
            status.state = State::Corrupt;
        }
        let paths = model.map(|model| self.vectors(model).0).into_iter().chain([self.database()]);
        status.bytes = paths.filter_map(|path| Some(path.metadata().ok()?.len())).sum();
        Ok(status)
    }

    fn survey(
        &self,
        database: &Connection,
        files: &[StoredFile],
        model: Option<&str>,
        thorough: bool,
        status: &mut Status,
    ) -> Result<()> {
        let sql = "SELECT count(*), (SELECT coalesce(max(id), 0) FROM generations) FROM symbols";
        let (symbols, generation): (u32, _) = database.query_one(sql, [], |row| row.try_into())?;
        if thorough {
            status.problems.extend(damage(database, files)?);
        }
        // The rest takes long enough to hold up a writer.
        database.execute_batch("COMMIT")?;
        let chunks = files.iter().flat_map(|file| &file.chunks);
        let (keys, damaged) = model.map(|model| self.vectors(model).keys()).unwrap_or_default();
        status.problems.extend((damaged > 0).then(|| format!("{damaged} of the vectors are damaged")));
        (status.generation, status.files, status.symbols) = (generation, files.len(), symbols as usize);
        status.lines = files.iter().filter_map(|file| file.chunks.last()).map(|chunk| chunk.end as usize).sum();
        status.chunks = chunks.clone().count();
        status.embedded_chunks = chunks.filter(|chunk| keys.contains(&chunk.key)).count();

        let mut scan = self.scan()?;
        scan.files.iter_mut().filter(|_| thorough).for_each(|(_, stamp)| *stamp = UNSETTLED);
        let (suspects, gone) = self.compare(&scan, files);
        status.changed_files = gone.len() + suspects.iter().filter(|suspect| !self.is_as_indexed(suspect)).count();
        status.state = match status.changed_files {
            _ if store::is_locked(&self.database()) => State::Busy,
            0 => State::Ready,
            _ => State::Behind,
        };
        Ok(())
    }

    /// The last hundred, newest first.
    pub fn generations(&self) -> Result<Vec<Generation>> {
        self.look(|database, _| {
            let mut select = database.prepare("SELECT * FROM generations ORDER BY id DESC")?;
            let rows = select.query_map([], |row| {
                let (id, at, added, changed, removed, milliseconds) = row.try_into()?;
                Ok(Generation { id, at, added, changed, removed, milliseconds })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    pub fn files(&self) -> Result<Vec<FileFacts>> {
        self.look(|_, files| Ok(self.listed(&files).into_iter().map(FileFacts::from).collect()))
    }

    /// With the path of each.
    pub fn definitions(&self) -> Result<Vec<(String, Definition)>> {
        self.look(|database, files| {
            let mut all = Vec::new();
            for file in self.listed(&files) {
                let found = Definition::all(database, "file = ?", [file.first])?;
                all.extend(found.into_iter().map(|(_, definition)| (file.path.clone(), definition)));
            }
            Ok(all)
        })
    }

    pub fn origin(&self, hit: &str, model: Option<&str>) -> Result<Option<Origin>> {
        let Ok(key) = u64::from_str_radix(hit, 16) else { return Ok(None) };
        self.look(|database, files| {
            let place = files.iter().find_map(|file| Some((file, file.chunks.iter().position(|it| it.key == key)?)));
            let Some((file, chunk)) = place.filter(|(file, _)| self.shows(&file.path)) else { return Ok(None) };
            let lines = file.lines_of(chunk);
            Ok(Some(Origin {
                file: file.into(),
                start_line: lines.start + 1,
                end_line: lines.end,
                symbol: Definition::around(database, file, lines.start + 1, &lines)?.map(|it| it.full_name()),
                embedded: model.is_some_and(|model| self.vectors(model).keys().0.contains(&key)),
                current: self.read(&file.path).is_ok_and(|text| refresh::hash(&text) == file.hash),
            }))
        })
    }

    fn listed<'a>(&self, files: &'a [StoredFile]) -> Vec<&'a StoredFile> {
        let mut shown: Vec<_> = files.iter().filter(|file| self.shows(&file.path)).collect();
        shown.sort_unstable_by_key(|file| &file.path);
        shown
    }

    /// Sees the last batch that was saved, without waiting for a build to end. No index is an empty one.
    fn look<T: Default>(&self, work: impl FnOnce(&Connection, Vec<StoredFile>) -> Result<T>) -> Result<T> {
        let Some(database) = store::open(&self.database())? else { return Ok(T::default()) };
        database.execute_batch("BEGIN")?;
        work(&database, store::files(&database)?)
    }
}

/// SQLite checks its own structure. Within it, each chunk's postings must add up to its length.
fn damage(database: &Connection, files: &[StoredFile]) -> Result<Option<String>> {
    let verdict: String = database.query_one("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Ok(Some(verdict));
    }
    let mut left: Vec<Vec<_>> = files.iter().map(|file| file.chunks.iter().map(|it| it.terms).collect()).collect();
    postings::for_each(database, |_, id, count| {
        if let Some((file, chunk)) = locate(files, id) {
            left[file][chunk] = left[file][chunk].wrapping_sub(count);
        }
    })?;
    let wrong = left.iter().filter(|counts| counts.iter().any(|count| *count != 0)).count();
    Ok((wrong > 0).then(|| format!("the words of {wrong} of the files are damaged")))
}
