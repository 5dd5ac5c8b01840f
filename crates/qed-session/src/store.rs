//! Outputs too long for a context, each in a file named by its SHA-256.

use std::cmp::Reverse;
use std::fmt;
use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use qed_files::Sha256;
use tempfile::{NamedTempFile, TempDir};

const SCHEME: &str = "store:";
const PINNED: &str = "pinned";
/// What the outputs that are not pinned may add up to.
const TOTAL_BYTES: u64 = 1 << 30;
/// Pruning lists the whole store, so it runs about once for this many bytes stored.
const PRUNE_EVERY: u64 = TOTAL_BYTES / 64;

#[derive(Clone, Debug)]
pub struct Store {
    place: Arc<Place>,
    cap_bytes: u64,
}

#[derive(Debug)]
enum Place {
    Kept(PathBuf),
    Temporary(OnceLock<TempDir>),
}

/// Displays as the short form that a model is given, `store:` and 16 digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoreRef(String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub reference: StoreRef,
    pub bytes: u64,
    /// Whether more was written than the cap let in.
    pub capped: bool,
}

/// One output on its way into the store. Dropped unfinished, it leaves nothing behind.
pub struct StoreWriter {
    /// Keeps a temporary store alive.
    _place: Arc<Place>,
    dir: PathBuf,
    file: BufWriter<NamedTempFile>,
    digest: Sha256,
    bytes: u64,
    cap_bytes: u64,
    capped: bool,
}

impl Store {
    /// A store in `dir` that keeps the first `cap_bytes` of each output. Nothing is created until first use.
    pub fn new(dir: PathBuf, cap_bytes: u64) -> Self {
        Self { place: Arc::new(Place::Kept(dir)), cap_bytes }
    }

    /// A store that is deleted when its last clone is dropped.
    pub fn temporary(cap_bytes: u64) -> Self {
        Self { place: Arc::new(Place::Temporary(OnceLock::new())), cap_bytes }
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<StoreRef> {
        let mut writer = self.writer()?;
        writer.write_all(bytes)?;
        Ok(writer.finish()?.reference)
    }

    /// Stores `bytes` whole, whatever the cap, where they are never pruned.
    pub fn put_pinned(&self, bytes: &[u8]) -> io::Result<StoreRef> {
        let mut writer = self.writer_in(self.create_dir()?.join(PINNED), u64::MAX)?;
        writer.write_all(bytes)?;
        Ok(writer.persist()?.reference)
    }

    pub fn writer(&self) -> io::Result<StoreWriter> {
        self.writer_in(self.create_dir()?.to_owned(), self.cap_bytes)
    }

    /// The file behind `store:` and 8 to 64 hex digits, or `None` if `text` is not of that form.
    pub fn locate(&self, text: &str) -> Option<io::Result<PathBuf>> {
        let digits = text.trim().strip_prefix(SCHEME)?.to_ascii_lowercase();
        if !(8..=64).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        let dirs = self.dir().into_iter().flat_map(|dir| [dir.to_owned(), dir.join(PINNED)]);
        let mut files = dirs.flat_map(fs::read_dir).flatten().flatten();
        let found = files.find(|file| file.file_name().as_encoded_bytes().starts_with(digits.as_bytes()));
        Some(found.map(|file| file.path()).ok_or_else(|| {
            let reason = format!("{SCHEME}{digits} is not in the store: it was mistyped, or pruned for its age");
            io::Error::new(ErrorKind::NotFound, reason)
        }))
    }

    fn dir(&self) -> Option<&Path> {
        match &*self.place {
            Place::Kept(dir) => Some(dir),
            Place::Temporary(dir) => dir.get().map(TempDir::path),
        }
    }

    fn create_dir(&self) -> io::Result<&Path> {
        match &*self.place {
            Place::Kept(dir) => Ok(dir),
            Place::Temporary(slot) => match slot.get() {
                Some(dir) => Ok(dir.path()),
                None => {
                    let dir = qed_files::os::private_temp_dir("qed-store-")?;
                    Ok(slot.get_or_init(|| dir).path())
                }
            },
        }
    }

    fn writer_in(&self, dir: PathBuf, cap_bytes: u64) -> io::Result<StoreWriter> {
        qed_files::create_private_dir(&dir)?;
        Ok(StoreWriter {
            _place: Arc::clone(&self.place),
            file: BufWriter::new(NamedTempFile::new_in(&dir)?),
            dir,
            digest: Sha256::default(),
            bytes: 0,
            cap_bytes,
            capped: false,
        })
    }
}

impl StoreRef {
    pub fn sha256(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StoreRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEME}{}", &self.0[..16])
    }
}

