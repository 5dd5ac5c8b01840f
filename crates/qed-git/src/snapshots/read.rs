//! Reads snapshots back, through git. It runs in the store, where no configuration of the user's or the project's holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use qed_exec::Command;
use qed_files::os::{FileExt, OsStrExt};
use serde::{Deserialize, Serialize};

use super::name::{self, Name};
use super::notes::{Notes, Omission};
use super::oid::Oid;
use super::stamp::SUBMODULE;
use super::store::Store;
use super::{Result, Snapshot, SnapshotError, Snapshots};
use crate::Repository;
use crate::git::{self, git, records};

/// For more, it is as quick to list a whole tree.
const MAX_NAMED_PATHS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// From the root of the workspace, like every path in a snapshot.
    pub path: PathBuf,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub mode: u32,
    pub oid: Oid,
}

impl Snapshots {
    pub async fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        let output = self.compare(from, to, &["-z", "--name-status"]).await?;
        let fields: Vec<_> = records(&output).collect();
        let change = |[status, name]: &[&[u8]; 2]| {
            let kind = match *status {
                b"A" => ChangeKind::Added,
                b"D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Change { path: name::path(name).to_owned(), kind }
        };
        Ok(fields.as_chunks().0.iter().map(change).collect())
    }

    /// A patch, as `git diff` prints it.
    pub async fn diff(&self, from: &Snapshot, to: &Snapshot) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.compare(from, to, &["-M", "--patch"]).await?).into_owned())
    }

    /// A line for each file, as `git diff --stat` prints it.
    pub async fn diff_stat(&self, from: &Snapshot, to: &Snapshot) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.compare(from, to, &["-M", "--stat=100"]).await?).into_owned())
    }

    pub async fn files(&self, snapshot: &Snapshot) -> Result<Vec<PathBuf>> {
        Ok(self.reader(snapshot)?.versions(snapshot).await?.keys().map(|name| name::path(name).to_owned()).collect())
    }

    /// Every file, with its mode as git records it.
    pub async fn modes(&self, snapshot: &Snapshot) -> Result<BTreeMap<PathBuf, u32>> {
        let versions = self.reader(snapshot)?.versions(snapshot).await?;
        Ok(versions.iter().map(|(name, version)| (name::path(name).to_owned(), version.mode)).collect())
    }

    /// What was in the workspace and is not in the snapshot.
    pub fn left_out(&self, snapshot: &Snapshot) -> Result<Vec<(PathBuf, Omission)>> {
        let notes = self.reader(snapshot)?.notes(snapshot)?;
        Ok(notes.left_out.iter().map(|(name, why)| (name::path(name).to_owned(), *why)).collect())
    }

    /// A file's bytes or a link's target, if the snapshot has one there.
    pub async fn read(&self, snapshot: &Snapshot, path: &Path) -> Result<Option<Vec<u8>>> {
        Ok(self.read_many(snapshot, &[path.to_owned()]).await?.pop().flatten())
    }

    pub async fn read_many(&self, snapshot: &Snapshot, paths: &[PathBuf]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(self.read_with_modes(snapshot, paths).await?.into_iter().map(|file| Some(file?.1)).collect())
    }

    pub async fn read_with_modes(&self, snapshot: &Snapshot, paths: &[PathBuf]) -> Result<Vec<Option<(u32, Vec<u8>)>>> {
        let reader = self.reader(snapshot)?;
        let names = paths.iter().filter(|path| name::is_safe(&name::of(path))).map(|path| path.to_str());
        let names = names.collect::<Option<Vec<_>>>().filter(|names| names.len() <= MAX_NAMED_PATHS);
        let versions = reader.versions_of(snapshot, &names.unwrap_or_default()).await?;
        let wanted = || paths.iter().map(|path| versions.get(&*name::of(path)));
        let blobs = reader.blobs(wanted().flatten().map(|version| version.oid).collect()).await?;
        let read = |version: &Version| blobs.get(&version.oid).map(|bytes| (version.mode, bytes));
        Ok(wanted().map(|version| version.map(read).transpose()).collect::<io::Result<_>>()?)
    }

    async fn compare(&self, from: &Snapshot, to: &Snapshot, options: &[&str]) -> Result<Vec<u8>> {
        if from == to {
            return Ok(Vec::new());
        }
        let trees = [parse(&from.tree)?, parse(&to.tree)?].map(|oid| oid.to_string());
        self.reader(from)?.output(&[&["diff-tree", "-r"], options, &[&trees[0], &trees[1]]].concat()).await
    }

    pub(super) fn reader(&self, snapshot: &Snapshot) -> Result<Reader> {
        Ok(Reader { store: self.store(parse(&snapshot.tree)?.format())?, lender: self.repository() })
    }
}

pub struct Reader {
    store: Store,
    lender: Option<Repository>,
}

