//! One conversation: its file, its leaf, and the context at that leaf.

mod exchange;
mod facts;
mod page;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_llm::{CustomMessage, Message};

use self::facts::Facts;
pub use self::page::{Bookmark, Page};
use crate::context::Context;
use crate::log::Log;
use crate::walk::Walk;
use crate::{Compaction, ContextItem, Entry, EntryKind, Header, SessionError, header, line};

pub(crate) const CHILD_MARK: &str = ".sub-";

#[derive(Debug)]
pub struct Session {
    pub(crate) log: Log,
    context: Context,
    facts: Facts,
    warnings: Vec<String>,
}

impl Session {
    /// A new session in `dir`, or with none in memory. Its file appears with the first user or assistant message.
    pub fn create(dir: Option<&Path>, cwd: &Path, id: Option<String>) -> Result<Self, SessionError> {
        Self::load(new_log(Header::new(cwd, id)?, dir)?)
    }

    /// An empty session that names the file `parent` as the one that it follows.
    pub fn create_after(parent: String, dir: Option<&Path>, cwd: &Path) -> Result<Self, SessionError> {
        let mut header = Header::new(cwd, None)?;
        header.parent_session = Some(parent);
        Self::load(new_log(header, dir)?)
    }

    /// A new session that will be saved as `path`, where there must be nothing or an empty file.
    pub fn create_at(path: impl AsRef<Path>, cwd: &Path) -> Result<Self, SessionError> {
        Self::load(Log::create(Header::new(cwd, None)?, Some(absolute(path.as_ref())?))?)
    }

