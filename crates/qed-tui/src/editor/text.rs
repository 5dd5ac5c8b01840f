//! Text with chips in it. A chip is one unit on the screen, and stands for a text of any size.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use qed_draw::harmless;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Holds a chip's place. As a control character, it is a grapheme of its own whatever is beside it.
pub const PLACE: &str = "\0";
const TAB: &str = "    ";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text {
    shown: String,
    /// By where in `shown` each is.
    chips: Vec<(usize, Arc<Chip>)>,
}

#[derive(Debug, PartialEq)]
struct Chip {
    label: String,
    content: Arc<str>,
}

/// A grapheme or a chip.
pub struct Unit<'a> {
    pub bytes: Range<usize>,
    /// What is drawn for it.
    pub face: Cow<'a, str>,
    pub width: usize,
    pub is_chip: bool,
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self { shown: text.to_owned(), chips: Vec::new() }
    }
}

impl Text {
    pub fn chip(label: String, content: Arc<str>) -> Self {
        Self { shown: PLACE.to_owned(), chips: vec![(0, Arc::new(Chip { label, content }))] }
    }

    /// A chip if it has more than so many lines or characters.
    pub fn folded(content: Arc<str>, most_lines: usize, most_characters: usize) -> Self {
        let label = match (content.lines().count(), content.chars().count()) {
            (lines, _) if lines > most_lines => format!("[{lines} lines]"),
            (_, characters) if characters > most_characters => format!("[{characters} characters]"),
            _ => return Self::from(&*content),
        };
        Self::chip(label, content)
    }

    /// With [`PLACE`] for each chip. Every offset is into this.
    pub fn shown(&self) -> &str {
        &self.shown
    }

    /// The whole text, a stretch at a time.
    pub fn pieces(&self) -> impl Iterator<Item = &str> {
        let starts = std::iter::once(0).chain(self.chips.iter().map(|(at, _)| at + PLACE.len()));
        starts.enumerate().flat_map(|(index, start)| match self.chips.get(index) {
            Some((at, chip)) => [&self.shown[start..*at], &*chip.content],
            None => [&self.shown[start..], ""],
        })
    }

    /// Returns what was there.
    pub fn splice(&mut self, bytes: Range<usize>, new: &Self) -> Self {
        let [first, end] = [bytes.start, bytes.end].map(|offset| self.chips.partition_point(|(at, _)| *at < offset));
        self.chips[end..].iter_mut().for_each(|(at, _)| *at = *at - bytes.len() + new.shown.len());
        let placed = new.chips.iter().map(|(at, chip)| (at + bytes.start, chip.clone()));
        let chips = self.chips.splice(first..end, placed).map(|(at, chip)| (at - bytes.start, chip)).collect();
        let shown = self.shown[bytes.clone()].to_owned();
        self.shown.replace_range(bytes, &new.shown);
        Self { shown, chips }
    }

    pub fn then(mut self, after: &Self) -> Self {
        self.splice(self.shown.len()..self.shown.len(), after);
        self
    }

    pub fn units(&self, bytes: Range<usize>) -> impl DoubleEndedIterator<Item = Unit<'_>> {
        let start = bytes.start;
        self.shown[bytes].grapheme_indices(true).map(move |(offset, grapheme)| {
            let at = start + offset;
            let chip = self.chips.binary_search_by_key(&at, |(at, _)| *at).ok().map(|index| &self.chips[index].1);
            let face = match (chip, grapheme) {
                (Some(chip), _) => Cow::Borrowed(&*chip.label),
                (None, "\t") => Cow::Borrowed(TAB),
                (None, _) => harmless(grapheme),
            };
            let width = if face.is_ascii() { face.len() } else { face.width() };
            Unit { bytes: at..at + grapheme.len(), face, width, is_chip: chip.is_some() }
        })
    }
}
