//! The part of the transcript that a full screen shows.

use std::ops::Range;

use qed_draw::{Line, Panel};
use qed_term::Input;

use crate::desk::Desk;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Viewport {}

impl Viewport {
    /// Returns whether the input was for it.
    pub fn input(&mut self, _: &Input, _: &mut Transcript, _: &mut Desk) -> bool {
        false
    }

    /// Goes to the end, and stays there.
    pub fn follow(&mut self) {}

    pub fn prepended(&mut self, _added: Range<usize>, _: &mut Transcript, _: &mut Desk) {}

    /// Exactly `height` rows.
    pub fn draw(&mut self, transcript: &mut Transcript, height: usize, _: &mut Desk) -> Panel {
        let mut rows = transcript.unsettled(height);
        rows.resize(height, Line::default());
        rows.into()
    }
}