    /// Opens a session to continue it, and holds it until dropped. An empty file, as `mktemp` leaves, starts one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SessionError> {
        let path = absolute(path.as_ref())?;
        if path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() == 0) {
            return Self::create_at(path, &header::current_dir());
        }
        Self::load(Log::open(&path)?)
    }

    /// Opens a session to read it, also while it is in use. Appending fails.
    pub fn view(path: impl AsRef<Path>) -> Result<Self, SessionError> {
        Self::load(Log::view(&absolute(path.as_ref())?)?)
    }

    /// A new session that starts with every entry of `source`.
    pub fn fork(source: &Path, dir: Option<&Path>, cwd: &Path, id: Option<String>) -> Result<Self, SessionError> {
        let source = Log::view(&absolute(source)?)?;
        let mut header = Header::new(cwd, id)?;
        header.parent_session = Some(source.label().to_string_lossy().into_owned());
        let mut log = new_log(header, dir)?;
        log.copy_from(&source, |_| true)?;
        Self::load(log)
    }

    /// A copy of the file `source`, with its id and directory, to be saved in `dir` or with none kept in memory.
    pub fn import(source: &Path, dir: Option<&Path>) -> Result<Self, SessionError> {
        let source = Log::view(source)?;
        let mut log = new_log(source.header.checked()?, dir)?;
        log.copy_from(&source, |_| true)?;
        Self::load(log)
    }

    pub(crate) fn load(log: Log) -> Result<Self, SessionError> {
        let mut walk = Walk::new(&log, None).map_err(log.error("read"))?;
        let context = Context::read(Vec::new(), Some(&mut walk)).map_err(log.error("read"))?;
        Ok(Self { warnings: walk.warnings(), log, context, facts: Facts::default() })
    }

    /// A new id for a subagent's session. It starts with the id of the session that all its ancestors work for.
    pub fn child_id(parent: &str) -> String {
        format!("{}{CHILD_MARK}{:010x}", Self::root_id(parent), fastrand::u64(..1 << 40))
    }

    /// The id itself, unless it is a subagent's.
    pub fn root_id(id: &str) -> &str {
        id.rsplit_once(CHILD_MARK).map_or(id, |(root, _)| root)
    }

    pub fn header(&self) -> &Header {
        &self.log.header
    }

    pub fn id(&self) -> &str {
        &self.log.header.id
    }

    /// Where the session is or will be saved.
    pub fn path(&self) -> Option<&Path> {
        self.log.path()
    }

    pub fn cwd(&self) -> &Path {
        &self.log.header.cwd
    }

    /// The entry that the next one will follow.
    pub fn leaf(&self) -> Option<&str> {
        self.context.entries.last().map(|entry| entry.id.as_str())
    }

    /// The damage that was met in reading, for a person to see.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What the model sees at the leaf.
    pub fn context(&self) -> &[ContextItem] {
        &self.context.items
    }

    /// The text of the latest reply in the context, or nothing.
    pub fn last_answer(&self) -> String {
        let reply = self.context().iter().rev().find_map(|item| item.message.as_assistant());
        reply.map(|reply| reply.text()).unwrap_or_default()
    }

    pub fn messages(&self) -> Vec<Arc<Message>> {
        self.context().iter().map(|item| Arc::clone(&item.message)).collect()
    }

    pub fn last_compaction(&self) -> Option<&Compaction> {
        self.context.compaction()
    }

    /// The index in [`Self::context`] of the first item that came after the last compaction or context edit. The
    /// usage of any reply before it measured a context that is gone.
    pub fn fresh_from(&self) -> usize {
        self.context.fresh_from
    }

    /// A message of the context as it was before any context edit.
    pub fn unedited(&self, entry_id: &str) -> Option<&Message> {
        self.context.entries.iter().find(|entry| entry.id == entry_id)?.kind.message()
    }

    pub fn append_message(&mut self, message: Arc<Message>) -> Result<String, SessionError> {
        self.append(match &*message {
            Message::Custom(custom) => {
                let CustomMessage { custom_type, content, display, details, .. } = custom.clone();
                EntryKind::CustomMessage { custom_type, content, display, details }
            }
            _ => EntryKind::Message { message },
        })
    }

    /// Writes an entry after the leaf and returns its id. On failure the session is as it was.
    pub fn append(&mut self, kind: EntryKind) -> Result<String, SessionError> {
        let entry = new_entry(self.leaf(), kind);
        let id = entry.id.clone();
        if entry.kind.as_compaction().is_some() {
            self.compact(entry)?;
        } else {
            self.write(std::slice::from_ref(&entry))?;
            self.facts.note(&entry.kind);
            self.context.push(entry);
        }
        Ok(id)
    }

    /// Makes the file now, though nothing has been said yet.
    pub fn materialize(&mut self) -> Result<(), SessionError> {
        self.log.save(&[])
    }

    /// Waits until what was appended is on the disk.
    pub fn sync(&mut self) -> Result<(), SessionError> {
        self.log.sync()
    }

    /// Moves the leaf to an entry, or to before the first. The move lasts once an entry is appended there.
    pub fn branch_to(&mut self, id: Option<&str>) -> Result<(), SessionError> {
        let context = self.context_at(id, Vec::new())?;
        if let (Some(id), []) = (id, &context.entries[..]) {
            return Err(SessionError::NoSuchEntry(id.to_owned()));
        }
        self.enter(context);
        Ok(())
    }

    /// Moves the leaf for good. A file's leaf is its last line, so the move is marked with an entry.
    pub fn go_on_from(&mut self, id: Option<&str>) -> Result<(), SessionError> {
        self.branch_to(id)?;
        self.append(EntryKind::Custom { custom_type: "qed.branch".into(), data: serde_json::json!({}) }).map(drop)
    }

    /// Every readable entry of every branch, in the order written.
    pub fn entries(&self) -> Result<Vec<Entry>, SessionError> {
        self.entries_after(None)
    }

    /// Only those that were written after the entry `id`.
    pub fn entries_after(&self, id: Option<&str>) -> Result<Vec<Entry>, SessionError> {
        let mut lines = BufReader::new(self.log.body()).split(b'\n');
        if let Some(id) = id {
            let is_it = |text: &Vec<u8>| line::Links::of(text).is_some_and(|links| links.id == id);
            let found = lines.find(|text| text.as_ref().map_or(true, is_it));
            found.ok_or_else(|| SessionError::NoSuchEntry(id.to_owned()))?.map_err(self.log.error("read"))?;
        }
        let entries = lines.filter_map(|text| text.map(|text| line::parse_entry(&text)).transpose());
        entries.collect::<Result<_, _>>().map_err(self.log.error("read"))
    }

    /// The entries from the root to the leaf, compacted or not.
    pub fn branch(&self) -> Result<Vec<Entry>, SessionError> {
        self.leaf().map_or(Ok(Vec::new()), |leaf| self.branch_of(leaf))
    }

    /// The entries from the root to `id`.
    pub fn branch_of(&self, id: &str) -> Result<Vec<Entry>, SessionError> {
        let mut walk = Walk::new(&self.log, Some(id)).map_err(self.log.error("read"))?;
        let steps = std::iter::from_fn(|| walk.step(None).transpose());
        let mut entries = steps.collect::<Result<Vec<_>, _>>().map_err(self.log.error("read"))?;
        entries.reverse();
        if entries.is_empty() { Err(SessionError::NoSuchEntry(id.to_owned())) } else { Ok(entries) }
    }

    /// Restates the model and thinking level after the compaction, so that opening never has to look behind it.
    fn compact(&mut self, compaction: Entry) -> Result<(), SessionError> {
        let model = self.model().map(|(provider, model_id)| EntryKind::ModelChange { provider, model_id });
        let thinking = self.thinking().map(|thinking_level| EntryKind::ThinkingLevelChange { thinking_level });
        let mut entries = vec![compaction];
        for kind in model.into_iter().chain(thinking) {
            entries.push(new_entry(entries.last().map(|entry| entry.id.as_str()), kind));
        }
        let context = self.context_at(self.leaf(), entries.clone())?;
        self.write(&entries)?;
        self.enter(context);
        Ok(())
    }

    /// The context that `added` would give if they followed `leaf`.
    fn context_at(&self, leaf: Option<&str>, added: Vec<Entry>) -> Result<Context, SessionError> {
        let walk = leaf.map(|leaf| Walk::new(&self.log, Some(leaf))).transpose();
        walk.and_then(|mut walk| Context::read(added, walk.as_mut())).map_err(self.log.error("read"))
    }

    fn enter(&mut self, context: Context) {
        self.context = context;
        self.facts.forget_branch();
    }

    fn write(&mut self, entries: &[Entry]) -> Result<(), SessionError> {
        let mut lines = Vec::new();
        entries.iter().try_for_each(|entry| line::push_entry(&mut lines, entry)).map_err(self.log.error("save"))?;
        let spoken = |entry: &Entry| matches!(entry.kind.message(), Some(Message::User(_) | Message::Assistant(_)));
        if entries.iter().any(spoken) { self.log.save(&lines) } else { self.log.append(&lines) }
    }
}

pub(crate) fn new_log(header: Header, dir: Option<&Path>) -> Result<Log, SessionError> {
    let path = dir.map(|dir| absolute(&dir.join(header.file_name()))).transpose()?;
    Log::create(header, path)
}

/// Ids have 64 random bits, twice pi's, because those in the unread part of a file cannot be checked for a clash.
fn new_entry(parent: Option<&str>, kind: EntryKind) -> Entry {
    let id = format!("{:016x}", fastrand::u64(..));
    Entry { id, parent_id: parent.map(str::to_owned), timestamp: line::now(), kind }
}

/// The process may change directory while a session is open.
fn absolute(path: &Path) -> Result<PathBuf, SessionError> {
    std::path::absolute(path).map_err(SessionError::io("open", path))
}
