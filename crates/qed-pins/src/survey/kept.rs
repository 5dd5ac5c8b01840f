//! The bytes of what was surveyed, in one file that serves for as long as the survey stays the same.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use qed_files::os::FileExt;
use tempfile::NamedTempFile;

use super::{Mark, Survey};
use crate::content::{self, Content};
use crate::table::Role;

const MAX_TOTAL_BYTES: u64 = 256 << 20;
const PREFIX: &str = "kept-";

/// Each file has a slot of its size, and then one byte that says whether it could be read.
#[derive(Debug, Default)]
pub struct Kept(Option<File>);

impl Survey {
    /// Where each file's slot starts, if it has one. The runner goes first, since fixtures can be of any size.
    fn slots(&self) -> Vec<(&PathBuf, &Mark, Option<u64>)> {
        let mut marks: Vec<_> = self.0.iter().collect();
        marks.sort_by_key(|(_, mark)| mark.role == Role::Test);
        let mut end = 0;
        let mut place = |path: &Path, mark: &Mark| {
            let fits = mark.size <= content::MAX_BYTES && end + mark.size <= MAX_TOTAL_BYTES;
            let (start, is_kept) = (end, fits && mark.mode != 0 && path.is_relative());
            end += if is_kept { mark.size + 1 } else { 0 };
            is_kept.then_some(start)
        };
        marks.into_iter().map(|(path, mark)| (path, mark, place(path, mark))).collect()
    }

    fn file_in(&self, directory: &Path) -> io::Result<PathBuf> {
        Ok(directory.join(format!("{PREFIX}{}", content::digest(&serde_json::to_vec(self)?))))
    }
}

impl Kept {
    /// What an earlier run kept, if it is still there.
    pub fn find(survey: &Survey, directory: &Path) -> Self {
        Self(survey.file_in(directory).and_then(File::open).ok())
    }

    /// Without a directory, the file has no name and goes with this.
    pub fn make(survey: &Survey, root: &Path, directory: Option<&Path>) -> io::Result<Self> {
        if survey.0.keys().all(|path| path.is_absolute()) {
            return Ok(Self(None));
        }
        let Some(directory) = directory else { return Self::fill(tempfile::tempfile()?, survey, root) };
        if let found @ Self(Some(_)) = Self::find(survey, directory) {
            return Ok(found);
        }
        for entry in fs::read_dir(directory)?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
                fs::remove_file(entry.path())?;
            }
        }
        let (file, draft) = NamedTempFile::with_prefix_in(PREFIX, directory)?.into_parts();
        let kept = Self::fill(file, survey, root)?;
        draft.persist(survey.file_in(directory)?)?;
        Ok(kept)
    }

    fn fill(file: File, survey: &Survey, root: &Path) -> io::Result<Self> {
        let mut writer = BufWriter::new(file);
        for (path, mark, _) in survey.slots().into_iter().filter(|(.., slot)| slot.is_some()) {
            let (bytes, is_read) = match Content::read(&root.join(path)) {
                Content::File { bytes, .. } | Content::Link(bytes) if bytes.len() as u64 == mark.size => (bytes, true),
                _ => (vec![0; mark.size as usize], false),
            };
            writer.write_all(&bytes)?;
            writer.write_all(&[is_read.into()])?;
        }
        Ok(Self(Some(writer.into_inner()?)))
    }

    /// Gives what was at a path, if the survey knew of it.
    pub fn reader<'a>(&'a self, survey: &'a Survey) -> impl Fn(&Path) -> Option<Content> {
        let slots: HashMap<_, _> =
            survey.slots().into_iter().map(|(path, mark, at)| (path.as_path(), (mark, at))).collect();
        move |path| {
            let &(mark, slot) = slots.get(path)?;
            let read = |(file, start): (&File, u64)| {
                let mut bytes = vec![0; mark.size as usize + 1];
                file.read_exact_at(&mut bytes, start).ok()?;
                (bytes.pop() == Some(1)).then(|| Content::new(mark.mode, bytes))
            };
            Some(self.0.as_ref().zip(slot).and_then(read).unwrap_or(Content::Unknown))
        }
    }
}
