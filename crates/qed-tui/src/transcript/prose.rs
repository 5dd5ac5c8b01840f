//! Markdown that may still be growing. Only what is new is drawn.

use qed_draw::markdown::Stream;
use qed_draw::{Line, Look};

pub struct Prose {
    pub text: String,
    pub is_open: bool,
    /// What an extension wants shown for the whole text.
    pub reworded: Option<String>,
    /// With how much of the text it has seen.
    stream: Option<Box<(Stream, usize)>>,
}

impl Prose {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), is_open: true, reworded: None, stream: None }
    }

    pub fn whole(text: &str) -> Self {
        Self { is_open: false, ..Self::new(text) }
    }

    pub fn shown(&self) -> &str {
        self.reworded.as_deref().unwrap_or(&self.text)
    }

    /// The rows that have become final since the last call, and those after them that may yet change.
    pub fn advance(&mut self, look: &Look) -> (Vec<Line>, Vec<Line>) {
        let (mut stream, seen) = *self.stream.take().unwrap_or_default();
        let mut stable = stream.push(&self.shown()[seen..], look);
        if !self.is_open {
            stable.extend(stream.finish(look));
            return (stable, Vec::new());
        }
        let preview = stream.preview(look);
        self.stream = Some(Box::new((stream, self.shown().len())));
        (stable, preview)
    }

    pub fn rewind(&mut self) {
        self.stream = None;
    }
}
