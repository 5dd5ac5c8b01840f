//! The pack `coding` with the real toolchains, and the speed of `core-runtime`.

use std::path::Path;
use std::time::{Duration, Instant};

use qed_testkit::json;

use super::{installed, node, put_on_path};
use crate::eval::column;
use crate::world;

#[test]
#[ignore = "needs Go, Node, Python and a C compiler"]
fn each_coding_task_is_red_as_given_and_verified_with_its_solution() {
    let mut world = world();
    let python = installed("pytest/bin/python3").canonicalize().unwrap();
    for program in [python, node(), installed("go/bin/go"), env!("CARGO").into()] {
        put_on_path(&mut world, &program);
    }
    // Shared with the other tests of Go, which would each compile the standard library.
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-build");
    std::fs::create_dir_all(&cache).unwrap();
    let validate = world.qed(&["eval", "validate", "coding", "--json"]).env("GOCACHE", cache);
    let rows = validate.patience(Duration::from_secs(900)).run().ok().json();
    assert_eq!(column(&rows, "detail"), json!(vec!["2 of 2 red as given; the solution is verified"; 20]));
}

#[test]
#[ignore = "is timed, so it runs alone"]
fn the_runtime_pack_passes_within_half_a_minute() {
    let (world, started) = (world(), Instant::now());
    world.run(&["eval", "run", "core-runtime", "--mode", "fixture"]).ok();
    assert!(started.elapsed() < Duration::from_secs(30), "{:?}", started.elapsed());
}
