//! A terminal's modes, keys, mouse and replies.

mod actions;
mod decoder;
mod input;
mod key;
mod keymap;
mod modes;
mod sequence;
mod signals;
mod terminal;

pub use actions::Action;
pub use input::{Input, Mouse, MouseKind, Reply, Rgb};
pub use key::{Code, Key};
pub use keymap::Keymap;
pub use modes::{Mode, restore};
pub use signals::SetAside;
pub use terminal::{Terminal, write_all};
