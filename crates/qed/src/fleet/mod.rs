//! Named agents that outlive the program that made them.
//!
//! ```no_run
//! # async fn example() -> Result<(), qed::fleet::FleetError> {
//! use qed::fleet::{Fleet, Letter, NewAgent};
//!
//! let agent = Fleet::builder().open()?.create(NewAgent::named("scout").worktree()).await?;
//! let sent = agent.send(Letter::new("Make the failing test pass").key("fix-1").check("cargo test")).await?;
//! println!("{}", agent.answer(sent.message_id).await?.verdict);
//! # Ok(())
//! # }
//! ```

mod command;
mod create;
mod family;
mod process;

#[doc(inline)]
pub use qed_fleet::{
    Agent, Cursor, Destroyed, Event, FleetError, Happening, Letter, Output, Sent, Since, State, Status, Subscription,
};
#[doc(inline)]
pub use qed_link::{Order, ScreenEnd, Update};

pub(crate) use self::command::{COMMANDS, FleetCommand};
pub(crate) use self::create::create;
pub(crate) use self::family::FAMILY;
pub(crate) use self::process::serve_if_asked;
pub use crate::sdk::fleet::{Fleet, FleetBuilder, NewAgent};
