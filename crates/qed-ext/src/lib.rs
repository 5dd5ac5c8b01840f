//! Runs pi's extensions in a Node process, the sidecar, as tools, hooks and commands.
//!
//! The sidecar holds the extensions and runs each chain of handlers. This side holds the session, the model and policy.

mod answers;
mod commands;
mod dialogs;
mod errands;
mod extensions;
mod hooks;
mod input;
mod meter;
mod outbox;
mod overseer;
mod runtime;
mod sidecar;
mod terminal;
mod tools;
mod tree;
mod watch;

pub use extensions::{Context, Discovered, Extensions, Launch, Mode};
pub use overseer::needs_extensions;
pub use runtime::{PI_VERSION, check_node};
pub use tools::NAMESPACE;
