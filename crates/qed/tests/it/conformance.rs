//! What every adapter must do, run once for each wire format.
//!
//! The scripted server refuses what the vendor would, so every run here also checks that its requests are valid.

use std::time::Duration;

use qed_testkit::{Finish, Gate, Reply, Request, Role, Signal, Value, Wire, World, json};

use crate::replay::{call, done, image, reply, result, resume, user};
use crate::streams::stored_replies;

/// Makes a module for each format, with a test for each of the functions below.
macro_rules! conform {
    ($checks:tt $($name:ident: $wire:ident $(over $transport:literal)?,)+) => {$(
        mod $name {
            fn subject() -> (super::World, super::Wire) {
                let world = super::world_of(super::Wire::$wire);
                $(world.settings(super::json!({"transport": $transport}));)?
                (world, super::Wire::$wire)
            }
            conform!(@tests $checks);
        }
    )+};
    (@tests [$($check:ident,)+]) => {$(
        #[test]
        fn $check() {
            let (world, wire) = subject();
            super::$check(&world, wire);
        }
    )+};
}

conform! {
    [
        deltas_add_up_to_the_message_however_the_bytes_are_cut,
        parallel_calls_are_answered_in_order_with_or_without_an_error,
        a_call_cut_off_by_the_output_limit_does_not_run,
        images_reach_only_a_model_that_may_see_them,
        reasoning_goes_back_exactly_and_only_to_its_own_model,
        each_token_is_counted_and_priced_once,
        a_bad_key_or_spent_credit_stops_at_once,
        a_rate_limit_is_waited_out_for_as_long_as_it_asks,
        an_overload_a_breakdown_or_a_cut_is_retried_and_leaves_no_trace,
        an_overflow_is_compacted_and_the_run_recovers,
        an_aborted_reply_goes_back_as_its_text_alone,
        a_damaged_history_with_foreign_ids_is_mended_the_same_way_each_time,
        requests_only_grow_across_turns_failures_restarts_and_dates,
        every_other_format_can_take_over_the_conversation,
    ]
    chat: Chat,
    responses: Responses,
    anthropic: Anthropic,
    azure: Azure,
    codex_sse: Codex over "sse",
    codex_websocket: Codex over "websocket",
    gemini: Gemini,
    vertex: Vertex,
    interactions: Interactions,
    bedrock: Bedrock,
    mistral: Mistral,
    pi_messages: PiMessages,
}

const JSON: &[&str] = &["--mode", "json"];
/// In base64, as Google's signatures are.
pub const SIGNATURE: &str = "c2lnbmVk";

/// A model that reasons and sees. Some adapters go by the family that the id names.
fn able_model(wire: Wire) -> Value {
    let id = match wire {
        Wire::Gemini | Wire::Vertex | Wire::Interactions => "gemini-3-flash",
        Wire::Bedrock => "us.anthropic.claude-sonnet-4-5-v1:0",
        _ => "m",
    };
    json!({"id": id, "reasoning": true, "input": ["text", "image"], "contextWindow": 1_000_000, "maxTokens": 32_000})
}

/// Its default model is an able one, and its project has a `dot.png`.
pub fn world_of(wire: Wire) -> World {
    let (world, model) = (crate::world(), able_model(wire));
    world.settings(json!({"defaultModel": model["id"]})).provider("test", wire, json!([model]));
    // The status of a busy machine's git may come only with a later request.
    world.settings(json!({"context": {"git": false}})).write_image("dot.png");
    world
}

fn write(path: &str) -> Value {
    json!({"path": path, "content": "x"})
}

fn images(request: &Request) -> usize {
    request.messages().iter().map(|message| message.images).sum()
}

