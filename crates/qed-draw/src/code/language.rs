//! Reads one language from the table, whose head explains it.

use std::collections::HashMap;

use crate::Role;

/// As text, it needs no relocating, and is not touched until there is code to show.
pub(super) const TABLE: &str = include_str!("languages.txt");

#[derive(Default)]
pub(super) struct Language {
    /// Those with longer openers first.
    pub regions: Vec<Region>,
    pub words: HashMap<&'static str, Role>,
    /// What gives a whole line a role, at its start.
    pub starts: Vec<(&'static str, Role)>,
    pub sigils: &'static str,
    pub joiners: &'static str,
    /// What makes a key of the word or string before it.
    pub key_marks: &'static str,
    pub ignores_case: bool,
    pub has_capital_types: bool,
    pub has_characters: bool,
    pub has_commands: bool,
    pub has_heredocs: bool,
    pub has_tags: bool,
    pub is_prose: bool,
    pub is_spaced: bool,
}

/// A comment or a string.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub kind: Kind,
    pub open: &'static str,
    /// Empty if only the line's end closes it.
    pub close: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Comment,
    Nested,
    String,
    Text,
    Raw,
    Regex,
}

impl Language {
    /// Takes `rust`, `Rust,ignore`, `{.rs}`, `src/main.rs` or `Makefile`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let first_word = name.split([' ', ',', ':', '{', '}']).find(|word| !word.is_empty())?;
        let mut language = Self::default();
        let is_known = [first_word, &name].into_iter().any(|path| {
            let file = path.rsplit('/').next().unwrap_or(path);
            // A `Dockerfile.dev` is known by its start.
            file.rsplit('.')
                .take(1)
                .chain(file.split('.').find(|part| part.ends_with("file")))
                .any(|it| language.read(it))
        });
        language.regions.sort_by_key(|region| std::cmp::Reverse(region.open.len()));
        is_known.then_some(language)
    }

    fn read(&mut self, name: &str) -> bool {
        let mut entries = TABLE.split("\n[").skip(1).filter_map(|entry| entry.split_once("]\n"));
        let entry = entries.find(|(names, _)| names.split(' ').any(|known| known == name));
        entry.is_some_and(|(_, rules)| rules.lines().filter_map(|rule| rule.split_once(' ')).all(|it| self.add(it)))
    }

    /// Returns whether the rule has a meaning.
    fn add(&mut self, (rule, value): (&str, &'static str)) -> bool {
        let mut region = |kind| {
            let closer = |open| if kind == Kind::Comment { "" } else { open };
            let pairs = value.split(' ').map(|pair| pair.split_once('…').unwrap_or((pair, closer(pair))));
            self.regions.extend(pairs.map(|(open, close)| Region { kind, open, close }));
        };
        let with = |role| value.split(' ').map(move |word| (word, role));
        match rule {
            "like" => return self.read(value),
            "comment" => region(Kind::Comment),
            "nested" => region(Kind::Nested),
            "string" => region(Kind::String),
            "text" => region(Kind::Text),
            "raw" => region(Kind::Raw),
            "regex" => region(Kind::Regex),
            "keywords" => self.words.extend(with(Role::SyntaxKeyword)),
            "types" => self.words.extend(with(Role::SyntaxType)),
            "constants" => self.words.extend(with(Role::SyntaxNumber)),
            "headings" => self.starts.extend(with(Role::SyntaxKeyword)),
            "remarks" => self.starts.extend(with(Role::SyntaxComment)),
            "added" => self.starts.extend(with(Role::ToolDiffAdded)),
            "removed" => self.starts.extend(with(Role::ToolDiffRemoved)),
            "sigils" => self.sigils = value,
            "joiners" => self.joiners = value,
            "keys" => self.key_marks = value,
            "has" => return value.split(' ').all(|name| self.flag(name).map(|flag| *flag = true).is_some()),
            _ => return false,
        }
        true
    }

    fn flag(&mut self, name: &str) -> Option<&mut bool> {
        Some(match name {
            "any-case" => &mut self.ignores_case,
            "capitals" => &mut self.has_capital_types,
            "characters" => &mut self.has_characters,
            "commands" => &mut self.has_commands,
            "heredocs" => &mut self.has_heredocs,
            "tags" => &mut self.has_tags,
            "prose" => &mut self.is_prose,
            "spaces" => &mut self.is_spaced,
            _ => return None,
        })
    }
}
