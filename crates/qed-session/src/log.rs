//! The bytes of a session, in memory or in a file.

mod backwards;
mod file;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;
use qed_files::os::FileExt;

pub use self::backwards::Backwards;
pub use self::file::LockedFile;
use crate::header::VERSION;
use crate::{EntryKind, Header, SessionError, line, migrate};

/// A file with no header this near its start is no session.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// A longer line is neither written nor held in memory.
const MAX_LINE_BYTES: usize = 256 << 20;
const COPY_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct Log {
    pub header: Header,
    path: Option<PathBuf>,
    /// The offset of the line after the header.
    pub body_start: u64,
    bytes: Bytes,
}

#[derive(Debug)]
enum Bytes {
    /// Not saved yet, or with no path never.
    Unsaved(Vec<u8>),
    Locked(LockedFile),
    Viewed(File),
    /// A view of what is not in a file as it stands: an old format, or an unsaved session.
    Held(Vec<u8>),
}

impl Log {
    pub fn create(header: Header, path: Option<PathBuf>) -> Result<Self, SessionError> {
        let mut log = Self { header, path, body_start: 0, bytes: Bytes::Unsaved(Vec::new()) };
        let mut first = Vec::new();
        line::push(&mut first, &log.header).map_err(log.error("start"))?;
        log.body_start = first.len() as u64;
        log.bytes = Bytes::Unsaved(first);
        Ok(log)
    }

    /// Locks the file, and rewrites it if its format is old.
    pub fn open(path: &Path) -> Result<Self, SessionError> {
        ensure_regular(path)?;
        let file = LockedFile::open(path, false)?;
        let (header, body_start) = read_header(file.file(), path)?;
        let log = Self { header, path: Some(path.to_owned()), body_start, bytes: Bytes::Locked(file) };
        let Some(migrated) = log.migrated()? else { return Ok(log) };
        qed_files::write_atomic(path, &migrated).map_err(log.error("migrate"))?;
        drop(log);
        Self::open(path)
    }

    /// Takes no lock and writes nothing. An old format is migrated in memory.
    pub fn view(path: &Path) -> Result<Self, SessionError> {
        let mut log = Self::peek(path)?;
        if let Some(migrated) = log.migrated()? {
            (log.header, log.body_start) = read_header(&migrated[..], path)?;
            log.bytes = Bytes::Held(migrated);
        }
        Ok(log)
    }

    /// A view that reads only the header, and leaves an old format as it is.
    pub fn peek(path: &Path) -> Result<Self, SessionError> {
        ensure_regular(path)?;
        let file = File::open(path).map_err(SessionError::io("open", path))?;
        let (header, body_start) = read_header(&file, path)?;
        Ok(Self { header, path: Some(path.to_owned()), body_start, bytes: Bytes::Viewed(file) })
    }

    /// A view that can outlive this log.
    pub fn reader(&self) -> Result<Self, SessionError> {
        let bytes = match &self.bytes {
            Bytes::Unsaved(bytes) | Bytes::Held(bytes) => Ok(Bytes::Held(bytes.clone())),
            Bytes::Locked(file) => file.file().try_clone().map(Bytes::Viewed),
            Bytes::Viewed(file) => file.try_clone().map(Bytes::Viewed),
        };
        let (header, path) = (self.header.clone(), self.path.clone());
        Ok(Self { header, path, body_start: self.body_start, bytes: bytes.map_err(self.error("read"))? })
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What to call this log in a message.
    pub fn label(&self) -> &Path {
        self.path().unwrap_or(Path::new(&self.header.id))
    }

    pub fn error(&self, action: &'static str) -> impl FnOnce(io::Error) -> SessionError {
        SessionError::io(action, self.label())
    }

    pub fn append(&mut self, lines: &[u8]) -> Result<(), SessionError> {
        ensure_readable(lines).map_err(self.error("save"))?;
        match &mut self.bytes {
            Bytes::Unsaved(bytes) => {
                bytes.extend_from_slice(lines);
                Ok(())
            }
            Bytes::Locked(file) => file.append(lines).map_err(self.error("save")),
            Bytes::Viewed(_) | Bytes::Held(_) => Err(self.error("save")(io::Error::other("it is open read-only"))),
        }
    }

    /// Appends `lines`, and makes the file if it is still to be made.
    pub fn save(&mut self, lines: &[u8]) -> Result<(), SessionError> {
        let (Bytes::Unsaved(held), Some(path)) = (&self.bytes, &self.path) else { return self.append(lines) };
        ensure_readable(lines).map_err(self.error("save"))?;
        let mut file = LockedFile::open(path, true)?;
        if file.file().metadata().map_err(self.error("save"))?.len() > 0 {
            return Err(self.error("save")(io::ErrorKind::AlreadyExists.into()));
        }
        if let Err(cause) = file.append(&[held, lines].concat()) {
            // An empty file can be tried again, where half a header could not.
            file.file().set_len(0).ok();
            return Err(self.error("save")(cause));
        }
        self.bytes = Bytes::Locked(file);
        Ok(())
    }

    /// Saves the lines of `source` that `keep` wants, but not its header, or on failure leaves no file.
    pub fn copy_from(&mut self, source: &Self, keep: impl FnMut(&[u8]) -> bool) -> Result<(), SessionError> {
        self.save(&[])?;
        let copied = self.append_body(source, keep);
        if let (Err(_), Some(path)) = (&copied, &self.path) {
            fs::remove_file(path).ok();
        }
        copied
    }

    fn append_body(&mut self, source: &Self, mut keep: impl FnMut(&[u8]) -> bool) -> Result<(), SessionError> {
        let mut body = BufReader::with_capacity(COPY_BYTES as usize, source.body());
        loop {
            let mut lines = Vec::new();
            let read = body.by_ref().take(COPY_BYTES).read_to_end(&mut lines);
            read.and_then(|_| body.read_until(b'\n', &mut lines)).map_err(source.error("read"))?;
            match lines.last() {
                None => return Ok(()),
                Some(b'\n') => {}
                Some(_) => lines.push(b'\n'),
            }
            let kept: Vec<_> = lines.split_inclusive(|byte| *byte == b'\n').filter(|line| keep(line)).collect();
            self.append(&kept.concat())?;
        }
    }

    pub fn sync(&mut self) -> Result<(), SessionError> {
        match &mut self.bytes {
            Bytes::Locked(file) => file.sync().map_err(self.error("save")),
            _ => Ok(()),
        }
    }

    /// Everything after the header.
    pub fn body(&self) -> impl Read {
        Body { cursor: Cursor { log: self, offset: self.body_start }, line_start: self.body_start }
    }

    pub fn backwards(&self) -> io::Result<Backwards<'_>> {
        let end = match &self.bytes {
            Bytes::Unsaved(bytes) | Bytes::Held(bytes) => bytes.len() as u64,
            Bytes::Locked(file) => file.file().metadata()?.len(),
            Bytes::Viewed(file) => file.metadata()?.len(),
        };
        Ok(Backwards::new(self, end))
    }

