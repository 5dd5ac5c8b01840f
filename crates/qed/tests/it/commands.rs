//! Slash commands, from the shell.

use qed_testkit::{Gate, Reply, Signal, World, json};

use crate::world;

fn talked() -> World {
    let world = world();
    world.server.script([Reply::bash("echo hi"), Reply::text("First answer."), Reply::text("Second answer.")]);
    world.run(&["-p", "first question", "second question"]).ok();
    world
}

#[test]
fn help_and_about_need_no_model_and_leave_nothing_behind() {
    let world = world();
    world.sh("rm -r ~/.pi");
    let help = world.run(&["/help", "--json"]).ok().json();
    let names: Vec<_> = help.as_array().unwrap().iter().map(|command| command["name"].as_str().unwrap()).collect();
    for name in "help about session sessions history new name archive compact config set unset btw".split(' ') {
        assert!(names.contains(&name), "/{name} is missing");
    }
    world.run(&["/about"]).ok().stdout_has(env!("CARGO_PKG_VERSION")).stdout_has(".pi/agent");
    assert!(!world.exists("~/.pi") && !world.exists("~/.qed"));
}

#[test]
fn session_counts_what_was_said() {
    let world = talked();
    let facts = world.run(&["-c", "/session", "--json"]).ok().json();
    assert_eq!(
        [&facts["prompts"], &facts["replies"], &facts["tool_calls"], &facts["model"]],
        [&json!(2), &json!(3), &json!(1), &json!("test/m")]
    );
    world.run(&["/session", "-c"]).ok().stdout_has(world.session_file().to_str().unwrap());
}

#[test]
fn history_shows_all_or_the_last_exchanges() {
    let world = talked();
    world
        .run(&["-c", "/history"])
        .ok()
        .stdout_has("> first question")
        .stdout_has("bash echo hi")
        .stdout_has("Second answer.");
    world.run(&["-c", "/history", "1"]).ok().prints("> second question\n\nSecond answer.\n");
    world.run(&["-c", "/history", "all"]).exits(2).stderr_has("usage: /history [N]");
}

#[test]
fn a_name_shows_in_the_list_and_an_archived_session_can_be_brought_back() {
    let world = talked();
    let id = world.entries()[0]["id"].as_str().unwrap().to_owned();
    world.run(&["/sessions"]).ok().stdout_has("first question");
    world.run(&["-c", "/name", "Parser", "work"]).ok();
    world.run(&["/sessions"]).ok().stdout_has("Parser work").stdout_has(&id);

    world.run(&["-c", "/archive"]).ok();
    assert_eq!(world.run(&["/sessions", "--json"]).ok().json(), json!([]));
    world.run(&["-c", "/archive"]).exits(1).stderr_has("no session");
    world.run(&["/sessions", "--archived"]).ok().stdout_has(&id);
    world.run(&["/sessions", &id]).ok();
    world.run(&["-c", "/name"]).ok().prints("Parser work\n");
}

#[test]
fn an_aside_sees_the_conversation_and_is_not_seen_by_it() {
    let world = talked();
    world.server.script([Reply::text("A side answer.")]);
    world.run(&["-c", "/btw", "what's", "that?"]).ok().prints("A side answer.\n");
    assert!(world.server.last_request().mentions("Second answer."));

    world.play([Reply::text("OK")], &["-c"]).ok();
    let next = world.server.last_request();
    assert!(next.mentions("Second answer.") && !next.mentions("what's that?") && !next.mentions("side answer"));
    world.run(&["-c", "/tree"]).ok().stdout_has("what's that?");
}

#[test]
fn with_no_flag_a_command_acts_on_this_terminals_session() {
    let world = world();
    world.server.script([Reply::text("One."), Reply::text("Two."), Reply::text("Three.")]);
    let steps =
        "qed ask first; qed /name mine; qed /session --json >first; qed /new; qed ask second; qed /history >second
        qed /sessions $(sed 's/.*\"id\":\"\\([^\"]*\\).*/\\1/' first); qed ask third";
    world.terminal(&["sh", "-ec", steps]).wait().ok();
    assert_eq!(world.read_json("first")["name"], "mine");
    assert_eq!(world.read("second"), "> second\n\nTwo.\n");
    let third = world.server.last_request();
    assert!(third.mentions("One.") && !third.mentions("Two."));
}

