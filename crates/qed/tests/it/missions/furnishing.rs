//! What `carry` and `setup` bring is nobody's work, and a worktree's checks do not reach back into the checkout.

use qed_testkit::{Reply, Signal, json};

use super::*;

#[test]
fn furnishings_alone_verify_nothing_and_stay_off_the_branch() {
    let world = obedient();
    world.write(".gitignore", ".env\n").write("lock", "old\n").sh("git add -A && git commit -qm start");
    world.write(".env", "A=1\n");
    let setup = ["pwd > made.txt", "pwd > lock"];
    let tasks =
        [json!({"id": "a", "goal": "«touch a.txt»", "scope": "a.txt"}), json!({"id": "b", "goal": "«touch b.txt»"})];
    let id = create(
        &world,
        json!({"goal": "Two", "checks": "test -f .env -a -f made.txt", "carry": ".env", "setup": setup, "tasks": tasks}),
    );
    world.run(&["mission", "run", &id]).ok().stdout_has("unbroken").stdout_lacks("retries").quiet();
    assert_eq!(world.sh(&format!("git diff --name-only HEAD qed/{id}")), "a.txt\nb.txt\n");
}

#[test]
fn a_runner_that_setup_installs_is_no_change_also_after_a_crash() {
    let world = crate::world();
    world.write(".gitignore", ".venv\n.env\n").write(".env", "A=1\n");
    let setup = "mkdir -p .venv/bin; touch .venv/pyvenv.cfg; echo 'test -f a.txt && echo 1 passed in 0.01s' > .venv/bin/pytest; chmod +x .venv/bin/pytest";
    let id = create(
        &world,
        json!({"goal": "Make", "checks": ".venv/bin/pytest", "setup": setup, "carry": ".env", "scope": "a.txt"}),
    );
    world.server.script([Reply::bash("touch a.txt"), Reply::text("Never").stall_after(0), Reply::text("Done.")]);
    let run = world.start(&["mission", "run", &id]);
    world.server.wait_for_requests(2);
    run.signal(Signal::KILL);
    run.wait();
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
}

#[test]
fn a_task_that_breaks_setup_is_sent_to_repair_it() {
    let world = crate::world();
    world.write("prepare.sh", "true\n");
    let replies = ["touch a.txt; echo false > prepare.sh", "echo true > prepare.sh"]
        .map(|it| [Reply::bash(it), Reply::text("Done.")]);
    world.server.script(replies.concat());
    let id = create(&world, json!({"goal": "Make", "checks": "test -f a.txt", "setup": "sh prepare.sh\necho last"}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert!(world.server.last_request().mentions("setup failed"));
}

#[test]
fn what_pointed_into_the_checkout_points_into_the_worktree() {
    let world = obedient();
    let root = world.sh("pwd").trim().to_owned();
    world
        .write("pyproject.toml", "")
        .write("src/app.py", "good\n")
        .write(".gitignore", "env\n")
        .write("env/app.pth", format!("{root}/src\n"));
    let checks = [r#"grep good "$PYTHONPATH/app.py""#, r#"grep good "$(cat env/app.pth)/app.py""#];
    let id = create(
        &world,
        json!({"goal": "«echo broken > src/app.py»", "checks": checks, "carry": "env", "retries": {"checks": 0}}),
    );
    world.run(&["mission", "run", &id]).exits(4);
    let evidence = view(&world, "evidence", &id);
    for check in evidence[0]["receipt"]["checks"].as_array().unwrap() {
        assert_eq!([&check["before"]["state"], &check["after"]["state"]], ["passed", "failed"]);
    }
}

#[test]
fn a_check_that_names_the_checkout_judges_the_work() {
    let world = obedient();
    let check = format!("cd {} && grep -q project README.md", world.project.display());
    let id = create(&world, json!({"goal": "«echo broken > README.md»", "checks": check, "retries": {"checks": 0}}));
    world.run(&["mission", "run", &id]).exits(4);
    let id = create(&world, json!({"goal": "«touch a»", "checks": format!("test -f {}/a", world.project.display())}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
}

#[test]
fn a_conflict_that_no_markers_can_show_needs_review() {
    let world = obedient();
    let task = |id: &str| json!({"id": id, "goal": "«printf \"\\0$QED_TASK\" > logo.bin» ‹true›"});
    let id = create(&world, json!({"goal": "Both", "tasks": [task("a"), task("b")]}));
    world.run(&["mission", "run", &id]).exits(4).stdout_has("needs_review").stdout_has("logo.bin");
}

#[test]
fn every_check_means_what_it_says() {
    let world = obedient();
    for checks in ["- ! test -f README.md", "|\n  test -f missing\n  true"] {
        let file = format!(
            "goal: Hello!\nretries: {{checks: 0}}\nchecks:{}{checks}\n",
            if checks.starts_with('-') { "\n" } else { " " }
        );
        let id = world.write("README.md", "").write("m.yaml", file).run(&["mission", "create", "m.yaml"]).ok().stdout;
        world.run(&["mission", "run", id.trim(), "--check", "false"]).exits(2);
        world.run(&["mission", "run", id.trim()]).exits(4).stdout_has("Hello!");
    }
}

#[test]
fn a_checkout_in_the_temporary_directory_is_out_of_reach_too() {
    let mut world = obedient();
    world.sh("git init -q $TMPDIR/project");
    let project = world.sh("echo $TMPDIR/project").trim().to_owned();
    world.set_env("PROJECT", &project).write("~/m.json", json!({"goal": "«touch a.txt $PROJECT/escaped»"}).to_string());
    let id = world.run(&["-C", &project, "mission", "create", world.path("~/m.json").to_str().unwrap()]).ok().stdout;
    world.run(&["mission", "run", id.trim()]).ok();
    assert_eq!(world.sh(&format!("cd {project}; ls; git ls-tree --name-only qed/{id}")), "a.txt\n");
}
