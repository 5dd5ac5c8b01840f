//! Emphasis, code spans and links.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{Line, Look, Role, Style};

pub const OPTIONS: Options = Options::ENABLE_STRIKETHROUGH.union(Options::ENABLE_TABLES);

/// Stands for a line break: the parser takes it for white space, but looks for no block after it.
const BREAK: &str = "\x0c";
/// Comes first, so that no block starts there either, and adds nothing to the text.
const LEAD: &str = "\u{a0}";

/// Text to be read for its inline markup alone. Its line breaks are kept, since models mean them.
pub struct Prose(String);

impl Prose {
    pub fn new(source: &str) -> Self {
        Self([LEAD, &source.replace('\n', BREAK)].concat())
    }

    /// The events inside the paragraph, each with its place in the source.
    pub fn events(&self) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
        Parser::new_ext(&self.0, OPTIONS).into_offset_iter().skip(1).map(|(event, range)| {
            let event = match event {
                Event::Text(text) if range.start == 0 => Event::Text(text.replacen(LEAD, "", 1).into()),
                event => event,
            };
            (event, range.start.saturating_sub(LEAD.len())..range.end.saturating_sub(LEAD.len()))
        })
    }

    pub fn styled(&self, style: Style, look: &Look) -> Line {
        styled(&mut self.events().map(|(event, _)| event), style, look)
    }
}

/// Consumes `events` to the end of the block or cell that they are in.
pub fn styled<'a>(events: &mut impl Iterator<Item = Event<'a>>, mut style: Style, look: &Look) -> Line {
    let mut line = Line::default();
    // For each open span: the style around it and, for a link, its address and the text before it.
    let mut spans = Vec::new();
    for event in events {
        match event {
            Event::Start(tag) => {
                let (inner, link) = match tag {
                    Tag::Emphasis => (style.italic(), None),
                    Tag::Strong => (style.bold(), None),
                    Tag::Strikethrough => (style.strikethrough(), None),
                    Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                        (style.colored(Role::MdLink).underline(), Some((dest_url, std::mem::take(&mut line))))
                    }
                    _ => (style, None),
                };
                spans.push((std::mem::replace(&mut style, inner), link));
            }
            Event::End(_) => {
                let Some((outer, link)) = spans.pop() else { break };
                style = outer;
                if let Some((address, before)) = link {
                    // Whoever clicks must be able to see where it leads.
                    let is_shown = address.is_empty() || *address == line.text();
                    line = before.then(&line.linked(&address));
                    if !is_shown {
                        line.push(&format!(" ({address})"), Role::MdLinkUrl.text());
                    }
                }
            }
            Event::Code(code) => {
                let text = code.replace(BREAK, " ");
                let text = if look.color { text } else { format!("`{text}`") };
                line.push(&text, style.colored(Role::MdCode));
            }
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => line.push("\n", style),
            // What looks like a tag is more often a type or a placeholder.
            Event::Text(text) | Event::InlineHtml(text) => line.push(&text.replace(BREAK, "\n"), style),
            _ => {}
        }
    }
    line.linkified()
}
