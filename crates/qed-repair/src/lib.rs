//! What is learned about how each model calls tools: its habitual mistakes, and the protocol that works for it.

mod coach;
mod commands;
mod health;
mod probe;

pub use coach::{Coach, Options};
pub use commands::COMMANDS;
pub use health::Protocol;
