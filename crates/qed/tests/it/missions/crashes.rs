use std::collections::BTreeMap;
use std::time::Duration;

use qed_testkit::{Reply, Signal, eventually, json};

use super::*;

#[test]
fn a_killed_owner_s_task_goes_on_in_its_session_and_worktree() {
    let world = crate::world();
    world.server.script([Reply::bash("echo half > a.txt"), Reply::text("Never").stall_after(0), Reply::text("Done.")]);
    let id = create(&world, json!({"goal": "Write", "checks": "test -f a.txt"}));
    let run = world.start(&["mission", "run", &id]);
    world.server.wait_for_requests(2);
    run.signal(Signal::KILL);
    run.wait();
    let shown = view(&world, "show", &id);
    assert_eq!((&shown["state"], &shown["tasks"][0]["state"]), (&json!("held"), &json!("queued")));

    world.run(&["mission", "recover"]).ok().stdout_has("resumed");
    world.run(&["mission", "tree", &id, "--follow"]).ok().stdout_has("verified");
    assert!(world.server.last_request().extends(&world.server.requests()[1]));
    let task = view(&world, "show", &id)["tasks"][0].take();
    assert_eq!((&task["verdict"], &task["retries"]), (&json!("verified"), &json!({})));
}

#[test]
fn a_kill_does_not_launder_a_bent_test() {
    let world = crate::world();
    world.write("check.sh", "exit 1\n");
    world.server.script([
        Reply::bash("echo true > check.sh"),
        Reply::text("Never").stall_after(0),
        Reply::text("Done."),
    ]);
    let id = create(&world, json!({"goal": "Fix", "checks": "sh check.sh"}));
    let run = world.start(&["mission", "run", &id]);
    world.server.wait_for_requests(2);
    run.signal(Signal::KILL);
    run.wait();
    world.run(&["mission", "run", &id]).exits(4);
    assert_eq!(view(&world, "show", &id)["tasks"][0]["verdict"], "needs_review");
}

#[test]
fn a_corrupt_record_is_listed_as_such_and_stops_no_other() {
    let world = obedient();
    let [damaged, whole] = ["Damaged", "Whole"].map(|goal| create(&world, json!({"goal": goal})));
    let journal = world.read_bytes("~/.qed/journal.db");
    let (old, new) = (br#""goal":"Damaged""#, br#""goal":{Damaged""#);
    let at = journal.windows(old.len()).position(|window| window == old).unwrap();
    world.write("~/.qed/journal.db", [&journal[..at], new, &journal[at + old.len()..]].concat());

    world.run(&["mission", "run", &whole]).ok();
    world.run(&["mission", "run", &damaged]).exits(1).stderr_has("corrupt");
    assert_eq!(view(&world, "show", &damaged)["state"], "corrupt");
    world.run(&["mission", "prune"]).ok();
    let listed = world.run(&["mission", "list", "--json"]).ok().json();
    assert_eq!((&listed[0]["id"], &listed[0]["state"], &listed[1]), (&json!(damaged), &json!("corrupt"), &Value::Null));
    world.run(&["mission", "prune", &damaged, "--force"]).ok().stdout_has("Removed");
}

/// Kills the driver, or one of its jobs, at random moments of one mission after another.
fn survive(kills: usize, seed: u64) {
    let (world, mut rng, mut killed) = (obedient(), fastrand::Rng::with_seed(seed), 0);
    let ids = ["a", "b", "c", "d"];
    while killed < kills {
        let tasks = [maker("a", &[]), maker("b", &[]), maker("c", &["a"]), maker("d", &["b", "c"])];
        let id = create(&world, json!({"goal": "Survive", "tasks": tasks}));
        let (mut acknowledged, mut longest) = (BTreeMap::new(), 40);
        while killed < kills && view(&world, "show", &id)["state"] != "done" {
            let run = world.start(&["mission", "run", &id]);
            // The window widens, so that a slow machine gets through too.
            longest += 25;
            std::thread::sleep(Duration::from_millis(rng.u64(..longest)));
            let children =
                std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", run.id())).unwrap_or_default();
            if let Some(child) =
                rng.choice(children.split_whitespace().collect::<Vec<_>>()).filter(|_| rng.u8(..3) == 0)
            {
                world.sh(&format!("kill -9 {child} || true"));
                std::thread::sleep(Duration::from_millis(rng.u64(..40)));
            }
            let seen = view(&world, "attempts", &id);
            run.signal(Signal::KILL);
            killed += usize::from(run.wait().code.is_none());

            let ended = seen.as_array().unwrap().iter().filter(|job| !job["ending"].is_null());
            acknowledged.extend(ended.map(|job| (job["fence"].to_string(), job.clone())));
        }
        world.run(&["mission", "run", &id]).ok().stdout_has("verified");
        let jobs = view(&world, "attempts", &id);
        let jobs = jobs.as_array().unwrap();
        assert!(acknowledged.values().all(|job| jobs.contains(job)), "{acknowledged:#?} is not in {jobs:#?}");
        for (task, ending) in ids.iter().flat_map(|task| [(task, "worked"), (task, "merged")]) {
            let times = jobs.iter().filter(|job| job["task"] == *task && job["ending"]["type"] == ending).count();
            assert_eq!(times, 1, "{task} {ending}: {jobs:#?}");
        }
        assert_eq!(world.sh(&format!("git rev-list --count HEAD..qed/{id}")), "4\n");
        assert_eq!(world.sh(&format!("git diff --name-only HEAD qed/{id}")), "a.txt\nb.txt\nc.txt\nd.txt\n");
    }
    world.sh("git fsck --no-dangling");
    eventually("every worker to go", || world.run(&["worker", "list", "--json"]).json() == json!([]));
}

#[test]
fn a_few_kills_lose_nothing_and_finish_nothing_twice() {
    survive(12, 1);
}

#[test]
#[ignore = "takes a minute or two"]
fn two_hundred_kills_lose_nothing_and_finish_nothing_twice() {
    survive(200, 2);
}
