//! Images in the transcript.

use qed_draw::Line;
use qed_draw::style::DIM;
use qed_llm::Part;

use crate::desk::Desk;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pictures {}

impl Pictures {
    /// Called for every frame.
    pub fn of(_: &Desk) -> Self {
        Self {}
    }

    /// None for text.
    pub fn rows(&self, part: &Part, _width: usize) -> Vec<Line> {
        part.as_text().is_none().then(|| Line::new("[image]", DIM)).into_iter().collect()
    }

    /// What the terminal must be sent before the rows made so far can show.
    pub fn take_uploads(&self) -> String {
        String::new()
    }
}
