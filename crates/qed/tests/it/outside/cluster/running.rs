use qed_testkit::{Gate, Reply, Signal, eventually};

use super::*;
use crate::missions::obey;

#[test]
#[ignore = "needs Temporal"]
fn a_task_goes_to_a_worker_that_fits_and_says_so_until_there_is_one() {
    let world = obedient();
    let temporal = temporal(&world);
    let far = json!({"id": "far", "goal": "«echo $KIND > far.txt»", "checks": "grep $KIND far.txt", "needs": ["gpu", "tool:git", "!windows"]});
    let id = create(&world, json!({"goal": "Two places", "tasks": [far, maker("near", &[])]}));
    world.run(&["mission", "run", &id, "--label=gpu"]).exits(2).stderr_has("qed worker run");
    let run = world.start(&["mission", "run", &id]);
    run.wait_for_stderr("near waits: no worker is running");
    let _plain = worker(&world, "plain", &[]);
    run.wait_for_stderr("lacks gpu\n");
    world.run(&["route", "explain", &id, "far"]).ok().stdout_has("no worker fits");

    let fitting = Temporal::worker(&world, "gpu", &["--label", "GPU"]).env("KIND", "graphics").start();
    run.wait().ok().stdout_has("verified");
    assert_eq!(world.sh(&format!("git show qed/{id}:far.txt")), "graphics\n");
    world.run(&["worker", "list"]).ok().stdout_has("GPU");
    temporal.ask(&world, &["workflow", "describe", "-w", &id]).run().ok().stdout_has("COMPLETED");
    fitting.signal(Signal::TERM);
    fitting.wait().ok().stdout_has("has stopped");
}

