//! Runs pi's extensions in a Node process, the sidecar, as tools, hooks and commands.
//!
//! The sidecar holds the extensions and runs each chain of handlers. This side holds the session, the model and policy.

mod answers;
mod commands;
mod dialogs;
mod errands;
mod extensions;
mod hooks;
mod outbox;
mod overseer;
mod runtime;
mod sidecar;
mod tools;
mod watch;

pub use extensions::{Context, Discovered, Extensions, Launch, Mode};
pub use runtime::PI_VERSION;
pub use tools::NAMESPACE;
