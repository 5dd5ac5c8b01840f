//! Goes through many sessions a batch at a time, to list them or to find words in them.

use std::cmp::Reverse;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::shelves::empty_old_trash;
use super::{Sessions, Summary, dated, peek_all, summary, with_archive};
use crate::log::Log;
use crate::{EntryKind, NodeKind, headline, line};

const EXCERPT_CHARS: usize = 160;
const LEAD_BYTES: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    #[serde(flatten)]
    pub summary: Summary,
    pub archived: bool,
    /// Where the words were found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    pub sessions: Vec<Listed>,
    /// Where the next batch starts, if there is one.
    pub next: Option<String>,
}

impl Sessions {
    /// Looks at `count` sessions of `cwd` or of every directory, archived or not, the newest first, and keeps those
    /// in which one entry has all the `words`. It starts where an earlier answer's `next` says.
    pub fn scan(&self, cwd: Option<&Path>, words: &str, next: Option<&str>, count: usize) -> Found {
        let dirs = cwd.map_or_else(|| self.dirs(), |cwd| vec![self.dir_for(cwd)]);
        let dirs: Vec<_> = dirs.into_iter().flat_map(with_archive).collect();
        dirs.iter().filter(|_| next.is_none()).for_each(|dir| empty_old_trash(dir));

        // A place by time and name stays right while files come and go.
        let start = next
            .and_then(|next| next.split_once(' '))
            .and_then(|(time, path)| Some(Reverse((time.parse::<Timestamp>().ok()?, PathBuf::from(path)))));
        let mut files = dated(dirs).into_iter().filter(|file| start.as_ref().is_none_or(|start| file >= start));
        let batch = files.by_ref().take(count).map(|Reverse((_, path))| path).collect();
        let next = files.find_map(|Reverse((time, path))| Some(format!("{time} {}", path.to_str()?)));

        let words = words.to_lowercase();
        let listed = |log: Log| {
            let excerpt = if words.trim().is_empty() { None } else { Some(excerpt(&log, &words)?) };
            Some(Listed { archived: self.is_archived(log.label()), summary: summary(log)?, excerpt })
        };
        let logs = peek_all(batch).filter(|log| cwd.is_none_or(|cwd| self.belongs_to(log, cwd)));
        Found { sessions: logs.filter_map(listed).collect(), next }
    }
}

/// `words` are in lower case.
fn excerpt(log: &Log, words: &str) -> Option<String> {
    // JSON spells letters and digits as they are, so a line without them need not be parsed.
    let plain = words.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|run| !run.is_empty());
    let needles: Vec<_> = plain.map(Finder::new).collect();
    let mut lowered = Vec::new();
    let lines = BufReader::with_capacity(1 << 16, log.body()).split(b'\n').map_while(Result::ok);
    let mut likely = lines.filter(|text| {
        lowered.clone_from(text);
        lowered.make_ascii_lowercase();
        needles.iter().all(|needle| needle.find(&lowered).is_some())
    });
    likely.find_map(|text| {
        let entry = line::parse_entry(&text).filter(|entry| NodeKind::of(&entry.kind) != NodeKind::Record)?;
        let text = searched(&entry.kind);
        let lowered = text.to_lowercase();
        let places: Option<Vec<_>> = words.split_whitespace().map(|word| lowered.find(word)).collect();
        let start = text.floor_char_boundary(places?.first()?.saturating_sub(LEAD_BYTES));
        Some(format!("{}{}", if start > 0 { "…" } else { "" }, headline(&text[start..], EXCERPT_CHARS)))
    })
}

fn searched(entry: &EntryKind) -> String {
    let calls = entry.message().and_then(|message| message.as_assistant()).into_iter().flat_map(|reply| reply.calls());
    let arguments = calls.flat_map(|call| call.arguments.values()).filter_map(|value| value.as_str());
    arguments.fold(entry.text(), |text, argument| text + "\n" + argument)
}
