//! An agent is the same whoever wakes it.

use qed_testkit::{Reply, Role, Wire, eventually, json};

use super::Harbour;

const KEY: &str = "k3y-9f8e7d6c5b4a3921";

#[test]
fn flags_variables_and_the_model_are_the_makers() {
    let world = Harbour(crate::world());
    world.write("rules.txt", "Speak like a pirate.").write("sub/file", "");
    world.provider("other", Wire::Anthropic, json!([{"id": "later"}]));
    let create = ["fleet", "create", "a", "--cwd", "sub", "--", "--append-system-prompt", "rules.txt", "-t", "bash"];
    world.qed(&create).env("COLOUR", "green").run().ok();
    world.settings(json!({"defaultProvider": "other", "defaultModel": "later"}));
    world.server.script([Reply::bash("echo $COLOUR.$SHAPE.${PWD##*/}"), Reply::text("Arr.")]);
    let send = world.qed(&["fleet", "send", "a", "look", "--wait"]).dir("..");
    send.env("COLOUR", "red").env("SHAPE", "round").env("PI_CODING_AGENT_DIR", "/nowhere").run().ok();
    let request = world.server.last_request();
    assert_eq!((request.model(), request.tool_names(), request.results()[0].trim()), ("m", vec!["bash"], "green..sub"));
    assert!(request.system().contains("pirate"));
}

#[test]
fn a_key_is_saved_only_by_name_and_a_waker_without_it_is_told() {
    let world = Harbour(crate::world());
    world.echo().provider("other", Wire::Anthropic, json!([{"id": "fallback"}]));
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"test": {"apiKey": "$SESAME"}}}));
    let with_key = |words: &[&str]| world.qed(&[&["fleet"], words].concat()).env("SESAME", KEY);
    with_key(&["create", "a"]).env("UNRELATED_TOKEN", KEY.to_uppercase()).run().ok();

    world.fleet(&["send", "a", "one"]).ok().stderr_has("SESAME").stderr_lacks("UNRELATED");
    world.sleeps();
    let status = world.status();
    assert_eq!((&status["state"], &status["waiting"]), (&json!("needs-input"), &json!(1)));
    world.fleet(&["send", "a", "two", "--follow-up", "--wait"]).exits(3).stderr_has("SESAME");
    assert!(world.server.requests().is_empty());

    with_key(&["wait", "a"]).run().ok().prints("re: two\n");
    assert_eq!(world.server.last_request().key(), Some(KEY));
    assert_eq!(world.heard(), ["one", "two"]);
    for file in world.files("~/.qed").iter().filter(|file| file.is_file()) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).to_lowercase().contains(KEY),
            "{file:?}"
        );
    }
}

#[test]
fn a_callers_session_and_profile_are_used_and_kept() {
    let world = Harbour(crate::world());
    world.play([Reply::text("Earlier.")], &[]).ok();
    let session = world.session_file();
    world.sh("cp -r ~/.pi/agent ../profile");
    world.write("../profile/AGENTS.md", "Mind the profile.");
    world.fleet(&["create", "a", "--agent-dir", "../profile", "--", "--session", session.to_str().unwrap()]).ok();
    world.echo().fleet(&["send", "a", "and then", "--wait"]).ok();
    let request = world.server.last_request();
    assert!(request.texts(Role::Assistant) == ["Earlier."] && request.system().contains("Mind the profile."));
    world.fleet(&["destroy", "a"]).ok();
    assert!(world.read(&session).contains("re: and then") && world.exists("../profile/models.json"));
}

#[test]
fn messages_are_held_while_the_session_is_in_use_or_the_directory_is_gone() {
    let world = Harbour(crate::world());
    world.echo().write("sub/file", "");
    world.fleet(&["create", "a", "--cwd", "sub"]).ok();
    let session = std::fs::File::open(world.status()["session"].as_str().unwrap()).unwrap();
    session.lock().unwrap();
    world.fleet(&["send", "a", "one", "--wait"]).exits(3).stderr_has("in use");
    session.unlock().unwrap();
    world.sh("mv sub away");
    world.fleet(&["wait", "a"]).exits(3).stderr_has("cannot work in");
    world.sh("mv away sub");
    world.fleet(&["wait", "a"]).ok().prints("re: one\n");
}

#[test]
fn each_state_directory_is_a_fleet_however_long_its_path() {
    let (world, state) = (Harbour(crate::world()), format!("../{}", "long/".repeat(40)));
    world.server.script([Reply::deltas(["a", "b"]).stall_after(1)]);
    world.run(&["--state-dir", &state, "fleet", "create", "a"]).ok();
    world.fleet(&["list", "--json"]).ok().prints("[]\n");
    world.fleet(&["send", "a", "hello", "--state-dir", &state]).ok();
    world.server.wait_for_requests(1);
    world.fleet(&["cancel", "--state-dir", &state, "a"]).ok();
    world.fleet(&["wait", "--state-dir", &state, "a"]).exits(130);
    world.fleet(&["destroy", "--state-dir", &state, "a"]).ok();
}

#[test]
fn a_secret_in_a_message_leaves_the_journal_with_its_delivery() {
    let (world, text) = (Harbour::with(&[]), format!("use\n{KEY}"));
    world.echo().write(".env", format!("API_TOKEN={KEY}\n"));
    let send = ["send", "a", &text, "--key", "once", "--check", &format!("true {KEY}"), "--wait"];
    world.fleet(&send).ok();
    world.fleet(&send).ok();
    assert_eq!(world.server.requests().len(), 1);
    for file in ["~/.qed/journal.db", "~/.qed/journal.db-wal"] {
        assert!(!String::from_utf8_lossy(&world.read_bytes(file)).contains(KEY), "{file}");
    }
}

#[test]
fn the_wakers_umask_and_open_files_stay_with_the_waker() {
    let world = Harbour(crate::world());
    world.qed(&["fleet", "create", "a", "--", "--command-safety", "none"]).after("umask 027").run().ok();
    world.server.script([Reply::bash("umask"), Reply::deltas(["a", "b"]).stall_after(1)]);
    // The output ends only when nobody has the pipe open any more.
    let mut send = world.qed(&["fleet", "send", "a", "look"]).after("umask 0 && exec 7>&1").command();
    let sending = std::thread::spawn(move || send.output().unwrap().status.success());
    eventually("the sender's output has ended", || sending.is_finished());
    assert!(sending.join().unwrap());
    assert_eq!(world.server.wait_for_requests(2)[1].results()[0].trim(), "0027");
}
