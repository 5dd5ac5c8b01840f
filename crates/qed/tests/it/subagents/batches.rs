//! What children are given, and what they may do and spend.

use super::*;

#[test]
fn a_hundred_children_work_at_once_and_each_reports() {
    let (world, gate) = (world(), Gate::new());
    let labels: Vec<_> = (0..100).map(|n| format!("k{n}")).collect();
    let reports = labels.iter().map(|_| held(Reply::text("Found it."), &gate)).collect();
    cast(&world, [("go", vec![spawn(labels.iter().map(|label| scout(label)))]), ("k", reports)]);
    let process = world.start(&["-p", "go"]);
    world.server.wait_for_requests(101);
    gate.open();
    process.wait().ok().prints("Done: go\n").quiet();
    assert_eq!(results_of(&world, "go")[0].matches(": done\nFound it.").count(), 100);

    let parent = requests_of(&world, "go");
    assert_eq!(parent[0].tool_names(), ["read", "bash", "edit", "write", "spawn"]);
    assert_eq!(parent[1].tool_names(), ["read", "bash", "edit", "write", "spawn", "subagent"]);
    assert_eq!(requests_of(&world, "k7")[0].tool_names(), ["read", "bash"]);
    assert_eq!(world.session_files().len(), 1);
}

#[test]
fn a_child_waits_for_its_deps_and_is_not_started_if_one_fails() {
    let world = world();
    let after = |label, dep| child(label, json!({"role": "scout", "deps": [dep]}));
    let children = [after("second", "first"), scout("first"), scout("broken"), after("orphan", "broken")];
    let parent = vec![spawn(children), spawn([after("later", "Second")])];
    cast(&world, [("go", parent), ("broken", vec![Reply::error(400, "no such thing")])]);
    let run = world.run(&["--mode", "json", "-p", "go"]).ok();
    assert!(
        requests_of(&world, "second")[0].mentions("Done: first")
            && requests_of(&world, "later")[0].mentions("Done: second")
    );
    assert!(requests_of(&world, "orphan").is_empty());
    assert_has(
        &results_of(&world, "go")[0],
        &["second: done", "no such thing", "orphan: failed (not started, since broken"],
    );
    let boards = run.events_of("board");
    let last = boards.iter().find(|board| board["is_final"] == true).unwrap();
    assert_eq!((&last["rows"][0]["after"], &last["rows"][2]["mark"]), (&json!(["first"]), &json!("failed")));
}

#[test]
fn a_bad_batch_starts_nobody_and_says_why() {
    let world = world();
    let after = |label, dep| child(label, json!({"deps": [dep]}));
    let (batches, faults): (Vec<_>, Vec<_>) = [
        (spawn([scout("kept")]), "kept: done"),
        (spawn([plain("a"), plain("KEPT")]), "`KEPT` is taken"),
        (spawn([plain("a"), plain("a")]), "`a` is taken"),
        (spawn([after("a", "b"), after("b", "a")]), "cycle: a, b"),
        (spawn([after("a", "kepd")]), "did you mean `kept`?"),
        (spawn([plain("a"), child("b", json!({"role": "scuot"}))]), "did you mean `scout`?"),
        (spawn([child("a", json!({"task": " "}))]), "has no task"),
        (spawn((0..101).map(|n| plain(&format!("a{n}")))), "1 to 100 children"),
        (control("send", "kept", None), "needs a `message`"),
    ]
    .into_iter()
    .unzip();
    cast(&world, [("go", batches)]);
    world.run(&["-p", "go"]).ok();
    results_of(&world, "go").iter().zip(faults).for_each(|(result, fault)| assert_has(result, &[fault]));
    assert_eq!(world.server.requests().len() - requests_of(&world, "go").len(), 1);
}

#[test]
fn a_long_report_is_summarised_and_read_from_the_store() {
    let world = world();
    let report = format!("In short.\n{}The end.", "A detail.\n".repeat(500));
    world.server.script_with(move |request| match (who(request).as_str(), request.results().as_slice()) {
        ("go", []) => spawn([scout("long")]),
        ("go", [result]) => Reply::tool("read", json!({"path": &result[result.find("store:").unwrap()..][..22]})),
        ("go", _) => Reply::text("Read."),
        _ => Reply::text(&report),
    });
    world.run(&["--incognito", "-p", "go"]).ok();
    let results = results_of(&world, "go");
    assert!(results[0].contains("In short.") && !results[0].contains("The end.") && results[1].contains("The end."));
    assert!(!world.exists("~/.qed/subagents"));
}

