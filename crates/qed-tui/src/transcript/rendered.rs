//! Calls, messages and entries that an extension has drawn.

use qed_draw::style::MUTED;
use qed_draw::{Line, ansi};

use super::Transcript;
use super::block::Content;
use super::calls::Step;

/// Folded, and unfolded.
pub type Rendered = [Vec<Line>; 2];

/// How many drawings can wait for what they are of.
const MAX_EARLY: usize = 64;
/// How far back one is looked for.
const MAX_BLOCKS: usize = 200;

impl Transcript {
    pub fn shows_tools(&self) -> bool {
        self.unfolded.tools
    }

    /// Text that may have colours.
    pub fn print(&mut self, text: &str) {
        ansi::lines(text.trim_end(), MUTED).into_iter().for_each(|line| self.push(Content::Note(line)));
    }

    pub fn add_rendered(&mut self, key: String, rows: Rendered) {
        self.push(Content::Rendered(rows));
        self.blocks.last_mut().into_iter().for_each(|block| block.key = Some(key.clone()));
    }

    /// The Markdown `from` may be yet to come.
    pub fn reword(&mut self, from: String, to: String) {
        self.blocks[self.printed..].iter_mut().rev().take(MAX_BLOCKS).for_each(|block| block.reword(&from, &to));
        self.reworded.retain(|(earlier, _)| *earlier != from);
        self.reworded.truncate(MAX_EARLY);
        self.reworded.insert(0, (from, to));
    }

    /// Gives the last `count` blocks the words that came before them.
    pub(super) fn claim_words(&mut self, count: usize) {
        for block in self.blocks[self.printed..].iter_mut().rev().take(count.min(MAX_BLOCKS)) {
            self.reworded.iter().for_each(|(from, to)| block.reword(from, to));
        }
    }

    /// `key` is a call's id, or a message's type and text. Either may be yet to come, unless it `is_again`.
    pub fn render(&mut self, key: String, rows: Rendered, is_again: bool) {
        for block in self.blocks[self.printed..].iter_mut().rev().take(MAX_BLOCKS) {
            if block.key.as_ref() == Some(&key) && matches!(block.content, Content::Rendered(_)) == is_again {
                return block.change(|content| *content = Content::Rendered(rows));
            }
            if let Content::Steps(steps) = &mut block.content
                && let Some(call) = steps.iter_mut().find_map(|step| Step::call(step, &key))
            {
                call.rendered = Some(rows);
                return block.change(|_| {});
            }
        }
        if !is_again {
            self.early.truncate(MAX_EARLY);
            self.early.insert(0, (key, rows));
        }
    }

    /// Gives the last block the drawing that came before it.
    pub(super) fn claim(&mut self, key: &str) {
        if let Some(at) = self.early.iter().position(|(early, _)| early == key) {
            let (key, rows) = self.early.remove(at);
            self.render(key, rows, false);
        }
    }
}
