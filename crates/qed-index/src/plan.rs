//! Which searches a query gets, and how much each of them counts.

use serde::{Deserialize, Serialize};

use crate::kinds::{Class, is_among};
use crate::words::{identifiers, parts};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Lexical,
    #[serde(alias = "symbols")]
    Symbol,
    Semantic,
    #[default]
    Hybrid,
    Path,
}

/// The weights apply to scores that are scaled so that the best is 1.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// `identifier`, `path` or `concept`.
    pub shape: &'static str,
    pub lexical: f32,
    pub symbol: f32,
    pub semantic: f32,
    pub path: f32,
    /// The class of file that the query asks for in so many words.
    pub favours: Option<Class>,
}

impl Plan {
    pub fn new(query: &str, mode: Mode) -> Self {
        let is_one_word = query.split_whitespace().count() == 1;
        let is_compound = identifiers(query).flat_map(parts).count() > 1;
        let (shape, weights) = match () {
            () if is_one_word && query.contains(['/', '.']) => ("path", [1.0, 1.0, 0.0, 2.0]),
            () if is_one_word && is_compound => ("identifier", [1.0, 1.5, 0.3, 0.0]),
            () if is_one_word => ("identifier", [1.0, 1.0, 1.0, 0.0]),
            () => ("concept", [1.0, 0.3, 1.0, 0.0]),
        };
        let only = |wanted| f32::from(mode == wanted);
        let singles = [Mode::Lexical, Mode::Symbol, Mode::Semantic, Mode::Path];
        let [lexical, symbol, semantic, path] = if mode == Mode::Hybrid { weights } else { singles.map(only) };
        let cues = [
            (Class::Test, "test tests"),
            (Class::Documentation, "docs documentation readme guide manual"),
            (Class::Configuration, "config configuration settings"),
        ];
        let cue = cues.into_iter().find(|(_, words)| identifiers(query).any(|word| is_among(word, words)));
        Self { shape, lexical, symbol, semantic, path, favours: cue.map(|(class, _)| class) }
    }

    /// At most 1. Other things being equal, a question about code is after the code itself.
    pub(crate) fn weight_of(&self, class: Class) -> f32 {
        match class {
            _ if class == Class::Source || self.favours == Some(class) => 1.0,
            Class::Generated | Class::Vendored => 0.7,
            _ => 0.9,
        }
    }
}
