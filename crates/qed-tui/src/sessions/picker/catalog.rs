//! The sessions that the host has told of so far. A session keeps its index for as long as the picker is open.

use std::collections::HashMap;
use std::path::PathBuf;

use qed_link::Reported;
use qed_session::{Found, Listed, Summary, headline};

use crate::desk::Desk;
use crate::sessions::data;

/// Letters in order match almost any long text.
const TITLE_CHARS: usize = 100;

pub struct Row {
    pub summary: Summary,
    pub is_archived: bool,
    pub is_deleted: bool,
    pub is_here: bool,
    pub title: String,
}

impl Row {
    pub fn name(&mut self, name: Option<String>) {
        let title = name.as_ref().unwrap_or(&self.summary.first_prompt);
        self.title = if title.is_empty() { "(no prompt)".into() } else { headline(title, TITLE_CHARS) };
        self.summary.name = name;
    }

    pub fn file(&self) -> String {
        self.summary.path.to_string_lossy().into_owned()
    }

    pub fn is_in_use(&self, desk: &Desk) -> bool {
        desk.status.session_file.as_ref() == Some(&self.summary.path)
    }
}

/// One pass through the sessions, a batch at a time.
struct Scan {
    is_everywhere: bool,
    /// None in a listing.
    words: String,
    asked: Option<u64>,
}

impl Scan {
    fn ask(&mut self, batch: &str, desk: &mut Desk) {
        self.asked = Some(desk.query("search", &[&self.words], &[batch, "--all"][..=self.is_everywhere.into()]));
    }
}

#[derive(Default)]
pub struct Catalog {
    pub rows: Vec<Row>,
    /// Where the words searched for were found, by row.
    pub excerpts: HashMap<usize, String>,
    /// Has each path that a session has had, since a batch may be older than a move.
    by_path: HashMap<PathBuf, usize>,
    scans: Vec<Scan>,
}

impl Catalog {
    /// Starts what is still needed to list these sessions and search them, and gives up any other search.
    pub fn want(&mut self, is_everywhere: bool, words: &str, desk: &mut Desk) {
        let is_for = |scan: &Scan, words| scan.is_everywhere == is_everywhere && scan.words == words;
        self.scans.retain(|scan| scan.words.is_empty() || is_for(scan, words));
        if self.scans.iter().all(|scan| scan.words.is_empty()) {
            self.excerpts.clear();
        }
        for words in ["", words] {
            if !self.scans.iter().any(|scan| is_for(scan, words)) {
                let mut scan = Scan { is_everywhere, words: words.to_owned(), asked: None };
                scan.ask("--batch", desk);
                self.scans.push(scan);
            }
        }
    }

    pub fn is_loading(&self) -> bool {
        self.scans.iter().any(|scan| scan.asked.is_some())
    }

    /// `None` if the answer is not for it.
    pub fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> Option<Result<(), String>> {
        let scan = self.scans.iter_mut().find(|scan| scan.asked == Some(id))?;
        scan.asked = None;
        let found = data::<Found>(reported);
        if let Ok(Found { next: Some(next), .. }) = &found {
            scan.ask(&format!("--batch={next}"), desk);
        }
        let is_here = !scan.is_everywhere;
        Some(found.map(|found| found.sessions.into_iter().for_each(|listed| self.add(listed, is_here))))
    }

    pub fn moved(&mut self, index: usize, path: PathBuf) {
        self.by_path.insert(path.clone(), index);
        self.rows[index].summary.path = path;
    }

    fn add(&mut self, Listed { summary, archived, excerpt }: Listed, is_here: bool) {
        let index = *self.by_path.entry(summary.path.clone()).or_insert(self.rows.len());
        if index == self.rows.len() {
            let name = summary.name.clone();
            self.rows.push(Row { summary, is_archived: archived, is_deleted: false, is_here, title: String::new() });
            self.rows[index].name(name);
        }
        self.rows[index].is_here |= is_here;
        self.excerpts.extend(excerpt.map(|excerpt| (index, excerpt)));
    }
}