fn deltas_add_up_to_the_message_however_the_bytes_are_cut(world: &World, _: Wire) {
    let first =
        Reply::deltas(["né", "e 漢", "字 🦀"]).thinking("Hm.", SIGNATURE).call("write", write("é")).fragments(4);
    let run = world.play([first.dribble(3, Duration::ZERO), done()], JSON).ok();
    let updates = run.events_of("message_update");
    let of = |kind: String| updates.iter().map(|e| &e["assistantMessageEvent"]).filter(move |e| e["type"] == kind);
    let expected = [("thinking", "Hm.", 1), ("text", "née 漢字 🦀Done.", 2), ("toolcall", &write("é").to_string(), 1)];
    for (kind, whole, blocks) in expected {
        let streamed: String = of(format!("{kind}_delta")).map(|update| update["delta"].as_str().unwrap()).collect();
        assert_eq!(streamed, whole);
        assert_eq!((of(format!("{kind}_start")).count(), of(format!("{kind}_end")).count()), (blocks, blocks));
    }
    let request = world.server.last_request();
    assert!(!request.system().is_empty() && request.tool_names().contains(&"write"), "{request:?}");
    assert!(request.user_text().ends_with("go"), "{request:?}");
    assert_eq!(request.texts(Role::Assistant), ["née 漢字 🦀"]);
    let reasons = Vec::from_iter(stored_replies(world).into_iter().map(|mut reply| reply["stopReason"].take()));
    assert_eq!(reasons, ["toolUse", "stop"]);
}

/// Here the server repeats an id, and says only that the model stopped, as some do.
fn parallel_calls_are_answered_in_order_with_or_without_an_error(world: &World, _: Wire) {
    let read = |path: &str| json!({"path": path});
    let three = Reply::tool("read", read("a")).id("same12345").call("read", read("absent")).call("read", read("b"));
    let again = Reply::tool("read", read("c")).id("same12345").finish(Finish::Stop);
    world.write("a", "apple").write("b", "banana").write("c", "cherry");
    world.play([three.fragments(3), again, done()], &[]).ok().prints("Done.\n");
    let request = world.server.last_request();
    let paths = ["a", "absent", "b", "c"];
    assert_eq!(Vec::from_iter(request.calls().into_iter().map(|call| call.arguments)), paths.map(read));
    let results = request.results();
    let answered = ["apple", "absent", "banana", "cherry"].iter().enumerate();
    assert!(answered.into_iter().all(|(at, word)| results[at].contains(word)), "{results:?}");
}

fn a_call_cut_off_by_the_output_limit_does_not_run(world: &World, _: Wire) {
    world
        .play([Reply::tool("write", write("whole")).call("write", write("cut")).finish(Finish::Length), done()], &[])
        .ok();
    assert!(world.server.last_request().results()[1].contains("output limit"));
    assert_eq!(["whole", "cut"].map(|path| world.exists(path)), [true, false]);
}

fn images_reach_only_a_model_that_may_see_them(world: &World, _: Wire) {
    let mut failed = result("b", image());
    failed["isError"] = true.into();
    let messages = [user(image()), reply("toolUse", json!([call("a"), call("b")])), result("a", image()), failed];
    let sent = || {
        let request = resume(world, &messages, &[]);
        (images(&request), request.mentions("left out"))
    };
    assert_eq!(sent(), (3, false));
    world.model(json!({"input": ["text"]}));
    assert_eq!(sent(), (0, true));
}

fn reasoning_goes_back_exactly_and_only_to_its_own_model(world: &World, wire: Wire) {
    let thinking = |provider: &str, replies: Vec<Reply>| {
        let model = format!("{provider}/{}", able_model(wire)["id"].as_str().unwrap());
        world.play(replies, &["--session-id", "s", "--model", &model]).ok();
        let thoughts = world.server.last_request().messages().into_iter().flat_map(|message| message.thinking);
        thoughts.collect::<(String, String)>()
    };
    // Chat Completions has no place for a signature.
    let signatures = if wire == Wire::Chat { "" } else { "b25lIQ==dHdvIQ==" };
    let first = Reply::tool("write", write("a")).thinking("Ponder.", "b25lIQ==");
    thinking("test", vec![first, done().thinking("", "dHdvIQ==")]);
    world.provider("next", wire, json!([able_model(wire)]));
    assert_eq!(thinking("next", vec![done()]), (String::new(), String::new()));
    assert!(!world.server.last_request().mentions("Ponder."));
    assert_eq!(thinking("test", vec![done()]), ("Ponder.".into(), signatures.into()));
}

