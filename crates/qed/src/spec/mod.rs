//! Signed specs as a person meets them: `qed spec`, `/spec`, and the gate of `spec.required`.

mod agent;
mod command;
mod gates;
mod grammar;
mod memory;
mod shell;
mod sitting;
mod status;
mod watch;

pub use self::command::{COMMANDS, Specs};
pub use self::shell::FAMILY;
