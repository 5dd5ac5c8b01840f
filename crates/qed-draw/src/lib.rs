//! Styled lines, themes, Markdown, code, diffs and pictures for a terminal.
//!
//! Everything here turns a width into [`Line`]s. A line names the roles of its colours, and a [`Theme`] fills them in
//! when it is painted.

pub mod ansi;
pub mod code;
mod columns;
pub mod diff;
mod harmless;
mod line;
mod look;
pub mod markdown;
pub mod picture;
pub mod screen;
pub mod style;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod theme;
pub mod units;

pub use columns::{table, table_rows};
pub use harmless::harmless;
pub use line::{Align, Line, paint_all};
pub use look::Look;
pub use screen::{Cell, Panel};
pub use style::{Role, Style};
pub use theme::Theme;
