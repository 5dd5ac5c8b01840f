//! Making room in the context.

use std::sync::Arc;

use qed_testkit::{Finish, Gate, Reply, Request, Role, Signal, Value, World, json};

use crate::world;

fn small_world() -> World {
    let world = world();
    world.model(json!({"contextWindow": 16_000})).settings(json!({"governor": {"enabled": false}}));
    world
}

fn is_summary(request: &Request) -> bool {
    request.tool_names().is_empty()
}

/// Plays `replies` to the conversation, and answers each request for a summary with the next of `NOTES-1`, `NOTES-2`...
fn script(world: &World, replies: impl IntoIterator<Item = Reply>) {
    let (mut replies, mut summaries) = (Vec::from_iter(replies).into_iter(), compactions(world).len());
    world.server.script_with(move |request| match is_summary(request) {
        true => {
            summaries += 1;
            Reply::text(format!("NOTES-{summaries}"))
        }
        false => replies.next().unwrap_or_else(|| Reply::error(400, "the script has run out")),
    });
}

fn summary_requests(world: &World) -> Vec<Arc<Request>> {
    world.server.requests().into_iter().filter(|request| is_summary(request)).collect()
}

fn compactions(world: &World) -> Vec<Value> {
    let entries = world.session_files().into_iter().flat_map(|file| world.entries_of(file));
    entries.filter(|entry| entry["type"] == "compaction").collect()
}

/// About 3,000 tokens of output that starts with `label`.
fn bulk(label: &str) -> Reply {
    Reply::bash(&format!("echo {label}; yes 'some words of filler' | head -n 560"))
}

fn two_exchanges(world: &World) {
    script(world, [bulk("first-result"), Reply::text("One."), Reply::text("Two.")]);
    world.run(&["-p", "never touch the lock file", "now the second step"]).ok();
}

#[test]
fn a_large_result_is_compacted_before_the_next_request_with_pairs_whole() {
    let world = small_world();
    world.server.context_window(16_000);
    let batch = |n| bulk(&format!("result-{n}")).call("bash", json!({"command": format!("echo small-{n}")}));
    script(&world, (0..8).map(batch).chain([Reply::text("Done.")]));
    let run = world.run(&["-p", "keep the API stable", "--mode", "json"]).ok();

    assert!(
        run.events_of("compaction_end").iter().all(|end| end["reason"] == "threshold" && end["result"].is_object())
    );
    assert!((2..=6).contains(&compactions(&world).len()));
    let last = world.server.last_request();
    assert!(last.mentions("keep the API stable") && last.mentions("NOTES-") && !last.mentions("result-0\n"));
    assert!(last.results().iter().any(|result| result.starts_with("result-7")));
}

#[test]
fn the_model_pages_a_summarised_result_back_by_its_hash() {
    let world = small_world();
    two_exchanges(&world);
    world.run(&["-c", "/compact"]).ok().stdout_has("Compacted");

    let evidence = compactions(&world)[0]["details"]["toolEvidence"][0].clone();
    let reference = format!("store:{}", &evidence["contentHash"].as_str().unwrap()[..16]);
    assert_eq!(evidence["contentHash"].as_str().unwrap().len(), 64);
    script(&world, [Reply::tool("read", json!({"path": reference})), Reply::text("Seen.")]);
    world.run(&["-c", "-p", "look again"]).ok();
    let request = world.server.last_request();
    assert!(request.user_text().contains(&reference) && request.results()[0].contains("first-result"));
}

#[test]
fn a_summary_that_is_empty_cut_off_or_refused_changes_nothing() {
    let failures = [
        (Reply::text(" "), "empty"),
        (Reply::text("Half").finish(Finish::Length), "cut off"),
        (Reply::error(400, "no"), "400"),
    ];
    let world = small_world();
    two_exchanges(&world);
    let before = world.server.last_request();
    for (reply, reason) in failures {
        world.server.script([reply]);
        world.run(&["-c", "/compact"]).exits(1).stderr_has("history is unchanged").stderr_has(reason);
    }
    let gate = Gate::new();
    world.server.script([Reply::deltas(["Half", " done"]).hold_after(1, &gate)]);
    let qed = world.start(&["-c", "/compact"]);
    gate.wait_until_reached();
    qed.signal(Signal::INT);
    qed.wait().exits(130);

    world.play([Reply::text("OK")], &["-c"]).ok();
    assert!(compactions(&world).is_empty() && world.server.last_request().extends(&before));
}

#[test]
fn a_failure_near_the_limit_is_reported_once_and_the_run_goes_on() {
    let world = small_world();
    let near_limit = |n| Reply::bash(&format!("echo {n}")).usage(15_000, 10);
    let replies = [near_limit(1), Reply::error(400, "no summaries"), near_limit(2), Reply::text("OK")];
    world.play(replies, &[]).ok().prints("OK\n").stderr_has("no summaries");
}

#[test]
fn a_second_compaction_and_a_fork_keep_the_notes_and_the_users_words() {
    let world = small_world();
    two_exchanges(&world);
    world.run(&["-c", "/compact"]).ok();
    script(&world, [bulk("second-result"), Reply::text("Three."), Reply::text("Four.")]);
    world.run(&["-c", "-p", "the third step", "the fourth step"]).ok();
    world.run(&["-c", "/compact", "the", "tests"]).ok();
    let asked = summary_requests(&world).pop().unwrap();
    assert!(asked.mentions("NOTES-1") && asked.mentions("now the second step") && asked.mentions("the tests"));

    let source = world.session_file();
    world.play([Reply::text("OK")], &["--fork", source.to_str().unwrap()]).ok();
    let forked = world.server.last_request();
    for kept in ["NOTES-2", "never touch the lock file", "now the second step", "the fourth step", "Four."] {
        assert!(forked.mentions(kept), "{kept} was lost");
    }
}

