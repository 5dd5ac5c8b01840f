//! What a mission adds to each of its tasks.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use qed_testkit::{Reply, json};

use crate::agent::{Contestant, LAST_WORD};

const TASKS: u32 = 20;

/// The tasks run one after another, so that nothing overlaps. Their checkouts are tiny, and are counted.
pub fn task(Contestant { world, .. }: &Contestant) -> Result<Duration> {
    let task = |n: u32| {
        let after = Vec::from_iter(n.checked_sub(1).map(|earlier| format!("t{earlier}")));
        json!({"id": format!("t{n}"), "goal": "Write it", "checks": format!("exists:{n}.txt"), "after": after})
    };
    let write =
        |n| [Reply::tool("write", json!({"path": format!("{n}.txt"), "content": "new"})), Reply::text(LAST_WORD)];
    world.server.script((0..TASKS).flat_map(write));
    world.write("../mission.json", json!({"goal": "Write", "tasks": Vec::from_iter((0..TASKS).map(task))}).to_string());
    let id = world.run(&["mission", "create", "../mission.json"]).ok().stdout;

    let started = Instant::now();
    let output = world.qed(&["mission", "run", id.trim()]).command().output()?;
    let elapsed = started.elapsed();
    ensure!(output.stdout.starts_with(b"verdict  verified"), "it said {}", String::from_utf8_lossy(&output.stdout));
    Ok(elapsed / TASKS)
}
