//! Draws a conversation's events on a terminal.
//!
//! Components turn a width into styled lines. Nothing here does I/O: the caller writes the strings.

mod call;
mod columns;
mod harmless;
mod line;
mod live;
mod look;
mod markdown;
mod notice;
mod question;
#[cfg(test)]
mod testing;
pub mod units;

pub use columns::table;
pub use harmless::harmless;
pub use live::{Live, LiveOptions};
pub use look::Look;
pub use markdown::markdown;
pub use notice::{progress_line, receipt};
pub use question::{approval, choice, diff, prompt};
