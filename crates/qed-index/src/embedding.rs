//! Gives each chunk a vector. This is slow, so it runs without the index's lock, and searches go on meanwhile.

use foldhash::HashSet;

use crate::chunks::chunks;
use crate::kinds::Class;
use crate::store::StoredFile;
use crate::symbols::Grammars;
use crate::vectors::Vector;
use crate::{Error, Index, Progress, Result, Watch, report};

const PASSAGES_PER_CALL: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Query,
    Passage,
}

pub trait Embedder: Sync {
    /// Changes whenever the vectors would.
    fn id(&self) -> &str;

    /// A vector for each text, or the reason why not.
    fn embed(&self, purpose: Purpose, texts: &[String]) -> Result<Vec<Vec<f32>>, String>;
}

pub(crate) fn embed(embedder: &dyn Embedder, purpose: Purpose, texts: &[String]) -> Result<Vec<Vector>> {
    let numbers = embedder.embed(purpose, texts).map_err(Error::Embedding)?;
    let is_even = numbers.len() == texts.len() && numbers.iter().all(|it| it.len() == numbers[0].len());
    let vectors = numbers.iter().map(|numbers| Vector::new(numbers)).collect::<Option<_>>().filter(|_| is_even);
    vectors.ok_or_else(|| Error::Embedding("the embedding model did not give one usable vector for each text".into()))
}

impl Index {
    /// Embeds the chunks that have no vector, source code first, and returns their number.
    pub fn embed(&self, embedder: &dyn Embedder, watch: Watch) -> Result<usize> {
        let scan = self.careful_scan()?;
        let mut files = self.with_database(watch, |database| self.catch_up(database, &scan, watch))?.files;
        files.sort_by_cached_key(|file| Class::of(&file.path));
        let vectors = self.vectors(embedder.id());
        // Only this shows that an endpoint has changed the size of its vectors.
        let probe = embed(embedder, Purpose::Query, &["probe".into()])?.remove(0);
        let (known, damaged) =
            if vectors.similarities(&probe).is_empty() { Default::default() } else { vectors.keys() };
        let keys = files.iter().flat_map(|file| &file.chunks).map(|chunk| chunk.key);
        if damaged > 0 || known.len() > 1_000 + 2 * keys.clone().count() {
            self.trim(&vectors, true)?;
        }
        let mut missing: HashSet<_> = keys.filter(|key| !known.contains(key)).collect();
        let (total, mut done) = (missing.len(), 0);
        self.embed_missing(embedder, &files, &mut missing, |vectors| {
            done += vectors.len();
            report(watch, Progress::Embedding { done, total })
        })?;
        // What is left is no longer in its file, if only because a secret in it has become known.
        let outdated = files.iter().filter(|file| file.chunks.iter().any(|chunk| missing.contains(&chunk.key)));
        self.with_database(watch, |database| outdated.clone().try_for_each(|file| file.doubt(database)))?;
        Ok(done)
    }

    /// Passages are read from the files as they are now, so one that has changed meanwhile is left for the next time.
    pub(crate) fn embed_missing(
        &self,
        embedder: &dyn Embedder,
        files: &[StoredFile],
        missing: &mut HashSet<u64>,
        mut on_batch: impl FnMut(&[(u64, Vector)]) -> Result<()>,
    ) -> Result<()> {
        let mut grammars = Grammars::default();
        let mut passages = files.iter().flat_map(|file| {
            let is_wanted = file.chunks.iter().any(|chunk| missing.contains(&chunk.key)) && self.shows(&file.path);
            let Some(text) = is_wanted.then(|| self.read(&file.path).ok()).flatten() else { return Vec::new() };
            let mut chunks = chunks(&file.path, &Vec::from_iter(text.lines()), &grammars.symbols(&file.path, &text));
            chunks.retain(|chunk| missing.remove(&chunk.key()));
            chunks
        });
        loop {
            let batch = passages.by_ref().take(PASSAGES_PER_CALL);
            let (keys, texts): (Vec<_>, Vec<_>) = batch.map(|chunk| (chunk.key(), chunk.passage)).unzip();
            if keys.is_empty() {
                return Ok(());
            }
            let vectors: Vec<_> = keys.into_iter().zip(embed(embedder, Purpose::Passage, &texts)?).collect();
            self.vectors(embedder.id()).append(&vectors)?;
            on_batch(&vectors)?;
        }
    }
}
