//! The conversation as a list of blocks, each drawn when it is first seen and not again until it changes.

mod block;
mod calls;
mod events;
mod place;
mod print;
mod prose;
mod rendered;
pub mod report;
#[cfg(test)]
mod tests;
mod thought;

use std::ops::Range;

use qed_agent::Body;
use qed_config::{Scrollbar, ToolCallDisplay, TuiMode};
use qed_draw::{Line, Look};
use qed_link::{Bookmark, Page};
use qed_llm::Part;
use qed_term::Action;

use self::block::{Block, Content};
use self::calls::Step;
use self::place::Anchor;
pub use self::place::Place;
use crate::desk::Desk;
use crate::pictures::Pictures;

/// With more blocks drawn than this, those out of sight are forgotten.
const MAX_DRAWN: usize = 400;

/// All that decides how blocks are drawn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// Its width is what the padding leaves.
    pub look: Look,
    pub padding: usize,
    pub tools: ToolCallDisplay,
    pub output_rows: usize,
    pub hides_thinking: bool,
    /// An extension's word for hidden thinking.
    pub thinking_label: Option<String>,
    pub expand_key: String,
    pub pictures: Pictures,
    /// Below the shell's prompt: a call that went well shows no output, and the terminal wraps long lines.
    pub is_brief: bool,
}

#[derive(Default)]
pub struct Transcript {
    blocks: Vec<Block>,
    layout: Layout,
    unfolded: Unfolded,
    /// Names the page before the first block.
    earlier: Option<Bookmark>,
    awaits_earlier: bool,
    anchor: Option<Anchor>,
    /// Blocks from here on may yet be folded into the one before.
    loose_from: usize,
    /// Notes from here on belong to a session whose page has yet to come.
    ahead_from: Option<usize>,
    /// Whether the prompt that the run will tell of is shown already.
    is_prompt_shown: bool,
    /// Where the reply in progress starts.
    reply_from: usize,
    /// How many blocks are in the terminal's scrollback.
    printed: usize,
    drawn: usize,
    warned: Vec<String>,
    /// Extensions' drawings of what has not come yet, the latest first.
    early: Vec<(String, rendered::Rendered)>,
    /// Markdown, and what extensions want shown for it, the latest first.
    reworded: Vec<(String, String)>,
}

#[derive(Clone, Copy, Default)]
struct Unfolded {
    tools: bool,
    thinking: bool,
}

impl Layout {
    pub fn of(desk: &Desk) -> Self {
        let settings = desk.settings();
        let padding = settings.output_pad.min(1).min(desk.look.width / 10);
        // The scrollbar sits in the padding, if there is any.
        let has_scrollbar =
            settings.tui_mode == TuiMode::Fullscreen && settings.fullscreen_scrollbar != Scrollbar::Hidden;
        let width = (desk.look.width - (2 * padding).max(has_scrollbar.into())).max(1);
        Self {
            // The height changes nothing here, and must not make every block be drawn again.
            look: Look { width, height: 0, ..desk.look.clone() },
            padding,
            tools: settings.tool_call_display,
            output_rows: settings.tool_output_display_lines,
            hides_thinking: settings.hide_thinking_block,
            thinking_label: None,
            expand_key: desk.keys.hint(Action::ExpandTools).unwrap_or_default(),
            pictures: Pictures::of(desk),
            is_brief: false,
        }
    }
}

