//! Signs in to providers: keys, browser and device-code logins.

mod browser;
mod callback;
mod commands;
mod desk;
mod device;
mod keys;
mod llama;
mod setup;
mod sign_in;
mod standing;

pub use callback::{Callback, Redirect};
pub use commands::{COMMANDS, Logins};
pub use desk::Desk;
pub use sign_in::Method;
pub use standing::{Check, Readiness, Subject};
