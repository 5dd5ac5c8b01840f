//! Renaming, archiving and deleting, and taking those back. A row changes only once the host has done it.

use std::collections::HashMap;
use std::path::PathBuf;

use qed_draw::Line;
use qed_draw::style::{BAD, GOOD};
use qed_draw::units::counted;
use qed_link::Reported;
use serde::Deserialize;

use super::catalog::Catalog;
use crate::desk::Desk;
use crate::sessions::data;

#[derive(Clone)]
pub enum Change {
    Archive,
    Restore,
    Delete,
    Undelete,
    Rename(String),
}

#[derive(Deserialize)]
struct Changed {
    path: PathBuf,
    name: Option<String>,
}

#[derive(Default)]
pub struct Changes {
    asked: HashMap<u64, (usize, Change)>,
    /// For each thing done, the changes that take it back.
    undo: Vec<Vec<(usize, Change)>>,
    is_undoing: bool,
    done: usize,
    fault: Option<String>,
}

impl Changes {
    pub fn make(&mut self, changes: Vec<(usize, Change)>, catalog: &Catalog, desk: &mut Desk) {
        self.start(changes, false, catalog, desk);
    }

    pub fn is_idle(&self) -> bool {
        self.asked.is_empty()
    }

    pub fn can_undo(&self) -> bool {
        self.is_idle() && !self.undo.is_empty()
    }

    pub fn undo(&mut self, catalog: &Catalog, desk: &mut Desk) {
        if let Some(changes) = self.undo.pop_if(|_| self.asked.is_empty()) {
            self.start(changes, true, catalog, desk);
        }
    }

    /// Until the last change is through, the paths that the next would name are not known.
    fn start(&mut self, changes: Vec<(usize, Change)>, is_undoing: bool, catalog: &Catalog, desk: &mut Desk) {
        if !self.is_idle() || changes.is_empty() {
            return;
        }
        (self.is_undoing, self.done, self.fault) = (is_undoing, 0, None);
        self.undo.push(Vec::new());
        for (index, change) in changes {
            let file = catalog.rows[index].file();
            let id = match &change {
                Change::Archive => desk.query("archive", &[&file], &[]),
                Change::Delete => desk.query("delete", &[&file], &[]),
                Change::Restore | Change::Undelete => desk.query("restore", &[&file], &[]),
                Change::Rename(name) => desk.query("rename", &[&file, name], &[]),
            };
            self.asked.insert(id, (index, change));
        }
    }

    /// How it has gone so far, if the answer is for it.
    pub fn answered(&mut self, id: u64, reported: &Reported, catalog: &mut Catalog) -> Option<Line> {
        let (index, change) = self.asked.remove(&id)?;
        let verb = match change {
            Change::Archive => "Archived",
            Change::Restore | Change::Undelete => "Restored",
            Change::Delete => "Deleted",
            Change::Rename(_) => "Renamed",
        };
        // What could not be undone stays, to be tried again.
        let for_later = match data(reported) {
            Ok(changed) => {
                self.done += 1;
                Some(apply(&change, changed, index, catalog)).filter(|_| !self.is_undoing)
            }
            Err(fault) => {
                self.fault = Some(fault);
                self.is_undoing.then_some(change)
            }
        };
        self.undo.last_mut()?.extend(for_later.map(|change| (index, change)));
        self.undo.pop_if(|changes| changes.is_empty() && self.asked.is_empty());
        let done = if self.done > 0 { format!("{verb} {}  ", counted(self.done, "session")) } else { String::new() };
        Some(Line::new(&done, GOOD).with(self.fault.as_deref().unwrap_or_default(), BAD))
    }
}

/// Returns the change that takes it back.
fn apply(change: &Change, Changed { path, name }: Changed, index: usize, catalog: &mut Catalog) -> Change {
    catalog.moved(index, path);
    let row = &mut catalog.rows[index];
    match change {
        Change::Archive | Change::Restore => row.is_archived = matches!(change, Change::Archive),
        Change::Delete | Change::Undelete => row.is_deleted = matches!(change, Change::Delete),
        Change::Rename(_) => {}
    }
    match change {
        Change::Archive => Change::Restore,
        Change::Restore => Change::Archive,
        Change::Delete => Change::Undelete,
        Change::Undelete => Change::Delete,
        Change::Rename(_) => {
            let earlier = row.summary.name.take().unwrap_or_default();
            row.name(name);
            Change::Rename(earlier)
        }
    }
}
