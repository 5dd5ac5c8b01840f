//! Roles: what an agent may use, how long it may take, and the result that it owes.

mod answer;
mod definition;
mod limits;
mod registry;
mod result_check;
mod rights;
mod role;
pub mod skills;

pub use limits::WithinLimits;
pub use registry::{Problem, Roles};
pub use result_check::ResultCheck;
pub use rights::Rights;
pub use role::{CLASSES, Limits, Role};
