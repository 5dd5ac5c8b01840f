//! The parts of a text that best match some words, in any script.

use std::ops::Range;

const MIN_BYTES: usize = 200;
const USUAL_BYTES: usize = 1000;
const MAX_BYTES: usize = 2400;
const MAX_TERMS: usize = 32;

/// The best first, by BM25 without regard to length.
pub fn best(text: &str, query: &str, count: usize) -> Vec<Range<usize>> {
    let passages = split(text);
    let lowered: Vec<_> = passages.iter().map(|range| text[range.clone()].to_lowercase()).collect();
    let mut scores = vec![0.0; passages.len()];
    for term in terms(query) {
        let starts_word =
            |passage: &str, at: usize| term.starts_with(is_unspaced) || !passage[..at].ends_with(is_in_word);
        let count = |passage: &String| passage.match_indices(&term).filter(|(at, _)| starts_word(passage, *at)).count();
        let counts: Vec<_> = lowered.iter().map(|passage| count(passage) as f64).collect();
        let holders = counts.iter().filter(|count| **count > 0.0).count() as f64;
        let rarity = (1.0 + (counts.len() as f64 - holders + 0.5) / (holders + 0.5)).ln();
        scores.iter_mut().zip(counts).for_each(|(score, count)| *score += rarity * count / (count + 1.2));
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(passages).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    ranked.into_iter().take(count).map(|(_, range)| range).collect()
}

/// Of a script that puts no spaces between words: Thai, Lao, Myanmar, Khmer, Chinese and Japanese.
pub fn is_unspaced(char: char) -> bool {
    matches!(char, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{2E80}'..='\u{9FFF}')
}

pub fn is_in_word(char: char) -> bool {
    char.is_alphanumeric() && !is_unspaced(char)
}

/// Words, and pairs of characters where there are no words.
fn terms(query: &str) -> Vec<String> {
    let query = query.to_lowercase();
    let mut terms: Vec<_> = query.split(|char| !is_in_word(char)).map(str::to_owned).collect();
    for run in query.split(|char: char| !is_unspaced(char) || !char.is_alphanumeric()) {
        let chars: Vec<_> = run.chars().collect();
        terms.extend(chars.windows(chars.len().clamp(1, 2)).map(String::from_iter));
    }
    terms.retain(|term| !term.is_empty());
    terms.truncate(MAX_TERMS);
    terms
}

/// Breaks at headings and pages, else between paragraphs, else between lines, else anywhere.
fn split(text: &str) -> Vec<Range<usize>> {
    let (mut passages, mut start, mut end, mut follows_blank) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        let length = end - start;
        let is_heading = follows_blank && line.starts_with('#');
        if length > 0 && (line.starts_with("[Page ") || length + line.len() > MAX_BYTES)
            || length >= MIN_BYTES && is_heading
            || length >= USUAL_BYTES && follows_blank
        {
            passages.push(std::mem::replace(&mut start, end)..end);
        }
        (end, follows_blank) = (end + line.len(), line == "\n");
        while end - start > MAX_BYTES {
            let cut = text.floor_char_boundary(start + MAX_BYTES);
            passages.push(std::mem::replace(&mut start, cut)..cut);
        }
    }
    passages.push(start..end);
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_words_win_in_any_script() {
        let parts = ["the cat", "the Über ТАЙМАУТ", "the 接続のタイムアウトを設定", "the concatenation"];
        let text = parts.map(|part| format!("# {part}\n{}\n\n", "the filler ".repeat(30))).concat();
        for (query, wanted) in [("the cat", 0), ("таймаут", 1), ("über", 1), ("タイムアウト設定", 2)] {
            assert!(text[best(&text, query, 1)[0].clone()].contains(parts[wanted]), "{query}");
        }
        assert_eq!((best(&text, "cat", 4).len(), best(&text, "dog", 4).len()), (1, 0));
    }
}
