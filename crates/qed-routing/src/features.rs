//! What a task's words say about it.

use serde::{Deserialize, Serialize};

/// A task says what it is at its start. The rest is often a pasted log.
const OPENING_BYTES: usize = 2000;
const BROAD_ITEMS: usize = 4;

/// A word that ends in `*` stands for all that start with it.
const ASKING: &str = "what why how where which who does is are explain describe summari*";
const BROAD: &str = "across everywhere throughout rewrite overhaul port migrate";
const RISKY: &str = "auth authent* authoriz* authoris* security password* credential* crypto* encrypt* payment* billing \
    permission* release production deadlock* race";
const KINDS: [(Kind, &str); 5] = [
    (Kind::Fix, "fix* bug* crash* fail* broken regress* repair* wrong* debug"),
    (Kind::Refactor, "refactor* rename* simplif* extract clean* restructur* deduplicate"),
    (Kind::Test, "test tests coverage"),
    (Kind::Docs, "doc docs document* docstring* readme changelog comment comments"),
    (Kind::Feature, "implement* support create build"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Question,
    Fix,
    Refactor,
    Test,
    Docs,
    #[default]
    Feature,
    /// Work in many places.
    Broad,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Features {
    pub kind: Kind,
    pub is_risky: bool,
    pub names_files: bool,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Question, Self::Fix, Self::Refactor, Self::Test, Self::Docs, Self::Feature, Self::Broad];
}

impl Features {
    pub fn of(task: &str) -> Self {
        let text = task[..task.floor_char_boundary(OPENING_BYTES)].to_lowercase();
        let (files, prose): (Vec<_>, Vec<_>) = text.split_whitespace().partition(|word| is_file(word));
        let words = prose.iter().flat_map(|word| word.split(|letter: char| !letter.is_alphanumeric()));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let has = |list| words.iter().any(|word| is_among(word, list));
        let items = text.lines().filter(|line| is_item(line)).count();
        let first_named = |word: &&str| KINDS.iter().find(|(_, list)| is_among(word, list)).map(|(kind, _)| *kind);
        let kind = match words.first() {
            Some(first) if is_among(first, ASKING) => Kind::Question,
            _ if has(BROAD) || items >= BROAD_ITEMS => Kind::Broad,
            _ => words.iter().find_map(first_named).unwrap_or_default(),
        };
        Self { kind, is_risky: has(RISKY), names_files: !files.is_empty() }
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|entry| entry.strip_suffix('*').map_or(entry == word, |stem| word.starts_with(stem)))
}

fn is_file(word: &str) -> bool {
    let word = word.trim_matches(|letter: char| !letter.is_alphanumeric());
    let is_extension = |text: &str| (1..=4).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_alphabetic());
    let name = word.split(':').next().unwrap_or(word);
    name.rsplit_once('.').is_some_and(|(stem, extension)| stem.len() > 1 && is_extension(extension))
}

fn is_item(line: &str) -> bool {
    let line = line.trim_start();
    let rest = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let marks = if rest.len() < line.len() { [". ", ") "] } else { ["- ", "* "] };
    marks.iter().any(|mark| rest.starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_telling_word_names_the_kind() {
        for (task, kind, is_risky, names_files) in [
            ("Why does the build fail?", Kind::Question, false, false),
            ("FIX the test in `src/page.rs:12`.", Kind::Fix, false, true),
            ("Add tests for the bug, e.g. an empty page", Kind::Test, false, false),
            ("Rename Foo in tests/fix.py", Kind::Refactor, false, true),
            ("Add password reset", Kind::Feature, true, false),
            ("Credit the author of version 1.2", Kind::Feature, false, false),
            ("Rename the logger across all crates", Kind::Broad, false, false),
            ("Do these:\r\n1. a\r\n2) b\r\n- c\r\n* d", Kind::Broad, false, false),
            (&"分".repeat(5000), Kind::Feature, false, false),
            ("", Kind::Feature, false, false),
        ] {
            assert_eq!(Features::of(task), Features { kind, is_risky, names_files }, "{task}");
        }
    }
}
