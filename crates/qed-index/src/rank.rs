//! Scores every chunk by each signal, and fuses the scores.

use foldhash::HashMap;
use rusqlite::Connection;

use crate::plan::Plan;
use crate::store::{StoredFile, locate};
use crate::words::{self, Term};
use crate::{Result, postings};

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// How many times a whole name outweighs a word that is as rare.
const WHOLE_NAME: f32 = 3.0;

/// A number for each chunk of each file.
#[derive(Clone)]
pub struct Table {
    /// Where each file's numbers start, and then where the last one's end.
    starts: Vec<usize>,
    numbers: Vec<f32>,
}

impl Table {
    pub fn new(files: &[StoredFile]) -> Self {
        let mut starts = vec![0];
        files.iter().for_each(|file| starts.push(starts[starts.len() - 1] + file.chunks.len()));
        Self { numbers: vec![0.0; starts[files.len()]], starts }
    }

    pub fn of(&self, file: usize) -> &[f32] {
        &self.numbers[self.starts[file]..self.starts[file + 1]]
    }

    fn of_mut(&mut self, file: usize) -> &mut [f32] {
        &mut self.numbers[self.starts[file]..self.starts[file + 1]]
    }

    fn scaled(mut self) -> Self {
        let best = self.numbers.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        self.numbers.iter_mut().for_each(|number| *number /= best);
        self
    }
}

/// In each table, the best chunk has 1 and a chunk that does not match has 0.
pub struct Signals {
    pub lexical: Table,
    pub symbol: Table,
    /// NaN for a chunk that has no vector.
    pub semantic: Table,
    pub path: Table,
}

impl Signals {
    /// A chunk without a vector is taken to be as near in meaning as it is in words, so new code is not put last.
    pub fn fused(&self, plan: &Plan) -> Table {
        let mut fused = self.lexical.clone();
        for (at, score) in fused.numbers.iter_mut().enumerate() {
            let semantic = Some(self.semantic.numbers[at]).filter(|it| !it.is_nan()).unwrap_or(*score);
            *score = plan.lexical * *score
                + plan.symbol * self.symbol.numbers[at]
                + plan.semantic * semantic
                + plan.path * self.path.numbers[at];
        }
        fused.scaled()
    }
}

fn rarity(matching: usize, all: usize) -> f32 {
    ((all.saturating_sub(matching) as f32 + 0.5) / (matching as f32 + 0.5)).ln_1p()
}

/// The file, the chunk and the count of each live posting.
fn live(database: &Connection, files: &[StoredFile], term: Term) -> Result<Vec<(usize, usize, u32)>> {
    let place = |(id, count)| locate(files, id).map(|(file, chunk)| (file, chunk, count));
    Ok(postings::of(database, term)?.into_iter().filter_map(place).collect())
}

/// BM25.
pub fn lexical(database: &Connection, files: &[StoredFile], terms: &[Term]) -> Result<Table> {
    let mut table = Table::new(files);
    let total: u64 = files.iter().flat_map(|file| &file.chunks).map(|chunk| u64::from(chunk.terms)).sum();
    let usual_length = total as f32 / table.numbers.len() as f32;
    for term in terms {
        let postings = live(database, files, *term)?;
        let worth = rarity(postings.len(), table.numbers.len()) * (K1 + 1.0);
        for (file, chunk, count) in postings {
            let length = files[file].chunks[chunk].terms as f32 / usual_length;
            table.of_mut(file)[chunk] += worth * count as f32 / (count as f32 + K1 * (1.0 - B + B * length));
        }
    }
    Ok(table.scaled())
}

/// For the words in the names that a chunk defines, and far more for a name that the query spells out.
pub fn symbol(database: &Connection, files: &[StoredFile], query: &str, terms: &[Term]) -> Result<Table> {
    let is_name = |word: &&str| words::parts(word).len() > 1 || query.split_whitespace().count() == 1;
    let names = words::identifiers(query).filter(is_name).map(|name| (words::whole_name(name), WHOLE_NAME));
    let mut table = Table::new(files);
    for (term, weight) in terms.iter().map(|term| (words::in_name(*term), 1.0)).chain(names) {
        let postings = live(database, files, term)?;
        let worth = weight * rarity(postings.len(), table.numbers.len());
        postings.into_iter().for_each(|(file, chunk, _)| table.of_mut(file)[chunk] += worth);
    }
    Ok(table.scaled())
}

/// Each model has its own range of cosines, so the average chunk counts as no match.
pub fn semantic(files: &[StoredFile], cosines: &HashMap<u64, f32>) -> Table {
    let mut table = Table::new(files);
    let keys = files.iter().flat_map(|file| &file.chunks).map(|chunk| chunk.key);
    table.numbers = keys.map(|key| cosines.get(&key).copied().unwrap_or(f32::NAN)).collect();
    let known = table.numbers.iter().filter(|cosine| !cosine.is_nan());
    // With a chunk at 0 among them, even an only chunk is above the average.
    let average = known.clone().sum::<f32>() / (known.count() + 1) as f32;
    table.numbers.iter_mut().filter(|it| !it.is_nan()).for_each(|cosine| *cosine = (*cosine - average).max(0.0));
    table.scaled()
}

/// How well a path has all the words of the query, from 0 to 1. Its end counts for most.
pub fn path_score(path: &str, query: &str) -> f32 {
    let (path, mut score) = (path.to_lowercase(), 0.0);
    let name = path.rsplit('/').next().unwrap_or_default();
    for word in query.split_whitespace().map(|word| word.trim_start_matches("./")) {
        let is_whole = name.split('.').next() == Some(word)
            || path.strip_suffix(word).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        score += match () {
            () if is_whole => 0.9,
            () if name.contains(word) => 0.6,
            () if path.contains(word) => 0.3,
            () => return 0.0,
        };
    }
    score / query.split_whitespace().count() as f32 + 0.1 / path.len() as f32
}

/// Given to each file's first chunk.
pub fn path(files: &[StoredFile], query: &str) -> Table {
    let (mut table, query) = (Table::new(files), query.to_lowercase());
    for (at, file) in files.iter().enumerate() {
        if let Some(first) = table.of_mut(at).first_mut() {
            *first = path_score(&file.path, &query);
        }
    }
    table
}

/// From 0 to 1, for a definition that has all the words of the query in its name or in its container's.
pub fn name_score(name: &str, container: &str, query: &str) -> f32 {
    let (folded, wanted) = (words::folded(name), words::folded(query));
    let closeness = 0.1 * (wanted.len() as f32 / folded.len() as f32).min(1.0);
    let mut parts = words::identifiers(query).flat_map(words::parts).map(words::folded);
    match () {
        () if name == query => 1.0,
        () if folded == wanted || words::folded(container) + &folded == wanted => 0.9,
        () if folded.starts_with(&wanted) => 0.6 + closeness,
        () if folded.contains(&wanted) => 0.4 + closeness,
        () if parts.any(|part| folded.contains(&part)) => 0.2 + closeness,
        () => 0.0,
    }
}
