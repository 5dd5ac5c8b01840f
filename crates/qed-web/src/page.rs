//! A page as it is stored, and places in it.

use std::io::{self, Write};
use std::ops::Range;

use qed_secrets::{PAGE_MARK, Secrets, without_invisible};
use qed_session::{Store, StoreRef};
use serde::Serialize;
use url::Url;

use crate::extract::{About, Format};
use crate::reader::Wish;

const PDF_MARK: &str = "\n[Page ";

pub struct Page {
    pub wish: Wish,
    /// After redirects.
    pub url: Url,
    pub about: About,
    pub mime: String,
    pub format: Format,
    pub is_rendered: bool,
    pub fetched_at: String,
    pub downloaded_bytes: usize,
    /// Byte for byte what the store has.
    pub text: String,
    pub reference: StoreRef,
    /// The line that the URL's fragment points to.
    pub anchor: Option<usize>,
    /// qed's own words on what is missing.
    pub notes: Vec<String>,
}

/// Lines and pages count from 1, and bytes from 0.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub start_line: usize,
    pub end_line: usize,
    pub start_byte: usize,
    pub end_byte: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
}

/// Stores `body` below a line that names its source, without secrets and what a person would not see. Returns what
/// was stored, and whether the store's cap cut it.
pub fn keep(store: &Store, secrets: &Secrets, source: &str, body: &str) -> io::Result<(String, StoreRef, bool)> {
    let mut text = format!("{PAGE_MARK} {source}\n{body}").replace("\r\n", "\n").replace('\r', "\n");
    text.retain(|c| !c.is_control() || matches!(c, '\n' | '\t'));
    let mut text = secrets.mask(&without_invisible(&text)).into_owned();
    let mut writer = store.writer()?;
    writer.write_all(text.as_bytes())?;
    let stored = writer.finish()?;
    text.truncate(text.floor_char_boundary(stored.bytes as usize));
    Ok((text, stored.reference, stored.capped))
}

impl Page {
    /// Where the line that qed wrote ends.
    pub fn body_start(&self) -> usize {
        self.text.find('\n').map_or(self.text.len(), |end| end + 1)
    }

    pub fn line_count(&self) -> usize {
        self.text.lines().count()
    }

    pub fn line_start(&self, line: usize) -> Option<usize> {
        let starts = std::iter::once(0).chain(self.text.match_indices('\n').map(|(end, _)| end + 1));
        starts.take_while(|start| *start < self.text.len()).nth(line.saturating_sub(1))
    }

    /// Where a page of a PDF starts.
    pub fn page_start(&self, number: usize) -> Option<usize> {
        self.text.find(&format!("{PDF_MARK}{number} of ")).map(|end| end + 1)
    }

    pub fn position(&self, bytes: Range<usize>) -> Position {
        let start_line = self.text[..bytes.start].matches('\n').count() + 1;
        let end_line = start_line + self.text[bytes.clone()].trim_end_matches('\n').matches('\n').count();
        let marks =
            self.text.match_indices(PDF_MARK).take_while(|(at, _)| self.format == Format::Pdf && *at < bytes.start);
        let page = marks.filter_map(|(at, mark)| self.text[at + mark.len()..].split(' ').next()?.parse().ok()).last();
        Position { start_line, end_line, start_byte: bytes.start, end_byte: bytes.end, page }
    }

    /// At most so many characters and bytes from `start`, ending with a line where that leaves at least half.
    pub fn window(&self, start: usize, lines: usize, chars: usize, bytes: usize) -> Range<usize> {
        let rest = &self.text[start..];
        let by_chars = rest.char_indices().nth(chars).map_or(rest.len(), |(at, _)| at);
        let room = &rest[..rest.floor_char_boundary(by_chars.min(bytes))];
        let mut ends = room.match_indices('\n').map(|(at, _)| at + 1);
        let whole = || room.rfind('\n').map(|at| at + 1).filter(|end| room.len() < rest.len() && end * 2 >= room.len());
        start..start + ends.nth(lines - 1).or_else(whole).unwrap_or(room.len())
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.page.iter().try_for_each(|page| write!(formatter, "page {page}, "))?;
        match self.start_line == self.end_line {
            true => write!(formatter, "line {}", self.start_line),
            false => write!(formatter, "lines {}-{}", self.start_line, self.end_line),
        }
    }
}
