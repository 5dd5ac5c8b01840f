use qed_testkit::{Gate, Reply, Signal, eventually, json};

use super::*;

#[test]
fn tasks_run_side_by_side_and_end_verified_on_a_branch() {
    let (world, gate) = (crate::world(), Gate::new());
    let held = gate.clone();
    world.server.script_with(move |request| obey(request).hold_after(0, &held));
    world.write("draft.txt", "not committed\n");
    let tasks = [
        maker("a", &[]),
        maker("b", &[]),
        json!({"id": "c", "goal": "«cat a.txt b.txt draft.txt > c.txt»", "after": ["a", "b"]}),
    ];
    let id = create(&world, json!({"goal": "Make three files", "checks": "test -f c.txt", "tasks": tasks}));
    assert_eq!(view(&world, "show", &id)["state"], "ready");
    let before = world.sh("git status --porcelain; git rev-parse HEAD");

    let run = world.start(&["mission", "run", &id]);
    world.server.wait_for_requests(2);
    assert_eq!(states(&world, &id), ["running", "running", "waiting"]);
    world.run(&["route", "explain", &id, "c"]).ok().stdout_has("comes after a, b");
    gate.open();
    run.wait().ok().stdout_has("verified").stdout_has(&format!("qed mission apply {id}")).quiet();

    assert_eq!(world.sh(&format!("git show qed/{id}:c.txt")), "a\nb\nnot committed\n");
    assert_eq!(world.sh("git status --porcelain; git rev-parse HEAD"), before);
    assert!(!world.exists(format!("~/.qed/worktrees/{id}")));
    assert!(world.server.last_request().mentions("<report task=\"a\">"));
    let evidence = view(&world, "evidence", &id);
    assert_eq!(evidence.as_array().unwrap().last().unwrap()["receipt"]["checks"].as_array().unwrap().len(), 3);
    world.run(&["mission", "tree"]).ok().stdout_has("3 of 3 done").stdout_has("↳ c");
    world.run(&["mission", "logs", &id, "c"]).ok().stdout_has("cat a.txt").stdout_lacks("QED_TASK");
    world.run(&["mission", "result", &id]).ok().stdout_has("Report:");
    let requests = world.server.requests().len();
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert_eq!(world.server.requests().len(), requests);
}

#[test]
fn a_conflict_goes_back_to_its_agent() {
    let world = obedient();
    let task = |id: &str| json!({"id": id, "goal": "«echo $QED_TASK > same.txt» ‹grep -q '^<<<' same.txt && printf 'a\\nb\\n' > same.txt›"});
    let id = create(
        &world,
        json!({"goal": "Both", "checks": "grep a same.txt && grep b same.txt", "tasks": [task("a"), task("b")]}),
    );
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert!(world.server.last_request().mentions("conflict markers"));
    assert_eq!(world.sh(&format!("git show qed/{id}:same.txt")), "a\nb\n");
}

#[test]
fn conflict_markers_are_never_merged() {
    let world = obedient();
    let task = |id: &str| json!({"id": id, "goal": "«echo $QED_TASK > same.txt» ‹true›"});
    let id = create(&world, json!({"goal": "Both", "tasks": [task("a"), task("b")]}));
    world.run(&["mission", "run", &id]).exits(4).stdout_has("conflict markers");
    assert_eq!(world.sh(&format!("git show qed/{id}:same.txt")).len(), 2);
}

#[test]
fn a_task_that_breaks_an_earlier_one_fails_on_the_merged_tree() {
    let world = obedient();
    let tasks = [maker("a", &[]), json!({"id": "b", "goal": "«git rm -q a.txt»", "after": "a"})];
    let id = create(&world, json!({"goal": "Two", "tasks": tasks}));
    world.run(&["mission", "run", &id]).exits(4).stdout_has("failed").stdout_has("test -f a.txt");
    assert_eq!(states(&world, &id), ["done", "done", "failed"]);
    world.run(&["mission", "apply", &id]).exits(4).stderr_has("--force");
}

