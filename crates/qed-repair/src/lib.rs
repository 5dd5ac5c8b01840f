//! What is learned about how each model calls tools.

pub const COMMANDS: &[qed_agent::CommandSpec] = &[];
