//! Replies as providers really stream them: untidy, interrupted, refused or wrong.

use std::time::Duration;

use qed_testkit::{Finish, Reply, Signal, Value, Wire, World, json};

const JSON: &[&str] = &["--mode", "json"];

/// A world for each wire format. The name is printed, so that a failure says which.
#[expect(clippy::print_stdout, reason = "captured, and shown only with a failure")]
pub fn worlds() -> impl Iterator<Item = (Wire, World)> {
    Wire::COMMON.into_iter().map(|wire| {
        println!("speaking {wire:?}");
        (wire, crate::world().speaking(wire))
    })
}

pub fn stored_replies(world: &World) -> Vec<Value> {
    let messages = world.entries().into_iter().map(|mut entry| entry["message"].take());
    messages.filter(|message| message["role"] == "assistant").collect()
}

pub fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    Reply::raw(events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

/// A Chat Completions reply with these deltas.
pub fn chunks(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let deltas = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    events(deltas.chain([json!({"choices": [{"finish_reason": "stop"}]})]))
}

fn write(path: &str) -> Value {
    json!({"path": path, "content": "x"})
}

/// Everything before the event that holds `marker`.
fn before(body: &str, marker: &str) -> String {
    body.split_inclusive("\n\n").take_while(|event| !event.contains(marker)).collect()
}

fn finish_marker(wire: Wire) -> &'static str {
    match wire {
        Wire::Chat => r#""finish_reason":""#,
        Wire::Responses => "response.completed",
        _ => "message_delta",
    }
}

#[test]
fn an_untidy_stream_cut_anywhere_reads_like_a_tidy_one() {
    for (_, world) in worlds() {
        let untidy = |body: String| {
            let body = body.replace("data: ", ": comment\nid: 7\nretry: 10\ndata:").replace('\n', "\r\n");
            format!("\u{feff}{}", body.trim_end())
        };
        let reply = Reply::deltas(["né", "e 漢", "字 🦀"]).transform(untidy).dribble(1, Duration::ZERO);
        world.play([reply], &[]).ok().prints("née 漢字 🦀\n");
    }
}

#[test]
fn absent_fields_nulls_and_unknown_events_are_passed_over() {
    let noise = [
        json!({}),
        json!({"choices": null, "usage": null, "error": null, "id": null}),
        json!({"choices": []}),
        json!({"choices": [null]}),
        json!({"choices": [{"delta": null, "finish_reason": ""}]}),
        json!({"choices": [{"delta": {"content": null, "reasoning": null, "tool_calls": null}}]}),
        json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": null, "function": null}]}}]}),
        json!({"type": "something.new", "delta": 5, "index": "first", "item": [], "message": "hi"}),
        json!({"type": "content_block_delta", "delta": null}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "citations_delta", "citation": {}}}),
        json!({"type": "response.output_item.done", "item": {"type": "web_search_call", "content": 1}}),
        json!(null),
    ];
    let noise: String = noise.iter().map(|event| format!("data: {event}\n\n")).collect();
    for (_, world) in worlds() {
        let noise = format!("\n\ndata: keep-alive\n\n{noise}");
        let reply = Reply::deltas(["Still", " here."]).transform(move |body| body.replace("\n\n", &noise));
        world.play([reply], &[]).ok().prints("Still here.\n");
    }
}

#[test]
fn a_garbled_reply_is_asked_for_again_and_leaves_no_trace() {
    for (_, world) in worlds() {
        let garbled =
            Reply::text("Half").call("write", write("ran")).transform(|body| body.replacen("Half\"", "Half", 1));
        world.play([garbled, Reply::text("Whole.")], &[]).ok().prints("Whole.\n");
        let requests = world.server.requests();
        assert_eq!(requests[1].messages(), requests[0].messages());
        assert!(!world.exists("ran"));
    }
}

#[test]
fn retries_run_out_and_can_be_turned_off() {
    let world = crate::world();
    world.server.script_with(|_| Reply::text("Half").cut_after(1));
    world.run(&["-p", "go"]).exits(1).prints("").stderr_has("test: the connection broke");
    assert_eq!(world.server.requests().len(), 4);
    world.play([Reply::error(503, "Down")], &["--set", "retry.enabled=false"]).exits(1).stderr_has("Down");
}

