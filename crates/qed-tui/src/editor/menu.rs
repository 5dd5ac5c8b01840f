//! The list of ways to go on: commands, their arguments, files or earlier prompts.

use std::sync::Arc;

use qed_draw::style::{DIM, MUTED, PLAIN};
use qed_draw::{Align, Line};
use qed_term::Input;
use serde::Deserialize;
use serde_json::Value;

use super::files::Finder;
use super::text::PLACE;
use crate::desk::Desk;
use crate::dialogs::Listed;
use crate::widgets::{List, rank};

/// A longer word is not completed, and an earlier prompt is searched and shown only so far.
const REACH: usize = 2000;
const MAX_COMMAND_COLUMN: usize = 36;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    /// The word after `/model`.
    Model,
    /// The word after `/thinking`.
    Level,
    /// Any file below the working directory, after an `@`.
    Mention,
    Path,
    History,
}

pub struct Menu {
    pub kind: Kind,
    /// Where what it would replace starts.
    pub start: usize,
    pub query: String,
    pub items: Vec<Arc<str>>,
    /// Whether better items are on their way.
    pub is_pending: bool,
    /// The query for all that an argument can be.
    pub asked: Option<u64>,
    arguments: Vec<String>,
    list: List,
    finder: Option<Finder>,
    /// Earlier prompts, the latest first, each with its start in lower case.
    past: Vec<(Arc<str>, String)>,
}

impl Kind {
    /// Where its query starts and what it is, if the text before the cursor ends in one.
    pub fn query(self, before: &str) -> Option<(usize, String)> {
        let start = word_start(before).filter(|_| self != Self::History).unwrap_or(0);
        let word = Some(&before[start..]).filter(|word| word.len() <= REACH)?;
        let follows = |command| before[..start].trim_end_matches(' ').eq_ignore_ascii_case(command);
        let query = match self {
            Self::Model => follows("/model").then(|| word.to_owned())?,
            Self::Level => follows("/thinking").then(|| word.to_owned())?,
            Self::Command => word.strip_prefix('/').filter(|name| start == 0 && !name.contains('/'))?.to_owned(),
            Self::Mention => unescaped(word.strip_prefix('@')?),
            Self::Path => unescaped(word),
            Self::History => word.to_lowercase(),
        };
        Some((start, query))
    }
}

impl Menu {
    pub fn new(kind: Kind, past: &[Arc<str>], desk: &Desk) -> Self {
        let finder = || Finder::start(desk.loaded.cwd.clone(), kind == Kind::Mention, desk.waker.clone());
        Self {
            kind,
            start: 0,
            query: String::new(),
            items: Vec::new(),
            is_pending: false,
            asked: None,
            arguments: Vec::new(),
            list: List::default(),
            finder: matches!(kind, Kind::Mention | Kind::Path).then(finder),
            past: past.iter().rev().map(|entry| (entry.clone(), head(entry).to_lowercase())).collect(),
        }
    }

    /// `None` if the text no longer ends in a query for it.
    pub fn following(mut self, before: &str, desk: &Desk) -> Option<Self> {
        (self.start, self.query) = self.kind.query(before)?;
        self.list = List::default();
        self.is_pending = self.finder.as_ref().inspect(|finder| finder.ask(&self.query)).is_some();
        if self.kind == Kind::History {
            let found =
                self.past.iter().filter(|(_, head)| self.query.split_whitespace().all(|word| head.contains(word)));
            self.items = found.map(|(entry, _)| entry.clone()).collect();
        }
        self.update(desk);
        Some(self)
    }

    /// Returns the query's id, if the host has yet to be asked what an argument can be.
    pub fn ask(&mut self, desk: &mut Desk) -> Option<u64> {
        self.asked = Some(match self.kind {
            Kind::Model if self.asked.is_none() => desk.query("model", &[], &["--known"]),
            Kind::Level if self.asked.is_none() => desk.query("thinking", &[], &[]),
            _ => return None,
        });
        self.asked
    }

    pub fn answered(&mut self, data: &Value) {
        let models = Vec::<Listed>::deserialize(&data["models"]).map(|all| all.iter().map(Listed::reference).collect());
        self.arguments = models.or_else(|_| Vec::deserialize(&data["levels"])).unwrap_or_default();
    }

