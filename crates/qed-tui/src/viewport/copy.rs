//! Turns selected rows back into the text that they were drawn from, with its tabs and its long lines.

use std::ops::Range;

use super::text::{self, Point};
use crate::transcript::{Place, Transcript};

pub fn text(span: &Range<Point>, transcript: &mut Transcript) -> String {
    let (mut pieces, padding) = (Vec::new(), transcript.layout().padding);
    for block in span.start.place.block..=span.end.place.block {
        let source = Source::new(transcript.source(block));
        let rows = transcript.rows(block).iter().enumerate();
        let selected = rows.map(|(row, line)| {
            text::within(span, Place { block, row }, line, padding).map(|cells| line.text_within(cells))
        });
        for run in selected.collect::<Vec<_>>().split(Option::is_none).filter(|run| !run.is_empty()) {
            pieces.push(source.restore(&run.iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n")));
        }
        transcript.keep(0..0);
    }
    pieces.join("\n").trim_matches('\n').to_owned()
}

struct Source {
    text: String,
    /// Drawing changes the blanks, so rows are looked for without them.
    dense: String,
    /// For each byte of `dense`, where it is in `text`.
    offsets: Vec<usize>,
}

impl Source {
    fn new(text: String) -> Self {
        let kept = text.char_indices().filter(|(_, letter)| !letter.is_whitespace());
        let offsets = kept.flat_map(|(offset, letter)| offset..offset + letter.len_utf8()).collect();
        Self { dense: text.split_whitespace().collect(), offsets, text }
    }

    /// As it was written, as far as that can be told: markup, for one, is not in the rows.
    fn restore(&self, shown: &str) -> String {
        let paragraph = |shown: &str| self.find(shown).unwrap_or_else(|| shown.to_owned());
        self.find(shown).unwrap_or_else(|| shown.split("\n\n").map(paragraph).collect::<Vec<_>>().join("\n\n"))
    }

    fn find(&self, shown: &str) -> Option<String> {
        let dense: String = shown.split_whitespace().collect();
        let at = self.dense.find(&dense).filter(|_| !dense.is_empty())?;
        let (start, end) = (self.offsets[at], self.offsets[at + dense.len() - 1] + 1);
        let lines = shown.trim_matches('\n');
        let line_start = self.text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let takes_indent = lines.starts_with(' ') && self.text[line_start..start].trim().is_empty();
        let written = &self.text[if takes_indent { line_start } else { start }..end];
        Some(shown.replacen(lines, &qed_draw::harmless(written), 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_get_back_their_tabs_and_lose_their_breaks() {
        let source = Source::new("A **bold** word.\n\nOne long line é\n\n\tif a:\r\n\t\tb".into());
        assert_eq!(source.restore("    if a:\n        b"), "\tif a:\n\t\tb");
        assert_eq!(source.restore("\nbold word.\n\nOne long\nline é"), "\nbold word.\n\nOne long line é");
        assert_eq!(source.restore(" lo"), "lo");
    }
}