#[test]
fn silence_times_out_before_or_during_the_reply() {
    for (_, world) in worlds() {
        world.settings(json!({"httpIdleTimeoutMs": 200, "retry": {"maxRetries": 1}}));
        let replies = [Reply::text("Late.").delay(Duration::from_secs(20)), Reply::text("Half").stall_after(1)];
        world.play(replies, &[]).exits(1).prints("").stderr_has("sent nothing for 200ms");
        assert_eq!(world.server.wait_for_requests(2).len(), 2);
    }
}

#[test]
fn a_slow_reply_outlasts_the_idle_timeout() {
    let world = crate::world();
    world.settings(json!({"httpIdleTimeoutMs": 1500}));
    let reply = Reply::deltas(["a"; 100]).dribble(150, Duration::from_millis(20));
    world.play([reply], &[]).ok().stdout_has(&"a".repeat(100));
}

#[test]
fn a_finished_reply_does_not_wait_for_the_server_to_hang_up() {
    let world = crate::world();
    for (ending, idle_ms) in [("[DONE]", 0), (r#"{"choices": [{"finish_reason": "stop"}]}"#, 1500)] {
        world.settings(json!({"httpIdleTimeoutMs": idle_ms}));
        let body = format!("data: {}\n\ndata: {ending}\n\n", json!({"choices": [{"delta": {"content": "Done."}}]}));
        world.play([Reply::raw(body).stall_after(2)], &[]).ok().prints("Done.\n");
    }
}

#[test]
fn an_error_after_a_good_status_is_the_providers_error() {
    for (wire, world) in worlds() {
        let error = |kind: &str| {
            let error = json!({"type": kind, "code": kind, "message": "The model tripped"});
            match wire {
                Wire::Chat => json!({"error": error}),
                Wire::Responses => json!({"type": "response.failed", "response": {"status": "failed", "error": error}}),
                _ => json!({"type": "error", "error": error}),
            }
        };
        let midway = |error: Value| {
            Reply::text("Half")
                .transform(move |body| format!("{}data: {error}\n\n", before(&body, finish_marker(wire))))
        };
        let bare = Reply::json(json!({"error": {"message": "The model tripped"}}));
        let named = Reply::raw("event: error\ndata: The model tripped\n\n");
        for reply in [midway(error("invalid_request_error")), bare, named] {
            world.play([reply], &[]).exits(1).prints("").stderr_has("test: The model tripped");
        }
        world
            .play([Reply::text("Half").finish(Finish::Filtered)], &[])
            .exits(1)
            .stderr_has("was stopped with the reason");
        world.play([Reply::text("Half").finish(Finish::Other("error")), Reply::text("Up.")], &[]).ok().prints("Up.\n");
    }
}

#[test]
fn retry_after_is_obeyed_up_to_the_cap_and_rubbish_backs_off() {
    let world = crate::world();
    world.settings(json!({"retry": {"maxRetries": 5, "maxAgentDelayMs": 80}}));
    let busy = |status, wait| Reply::error(status, "Busy").header("retry-after", wait);
    let replies = [
        busy(429, "0.05"),
        busy(503, "Fri, 01 Jan 2100 00:00:00 GMT"),
        busy(429, "whenever"),
        busy(503, "86400"),
        Reply::error(429, "Busy").header("retry-after-ms", "30"),
        Reply::text("At last."),
    ];
    let waits = world.play(replies, JSON).ok().events_of("auto_retry_start");
    assert_eq!(waits.iter().map(|retry| &retry["delayMs"]).collect::<Vec<_>>(), [50, 80, 4, 80, 30]);
    let requests = world.server.requests();
    assert!(requests[1].arrived - requests[0].answered() >= Duration::from_millis(50));
}

#[test]
fn the_wait_before_a_retry_can_be_cancelled() {
    let world = crate::world();
    world.server.script([Reply::error(429, "Busy").header("retry-after", "3600")]);
    let qed = world.start(&["--mode", "json", "go"]);
    qed.wait_for_stdout("auto_retry_start").signal(Signal::INT);
    qed.wait().exits(130);
}

#[test]
fn a_token_rate_limit_or_an_unexplained_refusal_is_no_overflow() {
    for (_, world) in worlds() {
        world.settings(json!({"compaction": {"keepRecentTokens": 1}}));
        let throttled = Reply::error(429, "Too many tokens per minute: reduce the length of the messages");
        let run = world.play([Reply::bash("echo hi"), throttled, Reply::raw("").status(400)], JSON).exits(1);
        run.stderr_has("HTTP 400").stdout_has("auto_retry_start").stdout_lacks("compaction_start");
    }
}

#[test]
fn reasoning_counted_only_in_the_total_is_output() {
    let world = crate::world();
    let usage = json!({"prompt_tokens": 10, "prompt_cache_hit_tokens": 4, "completion_tokens": 2, "total_tokens": 42});
    let last = json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop", "usage": usage}]});
    world.play([events([last, json!({"usage": {}})])], &[]).ok();
    let usage = &stored_replies(&world)[0]["usage"];
    assert_eq!(["input", "cacheRead", "output"].map(|name| &usage[name]), [6, 4, 32]);
}

#[test]
fn a_cache_write_kept_for_an_hour_costs_twice_the_input() {
    let world = crate::world().speaking(Wire::Anthropic);
    world.model(json!({"cost": {"input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 1250}}));
    let long = r#""cache_creation":{"ephemeral_1h_input_tokens":600},"input_tokens""#;
    let reply = Reply::text("Hi.").usage(0, 1).cached(0, 1000);
    world.play([reply.transform(move |body| body.replacen(r#""input_tokens""#, long, 1))], &[]).ok();
    assert!((stored_replies(&world)[0]["usage"]["cost"]["total"].as_f64().unwrap() - 1.7).abs() < 1e-9);
}

#[test]
fn text_reasoning_and_a_call_in_one_delta_are_all_kept() {
    let world = crate::world();
    let call = json!({"id": "c", "function": {"name": "write", "arguments": write("ran").to_string()}});
    let first = json!({"content": "Writing.", "reasoning_content": "Hm.", "reasoning": "Hm.", "tool_calls": [call]});
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Secret."}]});
    let second = [json!({"content": "Do", "reasoning": "Secret."}), json!({"content": [thought, {"text": "ne."}]})];
    world.play([chunks([first]), chunks(second)], &[]).ok().prints("Done.\n");
    let replayed = &world.server.last_request().messages()[2];
    assert_eq!((&*replayed.text, &*replayed.thinking[0].0, replayed.calls.len()), ("Writing.", "Hm.", 1));
    assert!(world.exists("ran"));
}

#[test]
fn fragments_find_their_call_however_the_server_labels_them() {
    let (a, b) = (write("a").to_string(), write("b").to_string());
    let ((a1, a2), (b1, b2)) = (a.split_at(9), b.split_at(9));
    let part = |index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: &str| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    let (zero, one, x, y, name) = (Some(0), Some(1), Some("x"), Some("y"), Some("write"));
    let as_object = |path| json!({"function": {"name": "write", "arguments": write(path)}});
    let habits = [
        (
            "interleaved",
            vec![
                part(zero, x, name, a1),
                part(one, y, name, b1),
                part(zero, None, None, a2),
                part(one, Some(""), Some(""), b2),
            ],
        ),
        (
            "no index",
            vec![
                part(None, x, name, a1),
                part(None, None, None, a2),
                part(None, y, name, b1),
                part(None, Some(""), None, b2),
            ],
        ),
        (
            "one index",
            vec![part(zero, x, name, a1), part(zero, x, name, a2), part(zero, y, name, b1), part(zero, y, name, b2)],
        ),
        ("changing ids", vec![part(zero, x, name, a1), part(zero, y, None, a2), part(one, x, name, &b)]),
        ("late name", vec![part(zero, x, None, a1), part(zero, None, name, a2), part(one, y, name, &b)]),
        ("no labels", vec![part(None, None, name, &a), part(None, None, name, &b)]),
        ("objects", vec![as_object("a"), as_object("b")]),
    ];
    let world = crate::world();
    for (habit, fragments) in habits {
        let reply = chunks(fragments.into_iter().map(|fragment| json!({"tool_calls": [fragment]})));
        world.play([reply, Reply::text("Done.")], &[]).ok();
        let calls = world.server.last_request().calls();
        let calls: Vec<_> = calls.iter().map(|call| (&*call.name, call.arguments.clone())).collect();
        assert_eq!(calls, [("write", write("a")), ("write", write("b"))], "{habit}");
    }
}

#[test]
fn responses_items_are_followed_without_an_output_index_or_without_deltas() {
    let world = crate::world().speaking(Wire::Responses);
    let unindexed = Reply::text("Writing.").call("write", write("ran")).fragments(5);
    let unindexed = unindexed.transform(|body| body.replace("output_index", "ignored"));
    let only_the_end = |body: String| body.split_inclusive("\n\n").last().unwrap().to_owned();
    world.play([unindexed, Reply::text("Done.").transform(only_the_end)], &[]).ok().prints("Done.\n");
    assert_eq!(world.server.last_request().messages()[2].text, "Writing.");
    assert_eq!(world.server.last_request().calls().len(), 1);
    assert!(world.exists("ran"));
}

#[test]
fn malformed_or_cut_off_arguments_never_run_and_the_model_is_told_why() {
    for (_, world) in worlds() {
        let deep = format!(r#"{{"path": "deep", "content": "x", "more": {}{}}}"#, "[".repeat(99), "]".repeat(99));
        let broken = Reply::new().raw_call("write", r#"{"path": "unclosed", "content": "x"#).raw_call("write", "[]");
        let cut_off = Reply::tool("write", write("whole")).call("write", write("cut")).finish(Finish::Length);
        let replies = [broken.raw_call("write", &deep).raw_call("ls", ""), cut_off, Reply::text("Done.")];
        world.play(replies, &["--tools", "write,ls"]).ok();
        let results = world.server.last_request().results();
        let expected = ["not valid JSON", "not a JSON object", "nested", "README.md", "whole", "output limit"];
        for (result, expected) in results.iter().zip(expected) {
            assert!(result.contains(expected), "{results:#?}");
        }
        assert_eq!(["unclosed", "deep", "whole", "cut"].map(|path| world.exists(path)), [false, false, true, false]);
    }
}

#[test]
fn a_completed_response_that_used_the_whole_output_limit_was_cut_off() {
    let world = crate::world().speaking(Wire::Responses);
    world.model(json!({"maxTokens": 40}));
    for (tokens, reason) in [(39, "stop"), (40, "length")] {
        world.server.script_with(move |_| Reply::text("Once upon").usage(10, tokens));
        let run = world.run(&[JSON, &["--max-turns", "1", "-p", "go"]].concat());
        assert_eq!(run.events_of("turn_end")[0]["message"]["stopReason"], reason);
    }
}

#[test]
fn a_huge_argument_in_tiny_deltas_arrives_whole() {
    let content = "0123456789abcde\n".repeat(1 << 17);
    for (_, world) in worlds() {
        let reply = Reply::tool("write", json!({"path": "big", "content": content})).fragments(128);
        world.play([reply, Reply::text("Done.")], &[]).ok();
        assert!(world.read("big") == content);
    }
}

#[test]
fn an_endless_reply_is_refused() {
    let call = |index: u32| json!({"tool_calls": [{"index": index, "function": {"name": "ls"}}]});
    crate::world().play([chunks((0..5000).map(call))], &[]).exits(1).stderr_has("4096 blocks");
}

#[test]
fn a_stated_cost_is_taken_in_each_providers_form_unless_it_is_only_a_part() {
    let chat = |mut usage: Value| {
        usage["prompt_tokens"] = 5.into();
        let choice = json!({"delta": {"content": "Hi."}, "finish_reason": "stop"});
        events([json!({"choices": [choice], "usage": usage})])
    };
    let own_key = json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}});
    let metadata = r#""type":"message_delta","provider_metadata":{"gateway":{"cost":"0.5"}}"#;
    let vercel = Reply::text("Hi.").transform(|body| body.replace(r#""type":"message_delta""#, metadata));
    for (wire, reply, dollars) in [
        (Wire::Chat, chat(json!({"cost": 0.25, "cost_details": {"upstream_inference_cost": 2}})), 0.25),
        (Wire::Chat, chat(own_key), 2.25),
        (Wire::Chat, chat(json!({"cost": 0.25, "is_byok": true})), 0.0),
        (Wire::Chat, chat(json!({"cost": {"total_cost": 3}})), 0.0),
        (Wire::Chat, chat(json!({"cost_in_usd_ticks": 1_250_000_000})), 0.125),
        (Wire::Anthropic, vercel, 0.5),
    ] {
        let world = crate::world().speaking(wire);
        world.play([reply], &[]).ok();
        assert_eq!(stored_replies(&world)[0]["usage"]["cost"]["total"].as_f64(), Some(dollars));
    }
}

#[test]
fn copilots_opaque_reasoning_goes_back_with_its_text() {
    let world = crate::world();
    let thought = [json!({"reasoning_text": "Hm.", "reasoning_opaque": "old"}), json!({"reasoning_opaque": "new"})];
    world.play([chunks(thought.into_iter().chain([json!({"content": "Hi."})]))], &[]).ok();
    world.play([Reply::text("Bye.")], &["-c"]).ok();
    let replayed = &world.server.last_request().body["messages"][2];
    assert_eq!([&replayed["reasoning_text"], &replayed["reasoning_opaque"]], ["Hm.", "new"]);
}
