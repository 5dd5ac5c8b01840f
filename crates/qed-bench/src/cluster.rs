//! What a cluster adds to each task, and how many tasks it gets through.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use qed_testkit::{Reply, Temporal, World, json};

use crate::table::median;

const CHAIN: usize = 20;
const TASKS_PER_WORKER: usize = 12;
const WORKERS: [usize; 4] = [1, 2, 4, 8];
/// The second is short for an agent, and long enough for the workers, not the processor, to set the pace.
const WORK: [&str; 2] = ["true", "sleep 2"];

/// Prints two tables. Temporal, the workers and the git remote are all on this machine.
pub fn measure(qed: &Path, temporal: &Path, runs: usize) -> Result<()> {
    let mut out = io::stdout();
    let seconds = |workers, tasks, work, is_chain| -> Result<f64> {
        let world = World::new(qed);
        let _server = (workers > 0).then(|| Temporal::start(&world, temporal, Some(world.root.join("temporal.db"))));
        let crew: Vec<_> =
            (0..workers).map(|number: usize| Temporal::worker(&world, &number.to_string(), &[]).start()).collect();
        for worker in &crew {
            worker.wait_for_stderr(" offers ");
        }
        mission(&world, workers.max(1), WORK[0], false)?;
        Ok(median((0..runs).map(|_| Ok(mission(&world, tasks, work, is_chain)?.as_secs_f64())).collect::<Result<_>>()?))
    };
    writeln!(out, "| {CHAIN} tasks in a row | Each |\n|---|--:|")?;
    for (name, workers) in [("On one machine", 0), ("On a cluster", 1)] {
        writeln!(out, "| {name} | {:.0} ms |", seconds(workers, CHAIN, WORK[0], true)? * 1000.0 / CHAIN as f64)?;
    }
    writeln!(out, "\n| Workers | Tasks a second, with no work | With 2 s of work |\n|--:|--:|--:|")?;
    for workers in WORKERS {
        let tasks = workers * TASKS_PER_WORKER;
        let [idle, slow] = WORK.map(|work| seconds(workers, tasks, work, false).map(|seconds| tasks as f64 / seconds));
        writeln!(out, "| {workers} | {:.2} | {:.2} |", idle?, slow?)?;
    }
    Ok(())
}

/// From `mission run` to its verdict. Each task runs `work`, writes a file behind the gate, and is merged.
fn mission(world: &World, tasks: usize, work: &str, is_chain: bool) -> Result<Duration> {
    let command = format!("{work}; touch $QED_TASK.txt");
    world.server.script_with(
        move |request| if request.ends_with_result() { Reply::text("Done.") } else { Reply::bash(&command) },
    );
    let task = |number: usize| {
        let after = Vec::from_iter(number.checked_sub(1).filter(|_| is_chain).map(|earlier| format!("t{earlier}")));
        json!({"id": format!("t{number}"), "goal": "Write it", "checks": format!("exists:t{number}.txt"), "after": after})
    };
    let plan = json!({"goal": "Write", "budget": {"fanOut": 16}, "tasks": Vec::from_iter((0..tasks).map(task))});
    let id =
        world.write("../mission.json", plan.to_string()).run(&["mission", "create", "../mission.json"]).ok().stdout;
    let started = Instant::now();
    let output = world.qed(&["mission", "run", id.trim()]).command().output()?;
    ensure!(output.stdout.starts_with(b"verdict  verified"), "it said {}", String::from_utf8_lossy(&output.stderr));
    Ok(started.elapsed())
}
