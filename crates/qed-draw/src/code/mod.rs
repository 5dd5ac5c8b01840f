//! Source code in the colours of its syntax.
//!
//! One lexer serves every language, each of which is a few lines of `languages.txt`. It never goes back, so its time
//! is linear in any text.

mod language;
mod lexer;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::language::Language;
use self::lexer::{Lexer, State};
use crate::{Line, Role, harmless};

/// `language` is a name, as after a fence, or a path.
pub fn lines(text: &str, language: &str) -> Vec<Line> {
    let mut highlighter = Highlighter::new(language);
    text.lines().map(|line| highlighter.line(line)).collect()
}

/// Takes one line after another, and remembers what each leaves open.
#[derive(Clone, Default)]
pub(crate) struct Highlighter {
    language: Option<Arc<Language>>,
    state: State,
}

impl Highlighter {
    pub fn new(language: &str) -> Self {
        Self { language: Language::named(language).map(Arc::new), state: State::default() }
    }

    /// For when lines have been left out.
    pub fn restart(&mut self) {
        self.state = State::default();
    }

    pub fn line(&mut self, text: &str) -> Line {
        match &self.language {
            Some(language) => Lexer::new(language, &mut self.state, &harmless(text)).run(),
            None => Line::new(text, Role::MdCodeBlock.text()),
        }
    }
}
