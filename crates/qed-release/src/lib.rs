//! qed's own releases: finding the newest, putting it in place of this binary, and removing this binary.

mod installed;
mod releases;
mod reminder;

pub use self::installed::{Installed, Manager, remove};
pub use self::releases::{Release, Releases};
pub use self::reminder::reminder;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
