//! The agent loop, and the types that plug into it.

mod agent;
mod arguments;
mod board;
mod calls;
mod command;
mod conversation;
mod effect;
mod event;
mod hook;
mod inbox;
mod outcome;
mod person;
mod relay;
mod run;
mod tool;
mod toolbox;

pub use agent::{Agent, Interruption};
pub use arguments::{NO_SUCH_TOOL, conform_object};
pub use async_trait::async_trait;
pub use board::{Board, BoardRow, Mark};
pub use command::*;
pub use conversation::Conversation;
pub use effect::{Claim, Effect, Execution};
pub use event::*;
pub use hook::{Admission, Hook};
pub use inbox::{Bell, Inbox, Timing};
pub use outcome::*;
pub use person::*;
pub use relay::{Relay, Relayed};
pub use run::Run;
pub use tokio_util::sync::CancellationToken;
pub use tool::*;
pub use toolbox::*;
