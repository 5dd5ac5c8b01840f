//! What was sent before, in this process and in others.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::desk::Desk;

/// Past this, the older half goes.
const MAX_FILE_BYTES: usize = 256 << 10;
/// A longer one is remembered only until qed ends.
const MAX_SAVED_BYTES: usize = 32 << 10;
/// These can take a key or a password as an argument.
const UNSAVED_COMMANDS: [&str; 3] = ["/setup", "/set", "/login"];

#[derive(Default)]
pub struct History {
    /// The oldest first, each only once.
    entries: Vec<Arc<str>>,
    is_loaded: bool,
}

impl History {
    pub fn remember(&mut self, entry: Arc<str>) {
        self.entries.retain(|known| *known != entry);
        self.entries.push(entry);
    }

    /// As in a shell, a line that starts with a space is not saved.
    pub fn add(&mut self, entry: &str, desk: &Desk) -> io::Result<()> {
        self.remember(entry.into());
        let command = entry.split_once(char::is_whitespace).map_or("", |(word, _)| word);
        let is_private =
            entry.starts_with(' ') || UNSAVED_COMMANDS.iter().any(|name| name.eq_ignore_ascii_case(command));
        match file(desk) {
            Some(path) if !is_private && entry.len() <= MAX_SAVED_BYTES => append(&path, entry),
            _ => Ok(()),
        }
    }

    pub fn entries(&mut self, desk: &Desk) -> &[Arc<str>] {
        if !std::mem::replace(&mut self.is_loaded, true) {
            let saved = file(desk).and_then(|path| load(&path).ok()).unwrap_or_default();
            let mut seen = HashSet::new();
            let newest_first = saved.into_iter().chain(self.entries.drain(..)).rev();
            self.entries = newest_first.filter(|entry| seen.insert(entry.clone())).collect();
            self.entries.reverse();
        }
        &self.entries
    }
}

/// A JSON string on each line.
fn file(desk: &Desk) -> Option<PathBuf> {
    desk.saves.then(|| desk.dirs.state.join("history.jsonl"))
}

fn load(path: &Path) -> io::Result<Vec<Arc<str>>> {
    let mut file = File::open(path)?;
    file.lock_shared()?;
    Ok(tail(&mut file, MAX_FILE_BYTES)?.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect())
}

fn append(path: &Path, entry: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), qed_files::create_private_dir)?;
    let mut file = qed_files::os::open_private(OpenOptions::new().read(true).append(true).create(true), path)?;
    file.lock()?;
    let mut lines = (serde_json::to_string(entry)? + "\n").into_bytes();
    if file.metadata()?.len() + lines.len() as u64 > MAX_FILE_BYTES as u64 {
        // In place, since it is this file that others wait to lock.
        lines.splice(..0, tail(&mut file, MAX_FILE_BYTES / 2)?);
        file.set_len(0)?;
    }
    file.write_all(&lines)
}

/// The whole lines among the last `most` bytes.
fn tail(file: &mut File, most: usize) -> io::Result<Vec<u8>> {
    let (start, mut bytes) = (file.metadata()?.len().saturating_sub(most as u64), Vec::new());
    file.seek(io::SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes)?;
    let first = bytes.iter().position(|byte| *byte == b'\n').filter(|_| start > 0).map_or(0, |end| end + 1);
    Ok(bytes.split_off(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_at_once_lose_only_the_oldest_entries() {
        let directory = tempfile::tempdir().unwrap();
        let path = &directory.path().join("state/history.jsonl");
        let entry = |writer: usize, number: usize| format!("{writer} {number:04}\n{}", "é".repeat(200));
        std::thread::scope(|scope| {
            for writer in 0..4 {
                scope.spawn(move || (0..400).for_each(|number| append(path, &entry(writer, number)).unwrap()));
            }
        });
        let (entries, bytes) = (load(path).unwrap(), path.metadata().unwrap().len() as usize);
        assert!((MAX_FILE_BYTES / 2..=MAX_FILE_BYTES).contains(&bytes), "{bytes}");
        assert_eq!(entries.len(), qed_files::read_text(path).unwrap().lines().count());
        for writer in 0..4 {
            let own = entries.iter().filter(|entry| entry.starts_with(&writer.to_string())).rev();
            own.zip((0..400).rev()).for_each(|(kept, number)| assert_eq!(**kept, entry(writer, number)));
        }
    }
}
