//! Where sessions are kept, and how one is found.

mod adopt;
mod scan;
mod shelves;

use std::cmp::Reverse;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use qed_files::os::Canonical;
use qed_llm::{Message, Part};
use serde::{Deserialize, Serialize};

pub use self::scan::{Found, Listed};
use crate::header::lossy;
use crate::log::Log;
use crate::{EntryKind, SessionError, line};

/// Beside the sessions that it holds, and a level deeper than pi looks.
const ARCHIVE: &str = ".archived";
const MAX_NAME_BYTES: usize = 255;
const MAX_CANDIDATES: usize = 10;
/// How far into a file its first prompt is looked for. The prompt may carry images.
const PROMPT_SEARCH_BYTES: u64 = 16 << 20;
const PROMPT_CHARS: usize = 200;

#[derive(Clone, Debug)]
pub struct Sessions {
    root: PathBuf,
    custom_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub id: String,
    #[serde(serialize_with = "lossy")]
    pub cwd: PathBuf,
    pub name: Option<String>,
    /// The start of the first prompt, on one line. Empty if there is none.
    pub first_prompt: String,
    pub modified: Timestamp,
    pub bytes: u64,
}

impl Sessions {
    /// Sessions in a folder of `root` for each working directory, or all together in `custom_dir`.
    pub fn new(root: PathBuf, custom_dir: Option<PathBuf>) -> Self {
        Self { root, custom_dir }
    }

    /// Where a new session of `cwd` belongs.
    pub fn dir_for(&self, cwd: &Path) -> PathBuf {
        self.custom_dir.clone().unwrap_or_else(|| self.root.join(folder_name(cwd)))
    }

    /// The session of `cwd` that was written last.
    pub fn latest(&self, cwd: &Path) -> Option<PathBuf> {
        self.of_directory(cwd, newest_first([self.dir_for(cwd)])).next().map(|log| log.label().to_owned())
    }

    /// The session of `cwd` that has exactly this id and is not archived.
    pub fn with_id(&self, id: &str, cwd: &Path) -> Option<PathBuf> {
        let mut files = newest_first([self.dir_for(cwd)]);
        files.sort_by_cached_key(|path| !is_named_for(path, id));
        self.of_directory(cwd, files).find(|log| log.header.id == id).map(|log| log.label().to_owned())
    }

    /// The session that a path, an id or the start of an id stands for. A whole id beats a prefix, and then a session
    /// of `cwd` beats one from elsewhere. A path is returned whether or not it exists.
    pub fn find(&self, wanted: &str, cwd: &Path) -> Result<PathBuf, SessionError> {
        self.find_in(self.dirs().into_iter().flat_map(with_archive), wanted, cwd)
    }

    fn find_in(&self, dirs: impl Iterator<Item = PathBuf>, wanted: &str, cwd: &Path) -> Result<PathBuf, SessionError> {
        if wanted.contains('/') || wanted.ends_with(".jsonl") {
            return Ok(cwd.join(wanted));
        }
        let files = newest_first(dirs);
        // Nearly every file has its id in its name, which spares opening the rest.
        let (likely, unlikely): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_named_for(path, wanted));
        let matching = |files: Vec<PathBuf>| {
            let logs = files.into_iter().filter_map(|path| Log::peek(&path).ok());
            logs.filter(|log| !wanted.is_empty() && log.header.id.starts_with(wanted)).map(|log| {
                let rank = (log.header.id != wanted, !same_dir(&log.header.cwd, cwd), self.is_archived(log.label()));
                (rank, log.header.id.clone(), log.label().to_owned())
            })
        };
        let mut found: Vec<_> = matching(likely).collect();
        if found.is_empty() {
            found.extend(matching(unlikely));
        }
        let best = found.iter().map(|(rank, ..)| *rank).min();
        found.retain(|(rank, ..)| Some(*rank) == best);
        match &found[..] {
            [] => Err(SessionError::NotFound(wanted.to_owned())),
            [(_, _, path)] => Ok(path.clone()),
            several => {
                let shown = several.iter().take(MAX_CANDIDATES);
                let mut candidates: Vec<_> = shown.map(|(_, id, path)| format!("{id}  {}", path.display())).collect();
                let more = several.len() - candidates.len();
                candidates.extend((more > 0).then(|| format!("and {more} more")));
                Err(SessionError::Ambiguous { wanted: wanted.to_owned(), candidates })
            }
        }
    }

    /// The newest sessions of `cwd`, or of every directory. Only the files that are listed are read.
    pub fn list(&self, cwd: Option<&Path>, limit: usize) -> Vec<Summary> {
        match cwd {
            Some(cwd) => summaries(self.of_directory(cwd, newest_first([self.dir_for(cwd)])), limit),
            None => summaries(peek_all(newest_first(self.dirs())), limit),
        }
    }

    pub fn list_archived(&self, limit: usize) -> Vec<Summary> {
        summaries(peek_all(newest_first(self.dirs().iter().map(|dir| dir.join(ARCHIVE)))), limit)
    }

    fn dirs(&self) -> Vec<PathBuf> {
        self.custom_dir.clone().map_or_else(|| children(&self.root).collect(), |dir| vec![dir])
    }

    /// Leaves out the sessions that share the folder of `cwd` but belong to another directory, as those of `/a-b` do
    /// with `/a/b`. One that was moved into the folder, after its project, stays.
    fn of_directory(&self, cwd: &Path, files: Vec<PathBuf>) -> impl Iterator<Item = Log> {
        peek_all(files).filter(move |log| self.belongs_to(log, cwd))
    }

    fn belongs_to(&self, log: &Log, cwd: &Path) -> bool {
        same_dir(&log.header.cwd, cwd) || self.dir_for(&log.header.cwd) != self.dir_for(cwd)
    }
}

