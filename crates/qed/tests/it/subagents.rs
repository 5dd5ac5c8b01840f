//! `spawn` and `subagent`.

use std::collections::VecDeque;
use std::sync::Arc;

use qed_testkit::{Gate, Reply, Request, Role, Signal, Value, World, eventually, json};

use crate::missions::{create, on_branch};
use crate::world;

/// The prompt `go`, or a child's task, which ends its first message.
fn who(request: &Request) -> String {
    let first = request.texts(Role::User).remove(0);
    let is_checks = |line: &&str| line.contains("checks>");
    first.lines().take_while(|line| !is_checks(line)).filter(|line| !line.is_empty()).last().unwrap_or("go").to_owned()
}

/// Gives each agent its own replies, and after them `Done: TASK`.
pub fn cast<const N: usize>(world: &World, parts: [(&'static str, Vec<Reply>); N]) {
    let mut parts = parts.map(|(name, replies)| (name, VecDeque::from(replies)));
    world.server.script_with(move |request| {
        let who = who(request);
        let part = parts.iter_mut().find(|(name, _)| who.starts_with(name));
        part.and_then(|(_, replies)| replies.pop_front()).unwrap_or_else(|| Reply::text(format!("Done: {who}")))
    });
}

pub fn requests_of(world: &World, name: &str) -> Vec<Arc<Request>> {
    world.server.requests().into_iter().filter(|request| who(request).starts_with(name)).collect()
}

pub fn results_of(world: &World, name: &str) -> Vec<String> {
    requests_of(world, name).last().unwrap().results()
}

/// Its task is its label.
pub fn child(label: &str, more: Value) -> Value {
    let mut child = json!({"label": label, "task": label});
    child.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    child
}

pub fn spawn(children: impl IntoIterator<Item = Value>) -> Reply {
    Reply::tool("spawn", json!({"children": Vec::from_iter(children)}))
}

fn plain(label: &str) -> Value {
    child(label, json!({}))
}

fn scout(label: &str) -> Value {
    child(label, json!({"role": "scout"}))
}

fn in_background(children: impl IntoIterator<Item = Value>) -> Reply {
    Reply::tool("spawn", json!({"children": Vec::from_iter(children), "background": true}))
}

fn control(action: &str, label: &str, message: Option<&str>) -> Reply {
    Reply::tool("subagent", json!({"action": action, "labels": [label], "message": message}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::tool("write", json!({"path": path, "content": content}))
}

fn held(reply: Reply, gate: &Gate) -> Reply {
    reply.hold_after(0, gate)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

fn worktrees(world: &World) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(world.path("~/.qed/subagent-work")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| !path.to_string_lossy().ends_with("@qed")).collect()
}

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

#[test]
fn a_background_child_takes_messages_and_wakes_its_parent_before_the_checks() {
    let (world, first, sent) = (world(), Gate::new(), Gate::new());
    let parent = vec![
        in_background([plain("slow")]),
        held(control("send", "slow", Some("Name it b.")), &sent),
        Reply::text("Waiting."),
    ];
    cast(&world, [("go", parent), ("slow", vec![held(Reply::text("What name?"), &first), write("b", "b")])]);
    let process = world.start(&["--check", "test -f b", "-p", "go"]);
    first.wait_until_reached();
    sent.open();
    eventually("the parent's last word", || requests_of(&world, "go").len() == 3);
    first.open();
    process.wait().ok().prints("Done: go\n");
    assert!(requests_of(&world, "slow")[1].mentions("Name it b."));
    let parent = requests_of(&world, "go");
    assert_eq!(parent.len(), 4);
    assert_has(&parent[3].user_text(), &["slow: done", "Its changes are applied: b."]);
}

#[test]
fn a_child_is_interrupted_listed_resumed_with_its_memory_and_waited_for() {
    let (world, gate, never) = (world(), Gate::new(), Gate::new());
    let parent = vec![
        in_background([scout("slow")]),
        held(control("interrupt", "slow", None), &gate),
        Reply::tool("subagent", json!({"action": "list"})),
        control("send", "slow", Some("Try again.")),
        control("wait", "slow", None),
    ];
    cast(&world, [("go", parent), ("slow", vec![Reply::bash("echo remembered"), held(Reply::text("Never."), &never)])]);
    let process = world.start(&["--no-session", "-p", "go"]);
    never.wait_until_reached();
    gate.open();
    process.wait().ok();
    let results = results_of(&world, "go");
    assert_has(&results[1], &["slow: interrupted"]);
    assert_has(&results[2], &["slow: interrupted"]);
    assert_has(&results[4], &["slow: done\nDone: slow"]);
    let resumed = requests_of(&world, "slow").pop().unwrap();
    assert!(resumed.mentions("Try again.") && resumed.results()[0].contains("remembered"));
}

#[test]
fn children_end_with_their_parents_run_and_outlive_a_crash() {
    for signal in [Signal::INT, Signal::KILL] {
        let (world, never) = (world(), Gate::new());
        cast(
            &world,
            [
                ("go", vec![in_background([plain("slow")])]),
                ("slow", vec![write("a", "a"), held(Reply::text("Never."), &never)]),
            ],
        );
        let process = world.start(&["-p", "go"]);
        never.wait_until_reached();
        process.signal(signal);
        process.wait();
        assert!(!world.exists("a"));

        cast(&world, [("go", vec![control("resume", "slow", None)])]);
        world.run(&["-c", "-p", "go on"]).ok();
        assert!(requests_of(&world, "go")[0].mentions("slow: interrupted"));
        assert_eq!(world.read("a"), "a");
    }
}

#[test]
fn the_user_is_heard_while_the_parent_waits() {
    let (world, gate) = (world(), Gate::new());
    let parent = vec![in_background([scout("slow")]), Reply::text("Waiting."), Reply::text("Still here.")];
    cast(&world, [("go", parent), ("slow", vec![held(Reply::text("Found."), &gate)])]);
    let terminal = world.terminal(&["qed", "go"]);
    terminal.expect("Waiting.").expect("0 of 1 done").enter("are you there?").expect("Still here.");
    gate.open();
    terminal.expect("Done: go");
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