#[test]
fn only_a_forked_child_knows_the_conversation() {
    let world = world();
    world.write("note.txt", "the mouse is grey");
    let children = [scout("blank"), child("forked", json!({"role": "scout", "forkTurns": "all"}))];
    cast(&world, [("go", vec![Reply::bash("cat note.txt"), spawn(children)])]);
    world.run(&["-p", "go and find the mouse"]).ok();
    assert_has(&requests_of(&world, "forked")[0].user_text(), &["go and find the mouse", "the mouse is grey"]);
    assert!(!requests_of(&world, "blank")[0].mentions("mouse"));
}

#[test]
fn a_child_spawns_only_if_allowed_and_only_so_deep() {
    let world = world();
    let fertile = |label| child(label, json!({"sterile": false}));
    let grandchild = vec![write("deep.txt", "deep")];
    cast(
        &world,
        [
            ("go", vec![spawn([fertile("one"), plain("sterile")])]),
            ("one", vec![spawn([fertile("two"), plain("twin")])]),
            ("two", grandchild),
        ],
    );
    world.run(&["--set", "subagents.maxDepth=2", "-p", "go"]).ok();
    let can_spawn = |name| requests_of(&world, name)[0].tool_names().contains(&"spawn");
    assert_eq!(["one", "sterile", "two"].map(can_spawn), [true, false, false]);
    assert_eq!(world.read("deep.txt"), "deep");
}

#[test]
fn a_child_has_no_tool_or_right_that_its_parent_lacks() {
    let world = world();
    let worker = || spawn([child("worker", json!({"role": "worker"}))]);
    cast(&world, [("go", vec![worker()])]);
    world.run(&["--tools", "read,grep,spawn", "-p", "go"]).ok();
    assert_eq!(requests_of(&world, "worker")[0].tool_names(), ["read", "grep"]);

    cast(&world, [("go", vec![worker()]), ("worker", vec![write("a", "a"), Reply::bash("touch b")])]);
    world.run(&["--sandbox", "read-only", "-p", "go"]).ok();
    assert!(!world.exists("a") && !world.exists("b"));

    let token = "ghp_0123456789abcdefghijklmnopqrstuvwxyzAB";
    world.write(".env", format!("GITHUB_TOKEN={token}\n"));
    cast(&world, [("go", vec![worker()]), ("worker", vec![Reply::tool("read", json!({"path": ".env"}))])]);
    world.run(&["-p", "go"]).ok();
    assert!(
        results_of(&world, "worker")[0].contains("GITHUB_TOKEN") && !results_of(&world, "worker")[0].contains(token)
    );
}

#[test]
fn a_childs_approval_goes_to_the_parents_person_and_with_nobody_ends_the_run() {
    let world = world();
    world.write("~/notes/keep.txt", "mine");
    let script =
        || cast(&world, [("go", vec![spawn([plain("tidy")])]), ("tidy", vec![Reply::bash("rm ~/notes/keep.txt")])]);
    script();
    world.run(&["-p", "go"]).exits(3).stderr_has("the subagent tidy");
    assert!(world.exists("~/notes/keep.txt"));

    script();
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("the subagent tidy asks").expect("y once").enter("y");
    terminal.wait().ok();
    assert!(!world.exists("~/notes/keep.txt"));
}

#[test]
fn stopping_at_one_childs_approval_stops_the_others() {
    let world = world();
    world.write("~/notes/keep.txt", "mine");
    let (tidy, slow) = (vec![Reply::bash("rm ~/notes/keep.txt")], vec![Reply::text("Never.").stall_after(0)]);
    cast(&world, [("go", vec![spawn([plain("tidy"), scout("slow")])]), ("tidy", tidy), ("slow", slow)]);
    let terminal = world.terminal(&["qed", "go"]);
    terminal.expect("Esc stop").type_keys("\x1b").expect("interrupted");
    assert!(world.exists("~/notes/keep.txt"));
}

#[test]
fn a_child_that_never_started_is_resumed_with_its_deps_and_its_parents_turns() {
    let world = world();
    let after = |label| child(label, json!({"role": "scout", "deps": ["first"], "forkTurns": 1}));
    let parent = vec![spawn([scout("first"), after("second"), after("third")]), control("resume", "third", None)];
    cast(&world, [("go", parent), ("first", vec![Reply::error(400, "broken")])]);
    world.run(&["-p", "go and find the mouse"]).ok();
    assert_has(&results_of(&world, "go")[1], &["third: done"]);

    let both = Reply::tool("subagent", json!({"action": "resume", "labels": ["second", "first"]}));
    cast(&world, [("go", vec![both]), ("first", vec![Reply::text("It is grey.")])]);
    world.run(&["-c", "-p", "go on"]).ok();
    assert_has(&requests_of(&world, "Go on")[0].user_text(), &["find the mouse", "It is grey.", "second"]);
}

