use qed_testkit::{Signal, Wire, json};

use super::*;

#[test]
fn a_task_waits_for_a_worker_that_fits_and_so_do_its_checks() {
    let world = obedient();
    let far = json!({"id": "far", "goal": "«echo $KIND > far.txt»", "checks": "grep $KIND far.txt", "needs": ["gpu", "tool:git", "!windows"]});
    let id = create(&world, json!({"goal": "Two places", "tasks": [far, maker("near", &[])]}));
    let run = world.start(&["mission", "run", &id]);
    run.wait_for_stderr("lacks gpu");
    world.run(&["route", "explain"]).ok().stdout_has("no worker fits");
    assert_eq!(world.run(&["worker", "queue", "--json"]).json()[0]["task"], "far");

    let worker = world.qed(&["worker", "run", "--label", "GPU"]).env("KIND", "graphics").start();
    run.wait().ok().stdout_has("verified");
    assert_eq!(world.sh(&format!("git show qed/{id}:far.txt")), "graphics\n");
    world.run(&["worker", "list"]).ok().stdout_has("GPU");
    worker.signal(Signal::TERM);
    worker.wait().ok();
}

#[test]
fn workers_take_jobs_by_priority_and_then_by_age() {
    let world = obedient();
    for (goal, priority) in [("older", 0), ("newer", 0), ("urgent", 5)] {
        let id = create(&world, json!({"goal": goal, "priority": priority}));
        world.run(&["mission", "run", &id, "--queue"]).ok();
    }
    let unstarted = create(&world, json!({"goal": "unstarted"}));
    world.run(&["worker", "run", "--once"]).ok();
    let requests = world.server.requests();
    assert!(
        requests.len() == 3
            && requests.iter().zip(["urgent", "older", "newer"]).all(|(request, goal)| request.mentions(goal))
    );
    assert_eq!(view(&world, "show", &unstarted)["state"], "ready");
}

#[test]
fn a_mission_keeps_its_flags_but_no_key() {
    let world = obedient();
    world.provider("other", Wire::Chat, json!([{"id": "chosen"}]));
    let id = create(
        &world,
        json!({"goal": "Flags", "tasks": [{"id": "a", "goal": "A"}, {"id": "b", "goal": "B", "model": "absent/model"}]}),
    );
    let flags = ["--model", "other/chosen", "--api-key", "sk-only-for-now", "--append-system-prompt", "Be brief"];
    world.run(&[&["mission", "run", &id, "--queue"][..], &flags].concat()).ok();
    world.run(&["worker", "run", "--once"]).ok();
    let request = world.server.last_request();
    assert!(request.model() == "chosen" && request.mentions("Be brief") && request.key() != Some("sk-only-for-now"));
    assert_eq!(states(&world, &id), ["done", "queued"]);
    assert!(!String::from_utf8_lossy(&world.read_bytes("~/.qed/journal.db")).contains("sk-only-for-now"));
}
