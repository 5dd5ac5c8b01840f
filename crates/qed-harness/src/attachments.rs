//! Images that were pasted or dropped: numbered within their session, and by default kept outside the project.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use image::ImageFormat::{Bmp, Gif, Jpeg, Png, WebP};
use parking_lot::Mutex;
use qed_agent::{Arguments, CommandError, Report};
use qed_session::{Header, Reader};
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};

use crate::Harness;

const MAX_IMAGE_BYTES: u64 = 50 << 20;
const MAX_TOTAL_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 512;
/// Files that name each other as parents must not be followed for ever.
const MAX_FORKS: usize = 64;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Tells qed's files from the user's, in a directory that the user chose.
const MARK: &str = "qed-image-";

/// Holds the images of sessions that are not saved, and deletes them when dropped.
#[derive(Default)]
pub(crate) struct Unsaved(Mutex<Option<TempDir>>);

/// Where a session's images are. A file's name is the mark, a stem and the image's number.
struct Shelf {
    directory: PathBuf,
    mark: &'static str,
    /// The session's own first, then its ancestors'.
    stems: Vec<String>,
}

impl Harness {
    /// The file of the image of that number, in this session or one that it was forked from.
    pub fn attachment(&self, number: u32) -> Option<PathBuf> {
        let shelf = self.shelf().ok()?;
        shelf.stems.iter().map(|stem| shelf.path(stem, number)).find(|path| path.is_file())
    }

    /// `/attach`.
    pub(crate) async fn attach(&self, arguments: &Arguments) -> Result<Report, CommandError> {
        if arguments.words.is_empty() {
            return Err(CommandError::Arguments);
        }
        let source = qed_files::resolve(&self.config.cwd, arguments.text().trim_matches(['"', '\'']));
        let failed = |error| CommandError::failed(format!("cannot attach {}: {error}", source.display()));
        let (shelf, path) = (self.shelf().map_err(failed)?, source.clone());
        let kept = tokio::task::spawn_blocking(move || shelf.keep(&read_image(&path)?)).await;
        let number = kept.map_err(CommandError::failed)?.map_err(failed)?;
        let data = json!({ "number": number, "draft": format!("[image #{number}] ") });
        Ok(Report::text(format!("Attached as image #{number}"), data))
    }

    fn shelf(&self) -> io::Result<Shelf> {
        let session = self.conversation.session();
        let parent =
            |header: &Header| Some(Reader::open(header.parent_session.as_ref()?.as_ref()).ok()?.header().clone());
        let lineage = std::iter::successors(Some(session.header().clone()), parent).take(MAX_FORKS);
        let stems = lineage.map(|header| header.id.replace('/', "_") + ".").collect();
        if session.path().is_some() {
            let (directory, mark) = match self.config.settings.images.clipboard_directory.as_deref() {
                None | Some("") => (self.config.dirs.state.join("attachments"), ""),
                Some(chosen) => (qed_files::resolve(&self.config.cwd, chosen), MARK),
            };
            return Ok(Shelf { directory, mark, stems });
        }
        let directory = match &mut *self.unsaved_images.0.lock() {
            Some(directory) => directory.path().to_owned(),
            vacant => vacant.insert(TempDir::with_prefix("qed-images-")?).path().to_owned(),
        };
        Ok(Shelf { directory, mark: "", stems })
    }
}

fn read_image(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_IMAGE_BYTES + 1).read_to_end(&mut bytes)?;
    match image::guess_format(&bytes) {
        _ if bytes.len() as u64 > MAX_IMAGE_BYTES => Err(io::Error::other("it is larger than 50 MiB")),
        Ok(Png | Jpeg | Gif | WebP | Bmp) => Ok(bytes),
        _ => Err(io::Error::other("it is not a PNG, JPEG, GIF, WebP or BMP image")),
    }
}

impl Shelf {
    fn path(&self, stem: &str, number: u32) -> PathBuf {
        self.directory.join(format!("{}{stem}{number}", self.mark))
    }

    /// The images of all sessions, each with its name less the mark.
    fn images(&self) -> impl Iterator<Item = (String, fs::DirEntry)> {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name().to_str()?.strip_prefix(self.mark)?.to_owned(), entry)))
    }

    /// Returns the image's number.
    fn keep(&self, image: &[u8]) -> io::Result<u32> {
        qed_files::create_private_dir(&self.directory)?;
        let mut file = NamedTempFile::new_in(&self.directory)?;
        file.write_all(image)?;
        let number_of = |name: &str| self.stems.iter().find_map(|stem| name.strip_prefix(stem)?.parse::<u32>().ok());
        let number = self.images().filter_map(|(name, _)| number_of(&name)).max().unwrap_or(0) + 1;
        file.persist_noclobber(self.path(&self.stems[0], number))?;
        self.prune();
        Ok(number)
    }

    /// Deletes the oldest images until the rest are within the limits.
    fn prune(&self) {
        let described = |(_, entry): (String, fs::DirEntry)| {
            let facts = entry.metadata().ok()?;
            Some((Reverse(facts.modified().ok()?), facts.len(), entry.path()))
        };
        let mut files: Vec<_> = self.images().filter_map(described).collect();
        files.sort_unstable();
        let mut total = 0;
        for (newer, (Reverse(modified), bytes, path)) in files.into_iter().enumerate() {
            total += bytes;
            if newer >= MAX_FILES || total > MAX_TOTAL_BYTES || modified.elapsed().is_ok_and(|age| age > MAX_AGE) {
                // Another process may be pruning too.
                fs::remove_file(path).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn the_oldest_images_go_when_there_are_too_many_too_large_or_too_old() {
        for (count, bytes, days, left) in [(600, 1, 1, 512), (12, MAX_IMAGE_BYTES, 1, 11), (3, 1, 31, 1)] {
            let directory = TempDir::new().unwrap();
            for number in 1..=count {
                let file = File::create(directory.path().join(format!("other.{number}"))).unwrap();
                file.set_len(bytes).unwrap();
                file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400 - number)).unwrap();
            }
            let shelf = Shelf { directory: directory.path().into(), mark: "", stems: vec!["this.".into()] };
            assert_eq!(shelf.keep(b"image").unwrap(), 1);
            assert_eq!(fs::read_dir(&directory).unwrap().count(), left);
            assert!(directory.path().join("this.1").exists() && !directory.path().join("other.1").exists());
        }
    }
}