impl Transcript {
    pub fn lay_out(&mut self, layout: Layout) {
        if layout != self.layout {
            self.rewrap(|transcript| {
                transcript.layout = layout;
                transcript.forget_all_but(0..0);
            });
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    /// How many blocks will say no more than they do.
    pub fn settled(&self) -> usize {
        self.loose_from.min(self.reply_from)
    }

    /// None for a block that has been merged away.
    pub fn rows(&mut self, index: usize) -> &[Line] {
        let Some(block) = self.blocks.get_mut(index) else { return &[] };
        self.drawn += usize::from(!block.is_drawn());
        block.rows(&self.layout, self.unfolded)
    }

    /// What a block says, folded or not, as it was written.
    pub fn source(&self, index: usize) -> String {
        let Some(block) = self.blocks.get(index) else { return String::new() };
        match &block.content {
            Content::Prompt(parts) => Part::join(parts),
            Content::Answer(prose) => prose.text.clone(),
            Content::Steps(steps) => steps.iter().map(Step::source).collect::<Vec<_>>().join("\n"),
            Content::Summary(title, text) => format!("{}\n{text}", title.text()),
            Content::Note(line) => line.text(),
            Content::Rendered([_, rows]) => Vec::from_iter(rows.iter().map(Line::text)).join("\n"),
            Content::Check(text, ..)
            | Content::Receipt(text, _)
            | Content::Report(Body::Text(text) | Body::Markdown(text) | Body::Diff(text)) => text.clone(),
            Content::Report(Body::Table { header, rows }) => [header.clone(), rows.concat()].concat().join(" "),
            _ => String::new(),
        }
    }

    /// Bounds the memory that scrolling through a long conversation takes.
    pub fn keep(&mut self, visible: Range<usize>) {
        if self.drawn > MAX_DRAWN {
            self.forget_all_but(visible);
        }
    }

    pub fn is_prompt(&self, index: usize) -> bool {
        matches!(self.blocks[index].content, Content::Prompt(_))
    }

    /// Folds or unfolds one block. Returns whether that makes a difference.
    pub fn toggle(&mut self, index: usize) -> bool {
        let before = self.rows(index).to_vec();
        self.blocks.get_mut(index).into_iter().for_each(Block::flip);
        let differs = self.rows(index) != before;
        self.blocks.get_mut(index).filter(|_| !differs).into_iter().for_each(Block::flip);
        differs
    }

    pub fn toggle_tools(&mut self) {
        self.unfolded.tools ^= true;
        self.refold();
    }

    pub fn toggle_thinking(&mut self) {
        self.unfolded.thinking ^= true;
        self.refold();
    }

    /// The text that follows the last call or prompt.
    pub fn last_answer(&self) -> Option<String> {
        let from_last = self.blocks.iter().rev().skip_while(|block| block.answer().is_none());
        let mut texts: Vec<_> = from_last.map_while(Block::answer).collect();
        texts.reverse();
        (!texts.is_empty()).then(|| texts.join("\n"))
    }

    pub fn has_earlier(&self) -> bool {
        self.earlier.is_some()
    }

    /// Names the page before the first block, once.
    pub fn ask_for_earlier(&mut self) -> Option<Bookmark> {
        self.earlier.clone().filter(|_| !std::mem::replace(&mut self.awaits_earlier, true))
    }

    pub fn take_uploads(&mut self) -> String {
        self.layout.pictures.take_uploads()
    }

    pub fn head(&mut self, lines: Vec<(Line, Line)>) {
        let header = Block::new(Content::Header(lines), false);
        match self.blocks.first_mut() {
            Some(first) if matches!(first.content, Content::Header(_)) => *first = header,
            _ if self.printed == 0 => drop(self.insert(0, vec![header])),
            _ => self.push(header.content),
        }
    }

    /// Keeps the header, and before anything has been said the warnings too.
    pub fn replace(&mut self, page: Page) {
        let is_fresh = self.blocks.iter().all(|block| matches!(block.content, Content::Header(_) | Content::Note(_)));
        (self.anchor, self.awaits_earlier) = (None, false);
        let ahead_from = self.ahead_from.take().unwrap_or(usize::MAX).saturating_sub(self.header_blocks());
        let kept = |(index, block): (usize, Block)| {
            (is_fresh || index >= ahead_from && matches!(block.content, Content::Note(_))).then_some(block)
        };
        let rest = self.blocks.split_off(self.header_blocks());
        let printed = std::mem::replace(&mut self.printed, self.blocks.len());
        self.printed = self.printed.min(printed);
        self.loose_from = self.blocks.len();
        self.replay(page);
        self.blocks.extend(rest.into_iter().enumerate().skip(printed.saturating_sub(1)).filter_map(kept));
        self.loose_from = self.blocks.len();
    }

    /// Extensions greet a new session before its page comes, which must not wipe what they say.
    pub fn expect_session(&mut self) {
        self.ahead_from = Some(self.blocks.len());
    }

    /// Returns the blocks that were added: none, if the page was asked for before the session was replaced.
    pub fn prepend(&mut self, page: Page) -> Range<usize> {
        if !std::mem::take(&mut self.awaits_earlier) {
            return 0..0;
        }
        let mut before = Self { layout: self.layout.clone(), ..Self::default() };
        before.replay(page);
        self.earlier = before.earlier;
        self.insert(self.header_blocks(), before.blocks)
    }

    fn insert(&mut self, at: usize, blocks: Vec<Block>) -> Range<usize> {
        let count = blocks.len();
        self.blocks.splice(at..at, blocks);
        self.loose_from += count;
        self.reply_from += count;
        self.shift_anchor(&(at..at + count));
        at..at + count
    }

    pub fn header_blocks(&self) -> usize {
        self.blocks.first().is_some_and(|first| matches!(first.content, Content::Header(_))).into()
    }

    /// What is in the scrollback cannot change, so the last exchange is printed again.
    fn refold(&mut self) {
        self.blocks.iter_mut().for_each(Block::unflip);
        self.printed = self.printed.min((0..self.len()).rfind(|index| self.is_prompt(*index)).unwrap_or(self.len()));
    }

    fn forget_all_but(&mut self, kept: Range<usize>) {
        let blocks = self.blocks.iter_mut().enumerate();
        blocks.filter(|(index, _)| !kept.contains(index)).for_each(|(_, block)| block.forget());
        self.drawn = kept.len();
    }
}
