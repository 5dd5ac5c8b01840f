//! The tests of `missions/`, which the default suite runs on the SQLite driver, run again on the Temporal driver.

use std::process::Command;

use super::*;

const DRIVER: &str = "QED_TEST_DRIVER";

/// What they test exists only on one machine.
const LOCAL: &[&str] = &[
    // Killing `mission run` kills no agent, and `--label`, `--once` and `recover` are not for one mission's workers.
    "crashes::",
    "workers::",
    "also_after_a_crash",
    "killed_in_every_phase",
    // `carry` copies nothing to another host.
    "furnishings_alone",
    "what_pointed_into_the_checkout",
    "setup_and_carry",
];

/// With `QED_TEST_DRIVER=temporal`, each world gets a cluster with one worker.
pub fn on_chosen_driver(mut world: World) -> World {
    if std::env::var_os(DRIVER).is_some_and(|driver| driver == "temporal") {
        let server = temporal(&world);
        let worker = worker(&world, "only", &["--slots=8"]);
        world.companions.push(Box::new((worker, server)));
    }
    world
}

#[test]
#[ignore = "needs Temporal"]
fn the_tests_of_missions_pass_on_temporal_too() {
    let skipped = LOCAL.iter().flat_map(|name| ["--skip", name]);
    let mut tests = Command::new(std::env::current_exe().unwrap());
    let output = tests.args(["missions::", "--test-threads=3"]).args(skipped).env(DRIVER, "temporal").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.matches("... ok").count() >= 40, "{said}");
}
