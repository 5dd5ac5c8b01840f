//! jarv's histories, with the files that lie beside each.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use qed_session::{Sessions, Store};
use serde_json::Value;

use super::frames::Tree;
use super::{stored, time};
use crate::{Import, Result, list, names, text};

/// Where histories lie. The oldest versions kept them at the top.
const FOLDERS: [&str; 3] = ["", "archive", "sessions"];

struct Shelf<'a> {
    sessions: &'a Sessions,
    store: &'a Store,
    known: HashSet<String>,
    /// qed's id for each of jarv's.
    ids: HashMap<String, String>,
    counts: (usize, usize),
}

impl Import<'_> {
    /// Returns qed's id for each of jarv's.
    pub(super) fn sessions(&mut self, dir: &Path, sessions: &Sessions, store: &Store) -> HashMap<String, String> {
        let index = stored(&dir.join("sessions.json")).unwrap_or_else(|error| {
            self.report("sessions' titles", Err(error));
            Value::Null
        });
        // By name alone, since the directory may have come from another machine.
        let facts: HashMap<_, _> = (index["sessions"].as_object().into_iter().flat_map(|all| all.values()))
            .filter_map(|facts| Some((text(&facts["history_file"]).rsplit(['/', '\\']).next()?, facts)))
            .collect();
        let mut shelf = Shelf { sessions, store, known: sessions.named_ids(), ids: HashMap::new(), counts: (0, 0) };
        for folder in FOLDERS {
            let dir = dir.join(folder);
            let found = names(&dir, "history-", ".json").map(|names| {
                for name in names {
                    let facts = facts.get(&*name).copied().unwrap_or(&Value::Null);
                    let result = self.session(&dir, &name, facts, folder == "archive", &mut shelf);
                    self.report("session", result);
                }
            });
            self.report(dir.display(), found);
        }
        self.count("sessions", shelf.counts);
        shelf.ids
    }

    fn session(&self, dir: &Path, name: &str, facts: &Value, is_archived: bool, shelf: &mut Shelf<'_>) -> Result {
        let beside = |kind: &str| stored(&dir.join(name.replacen("history", kind, 1)));
        let (history, branches, redo) = (beside("history")?, beside("branches")?, beside("redo")?);
        let history = history.as_array().ok_or_else(|| format!("{}: expected a list", dir.join(name).display()))?;
        let tree = Tree::new(history, list(&branches["frames"]), list(&redo));
        let Some(first) = tree.frames.iter().find_map(|frame| frame.items.first()) else { return Ok(()) };
        let id = id_of(&tree);
        shelf.ids.insert(text(&first["session_id"]).to_owned(), id.clone());
        if !shelf.known.insert(id.clone()) {
            shelf.counts.1 += 1;
            return Ok(());
        }
        if self.writes {
            let mut references = Vec::new();
            for (kind, field) in [("reads", "content"), ("artifacts", "longform")] {
                for (label, kept) in beside(kind)?.as_object().into_iter().flatten() {
                    let whole = self.secrets.mask(kept.as_str().unwrap_or(text(&kept[field])));
                    let mention = if kind == "reads" { label.clone() } else { Value::from(&**label).to_string() };
                    references.push((mention, shelf.store.put_pinned(whole.as_bytes())?));
                }
            }
            let entries = tree.entries(text(&facts["title"]), |result| {
                let mentioned = references.iter().filter(|(mention, _)| result.contains(mention));
                let notes = mentioned.map(|(mention, reference)| format!("\n[{mention} is now {reference}]"));
                [self.secrets.mask(result).into_owned()].into_iter().chain(notes).collect()
            });
            shelf.sessions.adopt(&id, &self.directory(facts), &entries, is_archived)?;
        }
        shelf.counts.0 += 1;
        Ok(())
    }

    /// Of those in which it was used and that still exist, the latest.
    fn directory(&self, facts: &Value) -> PathBuf {
        let used = facts["directories"].as_object().into_iter().flatten().filter(|(path, _)| Path::new(path).is_dir());
        let latest = used.max_by_key(|(_, at)| time(at)).map(|(path, _)| path.into());
        latest.or_else(qed_files::home).unwrap_or_else(|| self.config.cwd.clone())
    }
}

/// From what was said, so that renaming, archiving or undoing in jarv does not make it another session.
fn id_of(tree: &Tree<'_>) -> String {
    let said =
        |item: &Value| ["created_at", "session_id", "content", "arguments", "output"].map(|it| item[it].to_string());
    let hash = |text: String| qed_files::sha256(text);
    let mut frames = Vec::from_iter(tree.frames.iter().map(|frame| hash(frame.items.iter().flat_map(said).collect())));
    frames.sort();
    format!("jarv-{}", &hash(frames.concat())[..12])
}
