//! A paragraph that lets go of its rows as soon as nothing later can change them.

use pulldown_cmark::Event;

use super::inline::Prose;
use super::margin::Margin;
use super::{PIECE, Page};
use crate::{Line, Style};

/// Characters that text yet to come may turn into the start of a span, a link or an entity.
const OPENERS: [char; 7] = ['*', '_', '~', '`', '[', '<', '&'];
/// An opener that nothing has closed within this many bytes is taken for text.
const LONGEST_SPAN: usize = 2048;

#[derive(Clone, Default)]
pub struct Paragraph {
    /// What is not rendered yet.
    source: String,
    /// The last row of what is, which more words may join.
    open_row: Option<Line>,
}

impl Paragraph {
    pub fn new(line: &str) -> Self {
        Self { source: line.to_owned(), open_row: None }
    }

    /// Whether none of it has been rendered.
    pub fn is_whole(&self) -> bool {
        self.open_row.is_none()
    }

    pub fn last_line(&self) -> &str {
        self.source.rsplit('\n').next().unwrap_or_default()
    }

    pub fn push_line(&mut self, line: &str, margin: &mut Margin, out: &mut Page) {
        self.push("\n", margin, out);
        self.source.push_str(line);
    }

    pub fn push(&mut self, text: &str, margin: &mut Margin, out: &mut Page) {
        if let Some(end) = self.settled_end() {
            let mut rows = self.render(end, margin.text_style(), margin, out);
            // Only zero-width characters make a row this long, and it must not be wrapped again and again.
            self.open_row = Some(rows.pop_if(|row| row.text().len() < 4 * LONGEST_SPAN).unwrap_or_default());
            margin.rows(rows, out);
            self.source.drain(..end);
        }
        self.source.push_str(text);
    }

    pub fn finish(mut self, style: Style, margin: &mut Margin, out: &mut Page) {
        margin.rows(self.render(self.source.len(), style, margin, out), out);
    }

    /// For when the last line proves to be a table's header.
    pub fn finish_before_last_line(mut self, margin: &mut Margin, out: &mut Page) {
        let end = self.source.rfind('\n').unwrap_or(0);
        if end > 0 || !self.is_whole() {
            margin.rows(self.render(end, margin.text_style(), margin, out), out);
        }
    }

    fn render(&mut self, end: usize, style: Style, margin: &Margin, out: &Page) -> Vec<Line> {
        let text = Prose::new(&self.source[..end]).styled(style, out.look);
        self.open_row.take().unwrap_or_default().then(&text).wrap(margin.room(out))
    }

    /// How much of the source can be rendered now, if that is worth doing.
    fn settled_end(&self) -> Option<usize> {
        let source = self.source.as_str();
        if source.len() < PIECE {
            return None;
        }
        let overdue = source.floor_char_boundary(source.len().saturating_sub(LONGEST_SPAN));
        let mut end = None;
        let mut depth = 0_usize;
        let mut in_address = false;
        'events: for (event, range) in Prose::new(source).events() {
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth = depth.saturating_sub(1),
                // The length differs for an entity, which must stay whole.
                Event::Text(text) if depth == 0 && text.len() == range.len() => {
                    let mut after_letter = false;
                    for (offset, c) in source[range.clone()].char_indices() {
                        let at = range.start + offset;
                        if OPENERS.contains(&c) && at >= overdue {
                            break 'events;
                        }
                        in_address = !c.is_whitespace() && (in_address || may_start_address(&source.as_bytes()[at..]));
                        // Inside any other word, a cut changes the meaning of nothing on either side.
                        if after_letter && c.is_alphanumeric() && (!in_address || at < overdue) {
                            end = Some(at);
                        }
                        after_letter = c.is_alphanumeric();
                    }
                }
                _ => {}
            }
        }
        end.or((overdue > LONGEST_SPAN).then_some(overdue))
    }
}

/// Whether `://` comes soon enough to end a scheme, or yet may.
fn may_start_address(text: &[u8]) -> bool {
    text.get(.."https://".len()).is_none_or(|start| start.windows(3).any(|three| three == b"://"))
}