#[test]
fn an_aside_can_be_quoted_takes_piped_input_and_is_left_behind_after_a_kill() {
    let (world, gate) = (talked(), Gate::new());
    world.server.script([Reply::deltas(["A side", " answer."]).hold_after(1, &gate)]);
    let qed = world.qed(&["-c", "/btw what is this?"]).stdin("+a patch").start();
    gate.wait_until_reached();
    qed.signal(Signal::KILL);
    qed.wait();
    assert!(world.server.last_request().user_text().ends_with("+a patch\nwhat is this?"));

    world.play([Reply::text("OK")], &["-c"]).ok();
    assert!(world.server.last_request().mentions("Second answer.") && !world.server.last_request().mentions("a patch"));
}

/// The id of the entry of the latest session that starts with `text`.
fn entry(world: &World, text: &str) -> String {
    let nodes = world.run(&["-c", "/tree", "--all", "--json"]).ok().json();
    let found = nodes.as_array().unwrap().iter().find(|node| node["gist"].as_str().unwrap().starts_with(text));
    found.unwrap()["id"].as_str().unwrap().to_owned()
}

fn session_id(world: &World) -> String {
    world.run(&["-c", "/session", "--json"]).ok().json()["id"].as_str().unwrap().to_owned()
}

#[test]
fn search_finds_words_in_any_case_but_not_in_the_bookkeeping() {
    let world = talked();
    world.server.script([Reply::text("Say \"Grüße\" to C:\\TEMP.")]);
    world.run(&["-p", "greet"]).ok();
    for (words, found) in [("ANSWER second", 1), ("echo hi", 1), ("\"GRÜßE\" c:\\temp", 1), ("parentId", 0), ("", 2)]
    {
        let sessions = world.run(&["/search", words, "--json"]).ok().json();
        assert_eq!(sessions["sessions"].as_array().unwrap().len(), found, "{words}");
    }
    world.run(&["/search", "second", "answer"]).ok().stdout_has("first question").stdout_has("Second answer.");
}

#[test]
fn a_deleted_session_can_be_restored_for_thirty_days() {
    let world = talked();
    let (id, file) = (session_id(&world), world.session_file());
    let (bytes, trash) = (world.read_bytes(&file), file.with_file_name(".trash"));
    world.write(trash.join("20200101T000000Z/old.jsonl"), &bytes).write(trash.join("notes/mine.jsonl"), "mine");

    world.run(&["/delete", &id]).ok().stdout_has(&format!("/restore {id}"));
    assert!(!world.exists(&file) && !world.exists(trash.join("20200101T000000Z")));
    assert!(world.exists(trash.join("notes/mine.jsonl")));
    world.run(&["/search", "--all"]).ok().stdout_lacks(&id);
    world.run(&["/resume", &id]).exits(1).stderr_has("no session matches");
    world.run(&["/restore", &id]).ok();
    assert_eq!(world.read_bytes(&file), bytes);

    world.write("notes.jsonl", "{}\n").run(&["/delete", "notes.jsonl"]).exits(1).stderr_has("not a session");
}

#[test]
fn a_session_in_use_elsewhere_is_not_changed_and_a_renamed_one_keeps_its_place() {
    let (world, gate) = (talked(), Gate::new());
    let (id, file) = (session_id(&world), world.session_file());
    world.server.script([Reply::deltas(["A", "B"]).hold_after(1, &gate)]);
    let qed = world.start(&["-c", "-p", "go"]);
    gate.wait_until_reached();
    for command in ["/delete", "/archive", "/rename"] {
        world.run(&[command, &id]).exits(1).stderr_has("in use by another qed");
    }
    qed.signal(Signal::KILL);
    qed.wait();

    let modified = || file.metadata().unwrap().modified().unwrap();
    let before = modified();
    world.run(&["/rename", &id, "Parser", "work"]).ok();
    assert_eq!(modified(), before);
    world.run(&["-c", "/name"]).ok().prints("Parser work\n");
}

#[test]
fn the_tree_goes_on_from_any_entry_or_from_before_a_prompt() {
    let world = talked();
    let report = world.run(&["-c", "/tree", &entry(&world, "second q"), "--before", "--json"]).ok().json();
    assert_eq!(report["draft"], "second question");
    world.run(&["-c", "/history"]).ok().stdout_has("First answer.").stdout_lacks("second");

    world.server.script([Reply::text("It said hi.")]);
    world.run(&["-c", "/tree", &entry(&world, "bash echo"), "--summarize", "the", "greeting"]).ok();
    let asked = world.server.last_request();
    assert!(asked.mentions("the greeting") && asked.mentions("First answer.") && !asked.mentions("first question"));
    world.play([Reply::text("OK")], &["-c"]).ok();
    assert!(
        world.server.last_request().mentions("It said hi.") && !world.server.last_request().mentions("First answer.")
    );
}

