//! Missions, and the families of subcommands that make, run and show them.

mod attempt;
mod cluster;
mod command;
mod desk;
pub mod errand;
mod furnish;
mod grade;
mod job;
mod judge;
mod mission;
mod planner;
mod presets;
mod results;
mod watch;
mod workers;

pub use self::cluster::configured as configured_cluster;
pub use self::command::{COMMANDS, MissionCommand};
pub use self::desk::{Budget, Desk, models, vet, worker};
pub use self::mission::MISSION;
pub use self::presets::{CAVECREW, ORCHESTRATOR};
pub use self::watch::FRAME;
pub use self::workers::{GOVERNANCE, ROUTE, WORKER};
