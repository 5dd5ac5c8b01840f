//! Taking in conversations that another program kept.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{ARCHIVE, Sessions, children};
use crate::{Entry, Header, SessionError, line};

impl Sessions {
    /// The id in the name of every session file, archived and deleted ones too.
    pub fn named_ids(&self) -> HashSet<String> {
        let dirs = self.dirs().into_iter().flat_map(super::with_archive).chain(self.trash_dirs());
        let id =
            |file: PathBuf| Some(file.file_name()?.to_str()?.strip_suffix(".jsonl")?.split_once('_')?.1.to_owned());
        dirs.flat_map(|dir| children(&dir)).filter_map(id).collect()
    }

    /// Saves a whole session in one step. It takes its place among the others by the times of its entries.
    pub fn adopt(&self, id: &str, cwd: &Path, entries: &[Entry], is_archived: bool) -> Result<(), SessionError> {
        let times = || entries.iter().filter_map(|entry| entry.timestamp.parse::<Timestamp>().ok());
        let mut header = Header::new(cwd, Some(id.to_owned()))?;
        header.timestamp = times().min().map_or(header.timestamp, |first| format!("{first:.3}"));
        let dir = self.dir_for(cwd);
        let path = if is_archived { dir.join(ARCHIVE) } else { dir }.join(header.file_name());
        let save = || {
            let mut bytes = Vec::new();
            line::push(&mut bytes, &header)?;
            entries.iter().try_for_each(|entry| line::push_entry(&mut bytes, entry))?;
            qed_files::write_private(&path, &bytes)?;
            let last = times().max().and_then(|last| last.try_into().ok());
            last.map_or(Ok(()), |last| File::options().append(true).open(&path)?.set_modified(last))
        };
        save().map_err(SessionError::io("save", &path))
    }
}