#[test]
fn an_optional_task_may_fail_and_a_required_one_may_not() {
    let world = obedient();
    let failing =
        |optional| json!({"id": "x", "goal": "«touch wrong.txt»", "checks": "test -f x.txt", "optional": optional});
    let id = create(
        &world,
        json!({"goal": "Optional", "retries": {"checks": 0}, "tasks": [failing(true), maker("a", &["x"])]}),
    );
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert!(!on_branch(&world, &id).contains("wrong.txt"));

    let id =
        create(&world, json!({"goal": "Required", "tasks": [failing(false), maker("a", &["x"]), maker("b", &[])]}));
    world.run(&["mission", "run", &id]).exits(4);
    assert_eq!(states(&world, &id), ["failed", "skipped", "done"]);
    assert_eq!(view(&world, "show", &id)["tasks"][0]["retries"], json!({"checks": 1}));
    world.run(&["mission", "diff", &id, "x"]).ok().stdout_has("wrong.txt");

    world.write(format!("~/.qed/worktrees/{id}/x/x.txt"), "");
    world.run(&["mission", "resume", &id]).ok().stdout_has("verified");
}

#[test]
fn setup_and_carry_furnish_each_worktree_and_stay_off_the_branch() {
    let world = obedient();
    world.write(".gitignore", "vendor/\nbuilt\n").write("vendor/lib.txt", "library\n");
    let checks = "touch by-product.txt; test -f built && grep library out.txt";
    let plan = json!({"goal": "«cat vendor/lib.txt built > out.txt»", "checks": checks, "setup": "echo once >> built", "carry": "vendor"});
    let id = create(&world, plan);
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert_eq!(world.sh(&format!("git diff --name-only HEAD qed/{id}")), ".gitignore\nout.txt\n");
    assert_eq!(world.sh(&format!("git show qed/{id}:out.txt")), "library\nonce\n");

    let id = create(&world, json!({"goal": "«true»", "setup": format!("touch {}", world.path("escaped").display())}));
    world.run(&["mission", "run", &id]).exits(1).stderr_has("setup failed");
    assert!(!world.exists("escaped"));
}