#[test]
#[ignore = "needs Temporal"]
fn each_attempt_has_a_ref_and_only_the_accepted_one_is_merged() {
    let world = obedient();
    let (temporal, _worker) = (temporal(&world), worker(&world, "one", &[]));
    world.server.script_with(|request| match request.mentions("The task is not done") {
        true if !request.mentions("put-right") => Reply::bash("mv wrong.txt right.txt; echo put-right"),
        false if request.calls().is_empty() => Reply::bash("echo work > wrong.txt"),
        _ => Reply::text("Done."),
    });
    let id = create(&world, json!({"goal": "Write", "checks": "test -f right.txt"}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");

    let git = |command: &str| world.sh(&format!("git -C {} {command}", temporal.remote.display())).trim().to_owned();
    let attempts = git(&format!("for-each-ref --format='%(refname)' refs/qed/{id}/tasks/main"));
    let [first, second] = attempts.lines().collect::<Vec<_>>()[..] else { panic!("{attempts}") };
    assert_eq!(git(&format!("show {first}^:wrong.txt")), "work");
    assert_eq!(world.sh(&format!("git rev-parse qed/{id}")).trim(), git(&format!("rev-parse {second}^")));
    assert!(git(&format!("show {second}:main.jsonl")).contains("put-right"));
    assert!(world.read(format!("~/.qed/missions/{id}/main.jsonl")).contains("put-right"));
    let (tree, evidence) = (git(&format!("rev-parse {second}^^{{tree}}")), view(&world, "evidence", &id));
    let passed = evidence.as_array().unwrap().iter().filter(|job| job["receipt"]["verdict"] == "verified");
    assert_eq!(passed.map(|job| &job["receipt"]["tree"]["tree"]).collect::<Vec<_>>(), [&json!(tree); 2]);
    record(&world, &temporal, &id, "retried");
    eventually("the worker has tidied up", || world.files(world.root.join("hosts/one/errands")).is_empty());
}

#[test]
#[ignore = "needs Temporal"]
fn a_long_mission_continues_as_new_and_a_late_look_misses_nothing() {
    let world = obedient();
    let temporal = temporal(&world);
    world.settings(json!({"cluster": {"historyEvents": 80}}));
    let id = create(&world, json!({"goal": "Many", "budget": {"fanOut": 2, "turns": 100}, "tasks": many(10)}));
    world.run(&["mission", "run", &id, "--queue"]).ok();
    world.run(&["worker", "list", "--json"]).ok().prints("[]\n");
    let _worker = worker(&world, "one", &["--slots=2"]);
    temporal.ask(&world, &["workflow", "result", "-w", &id]).run().ok().stdout_has("done");

    let first = world.run(&["mission", "show", &id, "--json"]).ok();
    assert!(first.json()["state"] == "done" || first.stderr.contains("may be behind"), "{first}");
    world.run(&["mission", "run", &id]).ok();
    assert_done_once(&world, &id, 10);
    let log = world.run(&["mission", "logs", &id]).ok().stdout;
    assert_eq!(view(&world, "show", &id)["spent"]["turns"], 20.0, "{log}");
    assert_eq!(log.matches("echo $QED_TASK").count(), 10, "{log}");
    let runs = temporal.ask(&world, &["workflow", "list"]).run().ok().stdout;
    assert!(runs.matches("ContinuedAsNew").count() >= 2, "{runs}");
    record(&world, &temporal, &id, "continued");
}

#[test]
#[ignore = "needs Temporal"]
fn a_mission_begun_here_moves_with_its_work_and_can_be_taken_back() {
    let world = obedient();
    let mut temporal = temporal(&world);
    let mut poor = json!({"id": "b", "goal": "«cat a.txt >> b.txt»", "checks": "test $(cat b.txt) = a", "after": "a"});
    poor["budget"] = json!({"turns": 1});
    let mut last = maker("c", &["a", "b"]);
    last["needs"] = json!("gpu");
    let id = create(&world, json!({"goal": "Moved", "tasks": [maker("a", &[]), poor, last]}));
    world.run(&["mission", "run", &id, "--set=cluster.address="]).exits(1).stderr_has("`turns` of `b`");

    let _worker = worker(&world, "one", &[]);
    world.server.script([Reply::text("It was done already.")]);
    let address = format!("--set=cluster.address=127.0.0.1:{}", temporal.port);
    world.run(&["mission", "resume", &id, "--task=b", "--budget=turns=9", "--detach", &address]).ok();
    eventually("the second task is done", || states(&world, &id) == ["done", "done", "queued"]);
    assert!(
        world.server.last_request().mentions("cat a.txt >> b.txt")
            && world.server.last_request().mentions("interrupted")
    );

    temporal.kill();
    eventually("the outage is told", || view(&world, "show", &id)["reason"].to_string().contains("may be behind"));
    world.server.script_with(obey);
    world.run(&["mission", "run", &id, "--set=cluster.address=", "--label=gpu"]).ok().stdout_has("verified");
    assert!(world.server.last_request().mentions("It was done already."));
}

#[test]
#[ignore = "needs Temporal"]
fn the_log_is_live_and_the_project_s_standing_checks_hold() {
    let (world, gate) = (crate::world(), Gate::new());
    let (_temporal, _worker) = (temporal(&world), worker(&world, "one", &[]));
    world.merge_json(".pi/settings.json", json!({"checks": ["test -f standing.txt"]}));
    world.server.script([Reply::bash("touch a.txt standing.txt"), Reply::text("Done.").hold_after(0, &gate)]);
    let id = create(&world, json!({"goal": "Write", "tasks": [{"id": "a", "goal": "A"}]}));
    let run = world.start(&["mission", "run", &id, "--approve"]);
    eventually("the command is in the log", || world.run(&["mission", "logs", &id]).stdout.contains("touch a.txt"));
    gate.open();
    run.wait().ok().stdout_has("verified");
    assert_eq!(world.run(&["mission", "logs", &id]).stdout.matches("touch a.txt").count(), 1);
    world.run(&["mission", "evidence", &id]).ok().stdout_has("standing.txt");
}

#[test]
#[ignore = "needs Temporal"]
fn a_thousand_tasks_fit_in_a_payload_and_more_text_is_refused() {
    let world = obedient();
    let _temporal = temporal(&world);
    let sized = |bytes: usize| {
        let tasks: Vec<_> = (0..1000).map(|number| json!({"id": number, "goal": "x".repeat(bytes)})).collect();
        create(&world, json!({"goal": "Large", "tasks": tasks}))
    };
    let id = sized(800);
    world.run(&["mission", "run", &id]).exits(1).stderr_has("too large for a cluster");
    assert_eq!(view(&world, "show", &id)["state"], "held");
    let id = sized(700);
    world.run(&["mission", "run", &id, "--queue"]).ok();
    assert_eq!(view(&world, "cancel", &id)["state"], "cancelled");
}