#[test]
fn a_fork_has_the_branch_before_its_prompt_with_labels_and_unknown_fields() {
    let world = talked();
    let original = world.session_file();
    world.write(&original, world.read(&original).replace("{\"id\":", "{\"extra\":1,\"id\":"));
    world.run(&["-c", "/label", &entry(&world, "first q"), "good", "start"]).ok();
    let before = world.read(&original);

    let report = world.run(&["-c", "/fork", &entry(&world, "second q"), "--json"]).ok().json();
    assert_eq!((&report["draft"], &report["id"]), (&json!("second question"), &json!(session_id(&world))));
    world
        .run(&["-c", "/tree", "--all"])
        .ok()
        .stdout_has("good start")
        .stdout_has("First answer.")
        .stdout_lacks("second");
    let fork = world.entries_of(world.session_files().iter().find(|file| **file != original).unwrap());
    assert_eq!((&fork[0]["parentSession"], &fork[1]["extra"]), (&json!(original), &json!(1)));
    assert_eq!(world.read(&original), before);

    world.run(&["-c", "/clone"]).ok();
    assert_eq!(world.session_files().len(), 3);
    world.run(&["-c", "/history", "1"]).ok().stdout_has("> first question");
}

#[test]
fn an_exported_branch_is_imported_under_its_own_id_unless_that_is_taken() {
    let world = talked();
    let id = session_id(&world);
    world.run(&["-c", "/export", "page.html"]).ok();
    assert!(world.read("page.html").contains("Second answer."));
    assert_eq!(world.run(&["-c", "/undo", "--json"]).ok().json()["draft"], "second question");
    world.run(&["-c", "/export", "my talk.JSONL"]).ok();
    assert!(!world.read("my talk.JSONL").contains("Second answer."));
    world.run(&["-c", "/export", world.session_file().to_str().unwrap()]).exits(2).stderr_has("is a session");

    assert_ne!(world.run(&["/import", "my talk.JSONL", "--json"]).ok().json()["id"], id);
    world.sh("rm -r ~/.pi/agent/sessions");
    assert_eq!(world.run(&["/import", "my talk.JSONL", "--json"]).ok().json()["id"], id);
    world.run(&["-c", "/history"]).ok().stdout_has("First answer.");
    world.run(&["/import", "page.html"]).exits(1).stderr_has("not a session");
}

#[test]
fn share_sends_nothing_without_a_yes_and_masks_what_it_sends() {
    let mut world = world();
    world.server.script([Reply::text("Noted: **hunter2<&>hunter2** [here](https://example.com/far)")]);
    world.run(&["-p", "my key is hunter2<&>hunter2"]).ok();
    world.set_env("MY_API_KEY", "hunter2<&>hunter2").set_env("PI_SHARE_VIEWER_URL", "https://viewer.test/");
    let share = |world: &World| world.terminal(&["qed", "-c", "/share"]);

    world.fake_program("gh", "echo 'not logged in' >&2; exit 1");
    share(&world).expect("gh auth login");
    world.fake_program("gh", "[ $1 = auth ] && exit; echo $@ >~/asked; cp $4 ~/sent; echo https://gist.test/me/abc");
    world.run(&["-c", "/share"]).exits(3).stderr_has("nothing was sent");
    share(&world).expect("example.com/far").expect("1 prompt").expect("y once").enter("n").expect("Nothing was shared");
    assert!(!world.exists("~/asked"));

    let terminal = share(&world);
    terminal.expect("y once").enter("y").expect("https://gist.test/me/abc").expect("https://viewer.test/#abc");
    assert_eq!(world.read("~/asked"), "gist create --public=false session.html\n");
    assert!(world.read("~/sent").contains("my key is") && !world.read("~/sent").contains("hunter2"));
    assert!(!terminal.transcript().contains("hunter2"));

    world.terminal(&["sh", "-c", "PATH=/nowhere $(command -v qed) -c /share"]).expect("cli.github.com");
}
