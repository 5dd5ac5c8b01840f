//! Styled text measured in terminal cells: what every component produces.

mod fit;
mod link;
#[cfg(test)]
mod tests;

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use crate::style::{Ink, PLAIN};
use crate::{Role, Style, Theme, harmless};

/// What a picture's cells are to anything but the terminal. Unlike a space, it is never trimmed.
const UNDER_PICTURE: &str = "\u{a0}";

/// Text is made harmless as it is added, so a line is always safe to paint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq)]
struct Span {
    text: String,
    style: Style,
    extra: Option<Arc<Extra>>,
}

#[derive(Debug, PartialEq, Eq)]
enum Extra {
    /// With the sequence that opens it.
    Link(String),
    /// One row of it. The sequence is painted in place of the text, for as long as that is whole.
    Picture { cells: usize, sequence: String },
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

    /// `sequence` must move the cursor `cells` to the right.
    pub(crate) fn picture(cells: usize, sequence: String) -> Self {
        let extra = Some(Arc::new(Extra::Picture { cells, sequence }));
        Self { spans: vec![Span { text: UNDER_PICTURE.repeat(cells), style: PLAIN, extra }] }
    }

    pub fn with(mut self, text: &str, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn push(&mut self, text: &str, style: Style) {
        self.push_harmless(&harmless(text), style, &None);
    }

    fn push_harmless(&mut self, text: &str, style: Style, extra: &Option<Arc<Extra>>) {
        match self.spans.last_mut() {
            Some(last) if last.style == style && last.extra == *extra => last.text.push_str(text),
            _ if text.is_empty() => {}
            _ => self.spans.push(Span { text: text.to_owned(), style, extra: extra.clone() }),
        }
    }

    pub fn then(mut self, other: &Self) -> Self {
        other.spans.iter().for_each(|span| self.push_harmless(&span.text, span.style, &span.extra));
        self
    }

    pub fn restyled(mut self, change: impl Fn(Style) -> Style) -> Self {
        self.spans.iter_mut().for_each(|span| span.style = change(span.style));
        self
    }

    /// Changes the style of what starts within `cells`.
    pub fn restyled_within(&self, cells: Range<usize>, change: impl Fn(Style) -> Style) -> Self {
        let mut line = Self::default();
        for (column, fit::Glyph { text, span, .. }) in self.placed_glyphs() {
            line.push_harmless(
                text,
                if cells.contains(&column) { change(span.style) } else { span.style },
                &span.extra,
            );
        }
        line
    }

    /// Puts ranges of bytes, which are in order, on a background.
    pub(crate) fn marked(self, ranges: &[Range<usize>], background: Role) -> Self {
        self.changed(ranges, |span, _| span.style = span.style.on(background))
    }

    /// Calls `change` for each part of each range of bytes, with the range's index.
    fn changed(self, ranges: &[Range<usize>], change: impl Fn(&mut Span, usize)) -> Self {
        let (mut spans, mut at, mut index) = (Vec::new(), 0, 0);
        for span in &self.spans {
            let mut rest = span.text.as_str();
            while !rest.is_empty() {
                index += ranges[index..].iter().take_while(|range| range.end <= at).count();
                let range = ranges.get(index).unwrap_or(&(usize::MAX..usize::MAX));
                let edge = if range.contains(&at) { range.end } else { range.start };
                let text;
                (text, rest) = rest.split_at(rest.ceil_char_boundary(edge - at));
                let mut part = Span { text: text.to_owned(), style: span.style, extra: span.extra.clone() };
                if range.contains(&at) {
                    change(&mut part, index);
                }
                spans.push(part);
                at += text.len();
            }
        }
        Self { spans }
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

    /// Set in by `cells`. A row that starts on a background gets them on both sides, on that background.
    pub fn inset(&self, cells: usize) -> Self {
        let Some(first) = self.spans.first() else { return Self::default() };
        let margin = Self::new(&" ".repeat(cells), Style { bg: first.style.bg, ..PLAIN });
        let line = margin.clone().then(self);
        if first.style.bg == Ink::Default { line } else { line.then(&margin) }
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn width(&self) -> usize {
        let width = |span: &Span| match span.text.is_ascii() {
            true => span.text.len(),
            false => span.glyphs().map(|glyph| glyph.width).sum(),
        };
        self.spans.iter().map(width).sum()
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    #[cfg(test)]
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&str, Style)> {
        self.spans.iter().map(|span| (span.text.as_str(), span.style))
    }

    /// Appends the text and its escape sequences to `out`.
    pub fn paint(&self, theme: &Theme, out: &mut String) {
        for (index, Span { text, style, extra }) in self.spans.iter().enumerate() {
            let is_tinted = matches!(style.bg, Ink::Role(Role::AddedBg | Role::RemovedBg));
            let style = theme.resolve(*style);
            // Spaces that were only to carry a tint would be copied with the code.
            let is_idle = is_tinted && style.get_bg_color().is_none() && index + 1 == self.spans.len();
            let text = if is_idle { text.trim_end_matches(' ') } else { text };
            let _ = match extra.as_deref() {
                Some(Extra::Picture { cells, sequence }) if text.len() == cells * UNDER_PICTURE.len() => {
                    out.write_str(sequence)
                }
                Some(Extra::Link(open)) if theme.has_links => {
                    write!(out, "{open}{style}{text}{style:#}{}", link::CLOSE)
                }
                _ if style.is_plain() => out.write_str(text),
                _ => write!(out, "{style}{text}{style:#}"),
            };
        }
    }

    pub fn trimmed_end(mut self) -> Self {
        while let Some(Span { text, .. }) = self.spans.last_mut() {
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
        let line = if before == 0 { self } else { Self::new(&" ".repeat(before), PLAIN).then(&self) };
        line.with(&" ".repeat(spare - before), PLAIN)
    }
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
