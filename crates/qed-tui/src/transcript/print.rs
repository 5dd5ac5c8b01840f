//! Hands rows over to the terminal's own scrollback, once they can no longer change.

use qed_config::ToolCallDisplay;
use qed_draw::Line;

use super::Transcript;
use super::block::Content;

impl Transcript {
    pub fn take_settled(&mut self) -> Vec<Line> {
        let mut rows = Vec::new();
        while let Some(block) = self.blocks.get_mut(self.printed) {
            let is_loose = self.printed >= self.loose_from && self.layout.tools == ToolCallDisplay::Auto;
            if is_loose && matches!(block.content, Content::Steps(_)) {
                break;
            }
            rows.extend(block.take_stable(&self.layout, self.unfolded));
            if block.is_open() {
                break;
            }
            block.reset();
            self.printed += 1;
        }
        rows
    }

    /// The last `height` rows that are not settled.
    pub fn unsettled(&mut self, height: usize) -> Vec<Line> {
        self.last_rows(self.printed, height)
    }

    /// The last rows of the conversation, or none if there was none.
    pub fn parting(&mut self, height: usize) -> Vec<Line> {
        self.last_rows(self.header_blocks(), height)
    }

    /// The scrollback is another screen's, and holds nothing.
    pub fn unprint(&mut self) {
        self.printed = 0;
        self.blocks.iter_mut().for_each(|block| block.reset());
    }

    fn last_rows(&mut self, from: usize, height: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        for index in (from..self.len()).rev() {
            let room = height - rows.len();
            if room == 0 {
                break;
            }
            rows.extend(self.rows(index).iter().rev().take(room).cloned());
        }
        rows.reverse();
        rows
    }
}
