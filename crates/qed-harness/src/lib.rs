//! One conversation: commands in, events out.

mod aside;
mod attachments;
mod commands;
mod compaction;
mod excerpt;
mod facts;
mod harness;
mod limits;
mod models;
mod overseer;
mod retry;
mod settle;
mod shell;
mod system_prompt;

pub use commands::{Commands, session_table, settings_refusal};
pub use excerpt::clip;
pub use harness::{Harness, Reload, Setup, ToolsOnDemand};
pub use models::{ModelFlags, Models, Router};
pub use overseer::{Cut, Overseer};
pub use system_prompt::PromptFlags;
