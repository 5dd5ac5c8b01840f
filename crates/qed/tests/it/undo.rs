//! `/undo`, `/redo` and `/diff`, each from a process of its own.

use qed_testkit::{Gate, Reply, Role, Run, Signal, World};
use serde_json::json;

use crate::world;

/// A prompt for which the model runs one command.
fn prompt(world: &World, text: &str, command: &str) -> Run {
    world.server.script([Reply::bash(command), Reply::text("Done.")]);
    world.run(&["-c", "-p", text]).ok()
}

fn command(world: &World, line: &str) -> Run {
    world.run(&Vec::from_iter(["-c"].into_iter().chain(line.split(' '))))
}

/// The earlier prompts that the model is sent with a new one.
fn remembered(world: &World) -> Vec<String> {
    world.server.script([Reply::text("Yes.")]);
    world.run(&["-c", "-p", "next"]).ok();
    let texts = world.server.last_request().texts(Role::User);
    // Facts such as the date come ahead of a prompt, in the same message.
    texts.iter().filter_map(|text| text.lines().last()).filter(|line| *line != "next").map(String::from).collect()
}

#[test]
fn an_undo_of_the_terminals_session_names_a_later_one() {
    let world = world();
    prompt(&world, "one", "touch made");
    let advice = world.run(&["/undo"]).exits(1).stderr;
    let words = advice.lines().find_map(|line| line.split_once(": qed ")).unwrap().1;
    world.run(&Vec::from_iter(words.split(' '))).ok().stderr_lacks("qed resume");
    assert!(!world.exists("made"));
}

#[test]
fn files_and_conversation_go_back_and_forth_together() {
    let world = world();
    for word in ["one", "two", "three"] {
        prompt(&world, word, &format!("echo {word} >> list"));
    }
    command(&world, "/undo 2").ok().prints("Undid “three”\n  Restored: list\nUndid “two”\n  Restored: list\n");
    assert_eq!(world.read("list"), "one\n");
    command(&world, "/undo 5").ok();
    assert!(!world.exists("list"));
    command(&world, "/undo").exits(1).stderr_has("nothing to undo");

    command(&world, "/redo").ok().stdout_has("Redid “one”");
    command(&world, "/redo").ok().stdout_has("Redid “two”");
    assert_eq!(world.read("list"), "one\ntwo\n");
    assert_eq!(remembered(&world), ["one", "two"]);
    command(&world, "/redo").exits(1).stderr_has("nothing to redo");
}

#[test]
fn the_index_the_stash_and_newer_commits_are_left_alone() {
    let world = world();
    world.sh("echo stashed >> README.md && git stash -q && echo staged > draft && git add draft && echo more >> draft");
    prompt(&world, "go", "echo gone > draft; mv README.md moved.md");
    world.sh("echo mine > mine && git add mine && git commit -qm Mine mine");
    let repository = || world.sh("cksum .git/index; git for-each-ref; git stash list; git count-objects");
    let untouched = repository();

    command(&world, "/undo").ok().stdout_lacks("HEAD");
    assert_eq!(world.sh("cat draft mine; ls"), "staged\nmore\nmine\nREADME.md\ndraft\nmine\n");
    command(&world, "/redo").ok();
    assert_eq!(world.sh("cat draft mine; ls"), "gone\nmine\ndraft\nmine\nmoved.md\n");
    assert_eq!(repository(), untouched);
}

#[test]
fn what_the_user_changed_between_and_after_prompts_stays() {
    let world = world();
    world.sh("seq 5 > list");
    prompt(&world, "one", "echo agent >> list");
    world.sh("(echo user; cat list) > between && cp between list");
    prompt(&world, "two", "echo agent > notes");
    world.write("notes", "mine\n");

    command(&world, "/diff 2").ok().stdout_has("+agent").stdout_lacks("+user").stdout_lacks("mine");
    let undo = command(&world, "/undo 2").ok();
    undo.stdout_has("Left alone, since changed again: notes").stdout_has("Merged with later changes: list");
    assert_eq!(world.sh("cat list notes; ls between"), "user\n1\n2\n3\n4\n5\nmine\nbetween\n");
}

#[test]
fn the_only_copy_of_a_file_is_kept_and_named() {
    let world = world();
    world.write(".gitignore", "*.db\n").write("app.db", vec![b'x'; 2 << 20]);
    world.settings(json!({"commandSafety": "none"}));
    prompt(&world, "go", "mv app.db app.db.bak");
    command(&world, "/undo").ok().stdout_has("in no snapshot: app.db\n").stdout_has("only copy of that: app.db.bak\n");
    assert!(world.exists("app.db.bak"));
}

#[test]
fn commits_that_the_agent_made_stay_and_are_mentioned() {
    let world = world();
    prompt(&world, "go", "echo new > new && git add new && git commit -qm New");
    let head = world.sh("git rev-parse HEAD");
    command(&world, "/undo").ok().stdout_has(&format!("to {head:.12}. HEAD and any commits stay."));
    assert_eq!((world.sh("git rev-parse HEAD"), world.exists("new")), (head, false));
}

#[test]
fn after_a_crash_undo_takes_back_everything_and_redo_returns_it() {
    let world = world();
    world.server.script([Reply::bash("echo agent > README.md"), Reply::text("Never.").stall_after(0)]);
    let process = world.start(&["-p", "go"]);
    world.server.wait_for_requests(2);
    process.signal(Signal::KILL);
    process.wait();
    world.write("mine", "mine");

    command(&world, "/diff --stat").ok().stdout_has("2 files changed");
    command(&world, "/undo").ok().stdout_has("Its end was not recorded");
    assert_eq!(world.sh("git status --porcelain"), "");
    command(&world, "/redo").ok();
    assert_eq!(world.sh("cat README.md mine"), "agent\nmine");
}

