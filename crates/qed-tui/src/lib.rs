//! Draws a conversation's events on a terminal, and sends what a person types.
//!
//! [`run`] is the interactive screen. It knows its host only through a link, and is made of components that each turn
//! a size into rows. [`Live`] draws one run below the shell's prompt.

mod activity;
mod app;
mod attention;
mod board;
mod call;
mod clipboard;
mod desk;
mod dialogs;
mod editor;
mod footer;
mod header;
mod live;
mod notice;
mod pictures;
mod question;
mod sessions;
mod stage;
mod themes;
mod transcript;
mod viewport;
mod widgets;

pub use app::{Start, is_screen_command, run};
pub use board::board_rows;
pub use editor::edit_outside;
pub use live::{Live, LiveOptions};
pub use notice::{progress_line, receipt};
pub use question::{approval, choice, diff, dossier, prompt};
