//! Finds secrets and masks them, and finds what should not be in an instruction file.

pub mod dotenv;
mod forms;
mod injection;
mod invisible;
mod judge;
mod matcher;
mod secrets;
mod shapes;
mod sources;
mod stream;
mod untrusted;

pub use injection::{Finding, suspicious};
pub use invisible::without_invisible;
pub use judge::{has_url_password, is_secret_name};
pub use matcher::mask_of;
pub use secrets::{Secrets, WITHHELD};
pub use sources::Sources;
pub use stream::MaskStream;
pub use untrusted::{PAGE_MARK, fenced, is_untrusted};
