//! Markdown, rendered as it streams.
//!
//! The source is consumed in lines, and long prose in pieces of a fixed size. Neither depends on how the text
//! arrived, so the result does not either. Only the open block is kept, and only a bounded part of it.

mod blocks;
mod inline;
mod margin;
mod paragraph;
mod table;
#[cfg(test)]
mod tests;

use blocks::Blocks;

use crate::Look;
use crate::line::{Line, paint_all};

/// How many bytes of a long line of prose are handed on at a time.
const PIECE: usize = 256;
/// How many bytes of an unfinished line a preview shows.
const PREVIEW: usize = 4096;

/// `text` as styled lines, each ended with a line feed.
pub fn markdown(text: &str, look: &Look) -> String {
    paint_all(&lines(text, look), look.color)
}

pub fn lines(text: &str, look: &Look) -> Vec<Line> {
    let mut stream = Stream::default();
    let mut lines = stream.push(text, look);
    lines.extend(stream.finish(look));
    lines
}

#[derive(Default)]
pub struct Stream {
    blocks: Blocks,
    /// What `blocks` has not seen of the current line.
    pending: String,
    line: LineKind,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum LineKind {
    #[default]
    Short,
    /// Its start has been handed on.
    LongProse,
    /// Code or a table row, which is of use only whole.
    LongOther,
}

impl Stream {
    /// Returns the lines that `text` made final.
    pub fn push(&mut self, text: &str, look: &Look) -> Vec<Line> {
        let mut out = Page { look, lines: Vec::new() };
        for part in text.split_inclusive('\n') {
            let ended = part.strip_suffix('\n');
            self.pending.push_str(ended.unwrap_or(part));
            self.hand_on_prose(&mut out);
            if ended.is_some() {
                end_line(&mut self.blocks, self.line, &self.pending, &mut out);
                self.pending.clear();
                self.line = LineKind::Short;
            }
        }
        out.lines
    }

    /// The lines that would follow if the text ended here.
    pub fn preview(&self, look: &Look) -> Vec<Line> {
        close(self.blocks.clone(), self.line, &self.pending[..self.pending.floor_char_boundary(PREVIEW)], look)
    }

    pub fn finish(self, look: &Look) -> Vec<Line> {
        close(self.blocks, self.line, &self.pending, look)
    }

    fn hand_on_prose(&mut self, out: &mut Page) {
        let mut rest = self.pending.as_str();
        while rest.len() > PIECE && self.line != LineKind::LongOther {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE));
            if self.line == LineKind::LongProse {
                self.blocks.extend_prose(piece, out);
            } else if self.blocks.would_be_prose(piece, out.look) {
                self.blocks.line(piece, out);
                self.line = LineKind::LongProse;
            } else {
                self.line = LineKind::LongOther;
                break;
            }
            rest = after;
        }
        self.pending.drain(..self.pending.len() - rest.len());
    }
}

/// Where finished lines go.
struct Page<'a> {
    look: &'a Look,
    lines: Vec<Line>,
}

fn end_line(blocks: &mut Blocks, kind: LineKind, rest: &str, out: &mut Page) {
    let rest = rest.strip_suffix('\r').unwrap_or(rest);
    match kind {
        LineKind::LongProse => blocks.extend_prose(rest, out),
        LineKind::Short | LineKind::LongOther => blocks.line(rest, out),
    }
}

fn close(mut blocks: Blocks, kind: LineKind, rest: &str, look: &Look) -> Vec<Line> {
    let mut out = Page { look, lines: Vec::new() };
    if !rest.is_empty() {
        end_line(&mut blocks, kind, rest, &mut out);
    }
    blocks.close_leaf(&mut out);
    out.lines
}