#[test]
fn without_usage_the_size_is_estimated() {
    for silence in [Reply::no_usage, |reply: Reply| reply.usage(0, 0)] {
        let world = small_world();
        world.server.context_window(16_000);
        script(&world, (0..6).map(|n| silence(bulk(&n.to_string()))).chain([Reply::text("OK")]));
        let run = world.run(&["-p", "go", "--mode", "json"]).ok();
        let starts = run.events_of("compaction_start");
        assert!(!starts.is_empty() && starts.iter().all(|start| start["reason"] == "threshold"));
    }
}

#[test]
fn usage_from_before_a_compaction_starts_no_second_one() {
    let world = small_world();
    script(&world, [bulk("a"), Reply::text("One."), Reply::text("Two.").usage(15_000, 10)]);
    world.run(&["-p", "step one", "step two"]).ok();
    world.run(&["-c", "/compact"]).ok();
    world.play([Reply::text("OK")], &["-c"]).ok();
    assert_eq!(compactions(&world).len(), 1);
}

#[test]
fn an_overflow_is_compacted_and_the_request_sent_again() {
    let world = world();
    world.server.context_window(6000);
    script(&world, [bulk("a"), bulk("b"), bulk("c"), Reply::text("Done.")]);
    let run = world.run(&["-p", "go", "--mode", "json"]).ok();
    let first = &run.events_of("compaction_end")[0];
    assert_eq!((&first["reason"], &first["willRetry"]), (&json!("overflow"), &json!(true)));
}

#[test]
fn an_overflow_that_persists_is_tried_once_more_and_then_fails() {
    let world = small_world();
    script(&world, [bulk("a"), Reply::overflow(), Reply::overflow()]);
    world.run(&["-p", "go"]).exits(1).stderr_has("even after compaction");
    assert_eq!(compactions(&world).len(), 1);
}

#[test]
fn a_prompt_that_cannot_fit_fails_without_a_summary() {
    world().play([Reply::overflow()], &[]).exits(1).stderr_has("the prompt alone does not fit");
}

#[test]
fn a_window_smaller_than_the_reserve_does_not_compact_on_every_turn() {
    let world = world();
    world.model(json!({"contextWindow": 4096, "maxTokens": 8192}));
    world.play([Reply::bash("echo 1"), Reply::bash("echo 2"), Reply::text("OK")], &[]).ok();
    for request in world.server.requests() {
        assert!(request.body["max_tokens"].as_u64().unwrap() + request.tokens() as u64 <= 4096 + 200);
    }
}

#[test]
fn a_message_typed_during_compaction_is_delivered_once_after_it() {
    let (world, gate) = (small_world(), Gate::new());
    let summary = Reply::deltas(["NOTES", "-1"]).hold_after(1, &gate);
    world.server.script([bulk("a").usage(15_000, 10), summary, Reply::text("Done.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    gate.wait_until_reached();
    terminal.enter("also the docs").expect("steers:");
    gate.open();
    terminal.wait().ok();
    let last = world.server.last_request();
    assert!(last.mentions("NOTES-1"));
    assert_eq!(last.texts(Role::User).concat().matches("also the docs").count(), 1);
}

#[test]
fn going_back_in_the_tree_can_bring_a_summary_of_the_branch_left() {
    let world = small_world();
    two_exchanges(&world);
    let prompts = world.run(&["-c", "/tree", "--json"]).ok().json();
    world.run(&["-c", "/tree", prompts[0]["id"].as_str().unwrap(), "--summarize"]).ok();
    let asked = world.server.last_request();
    assert!(asked.mentions("now the second step") && !asked.mentions("never touch"));

    world.play([Reply::text("OK")], &["-c"]).ok();
    let request = world.server.last_request();
    assert!(request.mentions("One.") && request.mentions("NOTES-1") && !request.mentions("Two."));
    let prompts = world.run(&["-c", "/tree", "--json"]).ok().json();
    let active: Vec<_> = prompts.as_array().unwrap().iter().map(|prompt| prompt["active"].as_bool().unwrap()).collect();
    assert_eq!(active, [true, false, true]);
}

#[test]
fn results_are_sized_to_the_window_and_seen_before_they_are_summarised() {
    for window in [4096, 8192, 32_768] {
        let world = world();
        world.model(json!({"contextWindow": window})).server.context_window(window);
        world.write("a", "alpha line\n".repeat(4000)).write("b", "beta line\n".repeat(4000));
        let reads = Reply::tool("read", json!({"path": "a"})).call("bash", json!({"command": "cat b"}));
        script(&world, [reads, Reply::text("Seen.")]);
        world.run(&["-p", "go"]).ok();
        let results = world.server.last_request().results();
        assert!(results[0].contains("alpha line") && results[0].contains("offset") && results[1].contains("beta line"));
    }
}

#[test]
fn a_prompt_that_was_too_large_does_not_make_the_next_one_dear() {
    let world = small_world();
    script(&world, [Reply::overflow(), Reply::text("OK")]);
    world.qed(&["-p", "why"]).stdin("a long log line\n".repeat(100_000)).run().exits(1);
    world.run(&["-c", "-p", "never mind"]).ok();
    assert!(summary_requests(&world).len() <= 2);
}
