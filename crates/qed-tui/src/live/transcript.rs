//! The lines that are final and not yet printed, and the reply that is still adding to them.

use qed_draw::Line;
use qed_draw::Look;
use qed_draw::markdown::Stream;

/// Lines of one kind stand together, with a blank line between kinds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Answer,
    Thinking,
    Activity,
    User,
    Summary,
}

#[derive(Default)]
pub struct Transcript {
    unprinted: Vec<Line>,
    last: Option<Kind>,
    open: Option<OpenText>,
}

struct OpenText {
    kind: Kind,
    stream: Stream,
    has_lines: bool,
}

impl Transcript {
    pub fn add(&mut self, kind: Kind, lines: Vec<Line>) {
        if !lines.is_empty() {
            self.unprinted.extend(self.gap_before(kind));
            self.unprinted.extend(lines);
            self.last = Some(kind);
        }
    }

    pub fn gap_before(&self, kind: Kind) -> Option<Line> {
        self.last.is_some_and(|last| last != kind).then(Line::default)
    }

    pub fn take(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.unprinted)
    }

    /// Adds Markdown to the open text of this kind, or starts one.
    pub fn stream(&mut self, kind: Kind, text: &str, look: &Look) {
        if self.open.as_ref().is_some_and(|open| open.kind != kind) {
            self.end_text(look);
        }
        let open = self.open.get_or_insert_with(|| OpenText { kind, stream: Stream::default(), has_lines: false });
        let lines = open.stream.push(text, look);
        self.add_text(lines);
    }

    pub fn end_text(&mut self, look: &Look) {
        if let Some(open) = &mut self.open {
            let lines = std::mem::take(&mut open.stream).finish(look);
            self.add_text(lines);
            self.open = None;
        }
    }

    /// The rows of the open text that may yet change.
    pub fn preview(&self, look: &Look) -> Vec<Line> {
        self.open.as_ref().map_or_else(Vec::new, |open| self.dress(open, open.stream.preview(look)))
    }

    fn add_text(&mut self, lines: Vec<Line>) {
        if let Some(mut open) = self.open.take_if(|_| !lines.is_empty()) {
            self.unprinted.extend(self.dress(&open, lines));
            self.last = Some(open.kind);
            open.has_lines = true;
            self.open = Some(open);
        }
    }

    /// Sets a text apart from what came before it, and thinking apart from the answer.
    fn dress(&self, open: &OpenText, lines: Vec<Line>) -> Vec<Line> {
        let continues = open.has_lines && self.last == Some(open.kind);
        let gap = (self.last.is_some() && !continues && !lines.is_empty()).then(Line::default);
        let lines = lines.into_iter().map(|line| match open.kind {
            Kind::Thinking => line.restyled(|style| style.colored(qed_draw::Role::ThinkingText).italic()),
            _ => line,
        });
        gap.into_iter().chain(lines).collect()
    }
}
