//! What goes back to a provider: the particulars of the common formats. What holds for all is in `conformance`.
//!
//! The scripted server refuses what a hosted one would, so every run here also checks that its requests are valid.

use std::sync::Arc;

use qed_testkit::{PNG, Reply, Request, Signal, Value, Wire, World, json};

use crate::streams::{chunks, stored_replies, worlds};

pub fn done() -> Reply {
    Reply::text("Done.")
}

/// Writes a session that holds these messages, and continues it.
pub fn resume(world: &World, messages: &[Value], flags: &[&str]) -> Arc<Request> {
    let timestamp = "2026-01-01T00:00:00.000Z";
    let header = json!({"type": "session", "version": 3, "id": "s", "timestamp": timestamp, "cwd": world.project});
    let entries = messages.iter().enumerate().map(|(at, message)| {
        let parent = at.checked_sub(1).map(|parent| format!("{parent:08}"));
        json!({"type": "message", "id": format!("{at:08}"), "parentId": parent, "timestamp": timestamp, "message": message})
    });
    world.write("~/old.jsonl", [header].into_iter().chain(entries).map(|line| format!("{line}\n")).collect::<String>());
    let path = world.path("~/old.jsonl");
    let model = format!("test/{}", world.read_json("~/.pi/agent/settings.json")["defaultModel"].as_str().unwrap());
    world.play([done()], &[&["--session", path.to_str().unwrap(), "--model", &model], flags].concat()).ok();
    world.server.last_request()
}

pub fn user(content: Value) -> Value {
    json!({"role": "user", "content": content})
}

pub fn reply(stop_reason: &str, content: Value) -> Value {
    json!({"role": "assistant", "api": "other", "provider": "other", "model": "m", "stopReason": stop_reason, "content": content})
}

pub fn call(id: &str) -> Value {
    json!({"type": "toolCall", "id": id, "name": "read", "arguments": {"path": "a"}})
}

pub fn result(id: &str, content: Value) -> Value {
    json!({"role": "toolResult", "toolCallId": id, "toolName": "read", "content": content})
}

pub fn image() -> Value {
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
fn blocked_images_are_not_sent_but_stay_in_the_session() {
    let world = crate::world();
    world.model(json!({"input": ["text", "image"]}));
    let request = resume(&world, &[user(image())], &["--set", "images.blockImages=true"]);
    assert!(request.mentions("left out") && request.messages().iter().all(|message| message.images == 0));
    assert!(world.read("~/old.jsonl").contains(PNG));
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
