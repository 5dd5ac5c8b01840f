//! What requests cost, and what fills the cache and the window.

pub const COMMANDS: &[qed_agent::CommandSpec] = &[];
