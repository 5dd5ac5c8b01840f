//! Missions on a real Temporal server. `qed-cluster` has to be built beside qed.

mod access;
mod conformance;
mod faults;
mod network;
mod running;

use std::path::PathBuf;

use qed_testkit::{Process, Temporal, Value, World, json};

pub use self::conformance::on_chosen_driver;
use crate::missions::{create, maker, obedient, states, view};

fn temporal(world: &World) -> Temporal {
    Temporal::start(world, &program(), None)
}

fn program() -> PathBuf {
    super::installed("temporal/bin/temporal")
}

fn worker(world: &World, name: &str, flags: &[&str]) -> Process {
    let worker = Temporal::worker(world, name, flags).start();
    worker.wait_for_stderr(" offers ");
    worker
}

/// The jobs that have ended in this way.
fn ended(world: &World, id: &str, how: &str) -> Vec<Value> {
    let Value::Array(mut jobs) = view(world, "attempts", id) else { panic!("attempts is no list") };
    jobs.retain(|job| job["ending"]["type"] == how);
    jobs
}

/// With `QED_BLESS`, saves the history of a mission's first run for `qed-cluster`'s tests to replay.
fn record(world: &World, temporal: &Temporal, id: &str, name: &str) {
    if std::env::var_os("QED_BLESS").is_some() {
        let file = format!("{}/../qed-cluster/tests/it/histories/{name}.pb", env!("CARGO_MANIFEST_DIR"));
        let url = format!("http://127.0.0.1:{}", temporal.port);
        world.program(world.binary.with_file_name("examples/save_history"), &[&url, id, &file]).run().ok();
    }
}

fn many(count: usize) -> Vec<Value> {
    let task = |number| {
        let mut task = maker(&format!("t{number}"), &[]);
        // It takes no process, which counts when the merged tree has hundreds.
        task["checks"] = json!(format!("exists:t{number}.txt"));
        task
    };
    (0..count).map(task).collect()
}

/// Each task was accepted once and merged once, and the branch has its file and nothing else.
fn assert_done_once(world: &World, id: &str, count: usize) {
    for how in ["worked", "merged"] {
        let mut tasks: Vec<_> = ended(world, id, how).iter().map(|job| job["task"].to_string()).collect();
        assert_eq!(tasks.len(), count, "{how}: {tasks:?}");
        tasks.sort();
        tasks.dedup();
        assert_eq!(tasks.len(), count, "{how}: {tasks:?}");
    }
    assert_eq!(world.sh(&format!("git rev-list --count HEAD..qed/{id}")).trim(), count.to_string());
    assert_eq!(world.sh(&format!("git diff --name-only HEAD qed/{id}")).lines().count(), count);
    assert_eq!(view(world, "show", id)["verdict"], json!("verified"));
}