fn with_archive(dir: PathBuf) -> [PathBuf; 2] {
    [dir.join(ARCHIVE), dir]
}

/// pi's name for the folder, shortened where no file system would take it.
fn folder_name(cwd: &Path) -> String {
    let cwd = cwd.to_string_lossy();
    let name = format!("--{}--", cwd.strip_prefix('/').unwrap_or(&cwd).replace(['/', '\\', ':'], "-"));
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let hash = qed_files::short_sha256(cwd.as_bytes(), 16);
    format!("{}-{hash}--", &name[..name.floor_char_boundary(200)])
}

/// A header holds its directory as text, and perhaps by way of a link.
fn same_dir(recorded: &Path, cwd: &Path) -> bool {
    recorded == Path::new(&*cwd.to_string_lossy()) || recorded.canonical().is_ok_and(|real| real == cwd)
}

fn is_named_for(path: &Path, id_prefix: &str) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()?.split_once('_'));
    name.is_some_and(|(_, id)| id.starts_with(id_prefix))
}

pub(crate) fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|child| child.path())
}

fn newest_first(dirs: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    dated(dirs).into_iter().map(|Reverse((_, path))| path).collect()
}

fn dated(dirs: impl IntoIterator<Item = PathBuf>) -> Vec<Reverse<(Timestamp, PathBuf)>> {
    let files = dirs.into_iter().flat_map(|dir| children(&dir));
    let mut files: Vec<_> = (files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")))
        .filter_map(|path| Some(Reverse((path.metadata().ok()?.modified().ok()?.try_into().ok()?, path))))
        .collect();
    files.sort_unstable();
    files
}

fn peek_all(files: Vec<PathBuf>) -> impl Iterator<Item = Log> {
    files.into_iter().filter_map(|path| Log::peek(&path).ok())
}

fn summaries(logs: impl Iterator<Item = Log>, limit: usize) -> Vec<Summary> {
    logs.filter_map(summary).take(limit).collect()
}

fn summary(log: Log) -> Option<Summary> {
    let facts = log.label().metadata().ok()?;
    Some(Summary {
        path: log.label().to_owned(),
        name: log.name().ok()?,
        first_prompt: first_prompt(&log).unwrap_or_default(),
        modified: facts.modified().ok()?.try_into().ok()?,
        bytes: facts.len(),
        id: log.header.id,
        cwd: log.header.cwd,
    })
}

fn first_prompt(log: &Log) -> Option<String> {
    let lines = BufReader::new(log.body().take(PROMPT_SEARCH_BYTES)).split(b'\n').map_while(Result::ok);
    lines.filter(|text| memchr::memmem::find(text, b"\"user\"").is_some()).find_map(|text| {
        let kind: EntryKind = line::parse(&text)?;
        let Message::User(prompt) = kind.message()? else { return None };
        let words = prompt.content.iter().filter_map(Part::as_text).flat_map(str::split_whitespace);
        Some(words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars).take(PROMPT_CHARS).collect())
    })
}
