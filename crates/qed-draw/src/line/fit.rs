//! Cutting and wrapping, by graphemes and the cells that they take.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Line, Span};

/// One grapheme.
#[derive(Clone, Copy)]
pub(super) struct Glyph<'a> {
    pub text: &'a str,
    pub span: &'a Span,
    pub width: usize,
}

impl Span {
    pub(super) fn glyphs(&self) -> impl Iterator<Item = Glyph<'_>> {
        let mut rest = self.text.as_str();
        std::iter::from_fn(move || {
            let (length, width) = match rest.as_bytes() {
                // Only what is not ASCII can join the character before it.
                [_] | [..=0x7f, ..=0x7f, ..] => (1, 1),
                _ => rest.graphemes(true).next().map(|text| (text.len(), text.width()))?,
            };
            let text;
            (text, rest) = rest.split_at(length);
            Some(Glyph { text, span: self, width })
        })
    }
}

impl Line {
    /// One row of at most `width` cells, which ends in `…` if something was left off.
    pub fn cut(&self, width: usize) -> Self {
        if self.fits(width) { self.clone() } else { Self::from_glyphs(&fit(self.flat_glyphs(), width)) }
    }

    /// Like [`Self::cut`], but it is the start that is left off.
    pub fn cut_start(&self, width: usize) -> Self {
        let mut glyphs = fit(self.flat_glyphs().collect::<Vec<_>>().into_iter().rev(), width);
        glyphs.reverse();
        Self::from_glyphs(&glyphs)
    }

    /// One or more rows, broken at line breaks, at spaces and beside wide characters, and inside a word only if it
    /// fills a row. A row exceeds `width` only when a single grapheme does.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        if self.fits(width) {
            return vec![self.clone().trimmed_end()];
        }
        let mut rows = Vec::new();
        let mut row: Vec<Glyph> = Vec::new();
        let mut used = 0;
        // Where in `row` the part that must stay together starts.
        let mut word = 0;
        let mut end_row = |glyphs: &[Glyph]| rows.push(Self::from_glyphs(glyphs).trimmed_end());
        for glyph in self.spans.iter().flat_map(Span::glyphs) {
            if glyph.text == "\n" {
                end_row(&row);
                row.clear();
                (used, word) = (0, 0);
                continue;
            }
            let glyph = if glyph.text == "\t" { Glyph { text: " ", width: 1, ..glyph } } else { glyph };
            let is_space = glyph.text == " ";
            if is_space && used > width {
                continue;
            }
            if !is_space && row.last().is_some_and(|last| may_break_between(last, &glyph)) {
                word = row.len();
            }
            while !is_space && !row.is_empty() && used + glyph.width > width {
                let end = if word == 0 { row.len() } else { word };
                end_row(&row[..end]);
                row.drain(..end);
                (used, word) = (row.iter().map(|glyph| glyph.width).sum(), 0);
            }
            used += glyph.width;
            row.push(glyph);
        }
        end_row(&row);
        rows
    }

    /// Whether it is a row already.
    fn fits(&self, width: usize) -> bool {
        let is_flat = |span: &Span| !span.text.contains('\t') && !span.text.contains('\n');
        // No character is narrower in bytes than in cells, and only a line of few bytes is worth measuring.
        let bytes: usize = self.spans.iter().map(|span| span.text.len()).sum();
        (bytes <= width || (bytes / 4 <= width && self.width() <= width)) && self.spans.iter().all(is_flat)
    }

    /// Each glyph after the column that it starts in.
    pub(super) fn placed_glyphs(&self) -> impl Iterator<Item = (usize, Glyph<'_>)> {
        self.flat_glyphs().scan(0, |column, glyph| Some((std::mem::replace(column, *column + glyph.width), glyph)))
    }

    /// The glyphs, with spaces for whatever would move the cursor by other than its width.
    fn flat_glyphs(&self) -> impl Iterator<Item = Glyph<'_>> {
        self.spans.iter().flat_map(Span::glyphs).map(|glyph| match glyph.text {
            "\t" => Glyph { text: "    ", width: 4, ..glyph },
            "\n" => Glyph { text: " ", width: 1, ..glyph },
            _ => glyph,
        })
    }

    fn from_glyphs(glyphs: &[Glyph]) -> Self {
        let span = |run: &[Glyph]| {
            let mut text = String::with_capacity(run.len());
            text.extend(run.iter().map(|glyph| glyph.text));
            Span { text, style: run[0].span.style, extra: run[0].span.extra.clone() }
        };
        Self { spans: glyphs.chunk_by(|a, b| std::ptr::eq(a.span, b.span)).map(span).collect() }
    }
}

fn may_break_between(left: &Glyph, right: &Glyph) -> bool {
    const NEVER_FIRST: [char; 12] = ['、', '。', '，', '：', '；', '！', '？', '）', '」', '』', '.', ','];
    left.text == " " || ((left.width > 1 || right.width > 1) && !right.text.starts_with(NEVER_FIRST))
}

fn fit<'a>(glyphs: impl Iterator<Item = Glyph<'a>>, width: usize) -> Vec<Glyph<'a>> {
    let mut kept: Vec<Glyph> = Vec::new();
    let mut used = 0;
    for glyph in glyphs {
        if used + glyph.width > width {
            while let Some(dropped) = kept.pop_if(|_| used >= width) {
                used -= dropped.width;
            }
            kept.extend((width > 0).then_some(Glyph { text: "…", width: 1, ..glyph }));
            break;
        }
        used += glyph.width;
        kept.push(glyph);
    }
    kept
}