fn paid_world() -> World {
    let world = world();
    world.model(json!({"cost": {"input": 10, "output": 100}, "maxTokens": 2000}));
    world
}

#[test]
fn a_childs_cost_and_turns_are_its_parents() {
    let world = paid_world();
    let costing = |reply: Reply| reply.usage(1000, 100);
    let parent = vec![costing(spawn([scout("ka"), scout("kb")])), costing(Reply::text("Both."))];
    cast(&world, [("go", parent), ("k", vec![costing(Reply::text("A.")), costing(Reply::text("B."))])]);
    let terminal = world.terminal(&["qed", "go"]);
    terminal.expect("CURRENT $0.0800").expect("SUBAGENTS $0.0400").expect("2 of 2 done");

    cast(
        &world,
        [
            ("go", vec![costing(spawn([scout("ka")])), costing(Reply::text("One."))]),
            ("k", vec![costing(Reply::text("A."))]),
        ],
    );
    let result = world.run(&["--json", "-p", "go"]).ok().json();
    assert_eq!((&result["turns"], &result["usage"]["output"]), (&json!(3), &json!(300)));
    let last = world.run(&["-c", "/session", "--json"]).ok().json();
    assert_eq!(last["usage"]["output"], 300, "{last}");
}

#[test]
fn children_share_the_limits_on_turns_and_cost() {
    let world = paid_world();
    let busy = || (0..50).map(|n| Reply::bash(&format!("echo {n}")).usage(1000, 1000)).collect();
    let script = || cast(&world, [("go", vec![spawn(["ka", "kb", "kc"].map(scout)).usage(100, 10)]), ("k", busy())]);
    script();
    world.run(&["--max-turns", "7", "-p", "go"]).ok();
    assert_eq!(world.server.requests().len(), 7);
    assert_has(&results_of(&world, "go")[0], &["limit of 7 turns"]);

    script();
    let result = world.run(&["--max-cost", "0.5", "--json", "-p", "go"]).exits(1).json();
    assert!(result["usage"]["cost"]["total"].as_f64().unwrap() <= 0.5, "{result}");

    // The limit has room for only one request at a time, and for all of them in turn.
    cast(&world, [("go", vec![spawn(["ka", "kb", "kc", "kd"].map(scout)).usage(100, 10)])]);
    world.run(&["--max-cost", "0.3", "-p", "go"]).ok();
    assert_eq!(results_of(&world, "go")[0].matches(": done").count(), 4);
}

#[test]
fn a_straggler_is_stopped_at_the_time_limit() {
    let world = world();
    let call = Reply::tool("spawn", json!({"children": [scout("slow")], "timeout": 0.1}));
    cast(&world, [("go", vec![call]), ("slow", vec![Reply::text("Never.").stall_after(0)])]);
    world.run(&["-p", "go"]).ok();
    assert_has(&results_of(&world, "go")[0], &["slow: failed (stopped at the time limit of 0.1 s)"]);
}

#[test]
fn a_tasks_children_work_apart_from_it_and_within_its_missions_budget() {
    let world = world();
    let mission = |budget: Value| {
        world.server.script_with(|request| match (who(request).as_str(), request.results().is_empty()) {
            (_, false) => Reply::text(request.results().concat()),
            (label @ ("ka" | "kb"), _) => Reply::bash(&format!("git log --format=%s >{label}.txt")),
            _ => spawn(["ka", "kb"].map(plain)),
        });
        let id = create(&world, json!({"goal": "Delegate", "checks": "grep -q README kb.txt", "budget": budget}));
        (world.run(&["mission", "run", &id]), id)
    };
    let (run, id) = mission(json!({}));
    run.ok();
    assert_eq!(on_branch(&world, &id), "README.md ka.txt kb.txt");

    mission(json!({"turns": 3})).0.exits(1);
    assert_eq!(world.server.requests().len(), 3);
    mission(json!({"toolCalls": 1})).0.exits(1);
    mission(json!({"depth": 1})).0.exits(4);
    assert!(requests_of(&world, "k").is_empty());
}

#[test]
fn children_queue_for_a_local_models_slot_behind_interactive_work() {
    let (world, gate) = (world(), Gate::new());
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"test": {"local": true}}}));
    cast(&world, [("go", vec![spawn(["ka", "kb"].map(scout))]), ("k", vec![held(Reply::text("First."), &gate)])]);
    let process = world.start(&["-p", "go"]);
    gate.wait_until_reached();
    let queue = || world.run(&["inference", "queue", "--json"]).ok().json();
    process.wait_until("the other child waits", || queue()[1]["priority"] == "background");
    assert_eq!(world.server.requests().len(), 2);
    gate.open();
    process.wait().ok();
}