impl StoreWriter {
    pub fn finish(self) -> io::Result<Stored> {
        // Drawing lots spreads the chore over processes that share no counter.
        if fastrand::u64(..PRUNE_EVERY) < self.bytes {
            prune(&self.dir, TOTAL_BYTES);
        }
        self.persist()
    }

    fn persist(self) -> io::Result<Stored> {
        let reference = StoreRef(self.digest.finish());
        self.file.into_inner()?.persist(self.dir.join(reference.sha256()))?;
        Ok(Stored { reference, bytes: self.bytes, capped: self.capped })
    }
}

impl Write for StoreWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = usize::try_from(self.cap_bytes - self.bytes).unwrap_or(usize::MAX);
        let kept = &bytes[..bytes.len().min(room)];
        self.file.write_all(kept)?;
        self.digest.update(kept);
        self.bytes += kept.len() as u64;
        self.capped |= kept.len() < bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Deletes the oldest files of `dir` until the rest fit in `total_bytes`. The newest, which is being written, stays.
fn prune(dir: &Path, total_bytes: u64) {
    let mut files: Vec<_> = (fs::read_dir(dir).into_iter().flatten().flatten())
        .filter_map(|file| {
            let facts = file.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((Reverse(facts.modified().ok()?), facts.len(), file.path()))
        })
        .collect();
    files.sort_unstable();
    let mut sum = 0;
    for (_, bytes, path) in files.into_iter().skip(1) {
        sum += bytes;
        if sum > total_bytes {
            // Another process may be pruning too, and what stays is tried again next time.
            fs::remove_file(path).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    fn path(store: &Store, reference: &StoreRef) -> PathBuf {
        store.locate(&reference.to_string()).unwrap().unwrap()
    }

    #[test]
    fn an_output_is_private_and_found_by_short_or_full_hash() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("store");
        let store = Store::new(dir.clone(), 100);
        assert!(!dir.exists());
        let reference = store.put(b"abc").unwrap();
        assert_eq!(reference.to_string(), "store:ba7816bf8f01cfea");
        let file = store.locate(&format!("store:{}", reference.sha256().to_uppercase())).unwrap().unwrap();
        assert_eq!(file, path(&store, &reference));
        assert_eq!(fs::read(&file).unwrap(), b"abc");
        let mode = |path: &Path| qed_files::os::mode(&path.metadata().unwrap()) & 0o777;
        assert_eq!((mode(&dir), mode(&file)), (0o700, 0o600));
    }

    #[test]
    fn only_hex_is_a_reference() {
        let store = Store::temporary(100);
        for text in ["notes.txt", "store:", "store:../../etc/passwd", "store:pinned/ab", "ba7816bf8f01cfea"] {
            assert!(store.locate(text).is_none(), "{text}");
        }
        assert_eq!(store.locate("store:ba7816bf8f01cfea").unwrap().unwrap_err().kind(), ErrorKind::NotFound);
    }

    #[test]
    fn the_cap_cuts_outputs_unless_they_are_pinned() {
        let store = Store::temporary(3);
        for (pieces, capped) in [(["ab", "c"], false), (["ab", "cd"], true)] {
            let mut writer = store.writer().unwrap();
            pieces.iter().for_each(|piece| writer.write_all(piece.as_bytes()).unwrap());
            assert_eq!(writer.finish().unwrap(), Stored { reference: store.put(b"abc").unwrap(), bytes: 3, capped });
        }
        assert_eq!(fs::read(path(&store, &store.put_pinned(b"abcdef").unwrap())).unwrap(), b"abcdef");
    }

    #[test]
    fn a_temporary_store_goes_with_its_last_clone() {
        let store = Store::temporary(100);
        let clone = store.clone();
        let file = path(&clone, &store.put(b"secret").unwrap());
        drop(store);
        assert!(file.exists());
        drop(clone);
        assert!(!file.parent().unwrap().exists());
    }

    #[test]
    fn pruning_takes_the_oldest_and_spares_the_pinned() {
        let store = Store::temporary(100);
        let references = [store.put_pinned(b"pin"), store.put(b"old"), store.put(b"mid"), store.put(b"new")];
        let files = references.map(|reference| path(&store, &reference.unwrap()));
        for (file, seconds) in files.iter().zip(1..) {
            fs::File::open(file).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        prune(store.dir().unwrap(), 3);
        assert_eq!(files.map(|file| file.exists()), [true, false, true, true]);
    }
}
