//! Routing: `--model auto`, and the family `qed routing`.

mod advisor;
mod auto;
mod family;
mod history;
mod policy;
mod views;

pub use self::advisor::Advisor;
pub use self::auto::{plug_in, steer};
pub use self::family::FAMILY;

const SEARCH: &str = "workspace_search";
