use qed_testkit::{Gate, Signal, eventually};

use super::*;
use crate::rpc::Client;

#[test]
fn with_nobody_there_a_draft_is_saved_with_how_its_checks_stand_today() {
    let mut proposed = draft();
    let litter = |place: &str| format!("test -f wip && touch litter && ! touch {place}/litter");
    let question = Reply::tool("ask_question", json!({"question": "Which language?", "options": ["en", "fr"]}));
    let mut world = crate::world();
    // With all else out of it, the directory that holds the project is one that commands may write to.
    let inside = world.tmp.join("project");
    std::fs::rename(std::mem::replace(&mut world.project, inside), &world.project).unwrap();
    proposed["criteria"].as_array_mut().unwrap().extend([
        json!({"id": "apart", "text": "It runs in a copy", "check": litter(world.project.to_str().unwrap())}),
        json!({"id": "lint", "text": "It is tidy", "check": "no-such-linter"}),
        json!({"id": "typo", "text": "It parses", "check": "echo 'open"}),
    ]);
    world.server.script_with(company([Reply::bash("touch planted"), question, says(proposed)]));
    world.write("wip", "").write(".qed/decisions/0001-vendor.md", "DENY: vendor/**\n");
    let words =
        ["spec", "Add", "a", "status", "line", "--check", "no-such-user-check", "--budget", "turns=9", "--json"];
    let saved = world.run(&[&words[..], &["--sandbox", "off", "--attempts", "2"]].concat()).exits(3).json();

    let today = saved["today"].as_array().unwrap().iter().map(|check| check["today"].as_str().unwrap());
    assert_eq!(Vec::from_iter(today), ["broken", "red", "green", "green", "broken", "broken"]);
    let contract = &saved["contract"];
    let debt = contract["debt"].to_string();
    assert!(
        ["Is it friendly?", "Which language?", "no-such-linter", "a syntax error"].iter().all(|it| debt.contains(it))
    );
    assert!(contract["criteria"][3]["check"].is_null() && contract["checks"] == json!(["no-such-user-check"]));
    assert_eq!(
        [&contract["deny"][0], &contract["attempts"], &saved["state"]],
        [&json!("vendor/**"), &json!(2), &json!("draft")]
    );
    assert!(drafters(&world)[0].mentions("Add a status line") && drafters(&world)[0].mentions("0001-vendor.md"));
    assert_eq!(world.sh("git status --porcelain; ls ~/.qed | grep trial; git branch"), "?? .qed/\n?? wip\n* main\n");
    world.run(&["spec", "approve"]).exits(3).stdout_has("## The checks today").stdout_has("red today: 1 of 4");
    assert_eq!(drafters(&world).len(), world.server.requests().len());
}

#[test]
fn a_bad_draft_is_asked_for_again_and_one_that_stays_bad_saves_nothing() {
    let with = |key: &str, value: Value| {
        let mut draft = draft();
        draft[key] = value;
        says(draft)
    };
    let world = staffed([with("gates", json!(["review"])), with("scope", json!(["["]))]);
    world
        .run(&["spec", "Greet", "--hidden-check", "test -f well-hidden"])
        .exits(3)
        .stdout_has("1 hidden check")
        .stdout_lacks("well-hidden");
    let last = world.server.last_request();
    assert!(
        last.mentions("a spec has no `gates`") && !last.mentions("well-hidden") && world.server.requests().len() == 3
    );

    let world = staffed([Reply::text("Sure!"), with("criteria", json!([])), says(draft())]);
    world.run(&["spec", "Greet", "--long", "auto"]).exits(1).stderr_has("2 to 12 phases");
    assert_eq!(status(&world)["specs"], json!([]));
}

#[test]
fn what_cannot_work_is_refused_before_a_model_is_asked() {
    let world = crate::world();
    for (words, fault) in [
        (&["Go", "--attempts", "99"][..], "16 attempts"),
        (&["Go", "--long", "auto", "--attempts", "2"], "cannot be used with"),
        (&["Go", "--budget", "joy=1"], "no budget `joy`"),
        (&["Go", "--models", "test/m,no-such-model"], "no-such-model"),
        (&["Go", "--incognito"], "without a trace"),
        (&[" "], "say what you want"),
        (&["accept"], "no spec awaits review"),
        (&["resume", "nothing"], "no spec named `nothing`"),
    ] {
        world.run(&[&["spec"], words].concat()).exits(2).stderr_has(fault);
    }
    world.sh("rm -rf .git");
    world.run(&["spec", "Go"]).exits(2).stderr_has("needs a git repository");
}

