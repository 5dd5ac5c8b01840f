//! Carries out what the state machine of a mission decides, on many hosts.
//!
//! While a mission runs it is a Temporal workflow named after its id, and each job is one activity. Temporal keeps the
//! state, the queues and the leases; a git remote keeps everything large. When the mission comes to rest the workflow
//! ends, and the journal at home, which has mirrored it, has the mission again.

mod books;
mod departure;
mod engine;
mod follower;
mod lease;
mod presence;
mod shelf;
mod wire;
mod worker;
mod workflow;

use anyhow::{Context, Result};
use qed_runner::cluster::{Duty, Orders};

use self::engine::Engine;
pub use self::workflow::MissionWorkflow;

/// Returns what is to be printed.
pub async fn obey(Orders { cluster, state_dir, duty }: Orders) -> Result<String> {
    match duty {
        Duty::Send { mission } => departure::send(&cluster, &state_dir, &mission).await?,
        Duty::Follow { mission } => follower::follow(&cluster, &state_dir, &mission).await?,
        // This process has taken qed's place.
        Duty::Work(shift) => return worker::work(&cluster, &state_dir, *shift).await.context("qed"),
        Duty::List => return Ok(serde_json::to_string(&presence::crew(&Engine::connect(&cluster).await?).await?)?),
    }
    Ok(String::new())
}