    /// Takes in the files that were found, or what the host has named, since it last looked.
    pub fn update(&mut self, desk: &Desk) {
        if self.kind == Kind::Command {
            let names: Vec<_> = desk.loaded.commands.iter().map(|command| command.name.as_str()).collect();
            self.items = rank(&self.query, &names).into_iter().map(|index| names[index].into()).collect();
        }
        if !self.arguments.is_empty() {
            let ranked = rank(&self.query, &self.arguments).into_iter();
            self.items = ranked.map(|index| self.arguments[index].as_str().into()).collect();
        }
        if let Some(found) = self.finder.as_ref().and_then(Finder::latest) {
            self.is_pending = found.query != self.query || !found.is_settled;
            self.items = found.paths.into_iter().map(Arc::from).collect();
        }
    }

    pub fn selected(&self) -> Option<Arc<str>> {
        self.items.get(self.list.selected).or(self.items.last()).cloned()
    }

    pub fn select_next(&mut self) {
        self.list.selected = (self.list.selected + 1) % self.items.len().max(1);
    }

    /// Returns whether the input was one that moves the selection.
    pub fn input(&mut self, input: &Input, desk: &Desk) -> bool {
        !self.items.is_empty() && self.list.input(input, self.items.len(), &desk.keys)
    }

    /// The longest text that every item starts with.
    pub fn common_start(&self) -> &str {
        self.items.iter().fold(self.items.first().map_or("", |first| first), |common, item| {
            let length = common.bytes().zip(item.bytes()).take_while(|(one, other)| one == other).count();
            &common[..common.floor_char_boundary(length)]
        })
    }

    /// Says where the selection is, if not all is in sight.
    pub fn position(&self, rows: usize) -> Option<String> {
        (self.items.len() > rows).then(|| format!("{}/{}", self.list.selected + 1, self.items.len()))
    }

    pub fn rows(&mut self, size: (usize, usize), desk: &Desk) -> Vec<Line> {
        let (kind, items) = (self.kind, &self.items);
        self.list.rows(items.len(), size, |index, width| match kind {
            Kind::Command => command_row(&items[index], width, desk),
            Kind::History => Line::new(&head(&items[index]).replace('\n', " ↵ "), PLAIN).cut(width),
            Kind::Mention | Kind::Path | Kind::Model | Kind::Level => {
                let path = &items[index];
                let (directory, name) = path.split_at(path.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1));
                Line::new(directory, MUTED).with(name, PLAIN).cut_start(width)
            }
        })
    }
}

fn command_row(name: &str, width: usize, desk: &Desk) -> Line {
    let Some(command) = desk.loaded.commands.iter().find(|command| command.name == name) else {
        return Line::default();
    };
    let (name, column) = (Line::new("/", PLAIN).with(name, PLAIN), (width * 2 / 5).min(MAX_COMMAND_COLUMN));
    let column = column.max(name.width());
    let usage = Line::new(&format!(" {}", command.usage), DIM).trimmed_end().cut(column - name.width());
    name.then(&usage).padded(column + 2, Align::Left).with(head(&command.summary), MUTED).cut(width)
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(REACH)]
}

/// After the last chip, or white space that has no backslash before it.
fn word_start(before: &str) -> Option<usize> {
    let ends_word = |&(at, letter): &(usize, char)| {
        PLACE.starts_with(letter) || (letter.is_whitespace() && !(letter == ' ' && before[..at].ends_with('\\')))
    };
    before.char_indices().rev().take(REACH).find(ends_word).map(|(at, letter)| at + letter.len_utf8())
}

fn unescaped(word: &str) -> String {
    let mut letters = word.chars();
    std::iter::from_fn(|| letters.next().and_then(|next| if next == '\\' { letters.next() } else { Some(next) }))
        .collect()
}

/// As one word, for a shell and for further completion alike.
pub fn escaped(path: &str) -> String {
    let mut word = String::new();
    for letter in path.chars() {
        match letter {
            // A backslash would only join the two lines.
            '\n' => word += "'\n'",
            _ if letter.is_ascii() && !letter.is_alphanumeric() && !"/._-~+@,:=%".contains(letter) => {
                word.extend(['\\', letter])
            }
            _ => word.push(letter),
        }
    }
    word
}
