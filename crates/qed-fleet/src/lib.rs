//! Named agents that outlive the terminal.
//!
//! An agent is rows in the journal and a directory. It has a process, its [`Worker`], only while there is work or an
//! attached screen, and that process holds the lock on a file. Whoever brings work and finds the lock free starts one.

mod agent;
mod destroy;
mod door;
mod error;
mod event;
mod fleet;
mod history;
mod inbox;
mod launch;
mod post;
mod status;
pub mod views;
mod waiting;
mod worker;

pub use agent::Agent;
pub use destroy::Destroyed;
pub use error::FleetError;
pub use event::{Cursor, Event, Happening, Output};
pub use fleet::{Draft, Fleet};
pub use history::{Since, Subscription};
pub use inbox::{Letter, Sent};
pub use launch::{Environment, Launch};
pub use status::{State, Status};
pub use worker::{Ending, WORKER_ARGUMENT, Worker, mark};

type Result<T, E = FleetError> = std::result::Result<T, E>;

fn now() -> i64 {
    qed_llm::now_ms() as i64
}