fn each_token_is_counted_and_priced_once(world: &World, wire: Wire) {
    use Wire::{Anthropic, Bedrock, Gemini, Interactions, Mistral, PiMessages, Vertex};
    let written = if matches!(wire, Gemini | Vertex | Interactions | Mistral) { 0 } else { 200 };
    world.model(json!({"cost": {"input": 1000, "output": 2000, "cacheRead": 100, "cacheWrite": 1250}}));
    world.play([done().usage(1000, 500).cached(3000, written).reasoning_tokens(400)], &[]).ok();
    let usage = &stored_replies(world)[0]["usage"];
    let counts = ["input", "output", "cacheRead", "cacheWrite", "totalTokens"].map(|name| &usage[name]);
    assert_eq!(counts, [1000, 500, 3000, written, 4500 + written]);
    assert!(matches!(wire, Anthropic | Bedrock | Mistral | PiMessages) || usage["reasoning"] == 400, "{usage}");
    let dollars = if written == 0 { 2.3 } else { 2.55 };
    assert!((usage["cost"]["total"].as_f64().unwrap() - dollars).abs() < 1e-9, "{usage}");
}

/// A second request would find no reply left, and so fail the test.
fn a_bad_key_or_spent_credit_stops_at_once(world: &World, _: Wire) {
    for refusal in [Reply::bad_key(), Reply::spent_credit()] {
        world.play([refusal], &[]).exits(1).prints("").stderr_has("test: ").stderr_lacks("{\"");
    }
    let key = world.server.last_request().key().unwrap().to_owned();
    let echo = Reply::error(401, &format!("Wrong key: {key} \u{1b}[2J"));
    world.play([echo], &[]).exits(1).stderr_has("Wrong key").stderr_lacks(&key).stderr_lacks("\u{1b}");
    assert!(world.session_files().iter().all(|file| !world.read(file).contains(&key)));
}

fn a_rate_limit_is_waited_out_for_as_long_as_it_asks(world: &World, _: Wire) {
    world.server.script([Reply::rate_limit(47)]);
    let qed = world.start(&["--mode", "json", "go"]);
    qed.wait_for_stdout("auto_retry_start").signal(Signal::INT);
    assert_eq!(qed.wait().exits(130).events_of("auto_retry_start")[0]["delayMs"], 47_000);
}

fn an_overload_a_breakdown_or_a_cut_is_retried_and_leaves_no_trace(world: &World, _: Wire) {
    let partial = || Reply::text("Half").call("write", write("ran"));
    let troubles =
        [Reply::overload(), partial().fail_after(2, "It broke"), partial().cut_after(1), partial().end_after(2)];
    world.settings(json!({"retry": {"maxRetries": troubles.len()}}));
    let run = world.play(troubles.into_iter().chain([done()]), JSON).ok();
    assert!(run.events_of("auto_retry_start")[1]["errorMessage"].as_str().unwrap().contains("It broke"), "{run}");
    let requests = world.server.requests();
    assert_eq!(requests[4].messages(), requests[0].messages());
    assert!(!world.exists("ran"));
}

fn an_overflow_is_compacted_and_the_run_recovers(world: &World, _: Wire) {
    world.settings(json!({"compaction": {"keepRecentTokens": 1}})).server.context_window(100_000);
    world.play([Reply::text("The old answer. ".repeat(100))], &[]).ok();
    let run = world.play([Reply::overflow(), Reply::text("The gist."), done()], &["-c", "--mode", "json"]).ok();
    assert_eq!(run.events_of("compaction_end")[0]["reason"], "overflow");
    let request = world.server.last_request();
    assert!(request.mentions("The gist.") && !request.mentions("The old answer."), "{request:?}");
}

