//! Making agents, sending to them, and doing away with them.

use qed_testkit::{Gate, Reply, eventually, json};

use super::{Harbour, said};

#[test]
fn an_agent_answers_remembers_and_has_no_process_when_idle() {
    let world = Harbour::with(&[]);
    assert_eq!((&world.status()["state"], &world.status()["pid"]), (&json!("idle"), &json!(null)));
    world.echo().fleet(&["send", "a", "first", "--wait"]).ok().prints("re: first\n").quiet();
    world.sleeps();
    world.fleet(&["send", "a", "--", "-second", "word"]).ok().stdout_has("Sent to a");
    world.fleet(&["wait", "a"]).ok().prints("re: -second word\n");
    let requests = world.server.requests();
    assert!(requests[1].extends(&requests[0]));
    world.fleet(&["list"]).ok().stdout_has("idle").stdout_has("ago");
    let result = world.fleet(&["wait", "a", "--json"]).ok().json();
    assert_eq!((&result["type"], &result["exit_code"]), (&json!("result"), &json!(0)));
    assert!(result["session_id"].is_string() && world.session_files().is_empty());
}

#[test]
fn the_same_key_is_the_same_message() {
    let world = Harbour::with(&[]);
    world.echo();
    for text in ["one", "two", "one"] {
        world.fleet(&["send", "a", text, "--key", text, "--wait"]).ok().prints(&format!("re: {text}\n"));
    }
    assert_eq!(world.fleet(&["send", "a", "two", "--key", "two", "--json"]).ok().json()["isRepeat"], true);
    world.fleet(&["send", "a", "three", "--key", "two"]).exits(2).stderr_has("a different message");
    assert_eq!(world.heard(), ["one", "two"]);
}

#[test]
fn steering_cuts_into_the_run_and_a_follow_up_has_its_own() {
    let world = Harbour::with(&[]);
    world.server.script([
        Reply::deltas(["Half", " done"]).stall_after(1),
        Reply::text("Steered."),
        Reply::text("Next."),
    ]);
    let first = world.start(&["fleet", "send", "a", "start", "--wait"]);
    world.server.wait_for_requests(1);
    world.fleet(&["send", "a", "turn left"]).ok();
    world.fleet(&["send", "a", "afterwards", "--follow-up", "--wait"]).ok().prints("Next.\n");
    first.wait().ok().prints("Steered.\n");
    assert_eq!(said(&world.server.requests()[1]), ["start", "turn left"]);
    let ends = world.history("run.finished", 2).into_iter().filter(|event| event["type"] == "run.finished");
    assert_eq!(Vec::from_iter(ends.map(|end| end["messageIds"].clone())), [json!([1, 2]), json!([3])]);
}

#[test]
fn no_message_passes_an_earlier_one() {
    let (world, gate) = (Harbour::with(&[]), Gate::new());
    world.server.script([Reply::deltas(["a", "b"]).hold_after(1, &gate), Reply::text("Both.")]);
    world.fleet(&["send", "a", "one"]).ok();
    gate.wait_until_reached();
    world.fleet(&["send", "a", "two", "--follow-up"]).ok();
    world.fleet(&["send", "a", "three"]).ok();
    assert_eq!((&world.status()["state"], &world.status()["waiting"]), (&json!("working"), &json!(2)));
    gate.open();
    world.fleet(&["wait", "a"]).ok().prints("Both.\n");
    assert_eq!(world.heard(), ["one", "two", "three"]);
}

#[test]
fn a_check_holds_for_its_own_message_and_decides_the_exit_code() {
    let world = Harbour::with(&[]);
    world.server.script([Reply::bash("touch made"), Reply::text("Made.")]);
    world
        .fleet(&["send", "a", "make it", "--check", "test -f made", "--wait"])
        .ok()
        .prints("Made.\n")
        .stderr_has("verified");
    world.echo().fleet(&["send", "a", "fail", "--check", "false", "--wait"]).exits(4);
    assert_eq!(world.fleet(&["send", "a", "talk", "--wait", "--json"]).ok().json()["verdict"], "unchecked");
    let ends = world.history("run.finished", 3).into_iter().filter(|event| event["type"] == "run.finished");
    assert_eq!(Vec::from_iter(ends.map(|end| end["verdict"].clone())), ["verified", "failed", "unchecked"]);
    world.server.script([Reply::bad_key()]);
    world.fleet(&["send", "a", "again", "--wait"]).exits(1);
}

