//! The loop: calls, their order, steering, follow-ups and limits.

use qed_testkit::{Gate, Reply, Role, Signal, eventually, json};

use crate::world;

const JSON: [&str; 2] = ["--output-format", "json"];

fn wait_for(file: &str) -> String {
    format!("until [ -e {file} ]; do sleep 0.01; done")
}

#[test]
fn the_agent_reads_edits_and_runs_until_it_has_an_answer() {
    let world = world();
    world.write("sum.sh", "echo $((2 - 3))\n");
    let replies = [
        Reply::tool("read", json!({"path": "sum.sh"})),
        Reply::tool("edit", json!({"path": "sum.sh", "edits": [{"oldText": "-", "newText": "+"}]})),
        Reply::bash("sh sum.sh"),
        Reply::text("Fixed."),
    ];
    world.play(replies, &[]).ok().prints("Fixed.\n").quiet();
    let results = world.server.last_request().results();
    assert!(results[0].contains("2 - 3") && results[2].trim() == "5", "{results:?}");
}

#[test]
fn a_bad_call_is_told_what_is_valid_and_the_others_still_run() {
    let world = world();
    let calls = Reply::tool("teleport", json!({}))
        .call("write", json!({"path": "a"}))
        .call("bash", json!({"command": "echo ran", "timeout": "10", "reason": null}));
    world.play([calls, Reply::text("OK")], &[]).ok();
    let results = world.server.last_request().results();
    assert!(results[0].contains("teleport") && results[0].contains("read, bash, edit, write"), "{results:?}");
    assert!(results[1].contains("`content` is missing") && !world.exists("a"), "{results:?}");
    assert!(results[2].starts_with("ran\n"), "{results:?}");
}

#[test]
fn independent_calls_run_together_and_answer_in_order() {
    let world = world();
    let calls = Reply::bash("sleep 0.3; echo slow").call("bash", json!({"command": "cat README.md >copy; echo quick"}));
    let events = world.play([calls, Reply::text("OK")], &["--mode", "json"]).ok().events();
    let kinds = events.iter().filter_map(|event| event["type"].as_str()?.strip_prefix("tool_execution_"));
    assert_eq!(kinds.filter(|kind| *kind != "update").collect::<Vec<_>>(), ["start", "start", "end", "end"]);
    assert_eq!(world.server.last_request().results(), ["slow\n", "quick\n"]);
}

#[test]
fn commands_that_share_a_file_or_may_do_anything_keep_their_order() {
    let world = world();
    world.fake_program("build", "sleep 0.2; echo built > b");
    let commands = ["sleep 0.2; echo first > a", "cat a", "build", "cat b"];
    let calls = commands.iter().fold(Reply::new(), |reply, command| reply.call("bash", json!({"command": command})));
    world.play([calls, Reply::text("OK")], &[]).ok();
    let results = world.server.last_request().results();
    assert_eq!([&results[1], &results[3]], ["first\n", "built\n"]);
}

#[test]
fn a_command_waits_for_the_write_before_it() {
    let world = world();
    let calls = Reply::bash("sleep 0.2; echo old > a")
        .call("write", json!({"path": "a", "content": "new"}))
        .call("bash", json!({"command": "cat a"}));
    world.play([calls, Reply::text("OK")], &[]).ok();
    assert_eq!(world.server.last_request().results()[2], "new");
}

#[test]
fn hundreds_of_calls_in_one_reply_all_get_their_result() {
    let world = world();
    let calls =
        (0..300).fold(Reply::new(), |reply, n| reply.call("write", json!({"path": n.to_string(), "content": ""})));
    let run = world.play([calls, Reply::text("OK")], &["--mode", "json"]).ok();
    assert_eq!(run.events_of("tool_execution_end").len(), 300);
}

#[test]
fn calls_that_go_round_in_circles_are_warned_and_then_stopped() {
    let world = world();
    world.server.script_with(|request| Reply::bash(["echo ping", "echo pong"][request.results().len() % 2]));
    let run = world.run(&["-p", "go", "--output-format", "json"]).exits(1).stderr_has("no progress");
    assert_eq!(run.json()["status"], "limit");
    let results = world.server.last_request().results();
    assert!(
        results.len() < 20 && !results[3].contains("same result") && results[9].contains("same result"),
        "{results:?}"
    );
}

#[test]
fn rerunning_a_test_after_each_new_edit_is_progress() {
    let world = world();
    let attempts = (0..12).flat_map(|n| [Reply::bash(&format!("echo {n} > a")), Reply::bash("echo failing")]);
    world.play(attempts.chain([Reply::text("OK")]), &[]).ok();
    assert!(!world.server.last_request().mentions("same result"));
}

