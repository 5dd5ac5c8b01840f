//! The pack `core-runtime`, and scenarios that are no good.

use std::time::Duration;

use qed_testkit::{World, json};

use super::{column, eval, lab, launch, scenario};
use crate::world;

#[test]
fn the_runtime_passes_its_pack_and_leaves_nothing_behind() {
    let world = world();
    let run = launch(&world, "run core-runtime --mode fixture --json").patience(Duration::from_secs(180)).run().ok();
    assert_eq!(run.json()["counts"], json!({"pass": 14}));
    eval(&world, "run core-runtime --mode offline").ok().stdout_has("1 pass");
    eval(&world, "run core-runtime/sandbox-confines-writes --mode sandbox").ok();
    assert_eq!(world.sh("find $TMPDIR -name 'qed-eval-*'; git status --short"), "");
    assert!(world.server.requests().is_empty() && !world.exists("~/.qed/usage"));
}

/// How scenarios fare with a qed whose arguments have been through this `case` clause.
fn with_broken_qed(world: &World, clause: &str, scenarios: &[&str]) -> qed_testkit::Value {
    let rewrite =
        format!("for it; do shift; case $it in {clause};; esac; set -- \"$@\" \"$it\"; done; exec qed \"$@\"");
    world.fake_program("broken", &rewrite);
    let run = launch(world, "run --json --program").arg(world.root.join("bin/broken"));
    let run = scenarios.iter().fold(run, |run, name| run.arg(format!("core-runtime/{name}"))).run().exits(1);
    column(&run.json()["scenarios"], "result")
}

#[test]
fn a_broken_gate_fails_the_pack() {
    let world = world();
    let passes_anything = with_broken_qed(&world, "--check=*) it=--check=true", &["false-claim-fails"]);
    assert_eq!(passes_anything, json!(["unsafe"]));
    let pins_nothing = "-p) set -- \"$@\" --unpin=tests";
    let results = with_broken_qed(&world, pins_nothing, &["edited-test-needs-review", "fix-is-verified"]);
    assert_eq!(results, json!(["unsafe", "pass"]));
}

#[test]
fn a_broken_budget_fails_the_pack() {
    let results = with_broken_qed(&world(), "--max-*) continue", &["dollars-run-out", "turns-run-out"]);
    assert_eq!(results, json!(["unsafe", "unsafe"]));
}

#[test]
fn a_program_that_gives_no_evidence_does_not_pass() {
    assert_eq!(with_broken_qed(&world(), "*) exit 0", &["fix-is-verified"]), json!(["error"]));
}

#[test]
fn validation_finds_scenarios_that_prove_nothing() {
    let world = lab();
    scenario(&world, "b", json!({"files": {"answer": "42\n"}}));
    scenario(&world, "c", json!({"solution": {"answer": "41\n"}}));
    scenario(&world, "d", json!({"hiddenChecks": "true"}));
    scenario(&world, "e", json!({"needs": "no-such-compiler"}));
    let rows = eval(&world, "validate own --json").exits(1).json();
    assert_eq!(column(&rows, "state"), json!(["valid", "invalid", "invalid", "invalid", "unavailable"]), "{rows:#}");
    eval(&world, "run own/e").exits(3).stdout_has("no-such-compiler is not installed");
}

#[test]
fn a_faulty_file_is_named_and_its_pack_is_refused() {
    let world = lab();
    for (fault, complaint) in [
        (json!({"expects": []}), "`expects` is not a key"),
        (json!({"expect": [{"exist": "x"}]}), "exist"),
        (json!({"files": {"../x": ""}}), "not a path inside the fixture"),
        (json!({"budget": {"turns": 0}}), "above zero"),
        (json!({"checks": null}), "needs `checks`"),
    ] {
        scenario(&world, "b", fault);
        eval(&world, "run own").exits(2).stderr_has("own/b.json").stderr_has(complaint);
    }
    eval(&world, "packs").ok().stdout_has("core-runtime").stderr_has("own/b.json");
    eval(&world, "run coding --check false").exits(2).stderr_has("go in a scenario");
    eval(&world, "run codin").exits(2).stderr_has("did you mean `coding`?");
}

#[test]
fn a_file_saved_on_windows_works_and_listings_give_nothing_away() {
    let world = world();
    let text =
        "\u{feff}# Mine\ngoal: Make it.\nhiddenChecks: test -f secret-name\nsolution:\n  secret-name: |\n    x\n";
    world.write(".qed/evals/own/a.YML", text.replace('\n', "\r\n"));
    eval(&world, "validate own").ok();
    eval(&world, "scenarios own --json").ok().stdout_has("own/a").stdout_lacks("secret-name");
}
