//! A session as it stood at one moment, for work that reads all of it and belongs on another thread.

mod copy;
mod outline;
mod sayings;

use std::path::Path;

pub use self::outline::{Node, NodeKind};
pub use self::sayings::Saying;
use crate::log::Log;
use crate::walk::Walk;
use crate::{Entry, Header, Session, SessionError};

#[derive(Debug)]
pub struct Reader {
    log: Log,
    /// `None` stands for the last entry of the file.
    leaf: Option<String>,
}

impl Session {
    pub fn reader(&self) -> Result<Reader, SessionError> {
        Ok(Reader { log: self.log.reader()?, leaf: self.leaf().map(str::to_owned) })
    }
}

impl Reader {
    /// Takes no lock, and reads only the header.
    pub fn open(path: &Path) -> Result<Self, SessionError> {
        Ok(Self { log: Log::view(path)?, leaf: None })
    }

    pub fn header(&self) -> &Header {
        &self.log.header
    }

    /// The same, as if its branch ended at `entry`.
    pub fn up_to(self, entry: &str) -> Self {
        Self { leaf: Some(entry.to_owned()), ..self }
    }

    /// The entries of the branch, from the leaf to the root.
    pub fn backwards(&self) -> Result<impl Iterator<Item = Result<Entry, SessionError>>, SessionError> {
        let mut walk = Walk::new(&self.log, self.leaf.as_deref()).map_err(self.log.error("read"))?;
        Ok(std::iter::from_fn(move || walk.step(None).map_err(self.log.error("read")).transpose()))
    }

    /// All the text of one entry, on any branch.
    pub fn text_of(self, id: &str) -> Result<String, SessionError> {
        let entry = self.up_to(id).backwards()?.next().transpose()?;
        entry.map(|entry| entry.kind.text()).ok_or_else(|| SessionError::NoSuchEntry(id.to_owned()))
    }

    /// A session to which nothing can be appended.
    pub fn into_session(self) -> Result<Session, SessionError> {
        Session::load(self.log)
    }
}