    /// The name last given to the session, on whichever branch.
    pub fn name(&self) -> io::Result<Option<String>> {
        let name = self.backwards()?.find_map(&Finder::new("\"session_info\""), |line| match line::parse(line)? {
            EntryKind::SessionInfo { name } => Some(name.trim().to_owned()),
            _ => None,
        })?;
        Ok(name.filter(|name| !name.is_empty()))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        Cursor { log: self, offset }.read_exact(buffer)
    }

    fn migrated(&self) -> Result<Option<Vec<u8>>, SessionError> {
        match self.header.version {
            VERSION => Ok(None),
            version if version > VERSION => Err(SessionError::TooNew { path: self.label().to_owned(), version }),
            _ => {
                let mut body = Vec::new();
                self.body().read_to_end(&mut body).map_err(self.error("read"))?;
                migrate::to_current(&self.header, &body).map(Some).map_err(self.error("migrate"))
            }
        }
    }
}

struct Cursor<'a> {
    log: &'a Log,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.log.bytes {
            Bytes::Unsaved(bytes) | Bytes::Held(bytes) => (&bytes[self.offset as usize..]).read(buffer)?,
            Bytes::Locked(file) => file.file().read_at(buffer, self.offset)?,
            Bytes::Viewed(file) => file.read_at(buffer, self.offset)?,
        };
        self.offset += count as u64;
        Ok(count)
    }
}

/// Fails in a line that is too long, and so bounds whatever collects lines from it.
struct Body<'a> {
    cursor: Cursor<'a>,
    line_start: u64,
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.cursor.offset;
        if offset - self.line_start > MAX_LINE_BYTES as u64 {
            return Err(too_long(offset));
        }
        let most = buffer.len().min(COPY_BYTES as usize);
        let count = self.cursor.read(&mut buffer[..most])?;
        self.line_start = memchr::memrchr(b'\n', &buffer[..count]).map_or(self.line_start, |at| offset + at as u64 + 1);
        Ok(count)
    }
}

fn too_long(offset: u64) -> io::Error {
    io::Error::other(format!("the line around byte {offset} is over {} MiB; delete it to go on", MAX_LINE_BYTES >> 20))
}

fn ensure_readable(lines: &[u8]) -> io::Result<()> {
    let is_long = |bytes: &[u8]| bytes.len() > MAX_LINE_BYTES;
    match is_long(lines) && lines.split_inclusive(|byte| *byte == b'\n').any(is_long) {
        true => Err(io::Error::other(format!("the entry is over {} MiB", MAX_LINE_BYTES >> 20))),
        false => Ok(()),
    }
}

/// Opening a pipe would wait for ever.
fn ensure_regular(path: &Path) -> Result<(), SessionError> {
    let facts = fs::metadata(path).map_err(SessionError::io("open", path))?;
    if facts.is_file() { Ok(()) } else { Err(SessionError::NotASession(path.to_owned())) }
}

/// The header, and the offset at which it ends.
fn read_header(source: impl Read, path: &Path) -> Result<(Header, u64), SessionError> {
    let mut source = BufReader::with_capacity(1024, source.take(MAX_HEADER_BYTES));
    let mut text = Vec::new();
    let mut blank_to = 0;
    while source.read_until(b'\n', &mut text).map_err(SessionError::io("read", path))? > 0
        && text[blank_to..].trim_ascii().is_empty()
    {
        blank_to = text.len();
    }
    let header = line::parse(text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&text));
    header.map(|header| (header, text.len() as u64)).ok_or_else(|| SessionError::NotASession(path.to_owned()))
}
