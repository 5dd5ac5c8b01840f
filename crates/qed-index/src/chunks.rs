//! Cuts a file into chunks: at definitions, else at headings or top-level keys, else at blank lines, else anywhere.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::kinds::Class;
use crate::symbols::Symbol;

/// In bytes without indentation. A chunk ends at the first place for which it is large enough.
const BEFORE_A_DEFINITION: usize = 300;
const AT_A_BLANK_LINE: usize = 750;
const ANYWHERE: usize = 1_000;

/// An endpoint would refuse a very long line.
const MAX_PASSAGE_BYTES: usize = 2_000;

pub struct Chunk {
    /// From 0.
    pub lines: Range<usize>,
    /// What a model embeds.
    pub passage: String,
}

impl Chunk {
    /// Stays the same when the rest of the file changes.
    pub fn key(&self) -> u64 {
        xxh3_64(self.passage.as_bytes())
    }
}

/// They cover every line, in order.
pub fn chunks(path: &str, lines: &[&str], symbols: &[Symbol]) -> Vec<Chunk> {
    let mut opens = headings(path, lines);
    for symbol in symbols.iter().filter(|symbol| symbol.last_line > symbol.first_line) {
        let above = &lines[..symbol.first_line.min(lines.len())];
        let is_preamble = |line: &&&str| line.trim_start().starts_with(['/', '*', '#', '@', '[']);
        if let Some(opens) = opens.get_mut(above.len() - above.iter().rev().take(100).take_while(is_preamble).count()) {
            *opens = true;
        }
    }
    let (mut chunks, mut start, mut size) = (Vec::new(), 0, 0);
    for (at, line) in lines.iter().enumerate() {
        size += line.trim().len() + 1;
        let enough = match opens.get(at + 1) {
            None => 0,
            Some(true) => BEFORE_A_DEFINITION,
            Some(false) if line.trim().is_empty() => AT_A_BLANK_LINE,
            Some(false) => ANYWHERE,
        };
        if size >= enough {
            chunks.push(Chunk { passage: passage(path, lines, start..at + 1, symbols), lines: start..at + 1 });
            (start, size) = (at + 1, 0);
        }
    }
    chunks
}

fn headings(path: &str, lines: &[&str]) -> Vec<bool> {
    let is_heading: fn(&str) -> bool = match Class::of(path) {
        Class::Documentation => |line| line.starts_with(['#', '=']),
        Class::Configuration => |line| line.starts_with('[') || line.starts_with(char::is_alphabetic),
        _ => |_| false,
    };
    lines.iter().map(|line| is_heading(line)).collect()
}

/// The path, the definition that the chunk continues, and its text. Indentation would only use up tokens.
fn passage(path: &str, lines: &[&str], range: Range<usize>, symbols: &[Symbol]) -> String {
    let before = &symbols[..symbols.partition_point(|symbol| symbol.first_line < range.start)];
    let continued = before.iter().rev().take(100).find(|symbol| symbol.last_line >= range.start);
    let mut passage = path.to_owned();
    let words = lines[range].iter().flat_map(|line| line.split_ascii_whitespace());
    passage.extend(continued.map(|symbol| &*symbol.name).into_iter().chain(words).flat_map(|word| [" ", word]));
    passage.truncate(passage.floor_char_boundary(MAX_PASSAGE_BYTES));
    passage
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::Grammars;

    #[test]
    fn chunks_cover_any_text_once_and_in_order() {
        let pieces = ["fn f() {", "}", "\n", "\n", "\r\n", "/// é\n", "struct S", "\"", "# h\n", &"word ".repeat(40)];
        let (mut random, mut grammars) = (fastrand::Rng::with_seed(7), Grammars::default());
        for path in ["a.rs", "a.py", "a.cpp", "a.ts", "a.md", "a.toml"].repeat(10) {
            let text: String = (0..random.usize(..200)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let lines: Vec<_> = text.lines().collect();
            let chunks = chunks(path, &lines, &grammars.symbols(path, &text));
            assert!(chunks.into_iter().flat_map(|chunk| chunk.lines).eq(0..lines.len()), "{path}: {text:?}");
        }
    }

    #[test]
    fn a_definition_keeps_its_comment() {
        let text =
            format!("fn a() {{\n{}}}\n/// B.\n#[inline]\nfn b() {{\n}}\n", "    step_of_the_work();\n".repeat(20));
        let chunks = chunks("a.rs", &Vec::from_iter(text.lines()), &Grammars::default().symbols("a.rs", &text));
        assert_eq!(chunks[1].passage, "a.rs /// B. #[inline] fn b() { }");
    }
}
