//! A session's children, saved beside their own sessions so that a later process can resume them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_session::{Session, SubagentFolders};

use crate::member::{Ending, Member, Record};

const FILE: &str = "roster.json";

#[derive(Default)]
pub struct Roster {
    pub session_id: String,
    /// `None` if the session is not saved.
    pub dir: Option<PathBuf>,
    pub members: Vec<Arc<Member>>,
}

impl Roster {
    /// One that cannot be read is empty: the reports are in the session all the same.
    pub fn load(state_dir: &Path, session: &Session) -> Self {
        let dir = session.path().map(|_| SubagentFolders::new(state_dir).of(session.id()));
        let saved = dir.as_ref().and_then(|dir| std::fs::read(dir.join(FILE)).ok());
        let records: Vec<Record> = saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let member = |mut record: Record| {
            if record.ending.is_none() {
                (record.ending, record.is_told) = (Some(Ending::interrupted()), false);
            }
            Arc::new(Member::new(record))
        };
        Self { session_id: session.id().to_owned(), dir, members: records.into_iter().map(member).collect() }
    }

    pub fn save(&self) -> io::Result<()> {
        let Some(dir) = self.dir.as_ref().filter(|_| !self.members.is_empty()) else { return Ok(()) };
        let records = self.members.iter().map(|member| member.record.lock().clone());
        let records: Vec<_> = records.filter(|record| !record.is_errand).collect();
        qed_files::write_private(dir.join(FILE), &serde_json::to_vec(&records)?)
    }

    pub fn find(&self, label: &str) -> Result<Arc<Member>, String> {
        let found = self.members.iter().find(|member| member.label.eq_ignore_ascii_case(label.trim()));
        found.cloned().ok_or_else(|| {
            let hint = qed_files::suggestion(label, self.members.iter().map(|member| member.label.as_str()));
            format!("there is no subagent `{label}`{hint}")
        })
    }
}
