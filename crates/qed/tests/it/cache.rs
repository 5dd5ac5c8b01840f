//! What became of the provider's cache, and what fills the window.

use qed_testkit::{Reply, Value, Wire, World, json};

use crate::world;

fn cached_world() -> World {
    let world = world().speaking(Wire::Anthropic);
    world.model(json!({"cost": {"input": 10, "output": 10, "cacheRead": 1, "cacheWrite": 10}}));
    world
}

fn cold() -> Reply {
    Reply::text("Hi.").usage(0, 10).cached(0, 10_000)
}

fn warm() -> Reply {
    Reply::text("Hi.").usage(0, 10).cached(10_000, 100)
}

/// The event of a new process that goes on with the session.
fn next(world: &World, reply: Reply, flags: &[&str]) -> Value {
    world.play([reply], &[&["-c", "--mode", "json"], flags].concat()).ok().events_of("context_cache").remove(0)
}

#[test]
fn a_growing_conversation_keeps_its_prefix_also_across_a_restart() {
    let world = cached_world();
    world.write("AGENTS.md", "private-rule");
    let call = cold().call("bash", json!({"command": "echo private-output"}));
    let mut events = world.play([call, warm()], &["--mode", "json"]).ok().events_of("context_cache");
    events.push(next(&world, warm(), &[]));

    let column = |field: &str| Value::from_iter(events.iter().map(|event| event[field].clone()));
    assert_eq!(column("continuity"), json!(["initial", "continued", "continued"]));
    assert_eq!(column("changeReasons"), json!([["initial"], [], []]));
    assert_eq!(column("cachedInputTokens"), json!([0, 10_000, 10_000]));
    assert_eq!(column("miss"), json!([null, null, null]));
    assert!(events.iter().all(|event| event["prefixFingerprint"] == events[0]["prefixFingerprint"]));
    assert!(events.is_sorted_by(|one, next| one["dynamicSuffixBytes"].as_u64() < next["dynamicSuffixBytes"].as_u64()));
    assert!(!json!(events).to_string().contains("private"));

    let mut statistics = world.run(&["-c", "/session", "--json"]).ok().json()["contextCache"].take();
    statistics["type"] = "context_cache".into();
    assert_eq!(statistics, events[2]);
}

#[test]
fn counts_that_were_not_reported_are_absent() {
    let world = world();
    let event = next(&world, Reply::text("Hi.").no_usage(), &[]);
    for count in ["cachedInputTokens", "cacheWriteTokens", "uncachedInputTokens"] {
        assert_eq!(event.get(count), None, "{event}");
    }
}

#[test]
fn a_miss_with_nothing_changed_is_the_providers_and_has_its_cost() {
    let world = cached_world();
    next(&world, cold(), &[]);
    let event = next(&world, cold(), &[]);
    assert_eq!(event["continuity"], "continued");
    assert_eq!(event["miss"], json!({"cause": "expired", "tokens": 10_000, "cost": 0.1}));
    world.run(&["-c", "/context"]).ok().stdout_has("nothing differed").stdout_has("$0.10");
    world.play([cold()], &["-c"]).ok().quiet();
    world.play([cold()], &["-c", "--set", "notices.cacheMisses=true"]).ok().stderr_has("cache miss: nothing differed");
}

#[test]
fn a_server_without_a_cache_has_no_misses() {
    let world = cached_world();
    let events = [(); 2].map(|()| next(&world, Reply::text("Hi.").usage(10_000, 10), &[]));
    assert_eq!(events[1].get("miss"), None);
}

#[test]
fn a_change_of_tools_prompt_or_model_is_named() {
    let world = cached_world();
    world.provider("other", Wire::Chat, json!([{"id": "n"}]));
    next(&world, cold(), &[]);
    let flags = ["--tools", "read", "--system-prompt", "Be brief.", "--model", "other/n"];
    for (count, reasons) in [(2, ["tools"].as_slice()), (4, &["system"]), (6, &["provider", "model"])] {
        let event = next(&world, cold(), &flags[..count]);
        assert_eq!(event["changeReasons"].as_array().unwrap()[..reasons.len()], *reasons);
        assert_eq!(event["miss"]["cause"], reasons[0]);
        assert_eq!([&event["continuity"], &event["prefixChanged"]], [&json!("invalidated"), &json!(true)]);
    }
}

#[test]
fn the_first_message_that_differs_is_named_after_a_compaction_in_another_process() {
    let world = cached_world();
    world.server.script([cold(), warm(), Reply::text("Notes.")]);
    world.run(&["-p", "first step", "second step"]).ok();
    world.run(&["-c", "/compact"]).ok();
    let event = next(&world, Reply::text("Hi.").usage(0, 10).cached(1000, 2000), &[]);
    assert_eq!(event["continuity"], "invalidated");
    assert_eq!(event["miss"]["firstDifference"], json!({"message": 2, "role": "compactionSummary"}));
    assert_eq!([&event["miss"]["tokens"], &event["miss"]["cost"]], [&json!(2000), &json!(0.02)]);
    world.run(&["-c", "/context"]).ok().stdout_has("message 2 (compactionSummary) differed");
}

#[test]
fn a_prompt_in_place_of_an_undone_one_is_the_message_that_differs() {
    let world = cached_world();
    world.server.script([cold(), warm()]);
    world.run(&["-p", "first step", "second step"]).ok();
    world.run(&["-c", "/undo"]).ok();
    let event = next(&world, warm(), &[]);
    assert_eq!([&event["miss"]["cause"], &event["miss"]["firstDifference"]["role"]], ["message", "user"]);
    assert_eq!(event["prefixChanged"], false);
}

#[test]
fn the_context_is_listed_heaviest_first_for_a_person_and_for_a_model_that_is_given_the_tool() {
    let world = world();
    world.write("AGENTS.md", "rule ".repeat(2000)).write("big.txt", "some words\n".repeat(1500));
    world.run(&["/context"]).ok().stdout_has("project_context").stdout_has("bash");
    world.play([Reply::tool("read", json!({"path": "big.txt"})), Reply::text("Read.")], &[]).ok();
    assert!(!world.server.last_request().tool_names().contains(&"context_audit"));

    let audit = world.run(&["-c", "/context", "--json"]).ok().json();
    let items = audit["items"].as_array().unwrap();
    assert_eq!([&items[0]["name"], &items[1]["name"]], ["toolResult read big.txt", "project_context"]);
    assert!(items.iter().any(|item| item["kind"] == "tool" && item["name"] == "bash"));
    assert!(items.is_sorted_by(|one, next| one["tokens"].as_u64() >= next["tokens"].as_u64()));
    world.run(&["-c", "/context", "1"]).ok().stdout_has("of 10.0M tokens").stdout_lacks("project_context");

    let replies = [Reply::tool("context_audit", json!({"limit": 2})), Reply::text("Seen.")];
    world.play(replies, &["-c", "--tools", "+context_audit"]).ok();
    let listing = world.server.last_request().results().pop().unwrap();
    assert!(
        listing.contains("big.txt") && listing.contains("project_context") && listing.contains(" more"),
        "{listing}"
    );
}
