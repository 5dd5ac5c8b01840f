//! Places in the transcript, and where the person is reading. Getting from one place to another draws only the
//! blocks between them.

use std::ops::Range;

use qed_draw::Line;

use super::Transcript;
use super::block::Block;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: usize,
    pub row: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Anchor {
    place: Place,
    /// How many letters of the block come before it. Counted once, so that many resizes do not add up their rounding.
    letters: Option<usize>,
}

impl Place {
    pub fn start_of(block: usize) -> Self {
        Self { block, row: 0 }
    }

    /// Stays with its block when others are put before it.
    pub fn shift(&mut self, added: &Range<usize>) {
        if self.block >= added.start {
            self.block += added.len();
        }
    }
}

impl Transcript {
    /// The first row on the screen, unless the end is followed.
    pub fn anchor(&mut self) -> Option<Place> {
        let Place { block, row } = self.anchor?.place;
        let block = block.min(self.len().saturating_sub(1));
        Some(Place { block, row: row.min(self.rows(block).len().saturating_sub(1)) }.max(self.first()))
    }

    pub fn set_anchor(&mut self, place: Option<Place>) {
        self.anchor = place.map(|place| Anchor { place, letters: None });
    }

    /// The header is out of reach while pages are missing below it.
    pub fn first(&self) -> Place {
        Place::start_of(if self.has_earlier() { self.header_blocks() } else { 0 })
    }

    /// Just past the last row.
    pub fn end(&self) -> Place {
        Place::start_of(self.len())
    }

    pub fn above(&mut self, mut place: Place, mut rows: usize) -> Place {
        while place.row < rows && place.block > self.first().block {
            rows -= place.row;
            place = Place { block: place.block - 1, row: self.rows(place.block - 1).len() };
        }
        Place { row: place.row.saturating_sub(rows), ..place }
    }

    pub fn below(&mut self, mut place: Place, rows: usize) -> Place {
        place.row += rows;
        while place.block < self.len() {
            let Some(row) = place.row.checked_sub(self.rows(place.block).len()) else { return place };
            place = Place { block: place.block + 1, row };
        }
        self.end()
    }

    /// At most `count` rows, each with its place.
    pub fn rows_from(&mut self, from: Place, count: usize) -> (Vec<Place>, Vec<Line>) {
        let mut found = (Vec::new(), Vec::new());
        for block in from.block..self.len() {
            let Some(room @ 1..) = count.checked_sub(found.0.len()) else { break };
            let rows = self.rows(block).iter().enumerate().skip(if block == from.block { from.row } else { 0 });
            found.extend(rows.take(room).map(|(row, line)| (Place { block, row }, line.clone())));
        }
        found
    }

    /// Keeps the same words at the top of the screen through a change that wraps them anew.
    pub(super) fn rewrap(&mut self, change: impl FnOnce(&mut Self)) {
        let (Some(Anchor { letters, .. }), Some(Place { block, row })) = (self.anchor, self.anchor()) else {
            return change(self);
        };
        let count = |row: &Line| row.text().chars().filter(|letter| letter.is_alphanumeric()).count();
        let letters = letters.unwrap_or_else(|| self.rows(block).iter().take(row).map(count).sum());
        change(self);
        let mut seen = 0;
        let holds_next_letter = |line| {
            seen += count(line);
            seen > letters
        };
        let row = self.rows(block).iter().position(holds_next_letter).filter(|_| letters > 0).unwrap_or(row);
        self.anchor = Some(Anchor { place: Place { block, row }, letters: Some(letters) });
    }

    /// Merges `next` into the last block. Those that followed it are about to be put back.
    pub(super) fn absorb(&mut self, next: Block) {
        let index = self.len();
        if let Some(Anchor { place, .. }) = self.anchor.filter(|anchor| anchor.place.block >= index) {
            let rows_before = if place.block == index { self.rows(index - 1).len() } else { 0 };
            self.set_anchor(Some(Place { block: place.block - 1, row: rows_before + place.row }));
        }
        self.blocks[index - 1].absorb(next);
    }

    pub(super) fn shift_anchor(&mut self, added: &Range<usize>) {
        self.anchor.iter_mut().for_each(|anchor| anchor.place.shift(added));
    }
}

#[cfg(test)]
mod tests {
    use super::super::Layout;
    use super::*;
    use qed_draw::testing::look;

    #[test]
    fn a_screenful_draws_only_its_own_blocks_however_many_there_are() {
        let mut transcript = Transcript::default();
        transcript.lay_out(Layout { look: look(40), ..Layout::default() });
        (0..10_000).for_each(|number| transcript.warn(&number.to_string()));
        let top = transcript.above(Place::start_of(5000), 20);
        transcript.set_anchor(Some(top));
        transcript.lay_out(Layout { look: look(30), ..Layout::default() });
        assert_eq!(transcript.anchor(), Some(Place::start_of(4980)));
        assert_eq!(transcript.rows_from(top, 20).1[19].text(), "! 4999");
        assert_eq!(transcript.blocks.iter().filter(|block| block.is_drawn()).count(), 20);
    }
}