#[test]
fn both_gates_on_a_plain_terminal() {
    let mut second = draft();
    second["approach"] = json!("Second thoughts.");
    let question = Reply::tool("ask_question", json!({"question": "Which language?", "options": ["en", "fr"]}));
    let mut world = staffed([question, says(draft()), says(second)]);
    world.fake_program(
        "edit",
        r#"if grep -q oops "$1"; then sed -i s/oops/setup/ "$1"; else echo "oops: echo edited" >> "$1"; fi"#,
    );
    world.set_env("EDITOR", "edit");
    let terminal = world.qed(&["spec", "Greet", "people"]).terminal(50, 100);
    let answer = |count: usize, question: &str, line: &str| {
        let is_asked = |all: String| all.matches(question).count() == count && all.trim_end().ends_with(['›', '?']);
        terminal.process.wait_until(question, || is_asked(terminal.transcript()));
        terminal.enter(line);
    };
    answer(1, "Enter alone skips", "2");
    answer(1, "Sign this spec?", "");
    answer(1, "one of the letters", "b");
    answer(1, "What should be different?", "Think again");
    answer(2, "Sign this spec?", "e");
    terminal.expect("Second thoughts.").expect("oops is not a key");
    answer(1, "Sign the spec as shown?", "e");
    terminal.expect("setup: echo edited");
    assert_eq!(drafters(&world).len(), world.server.requests().len());
    answer(3, "Sign this spec?", "S");
    answer(1, "Accept this work?", "a");
    terminal.expect("is signed by Test").expect("+ hello").expect("It adds a greeting.").expect("accepted, verified");
    terminal.wait().ok();

    let drafters = drafters(&world);
    assert!(
        drafters[1].mentions("answered: fr")
            && drafters[2].mentions("Think again")
            && drafters[2].mentions("Write the file.")
    );
    assert_eq!(world.sh(&format!("{STAGED}; git log --format=%s")), "greeting.txt\nAdd a README\n");
    world.run(&["spec", "memory"]).ok().stdout_has("Think again").stdout_has("accepted, verified");
}

#[test]
fn the_work_outlives_whoever_watches_and_is_resumed_by_name() {
    let (world, gate, mut company) = (crate::world(), Gate::new(), company([]));
    let held = gate.clone();
    world.server.script_with(move |request| match is_played_by(request, "grader") {
        true => company(request).hold_after(0, &held),
        false => company(request),
    });
    let id = signed(&world, &["Greet"]);
    let watcher = world.start(&["spec", "resume", "greeting", "hello"]);
    eventually("the grader", || world.server.requests().iter().any(|request| is_played_by(request, "grader")));
    watcher.signal(Signal::INT);
    watcher.wait().exits(130).stdout_has("goes on in the background");
    world.run(&["spec", "agents"]).ok().stdout_has("echo hello");
    gate.open();
    eventually("the review", || state(&world) == "review");
    world
        .run(&["spec", "review"])
        .exits(3)
        .stdout_has("It adds a greeting.")
        .stdout_has(&format!("qed spec review {id}"));
    world.run(&["/zense", "discard"]).ok().stdout_has("discarded");
    assert_eq!(world.sh("git status --porcelain -- . ':!.qed'"), "");
}

#[test]
fn a_manual_run_goes_on_to_its_next_phase_when_one_is_accepted() {
    let mut long = draft();
    long["scope"] = json!([]);
    long["tasks"] = json!([
        {"id": "one", "goal": "«touch one»", "checks": ["test -f one"]},
        {"id": "two", "goal": "«echo hello > greeting.txt»", "checks": ["test -f greeting.txt"]},
    ]);
    long["goal"] = json!("Two steps");
    let world = staffed([says(long)]);
    signed(&world, &["--long", "MANUAL", "--", "status", "in", "steps"]);
    world.run(&["spec", "resume"]).exits(3).stdout_has("The phase one is");
    assert_eq!(world.sh(STAGED), "one\n");
    world.run(&["spec", "accept"]).exits(3);
    assert_eq!(world.sh(STAGED), "greeting.txt\none\n");
    world.run(&["spec", "abandon"]).ok().stdout_has("abandoned");
    assert_eq!(world.sh(STAGED), "one\n");
}

#[test]
fn over_rpc_only_a_clear_answer_signs() {
    let world = staffed([]);
    world.provider("other", qed_testkit::Wire::Chat, json!([{"id": "picked"}]));
    let mut client = Client::start(world.qed(&["--mode", "rpc"]));
    client.call("set_model", json!({"provider": "other", "modelId": "picked"}));
    for (line, values, then) in [
        ("/spec Greet", &["yes"][..], "draft"),
        ("/spec approve", &["Sign", "Yes"], "review"),
        ("/spec review", &["Accept"], "done"),
    ] {
        let id = client.send("prompt", json!({"message": line}));
        for value in values {
            let request = client.answer("select", json!({"value": value}));
            assert!(request["title"].as_str().unwrap().contains("Is it friendly?"), "{request}");
        }
        client.reply_to(&id);
        eventually(then, || state(&world) == then);
    }
    assert!(world.server.requests().iter().all(|request| request.model() == "picked"));
}

#[test]
fn the_slash_command_exits_as_the_subcommand_does() {
    let world = staffed([]);
    world.run(&["/spec", "Greet"]).exits(3).stdout_has("It greets");
    world.run(&["/spec", "status"]).ok();
}
