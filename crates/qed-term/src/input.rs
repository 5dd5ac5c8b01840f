//! What a terminal sends.

use crate::Key;

pub type Rgb = (u8, u8, u8);

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Key(Key),
    /// With line feeds for line breaks.
    Paste(String),
    Mouse(Mouse),
    Focus(bool),
    /// The window has another size, or was someone else's for a while.
    Resize,
    /// Another process asks this job to stop.
    Stop,
    Reply(Reply),
}

/// Cells count from zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mouse {
    pub kind: MouseKind,
    pub row: usize,
    pub column: usize,
    pub has_alt: bool,
}

/// Of the buttons, only the left one is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MouseKind {
    Press,
    Drag,
    Release,
    WheelUp,
    WheelDown,
}

/// What a terminal says of itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Foreground(Rgb),
    Background(Rgb),
    /// It has switched between light and dark.
    Appearance {
        is_dark: bool,
    },
    /// Escape comes as a sequence of its own, and so do Shift+Enter and their like.
    DistinctKeys,
    /// Every earlier query that it will ever answer is answered.
    Done,
}
