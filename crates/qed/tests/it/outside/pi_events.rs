//! A program that reads pi's JSON mode can read qed's.

use std::collections::BTreeSet;

use qed_testkit::{Reply, Value, Wire, json};

use super::{Agent, PI, QED};
use crate::world;

/// Optional in pi's types, or with contents that are each agent's own.
const NOT_COMPARED: &[&str] = &[
    "cacheWrite1h",
    "durationMs",
    "rawStopReason",
    "sections",
    "structuredContent",
    "toolsAdded",
    "totalFromProvider",
];

/// How many deltas and tool updates there are depends on timing, so a run of deltas counts once and updates do not.
/// `context_cache` is qed's own.
fn events(agent: Agent, wire: Wire, replies: &[Reply]) -> Vec<Value> {
    let world = world().speaking(wire);
    world.model(json!({"reasoning": true})).server.script(replies.to_vec());
    let mut events = agent(&world, &["--mode", "json", "-p", "go"]).run().ok().events();
    events.retain(|event| event["type"] != "tool_execution_update" && event["type"] != "context_cache");
    events.dedup_by(|next, first| kind(first).ends_with("_delta") && kind(next) == kind(first));
    // pi prints a reply's start with whatever has streamed in by then.
    for start in events.iter_mut().filter(|event| kind(event) == "message_start assistant") {
        let early = |key: &str| ["content", "errorMessage", "responseId"].contains(&key);
        start["message"].as_object_mut().unwrap().retain(|key, _| !early(key));
    }
    events
}

fn kind(event: &Value) -> String {
    let parts = [&event["type"], &event["message"]["role"], &event["assistantMessageEvent"]["type"]];
    Vec::from_iter(parts.into_iter().filter_map(Value::as_str)).join(" ")
}

/// The path and JSON type of every field, with the items of a list taken together.
pub fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    let leaf = |json_type| BTreeSet::from([format!("{path}: {json_type}")]);
    match value {
        Value::Object(object) => {
            let compared = object.iter().filter(|(key, _)| !NOT_COMPARED.contains(&key.as_str()));
            compared.flat_map(|(key, value)| fields(value, &format!("{path}.{key}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| fields(item, &format!("{path}[]"))).collect(),
        Value::String(_) => leaf("string"),
        Value::Number(_) => leaf("number"),
        Value::Bool(_) => leaf("boolean"),
        Value::Null => BTreeSet::new(),
    }
}

/// Asserts that the kinds of events come in the same order, and returns the fields that only pi sends.
fn missing_fields(wire: Wire, replies: &[Reply], ignored: &[&str]) -> BTreeSet<String> {
    let [theirs, ours] = [PI, QED].map(|agent| {
        let mut events = events(agent, wire, replies);
        events.retain(|event| !ignored.iter().any(|&kind| event["type"] == kind));
        events
    });
    assert_eq!(Vec::from_iter(ours.iter().map(kind)), Vec::from_iter(theirs.iter().map(kind)), "{wire:?}");
    let fields = |event| fields(event, &kind(event));
    theirs.iter().zip(&ours).flat_map(|(theirs, ours)| &fields(theirs) - &fields(ours)).collect()
}

#[test]
#[ignore = "needs pi"]
fn a_run_with_a_tool_has_pis_events_and_fields() {
    let replies = [Reply::bash("echo hi").thinking("Hm.", "c2lnbmVk"), Reply::deltas(["All ", "done."])];
    let missing = Wire::COMMON.map(|wire| missing_fields(wire, &replies, &[]));
    assert!(missing.iter().all(BTreeSet::is_empty), "{missing:#?}");
}

#[test]
#[ignore = "needs pi"]
fn a_retry_has_pis_events_and_fields() {
    let replies = [Reply::error(503, "The service is overloaded"), Reply::text("Done.")];
    // pi appends an entry to hide the failed reply, and reports success just before `turn_end`; qed just after.
    let missing = missing_fields(Wire::Chat, &replies, &["entry_appended", "turn_end"]);
    assert!(missing.is_empty(), "{missing:#?}");
}
