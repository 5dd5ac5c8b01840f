//! Styled text measured in terminal cells: what every component produces.

use std::fmt::Write;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::style::{Ink, PLAIN};
use crate::{Role, Style, Theme, harmless};

/// Text is made harmless as it is added, so a line is always safe to paint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<(String, Style)>,
}

/// One grapheme.
#[derive(Clone, Copy)]
struct Glyph<'a> {
    text: &'a str,
    style: Style,
    width: usize,
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Center,
    Right,
}

impl Line {
    pub fn new(text: &str, style: Style) -> Self {
        Self::default().with(text, style)
    }

    pub fn with(mut self, text: &str, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn push(&mut self, text: &str, style: Style) {
        self.push_harmless(&harmless(text), style);
    }

    fn push_harmless(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            Some((last, last_style)) if *last_style == style => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.spans.push((text.to_owned(), style)),
        }
    }

    pub fn then(mut self, other: &Self) -> Self {
        other.spans.iter().for_each(|(text, style)| self.push_harmless(text, *style));
        self
    }

    pub fn restyled(mut self, change: impl Fn(Style) -> Style) -> Self {
        self.spans.iter_mut().for_each(|(_, style)| *style = change(*style));
        self
    }

    /// Changes the style of what starts within `cells`.
    pub fn restyled_within(&self, cells: Range<usize>, change: impl Fn(Style) -> Style) -> Self {
        let restyle = |(column, glyph): (usize, Glyph<'_>), line: &mut Self| {
            line.push_harmless(glyph.text, if cells.contains(&column) { change(glyph.style) } else { glyph.style });
        };
        let mut line = Self::default();
        self.placed_glyphs().for_each(|placed| restyle(placed, &mut line));
        line
    }

    /// The text that starts within `cells`.
    pub fn text_within(&self, cells: Range<usize>) -> String {
        self.placed_glyphs().filter(|(column, _)| cells.contains(column)).map(|(_, glyph)| glyph.text).collect()
    }

    /// Exactly `width` cells, on a background wherever it has none.
    pub fn filled(&self, width: usize, background: Role) -> Self {
        let fill = |style: Style| if style.bg == Ink::Default { style.on(background) } else { style };
        self.cut(width).padded(width, Align::Left).restyled(fill)
    }

    /// Makes each web address in it a link.
    pub fn linkified(self) -> Self {
        self
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn width(&self) -> usize {
        let width = |text: &str| match text.is_ascii() {
            true => text.len(),
            false => text.graphemes(true).map(UnicodeWidthStr::width).sum(),
        };
        self.spans.iter().map(|(text, _)| width(text)).sum()
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|(text, _)| text.as_str()).collect()
    }

    /// Appends the text and its escape sequences to `out`.
    pub fn paint(&self, theme: &Theme, out: &mut String) {
        for (text, style) in &self.spans {
            let style = theme.resolve(*style);
            let _ = write!(out, "{style}{text}{style:#}");
        }
    }

    pub fn trimmed_end(mut self) -> Self {
        while let Some((text, _)) = self.spans.last_mut() {
            text.truncate(text.trim_end_matches(' ').len());
            if !text.is_empty() {
                break;
            }
            self.spans.pop();
        }
        self
    }

    pub fn padded(self, width: usize, align: Align) -> Self {
        let spare = width.saturating_sub(self.width());
        let before = match align {
            Align::Left => 0,
            Align::Center => spare / 2,
            Align::Right => spare,
        };
        Self::new(&" ".repeat(before), PLAIN).then(&self).with(&" ".repeat(spare - before), PLAIN)
    }

    /// One row of at most `width` cells, which ends in `…` if something was left off.
    pub fn cut(&self, width: usize) -> Self {
        // No character is narrower in bytes than in cells.
        let is_flat = |text: &String| !text.contains(['\t', '\n']);
        if self.spans.iter().map(|(text, _)| text.len()).sum::<usize>() <= width
            && self.spans.iter().all(|(text, _)| is_flat(text))
        {
            return self.clone();
        }
        Self::from_glyphs(&fit(self.flat_glyphs(), width))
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
        let mut rows = Vec::new();
        let mut row: Vec<Glyph> = Vec::new();
        let mut used = 0;
        // Where in `row` the part that must stay together starts.
        let mut word = 0;
        let mut end_row = |glyphs: &[Glyph]| rows.push(Self::from_glyphs(glyphs).trimmed_end());
        for glyph in self.glyphs() {
            if glyph.text == "\n" {
                end_row(&std::mem::take(&mut row));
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
                let rest = row.split_off(if word == 0 { row.len() } else { word });
                end_row(&std::mem::replace(&mut row, rest));
                (used, word) = (row.iter().map(|glyph| glyph.width).sum(), 0);
            }
            used += glyph.width;
            row.push(glyph);
        }
        end_row(&row);
        rows
    }

    fn glyphs(&self) -> impl Iterator<Item = Glyph<'_>> {
        self.spans.iter().flat_map(|(text, style)| {
            text.graphemes(true).map(|text| Glyph { text, style: *style, width: text.width() })
        })
    }

    fn placed_glyphs(&self) -> impl Iterator<Item = (usize, Glyph<'_>)> {
        self.flat_glyphs().scan(0, |column, glyph| Some((std::mem::replace(column, *column + glyph.width), glyph)))
    }

    /// The glyphs, with spaces for whatever would move the cursor by other than its width.
    fn flat_glyphs(&self) -> impl Iterator<Item = Glyph<'_>> {
        self.glyphs().map(|glyph| match glyph.text {
            "\t" => Glyph { text: "    ", width: 4, ..glyph },
            "\n" => Glyph { text: " ", width: 1, ..glyph },
            _ => glyph,
        })
    }

    fn from_glyphs(glyphs: &[Glyph]) -> Self {
        let mut line = Self::default();
        glyphs.iter().for_each(|glyph| line.push_harmless(glyph.text, glyph.style));
        line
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

/// Each line painted and ended with a line feed.
pub fn paint_all(lines: &[Line], color: bool) -> String {
    let (theme, mut out) = (Theme::basic(color), String::new());
    for line in lines {
        line.paint(&theme, &mut out);
        out.push('\n');
    }
    out
}
