//! Children that change files.

use super::*;

#[test]
fn writers_work_apart_and_the_gate_and_undo_see_their_changes() {
    let world = world();
    world
        .write("lines.txt", "1\n2\n3\n4\n5\n6\n7\n")
        .write("old.txt", "old")
        .sh("git add old.txt && git commit -qm Old");
    let absolute = world.path("stray.txt").display().to_string();
    let top = vec![
        Reply::bash("sed 's/1/one/' lines.txt >t && mv t lines.txt && rm old.txt && git status -s"),
        write(&absolute, "no"),
    ];
    let bottom =
        vec![Reply::tool("edit", json!({"path": "lines.txt", "edits": [{"oldText": "7", "newText": "seven"}]}))];
    let last = vec![Reply::bash("cp lines.txt copy.txt")];
    let children = [plain("top"), plain("bottom"), child("last", json!({"deps": ["top", "bottom"]}))];
    cast(&world, [("go", vec![spawn(children)]), ("top", top), ("bottom", bottom), ("last", last)]);
    let result = world.run(&["--check", "grep -q seven copy.txt", "--json", "-p", "go"]).ok().json();
    assert_eq!(result["verdict"], "verified");
    assert_eq!([world.read("lines.txt"), world.read("copy.txt")], ["one\n2\n3\n4\n5\n6\nseven\n"; 2]);
    assert!(!world.exists("old.txt") && !world.exists("stray.txt") && worktrees(&world).is_empty());
    assert_has(&results_of(&world, "top").concat(), &["D old.txt", "is not yours to change"]);
    assert_eq!(world.sh("git diff --cached --name-only; git branch --format='%(refname:short)'").trim(), "main");

    world.run(&["-c", "/undo"]).ok();
    assert!(world.read("lines.txt").starts_with("1\n") && world.exists("old.txt") && !world.exists("copy.txt"));
}

#[test]
fn a_conflict_changes_nothing_and_a_resumed_child_resolves_it() {
    let (world, parent_gate, child_gate) = (world(), Gate::new(), Gate::new());
    let loser =
        vec![write("same.txt", "loser\n"), write("more.txt", "more"), held(Reply::text("Written."), &child_gate)];
    cast(
        &world,
        [
            ("go", vec![in_background([plain("loser")]), held(write("same.txt", "parent\n"), &parent_gate)]),
            ("loser", loser),
        ],
    );
    let process = world.start(&["-p", "go"]);
    child_gate.wait_until_reached();
    parent_gate.open();
    eventually("the parent's write", || world.exists("same.txt"));
    child_gate.open();
    let kept = worktrees(&world).remove(0);
    process.wait().ok().stderr_has("conflict with others in same.txt").stderr_has(kept.to_str().unwrap());
    assert!(
        world.read("same.txt") == "parent\n"
            && !world.exists("more.txt")
            && world.read(kept.join("same.txt")) == "loser\n"
    );

    let resume = || control("resume", "loser", None);
    cast(
        &world,
        [
            ("go", vec![resume(), resume()]),
            ("loser", vec![Reply::text("Left it."), Reply::bash("echo both >same.txt")]),
        ],
    );
    world.run(&["-c", "-p", "go on"]).ok();
    assert!(requests_of(&world, "loser")[0].mentions("Resolve the conflicts in same.txt"));
    assert_has(
        &results_of(&world, "go").concat(),
        &["conflict markers remain in same.txt", "applied: more.txt, same.txt"],
    );
    assert!(world.read("same.txt") == "both\n" && worktrees(&world).is_empty());
}

#[test]
fn what_is_not_brought_back_is_kept() {
    let world = world();
    world.write(".gitignore", "out/\n");
    let failing = vec![write("half.txt", "half"), Reply::error(400, "broken")];
    cast(
        &world,
        [
            ("go", vec![spawn(["failing", "ignored"].map(plain))]),
            ("failing", failing),
            ("ignored", vec![write("out/a.txt", "a")]),
        ],
    );
    world.run(&["-p", "go"]).ok();
    assert_has(&results_of(&world, "go")[0], &["not applied: it did not finish", "out/a.txt, which git ignores"]);
    assert!(!world.exists("half.txt") && worktrees(&world).len() == 2);
}

