//! Reading and writing users' files without losing anything.

mod digest;
mod edit;
mod json;
mod lock;
mod nearest;
pub mod os;
mod paths;
mod remove;
mod shares;
mod text;
mod write;
mod yaml;

pub use digest::{Sha256, random_hex, sha256, short_sha256};
pub use edit::{edit_json, edit_json_under};
pub use json::{FileError, Parsed, from_value, read_json};
pub use lock::Lock;
pub use nearest::{nearest, suggestion};
pub use paths::{expand_home, home, real, resolve};
pub use remove::remove_tree;
pub use shares::in_shares;
pub use text::{MAX_TEXT_BYTES, is_absent, read_text};
pub use write::{create_private_dir, write_atomic, write_private};
pub use yaml::{parse_untagged_yaml, parse_yaml};
