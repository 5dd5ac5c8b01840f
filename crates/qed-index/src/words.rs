//! Text as terms: identifiers are split, their parts stemmed, and the results hashed.

use std::ops::Range;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64;

use crate::kinds::is_among;

/// Longer ones are data.
const MAX_IDENTIFIER_BYTES: usize = 100;
const STOP_WORDS: &str = "a an and are as at be been by can do does for from has have how i if in into is it its of on \
                          or s that the their then there these this those to was we were what when where whether which \
                          who why will with would you";

pub type Term = i64;

/// The same word, where it is part of the name of a definition.
pub fn in_name(term: Term) -> Term {
    !term
}

/// The term of a definition's whole name.
pub fn whole_name(name: &str) -> Term {
    hash(&format!("={}", folded(name)))
}

/// The same for `parseRetry`, `parse_retry` and `PARSE-RETRY`.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `HTTPServer2_url` has `HTTP`, `Server`, `2` and `url`. In a script without spaces, each letter is a part.
pub fn parts(identifier: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for run in identifier.split('_').filter(|run| !run.is_empty()) {
        let (letters, mut start) = (Vec::from_iter(run.char_indices()), 0);
        for (index, pair) in letters.windows(2).enumerate() {
            let ((_, before), (at, letter)) = (pair[0], pair[1]);
            let opens_word = || letters.get(index + 2).is_some_and(|(_, next)| next.is_lowercase());
            if before.is_numeric() != letter.is_numeric()
                || is_unspaced(before)
                || is_unspaced(letter)
                || letter.is_uppercase() && (before.is_lowercase() || opens_word())
            {
                parts.push(&run[start..at]);
                start = at;
            }
        }
        parts.push(&run[start..]);
    }
    parts
}

fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
}

/// Remembers each identifier's terms, since code repeats itself and stemming is slow.
pub struct Lexicon {
    stemmer: Stemmer,
    known: HashMap<Box<str>, Range<usize>>,
    terms: Vec<Term>,
}

impl Default for Lexicon {
    fn default() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), known: HashMap::default(), terms: Vec::new() }
    }
}

impl Lexicon {
    const CAPACITY: usize = 100_000;

    /// Adds the terms of each part of each identifier, and of the whole if it has several.
    pub fn add_terms(&mut self, text: &str, terms: &mut Vec<Term>) {
        if self.known.len() > Self::CAPACITY {
            *self = Self::default();
        }
        for identifier in identifiers(text) {
            let range = self.known.get(identifier).cloned().unwrap_or_else(|| self.learn(identifier));
            terms.extend_from_slice(&self.terms[range]);
        }
    }

    /// Each once, and without the words that say nothing, unless there are no others.
    pub fn query_terms(&mut self, query: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        identifiers(query).filter(|word| !is_among(word, STOP_WORDS)).for_each(|word| self.add_terms(word, &mut terms));
        if terms.is_empty() {
            self.add_terms(query, &mut terms);
        }
        terms.sort_unstable();
        terms.dedup();
        terms
    }

    fn learn(&mut self, identifier: &str) -> Range<usize> {
        let start = self.terms.len();
        let parts =
            if identifier.len() > MAX_IDENTIFIER_BYTES && identifier.is_ascii() { vec![] } else { parts(identifier) };
        let whole = (parts.len() > 1).then_some(identifier);
        self.terms.extend(parts.into_iter().chain(whole).map(|word| hash(&self.stemmer.stem(&folded(word)))));
        self.known.insert(identifier.into(), start..self.terms.len());
        start..self.terms.len()
    }
}

fn hash(word: &str) -> Term {
    xxh3_64(word.as_bytes()) as Term
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_split_in_every_style() {
        assert_eq!(parts("__HTTPServer2_url"), ["HTTP", "Server", "2", "url"]);
        assert_eq!(parts("größeÄndern重试x"), ["größe", "Ändern", "重", "试", "x"]);
    }

    #[test]
    fn forms_of_a_word_and_spellings_of_a_name_are_one_term() {
        let terms = |text| Lexicon::default().query_terms(text);
        assert_eq!(terms("the Retries"), terms("retrying"));
        assert_eq!(terms("parseRetry"), terms("PARSE_RETRY"));
        assert_eq!(terms("if").len(), 1);
    }
}
