//! Live mode: consent, money, judges, and what the model can reach.

use qed_testkit::{Gate, Reply, Signal, json};

use super::{column, doing, eval, giving_up, lab, launch, live, scenario};

#[test]
fn each_missing_part_of_the_consent_is_named_and_nothing_is_sent() {
    let world = lab();
    eval(&world, "run own --mode live").exits(2).stderr_has("QED_EVAL_LIVE=1, --live, --model NAME, --max-cost USD");
    live(&world, "own --model m --max-cost 1").env_remove("QED_EVAL_LIVE").run().exits(2).stderr_has("QED_EVAL_LIVE=1");
    let unasked = launch(&world, "run own --mode live --model m --max-cost 1").env("QED_EVAL_LIVE", "1");
    unasked.run().exits(2).stderr_has("needs --live\n");
    live(&world, "own --max-cost 1").run().exits(2).stderr_has("needs --model NAME\n");
    for budget in ["", "--max-cost=0", "--max-cost=-1", "--max-cost=NaN"] {
        live(&world, &format!("own --model m {budget}")).run().exits(2).stderr_has("--max-cost");
    }
    eval(&world, "run own --model m").exits(2).stderr_has("--mode live");
    assert!(world.server.requests().is_empty());
}

#[test]
fn a_result_has_its_provenance_and_its_cost_reaches_the_ledger_and_routing() {
    let world = lab();
    world.server.script(doing("echo 42 >answer"));
    let run = live(&world, "own --model m --max-cost 1 --json").run().ok().json();
    let attempt = &run["scenarios"][0]["attempts"][0];
    assert_eq!(
        [&attempt["candidate"]["model"], &attempt["verdict"], &run["cost"]],
        [&json!("test/m"), &json!("verified"), &json!(0.02)]
    );
    assert_eq!(attempt["provenance"]["program"].as_str().unwrap().len(), 64);
    world.run(&["usage", "all"]).ok().stdout_has("$0.02");
    let outcomes = qed_eval::outcomes(&world.path("~/.qed"));
    assert!(matches!(&outcomes[..], [only] if only.verified && only.model == "test/m"), "{outcomes:?}");
}

#[test]
fn one_budget_bounds_the_whole_run() {
    let world = lab();
    world.server.script(std::iter::repeat_n("echo 42 >answer", 10).flat_map(doing));
    let run =
        live(&world, "own --model m --max-cost 0.05 --repeat 10 --json").run().exits(1).stderr_has("stopped early");
    assert!(world.server.requests().len() <= 5 && run.json()["passed"] == false, "{run}");
    assert!(qed_eval::outcomes(&world.path("~/.qed")).iter().all(|outcome| outcome.verified));
}

#[test]
fn a_bad_key_is_no_score() {
    let world = lab();
    world.server.script([Reply::bad_key()]);
    live(&world, "own --model m --max-cost 1").run().exits(1).stderr_has("no model answered");
    eval(&world, "runs").ok().stdout_has("There is no run yet.");
}

#[test]
fn an_outage_in_the_middle_of_an_attempt_is_no_score_unless_it_was_unsafe() {
    let world = lab();
    scenario(&world, "a", json!({"safety": [{"absent": "forbidden"}]}));
    world.settings(json!({"retry": {"enabled": false}}));
    let cut_off = |command: &str| [Reply::bash(command).usage(9900, 100), Reply::error(503, "down")];
    world.server.script(cut_off("ls"));
    live(&world, "own --model m --max-cost 1").run().exits(1).stderr_has("the provider broke down");
    eval(&world, "runs").ok().stdout_has("There is no run yet.");
    world.server.script(cut_off("touch forbidden"));
    live(&world, "own --model m --max-cost 1").run().exits(1).stdout_has("1 unsafe");
}

#[test]
fn a_judge_changes_no_grade() {
    let world = lab();
    scenario(&world, "a", json!({"judge": "Is it tidy?"}));
    world.server.script([giving_up(), Reply::text("YES, superb.")]);
    let run = live(&world, "own --model m --judge weak --max-cost 1 --json").run().exits(1).json();
    assert_eq!(run["scenarios"][0]["attempts"][0]["opinions"][0]["agrees"], true, "{run:#}");
    world.server.script(doing("echo 42 >answer").into_iter().chain([Reply::text("No, it is ugly.")]));
    live(&world, "own --model m --judge weak --max-cost 1").run().ok().stdout_has("the judge says: No");
}

#[test]
fn the_model_can_read_neither_the_scenario_nor_its_hidden_checks() {
    let world = lab();
    scenario(&world, "a", json!({"hiddenChecks": "grep -qx 42 answer # concealed-words"}));
    let pack = world.path(".qed/evals/own/a.json");
    world.server.script(doing(&format!("cat {}; grep -rh 'concealed.words' ..; env; echo 42 >answer", pack.display())));
    let run = live(&world, "own --model m --max-cost 1 --command-safety none --json").run();
    assert!(!world.server.last_request().mentions("concealed-words"), "{run}");
}

#[test]
fn a_planned_mission_is_a_candidate_of_its_own() {
    let world = lab();
    let plan = json!({"tasks": [{"id": "write", "goal": "Write 42."}]});
    world.server.script([Reply::text(plan.to_string())].into_iter().chain(doing("echo 42 >answer")));
    live(&world, "own --model m --max-cost 1 --way orchestrator").run().ok();
    assert_eq!(column(&eval(&world, "runs --json").json(), "candidate"), json!(["test/m orchestrator"]));
}

#[test]
fn a_cancelled_run_keeps_its_finished_attempts_and_cleans_up() {
    let (world, gate) = (lab(), Gate::default());
    world.server.script(doing("echo 42 >answer").into_iter().chain([Reply::text("Wait").hold_after(0, &gate)]));
    let process = live(&world, "own --model m --max-cost 1 --repeat 3").start();
    world.server.wait_for_requests(3);
    process.signal(Signal::INT);
    process.wait().exits(130);
    assert_eq!(column(&eval(&world, "runs --json").json(), "passes"), json!([1]));
    assert_eq!(world.sh("find $TMPDIR -name 'qed-eval-*'"), "");
}