fn an_aborted_reply_goes_back_as_its_text_alone(world: &World, _: Wire) {
    let gate = Gate::new();
    let reply = Reply::text("Half").thinking("Ponder.", SIGNATURE).call("write", write("a"));
    world.server.script([reply.hold_after(usize::MAX, &gate)]);
    let qed = world.start(&["--mode", "json", "go"]);
    qed.wait_for_stdout("toolcall_start").signal(Signal::INT);
    qed.wait().exits(130);
    world.play([done()], &["-c"]).ok();
    let replayed = &world.server.last_request().messages()[2];
    assert_eq!((&*replayed.text, replayed.thinking.len(), replayed.calls.len()), ("Half", 0, 0));
}

fn a_damaged_history_with_foreign_ids_is_mended_the_same_way_each_time(world: &World, _: Wire) {
    let blank = json!([{"type": "text", "text": " "}]);
    let long = "x".repeat(80);
    let ids = ["functions.read:0".into(), format!("{long}1"), format!("{long}2"), "ok|fc_+/=".into()];
    let mut messages = vec![
        result("orphan", json!("Stray.")),
        user(image()),
        reply("aborted", blank.clone()),
        user(json!("")),
        user(json!("Again.")),
        reply("error", json!([{"type": "text", "text": "Stray."}, call("dead")])),
        reply("toolUse", json!([blank[0], call("empty"), call("lost")])),
        json!({"role": "bashExecution", "command": "date", "output": "Tuesday", "exitCode": 0}),
        json!({"role": "bashExecution", "command": "Stray.", "output": "", "excludeFromContext": true}),
        result("empty", blank),
        reply("toolUse", ids.iter().map(|id| call(id)).collect()),
    ];
    messages.extend(ids.iter().rev().map(|id| result(id, json!(id))));
    let first = resume(world, &messages, &[]);
    assert!(first.results()[1].contains("unknown") && first.mentions("Tuesday") && !first.mentions("Stray."));
    assert_eq!(first.results()[2..], ids);
    world.play([done()], &["--session", world.path("~/old.jsonl").to_str().unwrap()]).ok();
    assert!(world.server.last_request().extends(&first));
}

fn requests_only_grow_across_turns_failures_restarts_and_dates(world: &World, _: Wire) {
    let look = || Reply::tool("read", json!({"path": "dot.png"})).thinking("Hm.", SIGNATURE);
    let mut requests = Vec::new();
    // These zones are 26 hours apart, so they never share a date.
    for (zone, exit, replies) in [
        ("<-12>12", 0, vec![look(), done()]),
        ("<-12>12", 1, vec![look(), Reply::error(400, "No")]),
        ("<-12>12", 1, vec![Reply::error(400, "No")]),
        ("<+14>-14", 0, vec![Reply::tool("read", json!({})), done()]),
    ] {
        world.server.script(replies);
        world.qed(&["--session-id", "s", "-p", "go"]).env("TZ", zone).run().exits(exit);
        requests.extend(world.server.requests());
    }
    for pair in requests.windows(2) {
        assert!(pair[1].extends(&pair[0]), "{pair:#?}");
    }
}

/// The switch comes at the worst moment: after results that the first model never answered.
fn every_other_format_can_take_over_the_conversation(world: &World, first: Wire) {
    let look = |thought: &str| {
        let reply = Reply::text("Looking.").thinking(thought, SIGNATURE);
        reply.call("read", json!({"path": "dot.png"})).call("read", json!({"path": "absent"}))
    };
    world.play([look("Ponder."), done().thinking("Ponder.", SIGNATURE)], &["@dot.png"]).ok();
    world.play([look("Ponder."), Reply::error(400, "No")], &["-c"]).exits(1);
    let (path, session) = (world.session_file(), world.read(world.session_file()));
    for next in Wire::ALL.into_iter().filter(|next| *next != first) {
        let model = able_model(next);
        let name = format!("{}/{}", next.api(), model["id"].as_str().unwrap());
        world.write(&path, &session).provider(next.api(), next, json!([model]));
        world.play([look("Muse."), done()], &["-c", "--model", &name]).ok().prints("Done.\n");
        let request = world.server.last_request();
        assert_eq!((request.wire(), request.results().len(), images(&request)), (Some(next), 6, 4), "{request:?}");
        assert!(request.mentions("Done.") && request.mentions("Muse.") && !request.mentions("Ponder."), "{request:?}");
    }
}
