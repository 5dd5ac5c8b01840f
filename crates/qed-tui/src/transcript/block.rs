//! One piece of the transcript, and its rows.

use std::time::{Duration, Instant};

use qed_agent::{Board, Body, CheckPhase, Verdict};
use qed_draw::style::{ACCENT, BOLD, DIM, PLAIN};
use qed_draw::{Line, Role, markdown, units};
use qed_llm::Part;

use super::calls::{self, Call, Step};
use super::prose::Prose;
use super::{Layout, Unfolded, report};
use crate::board::board_rows;
use crate::call::{headline, one_line};
use crate::notice;
use crate::widgets::{fitted, hanging};

const PROMPT_ROWS: usize = 16;
const BOARD_ROWS: usize = 20;

pub enum Content {
    Header(Vec<(Line, Line)>),
    Prompt(Vec<Part>),
    Pictures(Vec<Part>),
    Answer(Prose),
    /// One thought or call, or several quiet ones.
    Steps(Vec<Step>),
    /// While it runs.
    Check(String, CheckPhase, Instant),
    Receipt(String, Verdict),
    Board(Box<Board>),
    /// A title, and Markdown that is folded under it.
    Summary(Line, String),
    Report(Body),
    Note(Line),
    Rendered(super::rendered::Rendered),
}

pub struct Block {
    pub content: Content,
    /// By which an extension's drawing of it is known.
    pub key: Option<String>,
    /// Whether a blank row comes first.
    gap: bool,
    /// Folded where the others are unfolded, or the reverse.
    is_flipped: bool,
    rows: Vec<Line>,
    /// How many of the rows will not change.
    stable: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undrawn,
    Growing,
    /// Its first rows are in the scrollback, and it goes on from there whatever the layout.
    PartlyPrinted,
    Drawn,
}

impl Content {
    /// Whether `next` follows with no blank row.
    pub fn sits_above(&self, next: &Self) -> bool {
        let is_listed = |content: &Self| match content {
            Self::Steps(steps) => !steps.iter().any(Step::is_the_users),
            content => matches!(content, Self::Check(..) | Self::Note(_)),
        };
        is_listed(self) && is_listed(next)
    }
}

impl Block {
    pub fn new(content: Content, gap: bool) -> Self {
        Self { content, key: None, gap, is_flipped: false, rows: Vec::new(), stable: 0, state: State::Undrawn }
    }

    /// Unless the first has begun to be printed.
    pub fn move_last_to_front(blocks: &mut [Self]) {
        if let [first, .., last] = blocks
            && first.state != State::PartlyPrinted
        {
            std::mem::swap(&mut first.gap, &mut last.gap);
            blocks.rotate_right(1);
            blocks.iter_mut().for_each(Self::reset);
        }
    }

    pub fn is_open(&self) -> bool {
        match &self.content {
            Content::Answer(prose) => prose.is_open,
            Content::Steps(steps) => steps.last().is_some_and(Step::is_open),
            content => matches!(content, Content::Check(..)),
        }
    }

    pub fn is_drawn(&self) -> bool {
        self.state != State::Undrawn
    }

    pub fn is_quiet(&self) -> bool {
        matches!(&self.content, Content::Steps(steps) if steps.last().is_some_and(Step::is_quiet))
    }

