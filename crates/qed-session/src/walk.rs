//! One branch of the tree, from its leaf towards its root.
//!
//! A parent always precedes its children in the file. So the walk is one pass from the end that looks only at the
//! links of other branches' lines, and no cycle of ids can hold it.

use std::collections::{BTreeSet, HashMap};
use std::io;

use memchr::memmem::Finder;

use crate::line::{self, Links};
use crate::log::{Backwards, Log};
use crate::{Entry, EntryKind};

const MAX_WARNINGS: usize = 5;

pub struct Walk<'a> {
    log: &'a Log,
    lines: Backwards<'a>,
    next: Next,
    /// The first offset of each id. It is built once a parent proves missing, so that the next costs no search.
    index: Option<HashMap<String, u64>>,
    damaged_at: BTreeSet<u64>,
    missing: Vec<String>,
}

enum Next {
    /// Whichever whole entry comes next.
    Nearest,
    Leaf(String),
    Parent(String),
    Nothing,
}

impl<'a> Walk<'a> {
    /// From the entry `leaf`, or else from the last in the file. With no such entry the walk is empty.
    pub fn new(log: &'a Log, leaf: Option<&str>) -> io::Result<Self> {
        let next = leaf.map_or(Next::Nearest, |id| Next::Leaf(id.to_owned()));
        Ok(Self { log, lines: log.backwards()?, next, index: None, damaged_at: BTreeSet::new(), missing: Vec::new() })
    }

    /// Goes on where another walk stood: with the parent `id`, which lies before `position`.
    pub fn resume(log: &'a Log, id: &str, position: u64) -> io::Result<Self> {
        let fresh = Self::new(log, None)?;
        let lines = Backwards::new(log, position.clamp(log.body_start, fresh.position()));
        Ok(Self { lines, next: Next::Parent(id.to_owned()), ..fresh })
    }

    pub fn position(&self) -> u64 {
        self.lines.position()
    }

    /// The next entry. With a `needle`, an entry whose line lacks it is not parsed and comes as `Unknown`.
    pub fn step(&mut self, needle: Option<&Finder>) -> io::Result<Option<Entry>> {
        let entry = match std::mem::replace(&mut self.next, Next::Nothing) {
            Next::Nothing => None,
            Next::Nearest => self.seek(None, needle)?,
            Next::Leaf(id) => self.seek(Some(&id), needle)?,
            Next::Parent(id) => match self.seek_parent(&id, needle)? {
                Some(parent) => Some(parent),
                None => {
                    // Ending here would drop all earlier history. The line before is nearly always the right link.
                    self.next = Next::Nearest;
                    self.missing.push(id.clone());
                    return Ok(Some(Links { id, parent_id: None }.into_entry(EntryKind::Damaged)));
                }
            },
        };
        if let Some(parent) = entry.as_ref().and_then(|entry| entry.parent_id.clone()) {
            self.next = Next::Parent(parent);
        }
        Ok(entry)
    }

    /// The damage met so far, in words.
    pub fn warnings(&self) -> Vec<String> {
        let file = self.log.label().display();
        let damaged = self.damaged_at.iter().map(|at| format!("{file}: skipped a damaged line at byte {at}"));
        let missing = (self.missing.iter())
            .map(|id| format!("{file}: the entry {id:?} is missing; the history goes on with the one before it"));
        let mut warnings: Vec<_> = damaged.chain(missing).take(MAX_WARNINGS).collect();
        let more = self.damaged_at.len() + self.missing.len() - warnings.len();
        warnings.extend((more > 0).then(|| format!("{file}: {more} more entries are damaged or missing")));
        warnings
    }

    fn seek(&mut self, id: Option<&str>, needle: Option<&Finder>) -> io::Result<Option<Entry>> {
        while let Some((offset, text)) = self.lines.next_line()? {
            // Only a line that a child vouches for is taken without being whole.
            let links = Links::of(text).filter(|_| id.is_some() || line::is_json(text));
            let Some(links) = links else {
                self.damaged_at.extend((!line::is_json(text)).then_some(offset));
                continue;
            };
            if id.is_some_and(|id| id != links.id) {
                continue;
            }
            if needle.is_some_and(|needle| needle.find(text).is_none()) {
                return Ok(Some(links.into_entry(EntryKind::Unknown)));
            }
            return Ok(Some(line::parse_entry(text).unwrap_or_else(|| {
                self.damaged_at.insert(offset);
                links.into_entry(EntryKind::Damaged)
            })));
        }
        Ok(None)
    }

    /// Like `seek`, but stays where it is if there is no such entry.
    fn seek_parent(&mut self, id: &str, needle: Option<&Finder>) -> io::Result<Option<Entry>> {
        let from = self.lines.position();
        if self.index.as_ref().is_some_and(|index| index.get(id).is_none_or(|offset| *offset >= from)) {
            return Ok(None);
        }
        let parent = self.seek(Some(id), needle)?;
        if parent.is_none() {
            let mut lines = Backwards::new(self.log, from);
            let index = self.index.insert(HashMap::new());
            while let Some((offset, text)) = lines.next_line()? {
                index.extend(Links::of(text).map(|links| (links.id, offset)));
            }
            self.lines = Backwards::new(self.log, from);
        }
        Ok(parent)
    }
}
