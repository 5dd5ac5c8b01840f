//! The terminal being drawn on.

use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// In cells.
    pub width: usize,
    pub height: usize,
    /// Bold, dim and the like are used either way.
    pub color: bool,
    /// Whether the theme has backgrounds to set things apart with.
    pub has_panels: bool,
    /// Paths below it are shown relative to it.
    pub cwd: PathBuf,
}
