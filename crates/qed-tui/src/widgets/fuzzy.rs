//! Finds items by a few of their letters.

use std::cmp::Reverse;

/// After so many places for a word to start, only those at the edge of a word are tried.
const STARTS: usize = 8;
const WORD_START: i32 = 8;
const ADJACENT: i32 = 10;
const WORD_END: i32 = 3;
const GAP: i32 = 3;
const LONGEST_GAP: i32 = 8;
/// For a match within the last part of a path or of `provider/model`, and as much again at the start of that part.
const IN_NAME: i32 = 6;

/// The indices of the texts that match, the best first. An empty query keeps them all, in order.
///
/// A text matches if it has the letters of each of the query's words in order, in whatever case.
pub fn rank(query: &str, texts: &[impl AsRef<str>]) -> Vec<usize> {
    let words: Vec<Vec<char>> = query.split_whitespace().map(|word| word.chars().map(folded).collect()).collect();
    if words.is_empty() {
        return (0..texts.len()).collect();
    }
    let scored = texts.iter().map(AsRef::as_ref).enumerate().filter_map(|(index, text)| {
        let total: i32 = words.iter().map(|word| best_score(word, text)).sum::<Option<_>>()?;
        Some((Reverse(total), text.len(), index))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_unstable();
    scored.into_iter().map(|(.., index)| index).collect()
}

fn folded(letter: char) -> char {
    if letter.is_ascii() { letter.to_ascii_lowercase() } else { letter.to_lowercase().next().unwrap_or(letter) }
}

fn best_score(word: &[char], text: &str) -> Option<i32> {
    let starts = text.char_indices().filter(|(_, letter)| folded(*letter) == word[0]).map(|(start, _)| start);
    // Once the letters run out from one start, they do from every later one.
    let likely = starts.enumerate().filter(|(nth, start)| *nth < STARTS || is_word_edge(text, *start));
    likely.take(4 * STARTS).map_while(|(_, start)| score(word, text, start)).max()
}

/// Takes each letter at its first place from `start` on.
fn score(word: &[char], text: &str, start: usize) -> Option<i32> {
    let (mut total, mut end) = (0, start);
    for wanted in word {
        let (gap, letter) = text[end..].char_indices().find(|(_, letter)| folded(*letter) == *wanted)?;
        total += match gap {
            0 if end > start => ADJACENT,
            0 => WORD_START * i32::from(is_word_edge(text, start)),
            _ => WORD_START * i32::from(is_word_edge(text, end + gap)) - (GAP + gap as i32 / 4).min(LONGEST_GAP),
        };
        end += gap + letter.len_utf8();
    }
    let is_in_name = !text[start..].trim_end_matches('/').contains('/');
    let opens_name = is_in_name && (start == 0 || text[..start].ends_with('/'));
    Some(
        total
            + WORD_END * i32::from(is_word_edge(text, end))
            + IN_NAME * (i32::from(is_in_name) + i32::from(opens_name)),
    )
}

fn is_word_edge(text: &str, at: usize) -> bool {
    let (Some(before), Some(after)) = (text[..at].chars().next_back(), text[at..].chars().next()) else { return true };
    !before.is_alphanumeric()
        || !after.is_alphanumeric()
        || before.is_numeric() != after.is_numeric()
        || (before.is_lowercase() && after.is_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_comes_first() {
        for (query, texts) in [
            ("model", ["model", "models", "scoped-models"]),
            ("se", ["set", "session", "resume"]),
            ("main", ["src/main.rs", "domain.rs", "my/admin/notes.md"]),
            ("edmod", ["src/editor/mod.rs", "src/shared/tools/mod.rs", "embedded_random_old"]),
            ("fb", ["FooBar.java", "fabric.js", "offbeat.md"]),
            ("4 sonnet", ["anthropic/claude-sonnet-4", "anthropic/claude-sonnet-4-5", "some/one-net-v14"]),
            ("ÉTÉ", ["été.md", "un-été.md", "répétées.md"]),
        ] {
            let reversed: Vec<_> = texts.into_iter().rev().chain(["zzz"]).collect();
            assert_eq!(rank(query, &reversed), [2, 1, 0], "{query}");
        }
        assert_eq!(rank(" ", &["bb", "a"]), [0, 1]);
    }
}
