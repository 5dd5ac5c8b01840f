//! A terminal's modes, keys, mouse and replies.

mod actions;
mod decoder;
mod input;
mod key;
mod keymap;
mod modes;
mod sequence;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
mod terminal;

pub use actions::Action;
pub use input::{Input, Mouse, MouseKind, Reply, Rgb};
pub use key::{Code, Key};
pub use keymap::Keymap;
pub use modes::{Mode, restore};
pub use system::{Line, SetAside, ask, has_room, has_terminal, restore_line, size, stays_silent, stdio, write_all};
pub use terminal::{Size, Terminal};
