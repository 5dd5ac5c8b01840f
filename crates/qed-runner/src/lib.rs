//! Carries out what the state machine of a mission decides, on one machine.
//!
//! There is no daemon. Any number of processes share the [`Journal`], and each event is one transaction in it. A
//! [`Driver`] claims jobs for a [`Worker`], which lives for as long as it holds the lock on its file.

mod bench;
mod brief;
mod caps;
pub mod cluster;
mod crew;
mod driver;
pub mod errand;
mod file;
pub mod gates;
mod governor;
mod hosts;
mod journal;
mod places;
pub mod views;

use std::time::{Duration, Instant};

pub use bench::Bench;
pub use brief::{brief, commit_message, plan_request, resumption, terms};
pub use caps::operator_caps;
pub use crew::{Badge, Crew, Worker};
pub use driver::{Driver, Launch, MAX_KILLS, attend, merge_in};
pub use file::{checked_plan, from_value, read_plan, read_value};
pub use governor::Governor;
pub use hosts::{Address, Host, Hosts, Offer};
pub use journal::{JobRecord, Journal, JournalError, Listed, LogLine, Origin, Record, Sync, Yield};
pub use places::Places;

/// Gives another process ten seconds to bring something about, and returns whether it has.
pub async fn wait_for(holds: impl Fn() -> Result<bool, JournalError>) -> Result<bool, JournalError> {
    let began = Instant::now();
    while !holds()? {
        if began.elapsed() > Duration::from_secs(10) {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(true)
}
