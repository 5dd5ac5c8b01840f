//! One branch as a session of its own. Lines are copied as they are, so what qed does not know of them survives.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::path::Path;

use memchr::memmem::Finder;
use serde_json::Value;

use super::Reader;
use crate::line::{self, Links};
use crate::log::Log;
use crate::session::new_log;
use crate::walk::Walk;
use crate::{EntryKind, Header, Session, SessionError};

impl Reader {
    /// A new session in `dir`, or with none in memory.
    pub fn fork(&self, dir: Option<&Path>, cwd: &Path) -> Result<Session, SessionError> {
        let mut header = Header::new(cwd, None)?;
        header.parent_session = self.log.path().map(|path| path.to_string_lossy().into_owned());
        self.copy_to(new_log(header, dir)?)
    }

    /// The file of a session that has this one's id.
    pub fn jsonl(&self) -> Result<Vec<u8>, SessionError> {
        let copy = self.copy_to(Log::create(self.log.header.clone(), None)?)?;
        let mut bytes = Vec::new();
        let read = line::push(&mut bytes, copy.header()).and_then(|()| copy.log.body().read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(self.log.error("read"))
    }

    /// A session in memory, in which `edit` has had every entry. A line that cannot be read is left out.
    pub fn edited(&self, edit: impl Fn(&mut Value)) -> Result<Session, SessionError> {
        let mut log = Log::create(self.log.header.clone(), None)?;
        for mut entry in self.jsonl()?.split(|byte| *byte == b'\n').skip(1).filter_map(line::parse::<Value>) {
            edit(&mut entry);
            log.append(format!("{entry}\n").as_bytes())?;
        }
        Session::load(log)
    }

    fn copy_to(&self, mut log: Log) -> Result<Session, SessionError> {
        let branch = self.branch_ids().map_err(self.log.error("read"))?;
        let (needle, mut set_elsewhere) = (Finder::new("\"targetId\""), BTreeMap::new());
        log.copy_from(&self.log, |text| {
            let is_kept = Links::of(text).is_some_and(|links| branch.contains(&links.id));
            if let Some(EntryKind::Label { target_id, label }) = needle.find(text).and_then(|_| line::parse(text)) {
                set_elsewhere.remove(&target_id);
                set_elsewhere.extend((!is_kept && branch.contains(&target_id)).then_some((target_id, label)));
            }
            is_kept
        })?;
        let mut session = Session::load(log)?;
        for (target_id, label) in set_elsewhere {
            session.append(EntryKind::Label { target_id, label })?;
        }
        Ok(session)
    }

    fn branch_ids(&self) -> io::Result<HashSet<String>> {
        // No line holds a NUL, so none is parsed beyond its links.
        let (mut walk, nothing) = (Walk::new(&self.log, self.leaf.as_deref())?, Finder::new("\0"));
        std::iter::from_fn(|| walk.step(Some(&nothing)).map(|entry| entry.map(|entry| entry.id)).transpose()).collect()
    }
}
