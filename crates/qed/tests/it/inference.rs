//! A local server's slots, shared by all qed processes.

use qed_testkit::{Gate, Process, Reply, Signal, Value, Wire, World, eventually, json};

use crate::world;

pub const WAITING: &str = "waiting for a free slot";

/// Its server holds the reply to a prompt with `hold` in it, until the gate opens.
pub fn local() -> (World, Gate) {
    let (world, gate) = (world(), Gate::new());
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"test": {"local": true}}}));
    let held = gate.clone();
    world.server.script_with(move |request| match request.mentions("hold-on") {
        true => Reply::deltas(["Do", "ne."]).hold_after(1, &held),
        false => Reply::text("Done."),
    });
    (world, gate)
}

pub fn listed(world: &World, what: &str) -> Value {
    world.run(&["inference", what, "--json"]).ok().json()
}

/// Starts a run, and returns once the queue shows it in `state`.
pub fn start(world: &World, args: &[&str], state: &str) -> Process {
    let process = world.start(&[&["-p"], args].concat());
    let is_it = |request: &Value| request["pid"] == process.id() && request["state"] == state;
    process.wait_until(state, || listed(world, "queue").as_array().unwrap().iter().any(is_it));
    process
}

#[test]
fn requests_wait_in_order_and_say_so_once() {
    let (world, gate) = local();
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"alias": world.endpoint(Wire::Chat)}}));
    let url = world.server.url().replace("127.0.0.1", "localhost");
    let alias = json!({"local": true, "baseUrl": url, "models": [{"id": "other"}]});
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"alias": alias}}));
    let first = start(&world, &["hold-on"], "running");
    let second = start(&world, &["--model", "alias/other", "second-one"], "waiting");
    let third = start(&world, &["third-one"], "waiting");

    let server = format!("localhost:{}", world.server.port());
    let mut status = listed(&world, "status");
    status[0].as_object_mut().unwrap().remove("provider");
    assert_eq!(status, json!([{"server": server, "slots": 1, "source": "default", "running": 1, "waiting": 2}]));
    let queue = listed(&world, "queue");
    assert_eq!([0, 1, 2].map(|at| queue[at]["pid"].clone()), [&first, &second, &third].map(|it| json!(it.id())));
    world.run(&["inference", "queue"]).ok().stdout_has(&server).stdout_has("interactive");
    third.wait_for_stderr(WAITING);
    assert_eq!(world.server.wait_for_requests(1).len(), 1);

    gate.open();
    first.wait().ok().quiet();
    second.wait().ok();
    assert_eq!(third.wait().ok().stderr.matches(WAITING).count(), 1);
    let requests = world.server.requests();
    assert!(requests[1].mentions("second-one") && requests[2].mentions("third-one"));
    assert_eq!(listed(&world, "queue"), json!([]));
}

#[test]
fn a_prompt_goes_before_a_mission_that_came_first() {
    let (world, gate) = local();
    world.write("../mission.json", json!({"goal": "mission-goal", "checks": ["true"]}).to_string());
    let id = world.run(&["mission", "create", "../mission.json"]).ok().stdout;
    let holder = start(&world, &["hold-on"], "running");
    let mission = world.start(&["mission", "run", id.trim()]);
    mission.wait_until("its task waits", || listed(&world, "queue")[1]["priority"] == "background");
    let prompt = start(&world, &["later-prompt"], "waiting");
    gate.open();
    [holder, prompt, mission].into_iter().for_each(|run| drop(run.wait().ok()));
    let requests = world.server.requests();
    assert!(requests[1].mentions("later-prompt") && requests[2].mentions("mission-goal"));
}

#[test]
fn the_server_outranks_the_setting_and_is_asked_only_when_a_slot_is_taken() {
    for (stated, slots, source) in [(json!(2), 2, "server"), (json!(0), 3, "setting")] {
        let (world, gate) = local();
        world.run(&["/set", "inference.slots.test", "3"]).ok();
        world.server.route("/props", Reply::json(json!({"total_slots": stated})));
        world.run(&["-p", "alone"]).ok();
        assert!(world.server.requests_to("/props").is_empty());
        let mut runs: Vec<_> = (0..slots).map(|_| start(&world, &["hold-on"], "running")).collect();
        runs.push(start(&world, &["last"], "waiting"));
        runs[slots].wait_for_stderr(WAITING);
        let status = &listed(&world, "status")[0];
        assert_eq!((&status["slots"], &status["source"]), (&json!(slots), &json!(source)));
        gate.open();
        runs.into_iter().for_each(|run| drop(run.wait().ok()));
    }
    world().run(&["--set", "inference.slots.llama.cpp=0", "-p", "hi"]).exits(2).stderr_has("inference.slots.llama.cpp");
}

#[test]
fn the_killed_the_cancelled_and_the_suspended_hold_nobody_up() {
    let (world, _gate) = local();
    let holder = start(&world, &["hold-on"], "running");
    let [killed, cancelled, suspended, last] = ["a", "b", "c", "d"].map(|prompt| start(&world, &[prompt], "waiting"));
    killed.signal(Signal::KILL);
    cancelled.signal(Signal::INT);
    cancelled.wait().exits(130);
    suspended.signal(Signal::STOP);
    eventually("the killed one is gone", || listed(&world, "status")[0]["waiting"] == 2);
    world.server.wait_for_requests(1);
    holder.signal(Signal::KILL);
    last.wait().ok();
    suspended.signal(Signal::CONT);
    suspended.wait().ok();
    assert_eq!(world.server.requests().len(), 3);
}

#[test]
fn a_wait_counts_to_the_run_timeout_but_not_to_the_idle_timeout() {
    let (world, gate) = local();
    let holder = start(&world, &["hold-on"], "running");
    let impatient = ["--set", "httpIdleTimeoutMs=1", "--set", "retry.enabled=false", "--run-timeout", "1", "-p", "hi"];
    world.run(&impatient).exits(1).stderr_has("--run-timeout").stderr_lacks("sent nothing");
    gate.open();
    holder.wait().ok();
    assert_eq!(world.server.requests().len(), 1);
}

#[test]
fn a_slot_is_free_while_tools_run_and_after_a_failure() {
    let (world, _) = local();
    world.server.script([
        Reply::overload(),
        Reply::bash("until [ -e go ]; do touch began; done"),
        Reply::text("Done."),
    ]);
    let run = world.start(&["-p", "hi"]);
    run.wait_until("the command runs", || world.exists("began"));
    assert_eq!(listed(&world, "queue"), json!([]));
    world.write("go", "");
    run.wait().ok();
}

#[test]
fn only_local_models_have_slots_and_their_files_tell_nothing_of_a_conversation() {
    let hosted = world();
    hosted.play([Reply::text("Done.")], &[]).ok();
    assert!(!hosted.exists("~/.qed/slots"));
    hosted.run(&["inference", "status"]).ok().stdout_has("no local model");

    let (world, _) = local();
    world.run(&["--incognito", "-p", "private words"]).ok();
    let [file] = &world.files("~/.qed/slots")[..] else { panic!("one slot was used") };
    assert_eq!(world.read(file).replace(|it: char| it.is_ascii_digit(), ""), "-interactive--");
}

#[test]
fn a_request_is_sent_even_if_the_slots_cannot_be_kept() {
    let (world, _) = local();
    world.write("~/.qed/slots", "in the way");
    world.run(&["-p", "hi"]).ok().prints("Done.\n").stderr_has("requests do not wait for a slot");
}
