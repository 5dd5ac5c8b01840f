//! The model proposes that it is done, and the gate decides.
//!
//! A [`Contract`] says what must hold. A trial records how things stood before the work and rules on a tree after it,
//! with no model in it. [`Gate`] holds a trial around a run, and [`verify`] holds one on work that is already done.

mod commands;
mod contract;
mod court;
mod gate;
mod receipt;
mod speech;
mod trial;
mod verify;

pub use commands::{COMMANDS, GateCommands};
pub use contract::{Contract, matcher};
pub use court::Court;
pub use gate::{Gate, Past, RECEIPT_ENTRY};
pub use receipt::Receipt;
pub use verify::{Subject, verify, verify_around};
