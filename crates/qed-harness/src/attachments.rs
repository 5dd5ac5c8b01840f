//! Images that were pasted or dropped: numbered within their session, and kept outside the project.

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

/// Holds the images of sessions that are not saved, and deletes them when dropped.
#[derive(Default)]
pub(crate) struct Unsaved(Mutex<Option<TempDir>>);

impl Harness {
    /// The file of the image of that number, in this session or one that it was forked from.
    pub fn attachment(&self, number: u32) -> Option<PathBuf> {
        let (directory, stems) = self.shelf().ok()?;
        stems.iter().map(|stem| directory.join(format!("{stem}{number}"))).find(|path| path.is_file())
    }

    /// `/attach`.
    pub(crate) async fn attach(&self, arguments: &Arguments) -> Result<Report, CommandError> {
        if arguments.words.is_empty() {
            return Err(CommandError::Arguments);
        }
        let source = qed_files::resolve(&self.config.cwd, arguments.text().trim_matches(['"', '\'']));
        let failed = |error| CommandError::failed(format!("cannot attach {}: {error}", source.display()));
        let ((directory, stems), path) = (self.shelf().map_err(failed)?, source.clone());
        let kept = tokio::task::spawn_blocking(move || keep(&read_image(&path)?, &directory, &stems)).await;
        let number = kept.map_err(CommandError::failed)?.map_err(failed)?;
        let data = json!({ "number": number, "draft": format!("[image #{number}] ") });
        Ok(Report::text(format!("Attached as image #{number}"), data))
    }

    /// The directory of this session's images, and what their names start with: its own first, then its ancestors'.
    fn shelf(&self) -> io::Result<(PathBuf, Vec<String>)> {
        let session = self.conversation.session();
        let parent =
            |header: &Header| Some(Reader::open(header.parent_session.as_ref()?.as_ref()).ok()?.header().clone());
        let lineage = std::iter::successors(Some(session.header().clone()), parent).take(MAX_FORKS);
        let stems = lineage.map(|header| header.id.replace('/', "_") + ".").collect();
        if session.path().is_some() {
            return Ok((self.config.dirs.state.join("attachments"), stems));
        }
        let directory = match &mut *self.unsaved_images.0.lock() {
            Some(directory) => directory.path().to_owned(),
            vacant => vacant.insert(TempDir::with_prefix("qed-images-")?).path().to_owned(),
        };
        Ok((directory, stems))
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

/// Returns the image's number.
fn keep(image: &[u8], directory: &Path, stems: &[String]) -> io::Result<u32> {
    qed_files::create_private_dir(directory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(image)?;
    let number_of = |entry: fs::DirEntry| {
        stems.iter().find_map(|stem| entry.file_name().to_str()?.strip_prefix(stem)?.parse::<u32>().ok())
    };
    let number = fs::read_dir(directory)?.flatten().filter_map(number_of).max().unwrap_or(0) + 1;
    file.persist_noclobber(directory.join(format!("{}{number}", stems[0])))?;
    prune(directory);
    Ok(number)
}

/// Deletes the oldest images of all sessions until the rest are within the limits.
fn prune(directory: &Path) {
    let described = |entry: fs::DirEntry| {
        let facts = entry.metadata().ok()?;
        Some((Reverse(facts.modified().ok()?), facts.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().filter_map(described).collect();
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
            assert_eq!(keep(b"image", directory.path(), &["this.".into()]).unwrap(), 1);
            assert_eq!(fs::read_dir(&directory).unwrap().count(), left);
            assert!(directory.path().join("this.1").exists() && !directory.path().join("other.1").exists());
        }
    }
}