#[test]
fn diff_passes_over_prompts_that_changed_nothing() {
    let world = world();
    prompt(&world, "look", "cat README.md");
    assert!(!world.exists("~/.qed/snapshots") && !world.read(world.session_file()).contains("qed.undo"));
    command(&world, "/diff").ok().prints("No changes\n");

    prompt(&world, "one", "echo one > a");
    prompt(&world, "two", "echo two > a");
    prompt(&world, "nothing", "touch a");
    command(&world, "/diff").ok().stdout_has("-one\n+two\n");
    command(&world, "/diff 2").ok().stdout_has("+two\n").stdout_lacks("one");
    command(&world, "/diff 0").exits(2).stderr_has("usage: /diff [N] [--stat]");
}

#[test]
fn a_prompt_is_undone_whole_with_its_steering() {
    let world = world();
    let gate = Gate::new();
    let held = Reply::deltas(["Working.", " Still."]).hold_after(1, &gate);
    world.server.script([Reply::bash("echo one > a"), held, Reply::bash("echo two > b"), Reply::text("Done.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    gate.wait_until_reached();
    terminal.expect("Working.").enter("and more");
    terminal.expect("and more");
    gate.open();
    terminal.wait().ok();
    assert!(world.server.last_request().mentions("and more"));

    command(&world, "/undo").ok().prints("Undid “go”\n  Removed: a, b\n");
    assert!(remembered(&world).is_empty());
}

#[test]
fn undo_reaches_behind_a_compaction() {
    let world = world();
    world.settings(json!({"compaction": {"keepRecentTokens": 1}}));
    prompt(&world, "one", "echo one > a");
    prompt(&world, "two", "echo two > a");
    world.server.script_with(|_| Reply::text("A summary."));
    command(&world, "/compact").ok();
    command(&world, "/undo").ok();
    assert_eq!((world.read("a"), remembered(&world)), ("one\n".into(), vec!["one".into()]));
}

#[test]
fn going_back_through_the_tree_does_not_make_later_changes_the_agents() {
    let world = world();
    prompt(&world, "go", "echo agent > a");
    let entries = world.entries();
    let id = entries.iter().find(|entry| entry["message"]["role"] == "user").unwrap()["id"].as_str().unwrap();
    command(&world, &format!("/tree {id}")).ok();
    world.write("mine", "mine");
    command(&world, "/undo").ok().prints("Undid “go”\n  Removed: a\n");
}

#[test]
fn it_works_outside_git_and_spares_qeds_own_files() {
    let mut world = world();
    let state = world.path("state");
    world.set_env("QED_STATE_DIR", state).sh("rm -rf .git");
    let write = Reply::tool("write", json!({"path": "README.md", "content": "new"}));
    world.play([write, Reply::text("Done.")], &["--session", "./talk.jsonl"]).ok();
    world.run(&["--session", "./talk.jsonl", "/undo"]).ok().prints("Undid “go”\n  Restored: README.md\n");
    assert_eq!(world.sh("ls -ld state/snapshots | cut -c1-10"), "drwx------\n");
}

#[test]
fn a_repository_at_home_and_inherited_variables_do_not_mislead_it() {
    let mut world = world();
    world.sh("git init -q ~ && mkdir ~/plain && echo old > ~/plain/a");
    world.project = world.path("~/plain");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        world.set_env(name, "/nonexistent");
    }
    prompt(&world, "go", "echo new > a");
    command(&world, "/undo").ok().stdout_has("Restored: a\n");
}

#[test]
fn a_failed_snapshot_is_one_warning_and_undo_then_moves_the_conversation() {
    let world = world();
    world.settings(json!({"undo": {"maxBytes": 4 << 20}})).write("big", vec![b'x'; 2 << 20]);
    let write = |path| json!({"path": path, "content": "new"});
    let run = world.play([Reply::tool("write", write("a")).call("write", write("b")), Reply::text("Done.")], &[]).ok();
    assert_eq!(run.stderr.matches("undo.maxBytes").count(), 1, "{run}");
    command(&world, "/undo").ok().stdout_has("No snapshot was taken");
    assert!(world.exists("a") && remembered(&world).is_empty());
}

#[test]
fn a_snapshot_that_is_gone_changes_nothing() {
    let world = world();
    world.write("README.md", "Not committed.");
    prompt(&world, "go", "echo new > README.md");
    world.sh("rm -r ~/.qed/snapshots");
    command(&world, "/undo").exits(1).stderr_has("part of the snapshot is gone");
    assert_eq!((world.read("README.md"), remembered(&world)), ("new\n".into(), vec!["go".into()]));
}

#[test]
fn an_incognito_conversation_can_undo_and_leaves_no_snapshot() {
    let world = world();
    world.server.script([Reply::bash("echo new > a"), Reply::text("Done.")]);
    let terminal = world.terminal(&["qed", "--incognito"]);
    terminal
        .expect("›")
        .enter("go")
        .expect("Done.")
        .enter("/undo")
        .expect("Removed: a")
        .type_keys("\x03")
        .enter("/redo")
        .expect("Redid");
    assert!(world.exists("a"));
    terminal.enter("/quit");
    terminal.wait().ok();
    assert!(!world.exists("~/.qed/snapshots") && world.files(&world.tmp).is_empty());
}
