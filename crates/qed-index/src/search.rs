//! Answers a query.

use std::path::{Path, PathBuf};
use std::{panic, thread};

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, params_from_iter};

use crate::embedding::{Embedder, Purpose, embed};
use crate::hits::{Candidate, Hit, Scores};
use crate::kinds::{self, Class};
use crate::plan::{Mode, Plan};
use crate::rank::{self, Signals, Table};
use crate::refresh::Refreshed;
use crate::status::Definition;
use crate::store::{StoredFile, locate};
use crate::vectors::Vector;
use crate::words::{self, Lexicon, Term};
use crate::{Index, Result, Watch};

const MAX_QUERY_BYTES: usize = 2_000;
const HITS_PER_FILE: usize = 4;
/// A further hit in one file tells less than a first hit in another.
const REPEAT_WORTH: f32 = 0.7;

#[derive(Default)]
pub struct Query {
    pub text: String,
    pub mode: Mode,
    pub limit: usize,
    pub language: Option<String>,
    pub class: Option<Class>,
    /// A file or directory, from the root.
    pub under: PathBuf,
}

#[derive(Default)]
pub struct Answer {
    pub hits: Vec<Hit>,
    pub chunks: usize,
    /// How many chunks could not be searched by meaning because they have no vector yet.
    pub unembedded: usize,
    /// Why none could. The other signals have then been used alone.
    pub embedding_failure: Option<String>,
    /// What could not be read, and why.
    pub skipped: Vec<String>,
}

struct Meaning {
    query: Vector,
    cosines: HashMap<u64, f32>,
}

impl Query {
    pub fn plan(&self) -> Plan {
        Plan::new(&self.text, self.mode)
    }

    fn admits(&self, path: &str, class: Class) -> bool {
        self.class.is_none_or(|wanted| wanted == class)
            && self.language.as_ref().is_none_or(|wanted| kinds::is_in_language(path, wanted))
            && Path::new(path).starts_with(&self.under)
    }
}

impl Index {
    /// Without an `embedder`, a search by meaning becomes one by word and symbol.
    pub fn search(&self, query: &Query, embedder: Option<&dyn Embedder>, watch: Watch) -> Result<Answer> {
        let text = query.text.trim();
        let text = &text[..text.floor_char_boundary(MAX_QUERY_BYTES)];
        let embedder = embedder.filter(|_| query.plan().semantic > 0.0);
        let (meaning, scan) = thread::scope(|scope| {
            let meaning = embedder.map(|embedder| scope.spawn(|| self.meaning(embedder, text)));
            let scan = self.scan();
            (meaning.map(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))), scan)
        });
        let (mut scan, mut answer) = (scan?, Answer::default());
        let mut meaning =
            meaning.and_then(|it| it.map_err(|error| answer.embedding_failure = Some(error.to_string())).ok());
        let mode = if query.mode == Mode::Semantic && meaning.is_none() { Mode::Hybrid } else { query.mode };
        let (plan, terms) = (Plan::new(text, mode), Lexicon::default().query_terms(text));

        // A hit whose file is not as it was indexed is left out, and the search is repeated with that file read anew.
        for _ in 0..3 {
            let is_whole;
            (is_whole, answer.hits) = self.with_database(watch, |database| {
                let Refreshed { files, skipped, .. } = self.catch_up(database, &scan, watch)?;
                let cosines = meaning.as_mut().zip(embedder).map(|(meaning, embedder)| {
                    answer.unembedded = self.complete(meaning, embedder, &files, mode);
                    &meaning.cosines
                });
                (answer.chunks, answer.skipped) = (files.iter().map(|file| file.chunks.len()).sum(), skipped);
                let search = Search { index: self, database, files: &files, query, text, plan: &plan, terms: &terms };
                let candidates = match mode {
                    Mode::Symbol => match search.definitions()? {
                        // No name has every word of a sentence, so those with its rarest words will do.
                        none if none.is_empty() && text.contains(' ') => search.chunks(None)?,
                        definitions => definitions,
                    },
                    Mode::Path => search.paths(),
                    _ => search.chunks(cosines)?,
                };
                self.hits(database, search.best(candidates), &terms)
            })?;
            if is_whole {
                break;
            }
            scan = self.scan()?;
        }
        Ok(answer)
    }

    fn meaning(&self, embedder: &dyn Embedder, text: &str) -> Result<Meaning> {
        let query = embed(embedder, Purpose::Query, &[self.secrets.mask(text).into_owned()])?.remove(0);
        Ok(Meaning { cosines: self.vectors(embedder.id()).similarities(&query), query })
    }

    /// Embeds the few chunks that an edit has left without a vector, and returns how many still have none.
    fn complete(&self, meaning: &mut Meaning, embedder: &dyn Embedder, files: &[StoredFile], mode: Mode) -> usize {
        let Meaning { query, cosines } = meaning;
        let keys = files.iter().flat_map(|file| &file.chunks).map(|chunk| chunk.key);
        let mut missing: HashSet<_> = keys.filter(|key| !cosines.contains_key(key)).collect();
        let mut left = missing.len();
        if (1..=if mode == Mode::Semantic { 64 } else { 4 }).contains(&left) {
            // If this fails, they are still counted, and whoever embeds them next says why.
            let _ = self.embed_missing(embedder, files, &mut missing, |vectors| {
                cosines.extend(vectors.iter().map(|(key, vector)| (*key, vector.cosine(query))));
                left -= vectors.len();
                Ok(())
            });
        }
        left
    }
}

