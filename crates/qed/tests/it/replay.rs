//! What goes back to a provider: history, reasoning, images, cache marks and settings.
//!
//! The scripted server refuses what a hosted one would, so every run here also checks that its requests are valid.

use qed_testkit::{Gate, Reply, Role, Signal, Value, Wire, World, json};

use crate::streams::{chunks, stored_replies, worlds};

/// A transparent pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

fn done() -> Reply {
    Reply::text("Done.")
}

/// Writes a session that holds these messages, and continues it.
fn resume(world: &World, messages: &[Value], flags: &[&str]) {
    let timestamp = "2026-01-01T00:00:00.000Z";
    let header = json!({"type": "session", "version": 3, "id": "s", "timestamp": timestamp, "cwd": world.project});
    let entries = messages.iter().enumerate().map(|(at, message)| {
        let parent = at.checked_sub(1).map(|parent| format!("{parent:08}"));
        json!({"type": "message", "id": format!("{at:08}"), "parentId": parent, "timestamp": timestamp, "message": message})
    });
    world.write("~/old.jsonl", [header].into_iter().chain(entries).map(|line| format!("{line}\n")).collect::<String>());
    let path = world.path("~/old.jsonl");
    world.play([done()], &[&["--session", path.to_str().unwrap(), "--model", "test/m"], flags].concat()).ok();
}

fn user(content: Value) -> Value {
    json!({"role": "user", "content": content})
}

fn reply(stop_reason: &str, content: Value) -> Value {
    json!({"role": "assistant", "api": "other", "provider": "other", "model": "m", "stopReason": stop_reason, "content": content})
}

fn call(id: &str) -> Value {
    json!({"type": "toolCall", "id": id, "name": "read", "arguments": {"path": "a"}})
}

fn result(id: &str, content: Value) -> Value {
    json!({"role": "toolResult", "toolCallId": id, "toolName": "read", "content": content})
}

fn image() -> Value {
    json!([{"type": "image", "data": PNG, "mimeType": "image/png"}])
}

