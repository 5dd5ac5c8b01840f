//! A program that drives pi over RPC can drive qed.

use std::collections::BTreeSet;

use qed_testkit::{Reply, Value, Wire, json};

use super::pi_events::fields;
use super::{Agent, PI, QED, installed, node, put_on_path};
use crate::rpc::Client;
use crate::world;

/// The replies to a script of every command, and the kinds of event that came with them.
fn script(agent: Agent) -> (Vec<Value>, BTreeSet<String>) {
    let world = world();
    let models = json!([{"id": "m", "reasoning": true, "contextWindow": 100_000}, {"id": "plain"}]);
    world.provider("test", Wire::Chat, models).settings(json!({"compaction": {"keepRecentTokens": 1}}));
    world.write("~/.pi/agent/prompts/greet.md", "Say hello.");
    world.write("~/.pi/agent/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nTidy up.");
    let mut first = Some(Reply::bash("echo hi; until [ -e go ]; do sleep 0.02; done"));
    world.server.script_with(move |_| first.take().unwrap_or_else(|| Reply::text("Done. ".repeat(200))));
    let (mut client, mut replies) = (Client::start(agent(&world, &["--mode", "rpc"])), Vec::new());
    let mut call = |kind: &str, fields| {
        let reply = client.call(kind, fields);
        if kind == "prompt" {
            if !world.exists("go") {
                client.next("tool_execution_update");
                world.write("go", "");
            }
            client.next("agent_settled");
        }
        replies.push(reply.clone());
        reply["data"].clone()
    };
    let bare = || json!({});

    for kind in ["get_state", "get_available_models", "get_commands", "get_available_thinking_levels"] {
        call(kind, bare());
    }
    call("set_thinking_level", json!({"level": "low"}));
    call("cycle_thinking_level", bare());
    call("cycle_model", bare());
    call("cycle_thinking_level", bare());
    call("set_thinking_level", json!({"level": "high"}));
    call("set_model", json!({"provider": "test", "modelId": "missing"}));
    call("set_model", json!({"provider": "test", "modelId": "m"}));
    call("set_steering_mode", json!({"mode": "all"}));
    call("set_follow_up_mode", json!({"mode": "all"}));
    call("set_auto_compaction", json!({"enabled": false}));
    call("set_auto_retry", json!({"enabled": false}));
    call("steer", json!({"message": "left"}));
    call("follow_up", json!({"message": "right"}));
    for kind in ["clear_queue", "abort", "abort_retry", "abort_bash"] {
        call(kind, bare());
    }
    call("prompt", json!({"message": "first"}));
    call("prompt", json!({"message": "second"}));
    call("bash", json!({"command": "echo out; exit 2"}));
    call("set_session_name", json!({"name": " "}));
    call("set_session_name", json!({"name": "Trial"}));
    for kind in ["get_messages", "get_last_assistant_text", "get_session_stats", "get_tree"] {
        call(kind, bare());
    }
    let leaf = call("get_entries", bare())["leafId"].clone();
    call("get_entries", json!({"since": leaf}));
    call("get_entries", json!({"since": "missing"}));
    call("export_html", json!({"outputPath": "page.html"}));
    let (file, prompts) = (call("get_state", bare())["sessionFile"].clone(), call("get_fork_messages", bare()));
    call("compact", json!({"customInstructions": "Be brief"}));
    call("clone", bare());
    call("fork", json!({"entryId": prompts["messages"][1]["entryId"]}));
    call("new_session", json!({"parentSession": file}));
    call("switch_session", json!({"sessionPath": file}));
    call("dance", bare());
    (replies, client.close().events().iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect())
}

/// What differs from one run to the next, or is each agent's own, is left out.
fn values(reply: &Value) -> Value {
    let same = "cancelled disposition level levels text steering followUp output exitCode truncated isScoped id \
        thinkingLevel steeringMode followUpMode autoCompactionEnabled isStreaming sessionName pendingMessageCount \
        userMessages assistantMessages toolCalls toolResults";
    let data = Value::from_iter(same.split(' ').filter_map(|key| Some((key, reply["data"].get(key)?.clone()))));
    json!([reply["command"], reply["success"], reply.get("data").map(Value::is_null), data])
}

#[test]
#[ignore = "needs pi"]
fn every_command_gets_a_reply_of_pis_shape() {
    let [(theirs, their_events), (ours, our_events)] = [PI, QED].map(script);
    let succeeded = ours.iter().filter(|reply| reply["success"] == true);
    assert_eq!(BTreeSet::from_iter(succeeded.map(|reply| reply["command"].to_string())).len(), 33, "{ours:#?}");
    let mut missing = BTreeSet::new();
    for (theirs, ours) in theirs.iter().zip(&ours) {
        assert_eq!(values(ours), values(theirs));
        // A tree's nodes are taken together, whatever their depth.
        let fields = |reply: &Value| {
            let fields = fields(reply, reply["command"].as_str().unwrap());
            BTreeSet::from_iter(fields.iter().map(|field| field.replace(".children[]", "")))
        };
        missing.extend(&fields(theirs) - &fields(ours));
    }
    missing.extend(&their_events - &our_events);
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
#[ignore = "needs pi"]
fn pis_client_library_drives_qed() {
    let mut world = world();
    put_on_path(&mut world, &node());
    let held = Reply::deltas(["Never", " done"]).stall_after(1);
    let mut replies = [Reply::bash("echo hi"), Reply::text("Done.")].into_iter();
    world.server.script_with(move |_| replies.next().unwrap_or_else(|| held.clone()));
    let library = installed("pi/node_modules/@earendil-works/pi-coding-agent/dist/modes/rpc/rpc-client.js");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/outside/pi_rpc.mjs");
    world.program(node(), &[script]).arg(library).run().ok().prints("driven\n");
}

#[test]
#[ignore = "needs Node"]
fn the_node_example_gets_a_verdict() {
    let world = world();
    world.write("state.txt", "broken").sh("git add -A && git commit -qm Break");
    world.server.script([Reply::tool("write", json!({"path": "state.txt", "content": "fixed"})), Reply::text("Done.")]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/rpc.mjs");
    let run = world.program(node(), &[example, "mend it", "--check", "grep -q fixed state.txt"]).run();
    run.ok().prints("Done.\nsuccess: verified\n");
}
