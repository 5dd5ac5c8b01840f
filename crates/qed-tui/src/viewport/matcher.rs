//! Finds a query in a block's source and in its rows alike, whatever the letter case, emphasis and line breaks.

use std::ops::Range;

use qed_draw::Line;

use super::text::{self, Point};
use crate::transcript::{Layout, Place};

/// Markup that is not drawn.
const EMPHASIS: [char; 2] = ['*', '`'];

#[derive(Default, PartialEq)]
pub struct Matcher {
    query: String,
}

impl Matcher {
    pub fn new(query: &str) -> Self {
        Self { query: query.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ") }
    }

    pub fn is_empty(&self) -> bool {
        self.query.is_empty()
    }

    pub fn count(&self, source: &str) -> usize {
        let source = source.to_lowercase();
        // Most blocks end here, at the speed of a plain search.
        if !self.query.split(' ').all(|word| source.contains(word)) {
            return 0;
        }
        let mut plain = String::new();
        source.chars().for_each(|letter| self.push(letter, &mut plain));
        plain.matches(&self.query).count()
    }

    pub fn find(&self, places: &[Place], rows: &[Line], layout: &Layout) -> Vec<Range<Point>> {
        // `cells` has an entry for each byte of `plain`.
        let (mut plain, mut cells) = (String::new(), Vec::new());
        for (&place, row) in places.iter().zip(rows) {
            let content = text::content(row, layout.padding).unwrap_or_default();
            let text = row.text_within(content.clone());
            let is_broken_word = content.end + 1 >= layout.look.width && !text.trim().contains(' ');
            let gap = (!is_broken_word).then_some((" ", content.end..content.end));
            for (grapheme, columns) in text::graphemes(&text, content.start).chain(gap) {
                grapheme.chars().flat_map(char::to_lowercase).for_each(|letter| self.push(letter, &mut plain));
                cells.resize(plain.len(), [columns.start, columns.end].map(|column| Point { place, column }));
            }
        }
        plain.match_indices(&self.query).map(|(at, found)| cells[at][0]..cells[at + found.len() - 1][1]).collect()
    }

    fn push(&self, letter: char, plain: &mut String) {
        match letter {
            _ if EMPHASIS.contains(&letter) && !self.query.contains(letter) => {}
            _ if !letter.is_whitespace() => plain.push(letter),
            _ if !plain.ends_with(' ') => plain.push(' '),
            _ => {}
        }
    }
}