#[test]
fn a_task_can_commit_and_moves_no_branch_of_the_user_s() {
    let world = obedient();
    let before = world.sh("git for-each-ref");
    let outside = format!("git -C {} branch stolen", world.path(".").display());
    let goal = format!(
        "«touch a.txt; git add a.txt; git commit -qm mine; git branch extra; git tag v1; {outside}; git log --oneline»"
    );
    let id = create(&world, json!({"goal": goal, "checks": "test -f a.txt"}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert!(world.server.last_request().results()[0].contains("mine"));
    assert_eq!(world.sh("git for-each-ref | grep -v refs/heads/qed/"), before);
}

#[test]
fn work_that_bends_its_test_needs_review() {
    let world = obedient();
    world.write("check.sh", "exit 1\n");
    let id = create(&world, json!({"goal": "«echo true > check.sh»", "checks": "sh check.sh"}));
    world.run(&["mission", "run", &id]).exits(4).stdout_has("needs_review");
}

#[test]
fn hidden_checks_gate_the_result_and_are_shown_nowhere() {
    let world = obedient();
    let plan = json!({"goal": "«touch a.txt»", "checks": "test -f a.txt", "hiddenChecks": "test -f unguessable", "retries": {"checks": 0}});
    world
        .write("inside.json", plan.to_string())
        .run(&["mission", "create", "inside.json"])
        .exits(2)
        .stderr_has("out of the project");
    world.sh("rm inside.json");
    let id = create(&world, plan);
    world.run(&["mission", "run", &id]).exits(4).stdout_has("hidden check 1");
    assert!(world.server.requests().iter().all(|request| !request.mentions("unguessable")));
    for what in ["show", "evidence", "logs", "result", "attempts"] {
        assert!(!view(&world, what, &id).to_string().contains("unguessable"), "{what}");
    }
}

#[test]
fn a_command_that_needs_a_yes_holds_its_task_for_a_person() {
    let world = obedient();
    let id = create(
        &world,
        json!({"goal": "Two", "tasks": [json!({"id": "risky", "goal": "«git push --force»"}), maker("a", &[])]}),
    );
    world.run(&["mission", "run", &id]).exits(3).stderr_has("needs a yes").stderr_has("qed resume");
    assert_eq!(states(&world, &id), ["held", "done"]);
}

#[test]
fn a_detached_run_goes_on_alone_and_can_be_cancelled() {
    let world = crate::world();
    world.server.script_with(|_| Reply::text("Never").stall_after(0));
    let id = create(&world, json!({"goal": "Wait"}));
    let terminal = world.terminal(&["sh", "-c", &format!("qed mission run {id} --detach; echo exit-$?; sleep 600")]);
    terminal.expect("exit-0");
    drop(terminal);
    world.server.wait_for_requests(1);
    assert_eq!(view(&world, "show", &id)["state"], "running");
    assert_eq!(view(&world, "cancel", &id)["state"], "cancelled");
    eventually("the worker to go", || !world.run(&["worker", "list", "--json"]).ok().stdout.contains(&id));
    world.run(&["mission", "run", &id]).exits(130);

    world.server.script([Reply::text("Done.")]);
    world.run(&["mission", "resume", &id, "--detach"]).ok();
    world.run(&["mission", "logs", &id, "--follow"]).ok().stdout_has("unchecked");
    assert_eq!(view(&world, "show", &id)["state"], "done");
}

#[test]
fn an_interrupt_holds_the_mission() {
    let world = crate::world();
    world.server.script([Reply::text("Never").stall_after(0), Reply::text("Done.")]);
    let id = create(&world, json!({"goal": "Wait"}));
    let run = world.start(&["mission", "run", &id]);
    world.server.wait_for_requests(1);
    run.signal(Signal::INT);
    run.wait().exits(130);
    world.run(&["worker", "run", "--once"]).ok();
    assert_eq!(view(&world, "show", &id)["state"], "held");
    world.run(&["mission", "run", &id]).ok();
}

#[test]
fn the_graph_is_live_in_the_shell_and_on_the_screen() {
    let (world, gate) = (crate::world(), Gate::new());
    let held = gate.clone();
    world.server.script_with(move |request| obey(request).hold_after(0, &held));
    let id = create(&world, json!({"goal": "Watched", "tasks": [maker("first", &[]), maker("second", &["first"])]}));
    let shell = world.qed(&["mission", "run", &id]).terminal(24, 100);
    shell.expect("after first");
    let screen = world.qed(&[]).terminal(30, 100);
    screen.expect("CURRENT");
    screen.enter(&format!("/mission {id}"));
    screen.expect("0 of 2 done");
    gate.open();
    shell.expect("2 of 2 done");
    screen.expect("the checks went from red to green");
}

#[test]
fn a_file_as_people_write_it_is_read_and_a_bad_one_names_its_fault() {
    let world = obedient();
    let yaml = "\u{feff}# A mission\r\ngoal: Add it\r\nchecks: true\r\nsetup:\r\nbudget: {turns: 9, tool_calls: 5}\r\ntasks:\r\n  - {id: 1, goal: One}\r\n  - {id: 2, goal: Two, after: 1}\r\n";
    let id = world.write("m.yaml", yaml).run(&["mission", "create", "m.yaml", "--json"]).ok().json()["id"].take();
    let shown = view(&world, "show", id.as_str().unwrap());
    assert_eq!(
        (&shown["tasks"][1]["after"], &shown["budget"]),
        (&json!(["1"]), &json!({"turns": 9.0, "toolCalls": 5.0}))
    );

    for (text, fault) in [
        ("checks: [x]", "needs a `goal`"),
        ("goal: g\ncheks: [x]", "`cheks` is not a key"),
        ("goal: g\nbudget: {usd: -1}", "`usd` must be 0 or more"),
        ("goal: g\nbudget: {dollars: 1}", "dollars"),
        ("goal: g\ntasks: [{id: a, goal: g, after: a}]", "cycle"),
        ("goal: g\ntasks: [{id: a, goal: g, role: wizard}]", "wizard"),
        ("goal: g\nscope: ['a[']", "a["),
        ("goal: g\ncheck: make", "did you mean `checks`?"),
        ("goal: g\ntasks: [{id: a, goal: g, scopes: a}]", "did you mean `scope`?"),
        ("goal: [", "m.yaml"),
    ] {
        world.write("m.yaml", text).run(&["mission", "create", "m.yaml"]).exits(2).stderr_has(fault);
    }
    world.run(&["mission", "statement", "for", "us"]).exits(2).stderr_has("qed ask mission statement for us");
    world.run(&["mission", "run", "m.yaml"]).exits(2).stderr_has("qed mission create m.yaml");
    world.run(&["mission", "show", "nothing"]).exits(2).stderr_has("no mission `nothing`");
    assert_eq!(world.run(&["mission", "list", "--json"]).json().as_array().unwrap().len(), 1);
}
