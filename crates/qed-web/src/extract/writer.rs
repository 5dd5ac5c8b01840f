//! Markdown's white space and marks, written only once some text follows them.

/// Quotes and lists deeper than this get no further indent.
const MAX_NESTING: usize = 12;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

#[derive(Default)]
pub struct Writer {
    pub text: String,
    /// Everything stays on one line, as in a heading or a cell.
    pub is_flat: bool,
    pub is_cell: bool,
    gap: Gap,
    /// Marks that wait for their text.
    opening: String,
    margins: Vec<Margin>,
}

struct Margin {
    /// Until a line has had it.
    first: Option<String>,
    rest: String,
}

/// A mark that has been opened.
pub struct Open {
    written: usize,
    waiting: usize,
}

impl Writer {
    pub fn gap(&mut self, gap: Gap) {
        // The first block of an item starts beside its marker.
        if self.margins.last().is_none_or(|margin| margin.first.is_none()) {
            self.gap = self.gap.max(if self.is_flat { gap.min(Gap::Space) } else { gap });
        }
    }

    /// Starts a line with no blank one before it.
    pub fn tight(&mut self) {
        self.gap = if self.is_flat { self.gap.max(Gap::Space) } else { Gap::Line };
    }

    pub fn words(&mut self, text: &str) {
        for (index, word) in text.split(|c: char| c.is_whitespace() || c.is_control()).enumerate() {
            if index > 0 {
                self.gap(Gap::Space);
            }
            if self.is_cell && word.contains('|') {
                self.put(&word.replace('|', "\\|"));
            } else if !word.is_empty() {
                self.put(word);
            }
        }
    }

    pub fn put(&mut self, text: &str) {
        let gap = std::mem::take(&mut self.gap);
        if !self.text.is_empty() {
            self.text += ["", " ", "\n", "\n\n"][gap as usize];
        }
        if gap >= Gap::Line || self.text.is_empty() {
            for margin in self.margins.iter_mut().take(MAX_NESTING) {
                self.text += margin.first.take().as_ref().unwrap_or(&margin.rest);
            }
        }
        self.margins.iter_mut().rev().map_while(|margin| margin.first.take()).for_each(drop);
        self.text.extend([&*std::mem::take(&mut self.opening), text]);
    }

    pub fn open(&mut self, mark: &str) -> Open {
        let open = Open { written: self.text.len(), waiting: self.opening.len() };
        self.opening += mark;
        open
    }

    /// Returns whether there was any text between the marks, without which neither is written.
    pub fn close(&mut self, open: Open, mark: &str) -> bool {
        let has_text = self.text.len() > open.written;
        if has_text {
            self.text += mark;
        } else {
            self.opening.truncate(open.waiting);
        }
        has_text
    }

    pub fn indent(&mut self, first: String, rest: String) {
        self.gap(Gap::Line);
        self.margins.push(Margin { first: Some(first), rest });
    }

    pub fn outdent(&mut self) {
        self.margins.pop();
    }
}
