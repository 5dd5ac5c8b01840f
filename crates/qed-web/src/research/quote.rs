//! Finds a quote in a page. Only white space, Markdown's marks and the shape of quotes and dashes may differ.

use std::ops::Range;

use crate::passages::is_in_word;

/// A shorter one is in almost any page.
pub const MIN_BYTES: usize = 12;
pub const MAX_BYTES: usize = 2000;

/// A text without what may differ.
pub struct Plain {
    text: String,
    /// For each byte, where its character starts in the original.
    origins: Vec<u32>,
}

impl Plain {
    pub fn new(original: &str) -> Self {
        let mut plain = Self { text: String::new(), origins: Vec::new() };
        let mut skipped_to = 0;
        for (at, char) in original.char_indices() {
            let char = match char {
                _ if at < skipped_to => continue,
                ']' if let Some(length) = link_target(&original[at..]) => {
                    skipped_to = at + length;
                    continue;
                }
                '`' | '[' | ']' | '\u{AD}' => continue,
                '‘' | '’' => '\'',
                '“' | '”' => '"',
                '‐' | '‑' | '–' | '—' | '−' => '-',
                _ if !char.is_whitespace() => char,
                _ if plain.text.ends_with(' ') => continue,
                _ => ' ',
            };
            plain.text.push(char);
            plain.origins.resize(plain.text.len(), at as u32);
        }
        plain
    }

    /// The bytes of `original` that `quote` stands for. It starts and ends where words and numbers do.
    pub fn find(&self, original: &str, quote: &str) -> Option<Range<usize>> {
        let quote = Self::new(quote).text;
        let quote = Some(quote.trim()).filter(|quote| quote.len() >= MIN_BYTES)?;
        let (first, last) = (quote.chars().next()?, quote.chars().next_back()?);
        // As the page has them, where a dash is not a hyphen.
        let as_written = |(at, _)| original[self.origins[at] as usize..].chars().next().unwrap_or_default();
        let (start, _) = self.text.match_indices(quote).find(|(start, _)| {
            let end = start + quote.len();
            let before = self.text[..*start].char_indices().rev().map(as_written);
            let after = self.text[end..].char_indices().map(|(at, char)| (end + at, char)).map(as_written);
            let is_signed = first.is_ascii_digit() && matches!(before.clone().next(), Some('-' | '−' | '.'));
            !is_signed && !continues(first, before) && !continues(last, after)
        })?;
        let end = original.ceil_char_boundary(self.origins[start + quote.len() - 1] as usize + 1);
        Some(self.origins[start] as usize..end)
    }
}

/// The length of the `](URL)` that `text` starts with.
fn link_target(text: &str) -> Option<usize> {
    let is_link = text.starts_with("](http") || text.starts_with("](mailto:");
    let end = text.bytes().take(if is_link { 1000 } else { 0 }).position(|byte| matches!(byte, b')' | b' ' | b'\n'))?;
    text[end..].starts_with(')').then_some(end + 1)
}

/// Whether the word or number that has `edge` at one end goes on `beyond` it.
fn continues(edge: char, mut beyond: impl Iterator<Item = char>) -> bool {
    match (beyond.next(), beyond.next()) {
        (Some('\'' | '’' | '-' | '‐' | '‑' | '^' | '_'), Some(next)) => is_in_word(edge) && is_in_word(next),
        (Some('.' | ',' | '–'), Some(next)) => edge.is_ascii_digit() && next.is_ascii_digit(),
        (next, _) => is_in_word(edge) && next.is_some_and(is_in_word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(page: &'a str, quote: &str) -> Option<&'a str> {
        Plain::new(page).find(page, quote).map(|range| &page[range])
    }

    #[test]
    fn form_may_differ_and_nothing_else() {
        let page = "It’s unsafe to call [`free`](https://a.test/f) twice.\n  The limit is 1.25 MB — “for now”. 既定値は三十秒です";
        for (quote, wanted) in [
            ("It's unsafe to call free twice.", Some("It’s unsafe to call [`free`](https://a.test/f) twice.")),
            ("twice. The limit", Some("twice.\n  The limit")),
            ("1.25 MB - \"for now\"", Some("1.25 MB — “for now”")),
            ("値は三十秒", Some("値は三十秒")),
            ("safe to call free twice", None),
            ("The limit is 1", None),
            ("25 MB - \"for now\"", None),
            ("The limit is 125 MB", None),
            ("It's unsafe to ... twice", None),
            ("The limit", None),
        ] {
            assert_eq!(found(page, quote), wanted, "{quote}");
        }
    }

    #[test]
    fn a_quote_cannot_cut_a_word_or_number_to_change_its_sense() {
        for (page, quote) in [
            ("In this mode you can’t write", "In this mode you can"),
            ("It makes non-blocking calls only", "blocking calls only"),
            ("It works at −40 degrees or more", "40 degrees or more"),
            ("It takes .5 seconds at most", "5 seconds at most"),
            ("The limit is 10^9 rows", "The limit is 10"),
            ("It usually takes 5–90 days", "It usually takes 5"),
        ] {
            assert_eq!(found(page, quote), None, "{page}");
        }
        for page in ["So—it is quite safe—they say", "'it is quite safe'", "- it is quite safe"] {
            assert_eq!(found(page, "it is quite safe"), Some("it is quite safe"), "{page}");
        }
    }

    #[test]
    fn what_is_found_reads_as_the_quote() {
        let mut random = fastrand::Rng::with_seed(12);
        let pieces = ["word", "é", "語", "’", "`", "[a](https://b)", "]", "\n", "1.5"];
        for _ in 0..2000 {
            let words: Vec<_> = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let start = random.usize(..15);
            let (page, quote) = (words.join(" "), format!("first {} second", words[start..start + 10].join(" ")));
            let page = format!("{page} {quote} {page}");
            let text = found(&page, &quote).unwrap_or_else(|| panic!("{quote:?}"));
            assert_eq!(Plain::new(text).text, Plain::new(&quote).text);
        }
    }
}