    pub fn answer(&self) -> Option<&str> {
        if let Content::Answer(prose) = &self.content { Some(&prose.text) } else { None }
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Content)) {
        change(&mut self.content);
        // Drawn afresh, its start would be printed twice.
        if self.state != State::PartlyPrinted {
            self.reset();
        }
    }

    /// Shows `to` where it says `from`, unless that has begun to be printed.
    pub fn reword(&mut self, from: &str, to: &str) {
        let proses: Vec<_> = match &mut self.content {
            _ if self.state == State::PartlyPrinted => return,
            Content::Answer(prose) => vec![prose],
            Content::Steps(steps) => steps.iter_mut().filter_map(Step::thought).collect(),
            Content::Prompt(parts) if self.key.get_or_insert_with(|| Part::join(parts)).trim() == from => {
                parts.retain(|part| part.as_text().is_none());
                parts.insert(0, Part::text(to));
                return self.reset();
            }
            _ => return,
        };
        let matching = proses.into_iter().filter(|prose| prose.text.trim() == from);
        if matching.map(|prose| prose.reworded = Some(to.to_owned())).count() > 0 {
            self.reset();
        }
    }

    pub fn absorb(&mut self, next: Self) {
        self.change(|content| {
            if let (Content::Steps(steps), Content::Steps(more)) = (content, next.content) {
                steps.extend(more);
            }
        });
    }

    /// Returns whether it is open, and of that kind.
    pub fn extend(&mut self, text: &str, is_thinking: bool) -> bool {
        let prose = match &mut self.content {
            Content::Answer(prose) if !is_thinking => Some(prose),
            Content::Steps(steps) if is_thinking => steps.last_mut().and_then(Step::thought),
            _ => None,
        };
        prose.filter(|prose| prose.is_open).map(|prose| prose.text.push_str(text)).is_some()
    }

    pub fn running_call(&mut self, id: &str) -> Option<&mut Call> {
        let Content::Steps(steps) = &mut self.content else { return None };
        steps.last_mut()?.running_call(id)
    }

    pub fn close(&mut self) {
        match &mut self.content {
            Content::Answer(prose) => prose.is_open = false,
            Content::Steps(steps) => steps.last_mut().into_iter().for_each(Step::close),
            Content::Check(check, ..) => {
                self.content = Content::Note(Line::new("■ check ", DIM).with(&one_line(check), DIM))
            }
            _ => {}
        }
    }

    pub fn flip(&mut self) {
        self.is_flipped ^= true;
        self.reset();
    }

    pub fn unflip(&mut self) {
        self.is_flipped = false;
        self.reset();
    }

    pub fn forget(&mut self) {
        if self.state != State::PartlyPrinted {
            self.reset();
        }
    }

    pub fn reset(&mut self) {
        (self.rows, self.stable, self.state) = (Vec::new(), 0, State::Undrawn);
        match &mut self.content {
            Content::Answer(prose) => prose.rewind(),
            Content::Steps(steps) => steps.last_mut().and_then(Step::thought).into_iter().for_each(Prose::rewind),
            _ => {}
        }
    }

    pub(super) fn rows(&mut self, layout: &Layout, unfolded: Unfolded) -> &[Line] {
        if self.state == State::Drawn {
            return &self.rows;
        }
        let unfolded =
            Unfolded { tools: unfolded.tools ^ self.is_flipped, thinking: unfolded.thinking ^ self.is_flipped };
        self.rows.truncate(self.stable);
        if self.state == State::Undrawn {
            self.rows.extend(self.gap.then(Line::default));
            self.state = State::Growing;
        }
        let is_open = self.is_open();
        let (stable, changing) = match &mut self.content {
            Content::Answer(prose) => prose.advance(&layout.look),
            Content::Steps(steps) => calls::advance(steps, layout, unfolded),
            content if is_open => (Vec::new(), draw(content, layout, unfolded.tools)),
            content => (draw(content, layout, unfolded.tools), Vec::new()),
        };
        let is_wide = matches!(self.content, Content::Prompt(_) | Content::Receipt(..));
        let place = |rows| {
            if is_wide || layout.is_brief {
                rows
            } else {
                fitted(rows, layout.look.width).iter().map(|row| row.inset(layout.padding)).collect()
            }
        };
        self.rows.extend(place(stable));
        self.stable = self.rows.len();
        self.rows.extend(place(changing));
        if !is_open {
            self.state = State::Drawn;
        }
        &self.rows
    }

    pub(super) fn take_stable(&mut self, layout: &Layout, unfolded: Unfolded) -> Vec<Line> {
        self.rows(layout, unfolded);
        if self.is_open() {
            self.state = State::PartlyPrinted;
        }
        self.rows.drain(..std::mem::take(&mut self.stable)).collect()
    }
}

fn draw(content: &Content, layout: &Layout, is_unfolded: bool) -> Vec<Line> {
    let width = layout.look.width;
    let pictures = |parts: &[Part]| parts.iter().flat_map(|part| layout.pictures.rows(part, width)).collect::<Vec<_>>();
    match content {
        Content::Header(lines) => lines.iter().flat_map(|(label, text)| hanging(label, text, width)).collect(),
        Content::Prompt(parts) => [prompt(&Part::join(parts), layout, is_unfolded), pictures(parts)].concat(),
        Content::Pictures(parts) => pictures(parts),
        Content::Check(check, phase, started) => {
            let title = Line::new("check ", BOLD).with(&one_line(check), PLAIN);
            let note = format!("{} · {}", units::whole_seconds(started.elapsed()), notice::phase(*phase));
            vec![headline(Line::new("→", ACCENT), &title, Some(note), width)]
        }
        Content::Receipt(text, verdict) => report::receipt(text, *verdict, layout),
        Content::Summary(title, text) if is_unfolded => {
            [title.wrap(width), markdown::lines(text, &layout.look)].concat()
        }
        Content::Summary(title, text) => {
            let hint = (!text.trim().is_empty()).then(|| layout.expand_key.clone());
            vec![headline(Line::default(), title, hint, width)]
        }
        Content::Board(board) => {
            board_rows(board, Duration::ZERO, if is_unfolded { usize::MAX } else { BOARD_ROWS }, width)
        }
        Content::Rendered(rows) => rows[usize::from(is_unfolded)].clone(),
        Content::Report(body) => report::rows(body, &layout.look),
        Content::Note(line) if layout.is_brief => line.wrap(width),
        Content::Note(line) => note(line, width),
        Content::Answer(_) | Content::Steps(_) => Vec::new(),
    }
}

/// What wraps stays clear of the mark.
fn note(line: &Line, width: usize) -> Vec<Line> {
    let mut rows = line.wrap(width);
    if rows.len() > 1 {
        rows = line.wrap(width.saturating_sub(2).max(1));
        rows[1..].iter_mut().for_each(|row| *row = row.inset(2));
    }
    rows
}

/// A band across the whole width.
fn prompt(text: &str, layout: &Layout, is_unfolded: bool) -> Vec<Line> {
    let (width, text) = (layout.look.width, text.trim());
    let shown = if is_unfolded { text } else { &text[..text.floor_char_boundary(PROMPT_ROWS * width * 4)] };
    let style = Role::UserMessageText.text();
    let mut rows = hanging(&Line::new("› ", ACCENT.bold()), &Line::new(shown, style), width);
    if !is_unfolded && (rows.len() > PROMPT_ROWS || shown.len() < text.len()) {
        rows.truncate(PROMPT_ROWS - 1);
        let size = units::counted(text.lines().count(), "line");
        rows.push(Line::new(&format!("  … {size} in all  {}", layout.expand_key), DIM));
    }
    let padding = Line::new(&" ".repeat(layout.padding), PLAIN);
    rows.iter().map(|row| padding.clone().then(row).filled(width + 2 * layout.padding, Role::UserMessageBg)).collect()
}