struct Search<'a> {
    index: &'a Index,
    database: &'a Connection,
    files: &'a [StoredFile],
    query: &'a Query,
    text: &'a str,
    plan: &'a Plan,
    terms: &'a [Term],
}

impl<'a> Search<'a> {
    fn chunks(&self, cosines: Option<&HashMap<u64, f32>>) -> Result<Vec<Candidate<'a>>> {
        let Self { database, files, plan, text, terms, .. } = *self;
        let when =
            |weight: f32, table: &dyn Fn() -> Result<Table>| if weight > 0.0 { table() } else { Ok(Table::new(files)) };
        let signals = Signals {
            lexical: when(plan.lexical, &|| rank::lexical(database, files, terms))?,
            symbol: when(plan.symbol, &|| rank::symbol(database, files, text, terms))?,
            semantic: rank::semantic(files, cosines.unwrap_or(&HashMap::default())),
            path: when(plan.path, &|| Ok(rank::path(files, text)))?,
        };
        let (fused, mut candidates) = (signals.fused(plan), Vec::new());
        for (at, file) in files.iter().enumerate() {
            let mut scores: Vec<_> = fused.of(at).iter().copied().zip(0..).filter(|(score, _)| *score > 0.0).collect();
            scores.sort_by(|a, b| b.0.total_cmp(&a.0));
            for ((score, chunk), repeats) in scores.into_iter().take(HITS_PER_FILE).zip(0..) {
                let score = score * REPEAT_WORTH.powi(repeats);
                let of = |table: &Table| Some(table.of(at)[chunk]).filter(|score| *score > 0.0);
                let Signals { lexical, symbol, semantic, path } = &signals;
                let scores =
                    Scores { lexical: of(lexical), symbol: of(symbol), semantic: of(semantic), path: of(path) };
                candidates.push(Candidate { file, chunk, definition: None, score, scores });
            }
        }
        Ok(candidates)
    }

    fn definitions(&self) -> Result<Vec<Candidate<'a>>> {
        let parts: Vec<_> = words::identifiers(self.text).flat_map(words::parts).map(words::folded).take(16).collect();
        let condition = if parts.is_empty() { "0".into() } else { vec!["instr(folded, ?)"; parts.len()].join(" AND ") };
        let found = Definition::all(self.database, &condition, params_from_iter(parts))?;
        let candidate = |(id, definition): (i64, Definition)| {
            let file = &self.files[locate(self.files, id)?.0];
            let chunk = file.chunks.iter().position(|chunk| chunk.end as usize >= definition.start_line)?;
            let score = rank::name_score(&definition.name, &definition.container, self.text);
            let scores = Scores { symbol: Some(score), ..Scores::default() };
            let score = if definition.kind == "declaration" { score * 0.95 } else { score };
            (score > 0.0).then(|| Candidate { file, chunk, definition: Some(definition.into()), score, scores })
        };
        Ok(found.into_iter().filter_map(candidate).collect())
    }

    fn paths(&self) -> Vec<Candidate<'a>> {
        // What is left of a glob, such as `src/**/*.rs`, are words.
        let query = self.text.to_lowercase().replace("**/", " ").replace('*', " ");
        let scored = self.files.iter().map(|file| (file, rank::path_score(&file.path, &query)));
        let candidate = |(file, score)| Candidate {
            file,
            chunk: 0,
            definition: None,
            score,
            scores: Scores { path: Some(score), ..Scores::default() },
        };
        scored.filter(|(_, score)| *score > 0.0).map(candidate).collect()
    }

    /// Looks at no more files than it must, since to class one or to ask whether it may be shown takes a while.
    fn best(&self, mut candidates: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
        candidates.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
        let mut best: Vec<Candidate> = Vec::new();
        for mut candidate in candidates {
            if best.len() == self.query.limit && best.last().is_none_or(|last| last.score > candidate.score) {
                break;
            }
            let (path, class) = (&candidate.file.path, Class::of(&candidate.file.path));
            if self.query.admits(path, class) && self.index.shows(path) {
                candidate.score *= self.plan.weight_of(class);
                best.insert(best.partition_point(|other| other.precedes(&candidate)), candidate);
                best.truncate(self.query.limit);
            }
        }
        best
    }
}