#[test]
fn the_turn_limit_counts_replies_and_not_retries() {
    let world = world();
    let replies = [Reply::error(503, "busy"), Reply::bash("echo 1"), Reply::error(503, "busy"), Reply::bash("echo 2")];
    let result = world.play(replies, &["--max-turns", "2", "--json"]).exits(1).stderr_has("--max-turns").json();
    assert_eq!((&result["status"], &result["turns"]), (&json!("limit"), &json!(2)));
}

#[test]
fn the_time_limit_stops_a_command_and_leaves_a_session_that_goes_on() {
    let world = world();
    let run = world.play([Reply::bash("sleep 60; touch late")], &["--run-timeout", "1.5", "--json"]);
    assert_eq!(run.exits(1).stderr_has("--run-timeout").json()["status"], "limit");
    world.play([Reply::text("OK")], &["-c"]).ok();
    assert!(!world.exists("late"));
}

#[test]
fn an_interrupt_while_streaming_ends_as_cancelled() {
    let (world, gate) = (world(), Gate::new());
    world.server.script([Reply::deltas(["Half", " done"]).hold_after(1, &gate)]);
    let qed = world.start(&["-p", "go", JSON[0], JSON[1]]);
    gate.wait_until_reached();
    qed.signal(Signal::INT);
    let result = qed.wait().exits(130).json();
    assert_eq!((&result["status"], &result["exit_code"]), (&json!("cancelled"), &json!(130)));
    assert_eq!(world.entries().last().unwrap()["message"]["stopReason"], "aborted");
}

#[test]
fn steering_cuts_the_reply_and_its_calls_never_run() {
    let (world, gate) = (world(), Gate::new());
    let cut = Reply::deltas(["Going ", "left"]).call("bash", json!({"command": "touch ran"})).hold_after(1, &gate);
    world.server.script([cut, Reply::text("Turned.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("Going").enter("go right").expect("Turned.");
    terminal.wait().ok();
    let request = world.server.last_request();
    assert_eq!(request.texts(Role::User).last().unwrap(), "go right");
    assert!(request.mentions("Going") && !request.mentions("left") && !world.exists("ran"));
}

/// Steers during the first of two calls, and returns their results.
fn steer_between_calls(settings: qed_testkit::Value) -> Vec<String> {
    let world = world();
    let calls = Reply::bash(&format!("touch started; {}; echo first", wait_for("resume")))
        .call("bash", json!({"command": "echo second"}));
    world.settings(settings).server.script([calls, Reply::text("Turned.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    eventually("the first call starts", || world.exists("started"));
    terminal.enter("go right").expect("steers:");
    world.write("resume", "");
    terminal.wait().ok();
    assert_eq!(world.server.last_request().texts(Role::User).last().unwrap(), "go right");
    world.server.last_request().results()
}

#[test]
fn steering_lets_a_running_call_finish_and_skips_the_rest() {
    let results = steer_between_calls(json!({}));
    assert!(results[0] == "first\n" && results[1].starts_with("Not run"), "{results:?}");
}

#[test]
fn a_setting_makes_steering_wait_for_the_end_of_the_turn() {
    assert_eq!(steer_between_calls(json!({"steeringInterrupts": false})), ["first\n", "second\n"]);
}

#[test]
fn follow_ups_wait_for_the_answer_and_go_one_at_a_time() {
    let (world, gate) = (world(), Gate::new());
    let work = Reply::deltas(["Working", " on"]).call("bash", json!({"command": "true"})).hold_after(1, &gate);
    world.server.script([work, Reply::text("One."), Reply::text("Two."), Reply::text("Three.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("Working").type_keys("second\x1b\r").expect("second").type_keys("third\x1b\r").expect("third");
    gate.open();
    terminal.wait().ok();
    let prompts: Vec<_> = world.server.requests().iter().map(|request| request.texts(Role::User).len()).collect();
    assert_eq!(prompts, [1, 1, 2, 3]);
}

#[test]
fn escape_cancels_the_run_and_the_conversation_goes_on() {
    let (world, gate) = (world(), Gate::new());
    world.server.script([Reply::deltas(["Rambling", " on"]).hold_after(1, &gate), Reply::text("Short.")]);
    let terminal = world.terminal(&["qed", "explain"]);
    terminal.expect("Rambling").type_keys("\x1b").expect("Cancelled").expect("›");
    terminal.enter("briefly").expect("Short.").expect("›").enter("/quit");
    terminal.wait().ok();
    assert!(world.server.last_request().extends(&world.server.requests()[0]));
}

#[test]
fn a_long_paste_at_the_prompt_is_sent_whole_and_only_on_enter() {
    let world = world();
    world.server.script([Reply::text("Read.")]);
    let paste = format!("first\n{}\nlast", "x".repeat(9000));
    let terminal = world.qed(&[]).env("TERM", "dumb").terminal(24, 10_000);
    terminal.expect("›").type_keys(&paste).expect("last").enter("").expect("Read.").expect("›").type_keys("\x04");
    terminal.wait().ok();
    assert!(world.server.last_request().user_text().ends_with(&paste));
}
