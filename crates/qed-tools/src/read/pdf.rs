//! The text of a PDF, extracted once however many pages of it are read.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_files::os::Facts;
use tokio_util::sync::CancellationToken;

const SIGNATURE: &[u8] = b"%PDF-";
/// Viewers put up with this much before the signature.
const MAX_PREAMBLE_BYTES: usize = 1024;
const KEPT_FILES: usize = 4;

/// Belongs to the process, so that an attached file is not extracted again when the model reads on.
static RECENT: Mutex<VecDeque<(Version, Arc<str>)>> = Mutex::new(VecDeque::new());

/// The time of the last change is one that no program can set back.
#[derive(PartialEq, Eq)]
struct Version {
    file: (u64, u64),
    length: u64,
    changed: (i64, i64),
}

impl From<Facts> for Version {
    fn from(of: Facts) -> Self {
        Self { file: (of.device, of.inode), length: of.size, changed: of.changed }
    }
}

/// Source code can mention the signature, so a late one counts only in a file that is named like a PDF.
pub(super) fn is_pdf(path: &Path, start: &[u8]) -> bool {
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"));
    memchr::memmem::find(start, SIGNATURE).is_some_and(|at| at == 0 || (is_named && at <= MAX_PREAMBLE_BYTES))
}

pub(super) fn text(file: &File, cancel: &CancellationToken) -> io::Result<Arc<str>> {
    let version = Version::from(Facts::of_open(file)?);
    // Held throughout: calls for several pages of one file run at the same time.
    let mut recent = RECENT.lock();
    if let Some((_, text)) = recent.iter().find(|(known, _)| *known == version) {
        return Ok(Arc::clone(text));
    }
    let text = Arc::from(qed_pdf::text(file, &|| cancel.is_cancelled())?);
    recent.push_front((version, Arc::clone(&text)));
    recent.truncate(KEPT_FILES);
    Ok(text)
}