#[test]
fn a_worktree_runs_its_own_code_and_not_its_parents() {
    let world = world();
    let sources = world.project.join("src").display().to_string();
    world.write("pyproject.toml", "").write("src/app.py", "").write(".gitignore", ".venv\n");
    world.write(".venv/lib/app.pth", &sources).settings(json!({"subagents": {"carry": [".venv"]}}));
    let look = || vec![Reply::bash("echo $PWD/src $PYTHONPATH $(cat .venv/lib/app.pth)")];
    let fertile = child("outer", json!({"sterile": false}));
    cast(
        &world,
        [
            ("go", vec![spawn([fertile, plain("near")])]),
            ("outer", vec![spawn(["deep", "twin"].map(plain))]),
            ("near", look()),
            ("deep", look()),
        ],
    );
    world.run(&["-p", "go"]).ok();
    for name in ["near", "deep"] {
        let seen = results_of(&world, name).remove(0);
        let paths: Vec<_> = seen.split_whitespace().collect();
        assert!(paths == [paths[0]; 3] && paths[0] != sources, "{seen}");
    }
}

#[test]
fn pythons_cache_is_no_work_and_causes_no_conflict() {
    let world = world();
    world.write("__pycache__/old.pyc", "parent").write("__pycache__/stale.pyc", "parent");
    let work = |name: &str| format!("echo {name} | tee {name} __pycache__/new.pyc __pycache__/old.pyc");
    let tidy = Reply::bash("rm __pycache__/stale.pyc");
    let (a, b) = (vec![Reply::bash(&work("a"))], vec![Reply::bash(&work("b")), tidy]);
    cast(&world, [("go", vec![spawn(["a", "b"].map(plain))]), ("a", a), ("b", b)]);
    world.run(&["-p", "go"]).ok().quiet();
    assert_eq!(world.sh("cat a b __pycache__/*"), "a\nb\nparent");
    assert!(worktrees(&world).is_empty());
}

#[test]
fn with_undo_off_a_child_in_a_worktree_asks_before_it_deletes() {
    let world = world();
    world.write("draft.txt", "mine").settings(json!({"undo": {"enabled": false}}));
    cast(&world, [("go", vec![spawn(["tidy", "other"].map(plain))]), ("tidy", vec![Reply::bash("rm draft.txt")])]);
    world.run(&["-p", "go"]).exits(3).stderr_has("no snapshot holds");
    assert!(world.exists("draft.txt"));
}

#[test]
fn childrens_sessions_go_to_the_trash_with_their_parents_and_come_back() {
    let world = world();
    let start = || {
        let parent = vec![spawn([child("one", json!({"sterile": false}))])];
        cast(&world, [("go", parent), ("one", vec![spawn([scout("two")])])]);
        world.run(&["--json", "-p", "go"]).ok().json()["session_id"].as_str().unwrap().to_owned()
    };
    let folders = || world.sh("ls ~/.qed/subagents");
    let (other, before, id) = (start(), folders(), start());
    world.run(&["--session", &other, "/delete", &id]).ok();
    assert_eq!((folders().lines().count(), folders()), (2, before));

    world.run(&["--session", &other, "/restore", &id]).ok();
    assert_eq!(folders().lines().count(), 4);
    cast(&world, [("go", vec![control("resume", "one", None)])]);
    world.run(&["--session", &id, "-p", "go on"]).ok();
    assert!(results_of(&world, "one")[0].contains("two: done"));

    world.run(&["--session", &other, "/delete", &id]).ok();
    world.sh("touch -t 200001010000 ~/.qed/subagents/.trash/*");
    start();
    assert_eq!(world.sh("ls ~/.qed/subagents/.trash"), "");
}

#[test]
fn a_sole_writer_works_in_place_and_without_git_writers_take_turns() {
    let world = world();
    cast(&world, [("go", vec![spawn([plain("sole"), scout("reader")])]), ("sole", vec![Reply::bash("pwd")])]);
    world.run(&["-p", "go"]).ok();
    assert_eq!(results_of(&world, "sole")[0].trim(), world.project.to_str().unwrap());

    world.sh("rm -rf .git");
    let steps =
        |name: &str| vec![Reply::bash(&format!("echo {name}1 >>log")), Reply::bash(&format!("echo {name}2 >>log"))];
    cast(&world, [("go", vec![spawn(["a", "b"].map(plain))]), ("a", steps("a")), ("b", steps("b"))]);
    world.run(&["-p", "go"]).ok();
    assert_eq!(world.read("log"), "a1\na2\nb1\nb2\n");
}