#[test]
fn commands_and_templates_can_be_sent_and_a_bad_one_blocks_nothing() {
    let world = Harbour::with(&[]);
    world.echo().write("~/.pi/agent/prompts/greet.md", "Say hello to $1");
    world.fleet(&["send", "a", "/greet Ada", "--wait"]).ok().prints("re: Say hello to Ada\n");
    world.fleet(&["send", "a", "/compcat", "--wait"]).exits(1).stderr_has("did you mean /compact");
    world.fleet(&["send", "a", "/new", "--wait"]).ok();
    world.sleeps();
    world.fleet(&["send", "a", "afresh", "--wait"]).ok();
    assert_eq!(said(&world.server.last_request()), ["afresh"]);
    assert!(world.session_files().is_empty());
}

#[test]
fn cancel_ends_the_run_and_with_all_the_queue() {
    let world = Harbour::with(&[]);
    world.server.script_with(|_| Reply::deltas(["a", "b"]).stall_after(1));
    world.fleet(&["cancel", "a"]).ok().stdout_has("had no run");
    let first = world.start(&["fleet", "send", "a", "one", "--wait"]);
    world.server.wait_for_requests(1);
    for text in ["two", "three"] {
        world.fleet(&["send", "a", text, "--follow-up", "--key", text]).ok();
    }
    world.fleet(&["cancel", "a"]).ok().stdout_has("Cancelled");
    first.wait().exits(130);
    world.server.wait_for_requests(2);
    world.fleet(&["cancel", "a", "--all"]).ok().stdout_has("Dropped 1 message");
    world.fleet(&["send", "a", "three", "--follow-up", "--key", "three", "--wait"]).exits(130);
    world.sleeps();
    assert_eq!((world.heard(), &world.status()["state"]), (vec!["one".to_owned(), "two".into()], &json!("idle")));
}

