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
mod session;
mod sessions;
mod store;
mod terminals;
mod walk;

pub use context::ContextItem;
pub use entry::{Compaction, Entry, EntryKind, Replacement};
pub use error::SessionError;
pub use header::Header;
pub use session::{Page, Session};
pub use sessions::{Sessions, Summary};
pub use store::{Store, StoreRef, StoreWriter, Stored};
pub use terminals::Terminals;
