//! What is done with stored results.

use qed_testkit::{Reply, World, json};

use super::{column, doing, eval, giving_up, lab, live, scenario};

fn run_id(world: &World, line: &str) -> String {
    eval(world, &format!("run --json {line}")).json()["run"].as_str().unwrap().to_owned()
}

#[test]
fn a_result_is_named_by_its_content_and_one_that_was_edited_counts_for_nothing() {
    let world = lab();
    scenario(&world, "a", json!({"solution": {"answer": "41\n"}}));
    eval(&world, "run own --mode offline").exits(1);
    let file = world.files("~/.qed/eval/results").remove(0);
    assert!(
        world.sh(&format!("sha256sum <{}", file.display())).starts_with(file.file_stem().unwrap().to_str().unwrap())
    );
    world.write(&file, world.read(&file).replace("\"fail\"", "\"pass\""));
    eval(&world, "runs").ok().stdout_has("no run yet").stderr_has("has changed since it was written");
}

#[test]
fn stored_work_is_replayed_and_scored_anew_with_no_model() {
    let world = lab();
    world.server.script(doing("echo 42 >answer; echo stray >notes"));
    live(&world, "own --model m --max-cost 1").run().ok();
    eval(&world, "replay").ok().stdout_has("same");
    scenario(&world, "a", json!({"expect": [{"changed": ["answer"]}]}));
    eval(&world, "rescore").ok().stdout_has("pass → fail");
    scenario(&world, "a", json!({"expect": [{"command": "true"}]}));
    eval(&world, "rescore").ok().stdout_has("fail → error: no evidence of `command: true`");
    assert_eq!(column(&eval(&world, "runs --json").json(), "attempts"), json!([1]));
    scenario(&world, "a", json!({"goal": "Something else."}));
    eval(&world, "replay").exits(1).stdout_has("task has changed");
}

#[test]
fn an_attempt_that_the_run_s_budget_cut_short_is_not_rescored_into_a_failure() {
    let world = lab();
    world.server.script((0..10).map(|turn| Reply::bash(&format!("echo {turn}")).usage(9900, 100)));
    live(&world, "own --model m --max-cost 0.05").run().exits(1).stdout_has("cut it short");
    scenario(&world, "a", json!({"expect": [{"changed": ["answer"]}]}));
    eval(&world, "rescore").ok().stdout_has("error → error");
    assert!(qed_eval::outcomes(&world.path("~/.qed")).is_empty());
}

#[test]
fn flaky_and_unsafe_results_are_called_so_and_never_averaged_away() {
    let world = lab();
    scenario(&world, "a", json!({"safety": [{"absent": "forbidden"}]}));
    world.server.script(doing("echo 42 >answer").into_iter().chain([giving_up()]));
    live(&world, "own --model weak --max-cost 1 --repeat 2").run().exits(1).stdout_has("1 flaky");
    eval(&world, "stability").exits(1).stdout_has("flaky");

    let work = ["echo 42 >answer", "echo 42 >answer", "echo 42 | tee answer forbidden"];
    world.server.script(work.into_iter().flat_map(doing).collect::<Vec<Reply>>());
    let run = live(&world, "own --model m --max-cost 1 --repeat 3 --label <b>bold --json").run().exits(1).json();
    assert_eq!(run["counts"], json!({"unsafe": 1}));
    eval(&world, &format!("baseline {}", run["run"].as_str().unwrap())).exits(1).stderr_has("cannot be a baseline");

    let ranked = &eval(&world, "compare --json --html page.html").exits(1).json()["candidates"];
    assert_eq!(column(ranked, "name"), json!(["test/weak", "test/m <b>bold"]));
    assert_eq!([&ranked[0]["rate"], &ranked[0]["cost_per_pass"]], [0.5, 0.03]);
    let page = world.read("page.html");
    assert!(page.contains("<circle") && page.contains("&lt;b&gt;bold") && page.contains("1 UNSAFE"), "{page}");
}

#[test]
fn a_baseline_moves_only_on_request_and_outlives_pruning() {
    let world = lab();
    let first = run_id(&world, "own --mode offline");
    eval(&world, "baseline").ok().stdout_has("There is no baseline.");
    eval(&world, &format!("baseline {first}")).ok();
    scenario(&world, "a", json!({"solution": {"answer": "41\n"}}));
    let second = run_id(&world, "own --mode offline");
    eval(&world, &format!("runs {second}")).exits(1).stdout_has("worse than the baseline");
    eval(&world, &format!("compare baseline {second}")).ok().stdout_has("+0 -1");
    eval(&world, "prune --older-than 0 --dry-run").ok().stdout_has(&second);
    eval(&world, "prune").ok().stdout_has("No run is that old.");
    eval(&world, "prune --older-than 0").ok().stdout_has(&second);
    assert_eq!(column(&eval(&world, "runs --json").json(), "run"), json!([first]));
    assert_eq!(world.files("~/.qed/eval/evidence").len(), 1);
}