#[test]
fn bad_input_is_refused_and_leaves_nothing() {
    let world = Harbour::with(&[]);
    world.write("../big.txt", "x".repeat((1 << 20) + 1));
    for (words, code, said) in [
        (&["create", "a"][..], 1, "already"),
        (&["create", " "], 2, "a name has"),
        (&["create", "b\x1b[2J"], 2, "a name has"),
        (&["create", "b", "--cwd", "nowhere"], 2, "not a directory"),
        (&["create", "b", "--", "--mode", "rpc"], 2, "--mode"),
        (&["create", "b", "--", "--no-session"], 2, "--no-session"),
        (&["create", "b", "--", "--model", "m", "--api-key", "k"], 2, "--api-key"),
        (&["create", "b", "--", "--frobnicate"], 2, "--frobnicate"),
        (&["create", "b", "--", "hello"], 2, "only flags"),
        (&["create", "b", "--session", "x"], 2, "after `--`"),
        (&["create", "b", "--worktree", "--", "--model", "nobody/nothing"], 2, "nothing"),
        (&["send", "a", " "], 2, "empty"),
        (&["send", "a", "--prompt-file", "../big.txt"], 2, "1 MiB"),
        (&["send", "a", "hi", "--model", "m"], 2, "keeps the flags"),
        (&["send", "a", "hi", "--hidden-check", "false"], 2, "keeps the flags"),
        (&["send", "a", "hi", "--scope", "src"], 2, "keeps the flags"),
        (&["send", "a", "hi", "--no-session"], 2, "keeps the flags"),
        (&["create", "b", "--", "--check", "psql postgres://me:hunter2hunter2@localhost/db"], 2, "holds a secret"),
        (&["create", "b", "--", "--session", world.status()["session"].as_str().unwrap()], 2, "--fork"),
        (&["send", "b", "hi"], 1, "no agent `b`"),
        (&["attach", "a"], 2, "needs a terminal"),
    ] {
        world.fleet(words).exits(code).stderr_has(said);
    }
    assert_eq!(world.fleet(&["list", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(world.files("~/.qed/fleet").len(), 2, "one lock and one session");
}

#[test]
fn destroy_erases_the_history_and_frees_the_name() {
    let world = Harbour::with(&[]);
    let id = world.status()["id"].clone();
    world.echo().fleet(&["send", "a", "the walrus is purple", "--wait"]).ok();
    let reader = world.start(&["fleet", "receive", "a", "--from-start"]);
    reader.wait_for_stdout("Run finished");
    world.fleet(&["destroy", "a"]).ok();
    reader.wait().ok().stdout_has("Agent destroyed");
    for file in world.files("~/.qed") {
        assert!(!String::from_utf8_lossy(&world.read_bytes(&file)).contains("walrus"), "{file:?}");
    }
    assert_ne!(world.fleet(&["create", "a", "--json"]).ok().json()["id"], id);
}

#[test]
fn a_worktree_keeps_the_checkout_apart_and_its_work_outlives_the_agent() {
    let world = Harbour(crate::world());
    world.write("draft.txt", "uncommitted\n");
    world.fleet(&["create", "a", "--worktree"]).ok();
    world.server.script([Reply::bash("cp draft.txt copy.txt"), Reply::text("Copied.")]);
    world.fleet(&["send", "a", "copy it", "--wait"]).ok();
    assert!(!world.exists("copy.txt"));
    let left = world.fleet(&["destroy", "a", "--json"]).ok().json();
    assert_eq!(world.sh(&format!("git show {}:copy.txt", left["branch"].as_str().unwrap())).trim(), "uncommitted");
    assert!(world.files("~/.qed/fleet").is_empty());

    world.fleet(&["create", "a", "--worktree"]).ok();
    assert!(world.fleet(&["destroy", "a", "--json"]).ok().json()["branch"].is_null());
}

#[test]
fn a_worktree_is_kept_for_ignored_work_and_not_for_what_a_build_made() {
    let world = Harbour(crate::world());
    world.write(".gitignore", "out/\ntarget/\n*.pyc\n");
    let worktree_after = |command: &str| {
        world.fleet(&["create", "a", "--worktree"]).ok();
        world.server.script([Reply::bash(command), Reply::text("Made.")]);
        world.fleet(&["send", "a", "make it", "--wait"]).ok();
        world.fleet(&["destroy", "a", "--json"]).ok().json()["worktree"].as_str().map(String::from)
    };
    assert_eq!(worktree_after("mkdir target && touch target/app a.pyc"), None);
    let kept = worktree_after("mkdir out && echo findings > out/report.md").unwrap();
    assert_eq!(world.read(format!("{kept}/out/report.md")), "findings\n");
}

#[test]
fn the_overview_has_agents_and_missions_with_those_that_need_a_person_first() {
    let world = Harbour::with(&[]);
    world.fleet(&["create", "0-idle"]).ok();
    world.write("../plan.yaml", "goal: Paint the shed\n").run(&["mission", "create", "../plan.yaml"]).ok();
    world.server.script([Reply::bash("git push --force")]);
    world.fleet(&["send", "a", "publish", "--wait"]).exits(3);
    let rows = world.run(&["/fleet", "--json"]).ok().json();
    assert_eq!(
        (&rows[0]["name"], &rows[0]["needsPerson"], &rows[1]["needsPerson"]),
        (&json!("a"), &json!(true), &json!(false))
    );
    world.run(&["/fleet"]).ok().stdout_has("Paint the shed").stdout_has("git push --force").stdout_has("0-idle");
}

#[test]
fn the_journals_log_stays_short_however_many_processes_write() {
    let world = Harbour::with(&[]);
    world.echo().write("../long.txt", "word ".repeat(40_000));
    for _ in 0..6 {
        world.fleet(&["send", "a", "--prompt-file", "../long.txt", "--wait"]).ok();
        world.sleeps();
    }
    let log = world.path("~/.qed/journal.db-wal");
    eventually("the log is short", || world.status()["pid"].is_null() && log.metadata().unwrap().len() <= 1 << 20);
}

#[test]
fn a_run_without_the_fleet_opens_no_journal() {
    let world = crate::world();
    world.play([Reply::text("Hello.")], &[]).ok();
    assert!(!world.exists("~/.qed/journal.db") && !world.exists("~/.qed/fleet"));
}
