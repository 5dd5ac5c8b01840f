//! A local server's slots, shared by all qed processes.

mod line;
pub mod proxy;
mod size;
mod turns;

pub use line::{Line, Priority, Request};
pub use size::{Size, Source};
pub use turns::Turns;
