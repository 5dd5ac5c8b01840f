//! Turns ranked places into hits, each read from its file.

use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;
use rusqlite::Connection;
use serde::Serialize;

use crate::kinds::{self, Class};
use crate::status::Definition;
use crate::store::StoredFile;
use crate::words::{Lexicon, Term};
use crate::{Index, Result, refresh};

const SNIPPET_LINES: usize = 12;
const SNIPPET_BYTES: usize = 800;
const LINE_BYTES: usize = 240;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    /// Of its chunk. It lasts for as long as that chunk's text does.
    pub id: String,
    /// From the root.
    pub path: String,
    /// From 1, and inclusive.
    pub start_line: usize,
    pub end_line: usize,
    pub symbol: Option<String>,
    pub kind: Option<String>,
    pub language: String,
    pub class: Class,
    pub score: f32,
    pub scores: Scores,
    /// Where the snippet starts.
    pub snippet_line: usize,
    pub snippet: String,
}

/// By each signal that matched, where the best match has about 1.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Scores {
    pub lexical: Option<f32>,
    pub symbol: Option<f32>,
    pub semantic: Option<f32>,
    pub path: Option<f32>,
}

pub(crate) struct Candidate<'a> {
    pub file: &'a StoredFile,
    /// An empty file has none.
    pub chunk: usize,
    /// If the hit is this, and not the whole chunk.
    pub definition: Option<Box<Definition>>,
    pub score: f32,
    pub scores: Scores,
}

impl Candidate<'_> {
    /// Ties go by place, so that the order does not depend on how the index was built.
    pub fn precedes(&self, other: &Self) -> bool {
        let line = |it: &Self| (it.chunk, it.definition.as_ref().map(|definition| definition.start_line));
        other
            .score
            .total_cmp(&self.score)
            .then((&self.file.path, line(self)).cmp(&(&other.file.path, line(other))))
            .is_lt()
    }
}

impl Index {
    /// Also says whether all were as indexed. A file that was not is marked, to be read again by the next refresh.
    pub(crate) fn hits(&self, database: &Connection, best: Vec<Candidate>, terms: &[Term]) -> Result<(bool, Vec<Hit>)> {
        let (mut texts, mut lexicon, mut hits) = (HashMap::default(), Lexicon::default(), Vec::new());
        for Candidate { file, chunk, definition, score, scores } in best {
            if let Entry::Vacant(entry) = texts.entry(file.first)
                && entry.insert(self.read(&file.path).ok().filter(|text| refresh::hash(text) == file.hash)).is_none()
            {
                file.doubt(database)?;
            }
            let Some(text) = &texts[&file.first] else { continue };
            let range = match &definition {
                Some(definition) => definition.start_line.saturating_sub(1)..definition.end_line,
                None if file.chunks.is_empty() => 0..1,
                None => file.lines_of(chunk),
            };
            let lines: Vec<_> = text.lines().skip(range.start).take(range.len()).collect();
            let (start, focus) = if definition.is_some() { (0, 0) } else { window(&lines, terms, &mut lexicon) };
            let definition = match definition {
                Some(definition) => Some(*definition),
                None => Definition::around(database, file, range.start + focus + 1, &range)?,
            };
            hits.push(Hit {
                id: format!("{:016x}", file.chunks.get(chunk).map_or(0, |chunk| chunk.key)),
                path: file.path.clone(),
                start_line: range.start + 1,
                end_line: range.end,
                symbol: definition.as_ref().map(Definition::full_name),
                kind: definition.map(|definition| definition.kind),
                language: kinds::language(&file.path).into(),
                class: Class::of(&file.path),
                score,
                scores,
                snippet_line: range.start + start + 1,
                snippet: snippet(&lines[start..], terms, &mut lexicon),
            });
        }
        Ok((texts.values().all(Option::is_some), hits))
    }
}

impl Definition {
    /// The innermost one at `line`, or else the first that starts in `range`.
    pub(crate) fn around(
        database: &Connection,
        file: &StoredFile,
        line: usize,
        range: &Range<usize>,
    ) -> Result<Option<Self>> {
        let bounds = [file.first, range.end as i64, range.start as i64];
        let mut found = Self::all(database, "file = ? AND first_line < ? AND last_line >= ?", bounds)?;
        let next = found.iter().position(|(_, it)| it.start_line > range.start);
        let at = found.iter().rposition(|(_, it)| (it.start_line..=it.end_line).contains(&line)).or(next);
        Ok(at.map(|at| found.swap_remove(at).1))
    }
}

fn matches(text: &str, terms: &[Term], lexicon: &mut Lexicon) -> usize {
    let mut found = Vec::new();
    lexicon.add_terms(text, &mut found);
    terms.iter().filter(|term| found.contains(term)).count()
}

/// Where a snippet should start, and the first line with the most of the query's terms.
fn window(lines: &[&str], terms: &[Term], lexicon: &mut Lexicon) -> (usize, usize) {
    let counted = lines.iter().enumerate().rev().map(|(at, line)| (at, matches(line, terms, lexicon)));
    let focus = counted.max_by_key(|(_, count)| *count).map_or(0, |(at, _)| at);
    // Two full lines before it still leave room for it.
    let fits = |start: &usize| lines[*start..focus].iter().map(|line| line.len()).sum::<usize>() <= 2 * LINE_BYTES;
    let earliest = focus.saturating_sub(3).min(lines.len().saturating_sub(SNIPPET_LINES));
    ((earliest..focus).filter(fits).find(|start| !lines[*start].trim().is_empty()).unwrap_or(focus), focus)
}

fn snippet(lines: &[&str], terms: &[Term], lexicon: &mut Lexicon) -> String {
    let mut snippet = String::new();
    for line in lines.iter().take(SNIPPET_LINES) {
        let line = if line.len() > LINE_BYTES { &excerpt(line, terms, lexicon) } else { *line };
        if snippet.len() + line.len() > SNIPPET_BYTES {
            break;
        }
        snippet.extend([line, "\n"]);
    }
    snippet.trim_end().into()
}

/// The part of a long line around its first match.
fn excerpt(line: &str, terms: &[Term], lexicon: &mut Lexicon) -> String {
    let words = line.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let before: usize = words.take_while(|word| matches(word, terms, lexicon) == 0).map(str::len).sum();
    let start = if before == line.len() { 0 } else { line.floor_char_boundary(before.saturating_sub(LINE_BYTES / 2)) };
    let end = line.floor_char_boundary(start + LINE_BYTES);
    [if start > 0 { "…" } else { "" }, &line[start..end], if end < line.len() { "…" } else { "" }].concat()
}
