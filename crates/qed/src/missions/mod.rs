//! Missions, and the families of subcommands that make, run and show them.

mod attempt;
mod cluster;
mod command;
mod desk;
pub mod errand;
mod furnish;
mod grade;
mod intake;
mod job;
mod judge;
mod mission;
mod planner;
mod presets;
mod process;
mod results;
mod watch;
mod workers;

pub use self::cluster::configured as configured_cluster;
pub use self::command::{COMMANDS, MissionCommand};
pub use self::desk::{Desk, models, worker};
pub use self::intake::{Budget, flagged_plan, vet};
pub use self::mission::MISSION;
pub use self::presets::{CAVECREW, ORCHESTRATOR};
pub use self::watch::FRAME;
pub use self::workers::{GOVERNANCE, ROUTE, WORKER};
