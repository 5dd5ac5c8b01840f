//! A screen on a live agent.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use qed_testkit::{Gate, Reply, Terminal, json};

use super::Harbour;

const PATIENCE: Duration = Duration::from_secs(90);
const DETACH: &str = "\x04";

fn attach(world: &Harbour) -> Terminal {
    let terminal = world.qed(&["fleet", "attach", "a"]).terminal(40, 100);
    terminal.process.wait_for_stdout("\x1b[c");
    terminal.type_keys("\x1b[?62c");
    shows(&terminal, "proves its work");
    terminal
}

#[track_caller]
fn shows<'a>(terminal: &'a Terminal, text: &str) -> &'a Terminal {
    let began = Instant::now();
    while !terminal.screen().contains(text) {
        assert!(began.elapsed() < PATIENCE, "the screen never shows {text:?}:\n{}", terminal.screen());
        std::thread::sleep(Duration::from_millis(5));
    }
    terminal
}

#[test]
fn an_approval_waits_for_a_person_who_attaches_answers_and_detaches() {
    let world = Harbour::with(&["--command-safety", "all"]);
    world.server.script([Reply::bash("touch approved"), Reply::text("It is done.")]);
    world
        .fleet(&["send", "a", "touch it", "--wait"])
        .exits(3)
        .stderr_has("touch approved")
        .stderr_has("qed fleet attach a");
    assert_eq!(world.status()["state"], "needs-input");
    world.fleet(&["wait", "a"]).exits(3);

    let first = attach(&world);
    shows(&first, "touch it");
    let terminal = attach(&world);
    first.wait().ok();
    shows(&terminal, "n select").type_keys("y\r");
    shows(&terminal, "It is done.");
    terminal.type_keys(DETACH);
    terminal.wait().ok();
    world.sleeps();
    assert!(world.exists("approved") && world.status()["state"] == "idle");
}

#[test]
fn a_late_screen_catches_up_and_the_work_goes_on_without_it() {
    let (world, gate) = (Harbour::with(&[]), Gate::new());
    world.server.script([Reply::deltas(["The first half", " and the second."]).hold_after(1, &gate)]);
    world.fleet(&["send", "a", "tell me"]).ok();
    world.history("message.started", 1);
    let terminal = attach(&world);
    assert_eq!(shows(&terminal, "The first half").screen().matches("tell me").count(), 1);
    terminal.type_keys(DETACH);
    terminal.wait().ok().stdout_has("which is working").stdout_has("qed fleet attach a");
    gate.open();
    world.fleet(&["wait", "a"]).ok().prints("The first half and the second.\n");
}

#[test]
fn a_person_and_senders_share_an_idle_agent() {
    let world = Harbour::with(&[]);
    world.echo().provider("other", qed_testkit::Wire::Anthropic, json!([{"id": "second"}]));
    let terminal = attach(&world);
    shows(terminal.enter("typed"), "re: typed");
    world.fleet(&["send", "a", "checked", "--check", "true", "--wait"]).ok();
    world.fleet(&["send", "a", "sent", "--wait"]).ok();
    shows(&terminal, "re: sent");
    shows(terminal.enter("/model other/second"), "other/second");
    shows(terminal.enter("/fleet"), "needs you");
    terminal.type_keys(DETACH);
    terminal.wait().ok();
    world.sleeps();

    world.fleet(&["send", "a", "later", "--wait"]).ok();
    assert_eq!(world.server.last_request().model(), "second");
    let prompts = world.history("prompt", 4).into_iter().filter(|event| event["type"] == "prompt");
    assert_eq!(Vec::from_iter(prompts.map(|event| event["messageId"].as_i64())), [None, Some(1), Some(2), Some(3)]);
}

#[test]
fn a_message_answers_the_models_question_also_after_a_cancel() {
    let world = Harbour::with(&[]);
    let question = json!({"questions": [{"id": "c", "header": "Colour", "question": "Which colour?", "options": [{"label": "Red"}, {"label": "Blue"}]}]});
    for cancels in [false, true] {
        world.server.script([Reply::tool("ask_question", question.clone()), Reply::text("Green it is.")]);
        world.fleet(&["send", "a", "paint", "--wait"]).exits(3).stderr_has("Which colour?");
        cancels.then(|| world.fleet(&["cancel", "a"]).ok());
        world.fleet(&["send", "a", "green", "--wait"]).ok().prints("Green it is.\n");
    }
    world.server.script([Reply::tool("ask_question", question)]);
    world.fleet(&["send", "a", "paint", "--wait"]).exits(3).stderr_has("ANSWER");
    world.fleet(&["send", "a", "later", "--follow-up", "--wait"]).exits(3).stderr_lacks("ANSWER");
}

#[test]
fn the_socket_takes_a_password_that_commands_cannot_read() {
    let world = Harbour::with(&["--sandbox", "workspace", "--command-safety", "none"]);
    let session = world.status()["session"].as_str().unwrap().to_owned();
    let post = Path::new(&session).ancestors().nth(2).unwrap();
    let read = Reply::bash(&format!("cat {:?}", post.join("lock")));
    world.server.script([read, Reply::deltas(["a", "b"]).stall_after(1)]);
    world.fleet(&["send", "a", "look"]).ok();
    let result = world.server.wait_for_requests(2)[1].results().concat();
    assert!(result.contains("denied") && !result.contains(world.read(post.join("lock")).trim()), "{result}");

    let (mut socket, mut answer) = (UnixStream::connect(post.join("socket")).unwrap(), String::new());
    socket.write_all(b"[\"wrong\",\"Attach\"]\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "");
}

#[test]
fn a_run_with_another_state_directory_cannot_read_the_usual_fleets_passwords() {
    let world = Harbour::with(&[]);
    let lock = world.path(format!("~/.qed/fleet/{}/lock", world.status()["id"].as_str().unwrap()));
    let flags = ["--state-dir", "../other", "--sandbox", "workspace", "--command-safety", "none"];
    world.play([Reply::bash(&format!("cat {lock:?}")), Reply::text("No.")], &flags).ok();
    assert!(world.server.last_request().results().concat().contains("denied"));
}

#[test]
fn following_the_fleet_shows_changes_and_ends_on_escape_with_one_list() {
    let world = Harbour::with(&[]);
    let terminal = attach(&world);
    shows(terminal.enter("/fleet --follow"), "Agents and missions");
    world.fleet(&["create", "newcomer"]).ok();
    shows(&terminal, "newcomer").type_keys("\x1b");
    assert_eq!(shows(&terminal, "Stopped following.").screen().matches("newcomer").count(), 1);
}
