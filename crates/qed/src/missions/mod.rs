//! Missions, and the families of subcommands that make, run and show them.

mod attempt;
mod command;
mod desk;
mod errand;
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

pub use self::command::{COMMANDS, MissionCommand};
pub use self::desk::{Budget, Desk, vet};
pub use self::mission::MISSION;
pub use self::presets::{CAVECREW, ORCHESTRATOR};
pub use self::watch::FRAME;
pub use self::workers::{GOVERNANCE, ROUTE, WORKER};
