//! Follows the block structure from line to line. The parser says what each line opens.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};

use super::Page;
use super::inline::styled;
use super::margin::{Margin, indent, unindent};
use super::paragraph::Paragraph;
use super::table::Table;
use crate::code::Highlighter;
use crate::style::{BOLD, DIM, MUTED};
use crate::{Align, Line, Look, Role, Style, harmless};

const HEADING: Style = Role::MdHeading.text().bold();
const FENCE: Style = Role::MdCodeBlockBorder.text();

#[derive(Clone, Default)]
pub struct Blocks {
    margin: Margin,
    leaf: Option<Leaf>,
}

/// A block that the next line may continue.
#[derive(Clone)]
enum Leaf {
    Paragraph(Paragraph),
    Table(Table),
    Code(Fence),
}

#[derive(Clone)]
struct Fence {
    /// The run of backticks or tildes.
    marks: String,
    indent: usize,
    code: Highlighter,
}

impl Fence {
    fn opened_by(line: &str, language: &str) -> Self {
        let mark = line.trim_start().chars().next();
        let marks = line.trim_start().chars().take_while(|&c| Some(c) == mark).collect();
        Self { marks, indent: indent(line), code: Highlighter::new(language) }
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let beyond = line.trim().strip_prefix(&self.marks);
        indent(line) < self.indent + 4 && beyond.is_some_and(|beyond| beyond.chars().all(|c| self.marks.starts_with(c)))
    }
}

impl Blocks {
    pub fn line(&mut self, line: &str, out: &mut Page) {
        let line = harmless(line);
        let (depth, rest) = self.margin.strip(&line, matches!(self.leaf, Some(Leaf::Code(_))));
        if depth < self.margin.depth() || !self.continue_leaf(rest, out) {
            self.open(depth, rest, out);
        }
    }

    /// Whether a line that starts with `start` is a paragraph's, however it goes on.
    pub fn would_be_prose(&self, start: &str, look: &Look) -> bool {
        let mut trial = self.clone();
        trial.line(start, &mut Page { look, lines: Vec::new() });
        matches!(trial.leaf, Some(Leaf::Paragraph(paragraph)) if !paragraph.last_line().starts_with('|'))
    }

    /// Adds to a line for which [`Self::would_be_prose`] held.
    pub fn extend_prose(&mut self, text: &str, out: &mut Page) {
        if let Some(Leaf::Paragraph(paragraph)) = &mut self.leaf {
            paragraph.push(&harmless(text), &mut self.margin, out);
        }
    }

    pub fn close_leaf(&mut self, out: &mut Page) {
        match self.leaf.take() {
            Some(Leaf::Paragraph(paragraph)) => paragraph.finish(self.margin.text_style(), &mut self.margin, out),
            Some(Leaf::Table(table)) => table.finish(&mut self.margin, out),
            Some(Leaf::Code(_)) => {
                let edge = if out.look.has_panels { "" } else { "╰─" };
                self.margin.code_row(Line::new(edge, FENCE), out);
            }
            None => {}
        }
    }

    /// Gives `line` to the open block if it has a meaning of its own there.
    fn continue_leaf(&mut self, line: &str, out: &mut Page) -> bool {
        match &mut self.leaf {
            Some(Leaf::Code(fence)) if fence.is_closed_by(line) => self.close_leaf(out),
            Some(Leaf::Code(fence)) => self.margin.code_row(fence.code.line(unindent(line, fence.indent)), out),
            Some(Leaf::Table(table)) if line.contains('|') => table.push(line, &mut self.margin, out),
            Some(Leaf::Paragraph(paragraph)) => {
                if let Some(level) = underline_level(line).filter(|_| paragraph.is_whole()) {
                    std::mem::take(paragraph).finish(heading_style(level), &mut self.margin, out);
                    self.leaf = None;
                } else if let Some(table) = Table::start(paragraph.last_line(), line) {
                    std::mem::take(paragraph).finish_before_last_line(&mut self.margin, out);
                    self.leaf = Some(Leaf::Table(table));
                } else {
                    return false;
                }
            }
            Some(Leaf::Table(_)) | None => return false,
        }
        true
    }

    /// Starts whatever `line` starts inside the first `depth` containers.
    fn open(&mut self, depth: usize, line: &str, out: &mut Page) {
        let in_paragraph = matches!(self.leaf, Some(Leaf::Paragraph(_)));
        let mut events = Parser::new(if in_paragraph { line.trim_start() } else { line });
        match events.next() {
            Some(Event::Start(tag @ (Tag::BlockQuote(_) | Tag::List(_)))) if Margin::can_nest(depth) => {
                self.close_leaf(out);
                match tag {
                    Tag::List(number) => match self.margin.open_item(depth, line, number) {
                        "" => self.margin.rows([Line::default()], out),
                        rest => self.open(depth + 1, rest, out),
                    },
                    _ => {
                        let rest = self.margin.open_quote(depth, line);
                        self.open(depth + 1, rest, out);
                    }
                }
            }
            Some(Event::Start(Tag::Heading { level, .. })) => {
                self.close_to(depth, out);
                self.margin.gap();
                let heading = styled(&mut events, heading_style(level), out.look);
                self.margin.rows(heading.wrap(self.margin.room(out)), out);
            }
            Some(Event::Rule) => {
                self.close_to(depth, out);
                self.margin.rows([Line::new(&"─".repeat(self.margin.room(out)), Role::MdHr.text())], out);
            }
            Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language)))) => {
                self.close_to(depth, out);
                let title = match out.look.has_panels {
                    // Where it cannot be taken for the first line of code.
                    true => Line::new(&language, DIM).padded(out.look.width, Align::Right),
                    false => Line::new("╭─ ", FENCE).with(&language, MUTED),
                };
                self.margin.code_row(title.trimmed_end().cut(out.look.width), out);
                self.leaf = Some(Leaf::Code(Fence::opened_by(line, &language)));
            }
            Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))) => {
                self.close_to(depth, out);
                self.margin.bare_row(Line::new(line, Role::MdCodeBlock.text()), out);
            }
            _ if line.trim().is_empty() => {
                self.close_to(depth, out);
                self.margin.gap();
            }
            _ => match &mut self.leaf {
                Some(Leaf::Paragraph(paragraph)) => paragraph.push_line(line.trim_start(), &mut self.margin, out),
                _ => {
                    self.close_to(depth, out);
                    self.leaf = Some(Leaf::Paragraph(Paragraph::new(line.trim_start())));
                }
            },
        }
    }

    fn close_to(&mut self, depth: usize, out: &mut Page) {
        self.close_leaf(out);
        self.margin.truncate(depth);
    }
}

/// The level of the heading that `line` makes of the paragraph above it.
fn underline_level(line: &str) -> Option<HeadingLevel> {
    let line = line.trim();
    // One dash is more often a list item that has only begun to arrive.
    let is_run_of = |mark| line.len() > 1 && line.chars().all(|c| c == mark);
    [('=', HeadingLevel::H1), ('-', HeadingLevel::H2)]
        .into_iter()
        .find_map(|(mark, level)| is_run_of(mark).then_some(level))
}

fn heading_style(level: HeadingLevel) -> Style {
    match level {
        HeadingLevel::H1 => HEADING.underline(),
        HeadingLevel::H2 => HEADING,
        _ => BOLD,
    }
}
