//! Finds the words that differ between removed lines and those added in their place.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::parse::{Code, Sign};

/// Comparing two lines takes at worst the square of their words. A whole diff may spend this much.
const BUDGET: usize = 1 << 20;
/// What even the shortest comparison counts for.
const LEAST_COST: usize = 1 << 11;
const MAX_LINE_BYTES: usize = 1024;
/// Among how many added lines a removed one looks for its like.
const REACH: usize = 4;

/// Bytes of a line.
type Changes = Vec<Range<usize>>;

#[derive(Default)]
pub(super) struct Words {
    spent: usize,
}

impl Words {
    /// For each line, what to pick out: nothing if it is like no other.
    pub fn changed(&mut self, run: &[&Code]) -> Vec<Changes> {
        let mut changed = vec![Changes::new(); run.len()];
        let (removed, added): (Vec<_>, Vec<_>) = (0..run.len()).partition(|line| run[*line].sign == Sign::Removed);
        let mut next = 0;
        for old in removed {
            let candidates = added.iter().enumerate().skip(next).take(REACH);
            let compared =
                candidates.filter_map(|(at, new)| Some((at, self.compare(&run[old].text, &run[*new].text)?)));
            if let Some((at, (_, changes))) = compared.min_by_key(|(_, (percent, _))| *percent) {
                [changed[old], changed[added[at]]] = changes;
                next = at + 1;
            }
        }
        changed
    }

    /// How many percent of the two differ, and where, if they are mostly alike.
    fn compare(&mut self, old: &str, new: &str) -> Option<(usize, [Changes; 2])> {
        if self.spent > BUDGET || old.len().max(new.len()) > MAX_LINE_BYTES {
            return None;
        }
        let (texts, places) = ([old, new], [split(old), split(new)]);
        self.spent += (places[0].len() + places[1].len()).pow(2).max(LEAST_COST);
        let words = [0, 1].map(|side| places[side].iter().map(|word| &texts[side][word.clone()]).collect::<Vec<_>>());
        let (mut changes, mut bytes) = ([Changes::new(), Changes::new()], 0);
        let operations = capture_diff_slices(Algorithm::Myers, &words[0], &words[1]);
        for operation in operations.iter().filter(|operation| operation.tag() != DiffTag::Equal) {
            for (side, range) in [operation.old_range(), operation.new_range()].into_iter().enumerate() {
                for word in &places[side][range] {
                    bytes += texts[side][word.clone()].trim().len();
                    match changes[side].last_mut() {
                        Some(last) if texts[side][last.end..word.start].trim().is_empty() => last.end = word.end,
                        _ => changes[side].push(word.clone()),
                    }
                }
            }
        }
        let percent = 100 * bytes / (old.trim().len() + new.trim().len()).max(1);
        (percent <= 50).then_some((percent, changes))
    }
}

/// Runs of letters, runs of spaces, and each other grapheme.
fn split(text: &str) -> Changes {
    let (mut words, mut last_kind) = (Changes::new(), None);
    for (at, grapheme) in text.grapheme_indices(true) {
        // Scripts from CJK on put no spaces between words.
        let is_letter = grapheme.starts_with(|c: char| c == '_' || (c.is_alphanumeric() && c < '\u{2e80}'));
        let kind = (is_letter || grapheme == " ").then_some(is_letter);
        match words.last_mut() {
            Some(word) if kind.is_some() && kind == last_kind => word.end += grapheme.len(),
            _ => words.push(at..at + grapheme.len()),
        }
        last_kind = kind;
    }
    words
}