impl Reader {
    pub async fn versions(&self, snapshot: &Snapshot) -> Result<BTreeMap<Name, Version>> {
        self.versions_of(snapshot, &[]).await
    }

    /// Without any names, of all files.
    async fn versions_of(&self, snapshot: &Snapshot, names: &[&str]) -> Result<BTreeMap<Name, Version>> {
        let tree = parse(&snapshot.tree)?.to_string();
        let output =
            self.output(&[&["--literal-pathspecs", "ls-tree", "-r", "-z", &tree, "--"], names].concat()).await?;
        let entry = |record: &[u8]| {
            let tab = memchr::memchr(b'\t', record)?;
            let mut fields = str::from_utf8(&record[..tab]).ok()?.split(' ');
            let (mode, oid) = (u32::from_str_radix(fields.next()?, 8).ok()?, Oid::parse(fields.next_back()?)?);
            let name = &record[tab + 1..];
            (mode != SUBMODULE && name::is_safe(name)).then(|| (name.to_owned(), Version { mode, oid }))
        };
        Ok(records(&output).filter_map(entry).collect())
    }

    /// They are never borrowed, so it takes no git to read them.
    pub fn notes(&self, snapshot: &Snapshot) -> Result<Notes> {
        let Some(hash) = &snapshot.notes else { return Ok(Notes::default()) };
        let notes = self.store.read(&parse(hash)?).and_then(|bytes| Notes::decode(&bytes));
        notes.ok_or_else(|| SnapshotError::Gone(format!("{hash} is missing or damaged")))
    }

    /// Fails unless all of them are there.
    pub async fn blobs(&self, oids: HashSet<Oid>) -> Result<Blobs> {
        let questions: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        let ask = self.git().args(["cat-file", "--buffer", "--batch=%(objectsize)"]);
        let mut answers = BufReader::new(piped(&self.store, ask, questions.as_bytes()).await.map_err(gone)?);
        let mut places = HashMap::new();
        for oid in oids {
            let mut header = String::new();
            answers.read_line(&mut header)?;
            let size = header.trim().parse().map_err(|_| SnapshotError::Gone(header.trim().to_owned()))?;
            places.insert(oid, (answers.stream_position()?, size));
            answers.seek_relative(size as i64 + 1)?;
        }
        Ok(Blobs { file: answers.into_inner(), places })
    }

    async fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        piped(&self.store, self.git().args(arguments), &[]).await.map_err(gone)?.read_to_end(&mut output)?;
        Ok(output)
    }

    fn git(&self) -> Command {
        git_in(&self.store, self.lender.as_ref())
    }
}

/// Runs in the store, and finds the objects of `lender` too.
pub fn git_in(store: &Store, lender: Option<&Repository>) -> Command {
    // In quotes, since the variable is a list and the path may hold a colon.
    let escape = |byte: &u8| if b"\"\\".contains(byte) { vec![b'\\', *byte] } else { vec![*byte] };
    let quote = |path: PathBuf| [vec![b'"'], name::of(&path).iter().flat_map(escape).collect(), vec![b'"']].concat();
    let borrowed = lender.map(|lender| quote(lender.common_dir().join("objects"))).unwrap_or_default();
    git(&store.git_dir)
        .envs([("GIT_DIR", "."), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsStr::from_bytes(&borrowed))
}

/// Contents that wait on the disk, so that memory holds one at a time.
pub struct Blobs {
    file: File,
    places: HashMap<Oid, (u64, usize)>,
}

impl Blobs {
    pub fn get(&self, oid: &Oid) -> io::Result<Vec<u8>> {
        let &(offset, size) = self.places.get(oid).ok_or(io::ErrorKind::NotFound)?;
        let mut content = vec![0; size];
        self.file.read_exact_at(&mut content, offset)?;
        Ok(content)
    }
}

/// Runs a command from one nameless file into another, and returns the second. Neither has a limit on its size.
pub async fn piped(store: &Store, command: Command, input: &[u8]) -> io::Result<File> {
    let (mut stdin, mut stdout) = (tempfile::tempfile_in(&store.git_dir)?, tempfile::tempfile_in(&store.git_dir)?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    git::run(command.descriptor(0, stdin).descriptor(1, stdout.try_clone()?)).await?;
    stdout.rewind()?;
    Ok(stdout)
}

/// A hash may come from a session file, and must not reach git as an option.
fn parse(hash: &str) -> Result<Oid> {
    Oid::parse(hash).ok_or_else(|| SnapshotError::Gone(format!("{hash:?} is not a hash")))
}

/// Given valid hashes, git complains only of an object that it cannot read.
fn gone(error: io::Error) -> SnapshotError {
    match error.kind() {
        io::ErrorKind::Other => SnapshotError::Gone(error.to_string()),
        _ => error.into(),
    }
}
