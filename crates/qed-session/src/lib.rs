//! The session tree, its projection to a context, and stored outputs.
//!
//! A [`Session`] is a log of entries that name their parents, in the format that pi reads and writes. It is read from
//! its end, and only as far back as the question at hand needs.

mod context;
mod entry;
mod error;
mod header;
mod line;
mod log;
mod migrate;
mod reader;
mod session;
mod sessions;
mod store;
mod subagents;
mod terminals;
mod text;
mod walk;

pub use context::ContextItem;
pub use entry::{Compaction, Entry, EntryKind, Replacement};
pub use error::SessionError;
pub use header::Header;
pub use line::mend_text;
pub use reader::{Node, NodeKind, Reader, Saying};
pub use session::{Bookmark, Page, Session};
pub use sessions::{Found, Listed, Sessions, Summary};
pub use store::{Store, StoreRef, StoreWriter, Stored};
pub use subagents::SubagentFolders;
pub use terminals::Terminals;
pub use text::{call_line, headline};