fn fields(body: &Value) -> Vec<&str> {
    body.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn an_unknown_server_gets_only_plain_fields() {
    for (wire, world) in worlds() {
        world.play([done()], &["--no-tools"]).ok();
        let expected: &[&str] = match wire {
            Wire::Chat => &["model", "stream", "stream_options", "messages"],
            Wire::Responses => &["model", "stream", "store", "prompt_cache_key", "input"],
            _ => &["model", "stream", "max_tokens", "system", "messages"],
        };
        assert_eq!(fields(&world.server.last_request().body), expected);
        world.model(json!({"reasoning": true})).play([done()], &[]).ok();
        let body = world.server.last_request().body.to_string();
        assert!(!body.contains(r#""developer""#) && !body.contains(r#""strict""#), "{body}");
    }
}

#[test]
fn signed_reasoning_goes_back_exactly_and_only_to_its_own_model() {
    for (wire, world) in worlds().filter(|(wire, _)| *wire != Wire::Chat) {
        world.model(json!({"reasoning": true})).provider("next", wire, json!([{"id": "n", "reasoning": true}]));
        world.play([Reply::bash("true").thinking("Ponder.", "one"), done().thinking("", "two")], &[]).ok();
        let thinking = |flags: &[&str]| {
            world.play([done()], flags).ok();
            let request = world.server.last_request();
            (request.mentions("Ponder."), Vec::from_iter(request.messages().into_iter().flat_map(|said| said.thinking)))
        };
        let signed = vec![("Ponder.".into(), "one".into()), (String::new(), "two".into())];
        assert_eq!(thinking(&["-c", "--model", "next/n"]), (false, vec![]));
        assert_eq!(thinking(&["-c", "--model", "test/m"]), (true, signed));
    }
}

#[test]
fn signatures_are_stored_as_pi_stores_them() {
    for (wire, world) in worlds() {
        world.model(json!({"reasoning": true}));
        world
            .play(
                [Reply::text("Look.").thinking("Hm.", "sig").call("bash", json!({"command": "true"})).id("c1"), done()],
                &[],
            )
            .ok();
        let content = &stored_replies(&world)[0]["content"];
        let parsed = |signature: &Value| serde_json::from_str::<Value>(signature.as_str().unwrap()).unwrap();
        match wire {
            Wire::Chat => assert_eq!(content[0]["thinkingSignature"], "reasoning_content"),
            Wire::Anthropic => assert_eq!(content[0]["thinkingSignature"], "sig"),
            _ => {
                assert_eq!(parsed(&content[0]["thinkingSignature"])["encrypted_content"], "sig");
                assert_eq!(fields(&parsed(&content[1]["textSignature"])), ["v", "id"]);
                assert!(content[2]["id"].as_str().unwrap().starts_with("c1|fc_"));
            }
        }
    }
}

#[test]
fn reasoning_that_the_server_did_not_keep_or_encrypt_is_not_sent_back() {
    let world = crate::world().speaking(Wire::Responses);
    world.play([Reply::bash("true").thinking("Ponder.", "unused"), done()], &[]).ok();
    assert!(!world.server.last_request().mentions("Ponder."));
}

#[test]
fn redacted_reasoning_goes_back_as_it_came() {
    let world = crate::world().speaking(Wire::Anthropic);
    let mut own = reply(
        "stop",
        json!([{"type": "thinking", "thinkingSignature": "blob", "thinking": "", "redacted": true}, {"type": "text", "text": "Hi."}]),
    );
    (own["api"], own["provider"]) = (Wire::Anthropic.api().into(), "test".into());
    resume(&world, &[user(json!("Hello.")), own], &[]);
    let first = &world.server.last_request().body["messages"][1]["content"][0];
    assert_eq!(*first, json!({"type": "redacted_thinking", "data": "blob"}));
}

#[test]
fn the_signatures_of_openrouter_and_gemini_go_back_whole() {
    let world = crate::world();
    let piece = |text: &str, signature: Option<&str>| {
        let detail = json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
        json!({"reasoning": text, "reasoning_details": [detail]})
    };
    let sealed = json!({"type": "reasoning.encrypted", "data": "blob"});
    let extra = json!({"google": {"thought_signature": "gem"}});
    let call =
        json!({"id": "c", "function": {"name": "bash", "arguments": r#"{"command":"true"}"#}, "extra_content": extra});
    let last = json!({"tool_calls": [call], "reasoning_details": [sealed]});
    world.play([chunks([piece("Pon", None), piece("der.", Some("sig")), last]), done()], &[]).ok();
    let replayed = &world.server.last_request().body["messages"][2];
    let whole = json!({"type": "reasoning.text", "index": 0, "text": "Ponder.", "signature": "sig"});
    assert_eq!(replayed["reasoning_details"], json!([whole, sealed]));
    assert_eq!(replayed["tool_calls"][0]["extra_content"], extra);
}

#[test]
fn foreign_call_ids_are_remapped_the_same_way_on_every_request() {
    let ids =
        ["functions.read:0".into(), format!("{}1", "x".repeat(80)), format!("{}2", "x".repeat(80)), "ok|fc_+/=".into()];
    for (_, world) in worlds() {
        let mut messages = vec![user(json!("Read.")), reply("toolUse", ids.iter().map(|id| call(id)).collect())];
        messages.extend(ids.iter().rev().map(|id| result(id, json!(id))));
        resume(&world, &messages, &[]);
        let first = world.server.last_request();
        assert_eq!(first.results(), ids);
        world.play([done()], &["--session", world.path("~/old.jsonl").to_str().unwrap()]).ok();
        assert!(world.server.last_request().extends(&first));
    }
}

#[test]
fn a_server_that_repeats_one_call_id_still_gets_unique_ones_back() {
    for (_, world) in worlds() {
        let echo = |word: &str| Reply::bash(&format!("echo {word}")).id("same");
        let twice = echo("two").call("bash", json!({"command": "echo three"})).id("same");
        world.play([echo("one"), twice, done()], &[]).ok();
        let results = world.server.last_request().results();
        assert_eq!(results.iter().map(|result| result.trim()).collect::<Vec<_>>(), ["one", "two", "three"]);
    }
}

#[test]
fn cancelling_the_first_of_three_calls_leaves_a_result_for_each() {
    for (_, world) in worlds() {
        let file = |path: &str| json!({"path": path, "content": "x"});
        world
            .server
            .script([Reply::bash("touch begun; sleep 60; cat b c").call("write", file("b")).call("write", file("c"))]);
        let qed = world.start(&["-p", "go"]);
        qed.wait_until("the first call begins", || world.exists("begun")).signal(Signal::INT);
        qed.wait().exits(130);
        world.play([done()], &["-c"]).ok();
        assert_eq!(world.server.last_request().results().len(), 3);
        assert!(!world.exists("b") && !world.exists("c"));
    }
}

#[test]
fn an_aborted_reply_goes_back_as_its_text_alone() {
    for (_, world) in worlds() {
        world.model(json!({"reasoning": true}));
        let gate = Gate::new();
        let reply = Reply::text("Half").thinking("Ponder.", "sig").call("bash", json!({"command": "true"}));
        world.server.script([reply.hold_after(3, &gate)]);
        let qed = world.start(&["--mode", "json", "go"]);
        qed.wait_for_stdout("toolcall_delta").signal(Signal::INT);
        qed.wait().exits(130);
        world.play([done()], &["-c"]).ok();
        let replayed = &world.server.last_request().messages()[2];
        assert_eq!((&*replayed.text, replayed.thinking.len(), replayed.calls.len()), ("Half", 0, 0));
    }
}

#[test]
fn a_damaged_history_is_mended_and_nothing_in_it_is_empty() {
    let blank = json!([{"type": "text", "text": " "}]);
    let messages = [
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
    ];
    for (_, world) in worlds() {
        resume(world.model(json!({"input": ["text", "image"]})), &messages, &[]);
        let request = world.server.last_request();
        let roles: Vec<_> = request.messages().iter().map(|message| message.role).collect();
        let (user, assistant, tool) = (Role::User, Role::Assistant, Role::Tool);
        assert_eq!(roles, [Role::System, user, assistant, user, assistant, tool, tool, user]);
        assert!(request.results()[1].contains("unknown") && request.mentions("Tuesday") && !request.mentions("Stray."));
    }
}

#[test]
fn images_reach_only_a_model_that_may_see_them_and_stay_in_the_session() {
    let mut failed = result("b", image());
    failed["isError"] = true.into();
    let messages = [user(image()), reply("toolUse", json!([call("a"), call("b")])), result("a", image()), failed];
    for (_, world) in worlds() {
        let images = |flags: &[&str]| {
            resume(&world, &messages, flags);
            assert_eq!(world.read("~/old.jsonl").matches(PNG).count(), 3);
            let request = world.server.last_request();
            (request.messages().iter().map(|message| message.images).sum::<usize>(), request.mentions("left out"))
        };
        assert_eq!(images(&[]), (0, true));
        world.model(json!({"input": ["text", "image"]}));
        assert_eq!(images(&[]), (3, false));
        assert_eq!(images(&["--set", "images.blockImages=true"]), (0, true));
    }
}

#[test]
fn requests_only_grow_across_turns_failures_restarts_and_dates() {
    for (_, world) in worlds() {
        world.model(json!({"reasoning": true}));
        let mut requests = Vec::new();
        // These zones are 26 hours apart, so they never share a date.
        for (zone, exit, replies) in [
            ("<-12>12", 0, vec![Reply::bash("echo hi").thinking("Hm.", "sig"), done()]),
            ("<-12>12", 1, vec![Reply::bash("echo again"), Reply::error(400, "No")]),
            ("<-12>12", 1, vec![Reply::error(400, "No")]),
            ("<+14>-14", 0, vec![Reply::new().raw_call("bash", "{broken"), done()]),
        ] {
            world.server.script(replies);
            world.qed(&["--session-id", "s", "-p", "go"]).env("TZ", zone).run().exits(exit);
            requests.extend(world.server.requests());
        }
        for pair in requests.windows(2) {
            assert!(pair[1].extends(&pair[0]), "{pair:#?}");
        }
    }
}

#[test]
fn cache_marks_and_keys_follow_the_retention() {
    for (wire, world) in worlds() {
        if wire == Wire::Chat {
            world.model(json!({"compat": {"cacheControlFormat": "anthropic", "promptCacheKeyMode": "enabled"}}));
        }
        let (marks, keyed) = match wire {
            Wire::Chat => (3, true),
            Wire::Responses => (0, true),
            _ => (4, false),
        };
        for retention in ["none", "short", "long"] {
            world.server.script([Reply::bash("echo 1"), Reply::bash("echo 2"), done()]);
            world.qed(&["-p", "go"]).env("PI_CACHE_RETENTION", retention).run().ok();
            let requests = world.server.requests();
            let (body, cached, long) = (&requests[2].body, retention != "none", retention == "long");
            assert_eq!(body.to_string().matches("cache_control").count(), if cached { marks } else { 0 });
            assert_eq!(body.to_string().matches(r#""ttl":"1h""#).count(), if long { marks } else { 0 });
            assert_eq!(body["prompt_cache_key"].is_string(), keyed && cached);
            assert_eq!(body["prompt_cache_retention"] == "24h", keyed && long);
            assert!(requests[2].extends(&requests[1]));
        }
    }
}

#[test]
fn the_thinking_level_and_limits_are_sent_in_each_servers_words() {
    let template =
        json!({"on": {"$var": "thinking.enabled"}, "effort": {"$var": "thinking.effort", "omitWhenOff": true}});
    let format = |name: &str| json!({"compat": {"thinkingFormat": name, "chatTemplateKwargs": template}});
    let adaptive = json!({"compat": {"forceAdaptiveThinking": true}});
    let cases = [
        (Wire::Chat, json!({"thinkingLevelMap": {"high": "max"}}), "high", json!({"reasoning_effort": "max"})),
        (Wire::Chat, json!({"reasoning": false}), "high", json!({"reasoning_effort": null})),
        (
            Wire::Chat,
            json!({"maxTokens": 900, "samplingParams": {"top_p": 0.5}}),
            "off",
            json!({"max_tokens": 900, "top_p": 0.5}),
        ),
        (Wire::Chat, format("openrouter"), "off", json!({"reasoning": {"effort": "none"}})),
        (Wire::Chat, format("deepseek"), "low", json!({"thinking": {"type": "enabled"}, "reasoning_effort": "low"})),
        (Wire::Chat, format("chat-template"), "off", json!({"chat_template_kwargs": {"on": false}})),
        (Wire::Responses, json!({}), "max", json!({"reasoning": {"effort": "high", "summary": "auto"}})),
        (
            Wire::Responses,
            json!({"maxTokens": 5}),
            "off",
            json!({"reasoning": {"effort": "none"}, "max_output_tokens": 16}),
        ),
        (
            Wire::Anthropic,
            json!({"maxTokens": 4096}),
            "high",
            json!({"thinking": {"type": "enabled", "budget_tokens": 3072}}),
        ),
        (
            Wire::Anthropic,
            json!({"maxTokens": 1000}),
            "high",
            json!({"thinking": {"type": "disabled"}, "max_tokens": 1000}),
        ),
        (Wire::Anthropic, adaptive, "minimal", json!({"output_config": {"effort": "low"}})),
    ];
    for (wire, model, level, expected) in cases {
        let world = crate::world().speaking(wire);
        world.model(json!({"reasoning": true})).model(model);
        world.server.allow_fields(&["reasoning", "thinking", "chat_template_kwargs"]);
        world.play([done()], &["--thinking", level]).ok();
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(world.server.last_request().body[field], *value, "{field} of {wire:?} at {level}");
        }
    }
}
