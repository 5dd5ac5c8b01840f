//! The official ACP client library drives qed, and every message is held to the protocol's schema.

use qed_testkit::{Gate, Reply, json};

use super::{node, protocol_package};
use crate::world;

#[test]
#[ignore = "needs .ci/install"]
fn the_official_client_drives_a_session_with_a_permission_request_and_a_cancel() {
    let (world, gate) = (world(), Gate::new());
    world.write("a.txt", "one\n").model(json!({"reasoning": true})).write("~/client.mjs", include_str!("acp.mjs"));
    std::os::unix::fs::symlink(protocol_package(""), world.path("~/node_modules")).unwrap();
    let question = json!({"question": "Which?", "options": ["Red", "Blue"], "multiSelect": true});
    world.server.script([
        Reply::new().thinking("Hmm.", "").call("ask_question", question),
        Reply::tool("mcp__my_demo__echo", json!({"message": "round trip"})),
        Reply::tool("mcp__my_demo__get_env", json!({})),
        Reply::tool("edit", json!({"path": "a.txt", "edits": [{"oldText": "one", "newText": "two"}]})),
        Reply::tool("task_steps", json!({"action": "advance"})),
        Reply::text("Done."),
        Reply::deltas(["Half", " done"]).hold_after(1, &gate),
    ]);

    let client = world.program(node(), &[]).arg(world.path("~/client.mjs")).arg(env!("CARGO_BIN_EXE_qed"));
    let seen = client.arg(protocol_package(".bin/mcp-server-everything")).run().ok().json();
    assert_eq!(seen["stops"], json!(["end_turn", "end_turn", "cancelled"]));
    assert_eq!(seen["verdict"], "verified");
    assert_eq!(seen["permissions"], 3);
    let kinds = [
        "agent_message_chunk",
        "agent_thought_chunk",
        "available_commands_update",
        "config_option_update",
        "plan",
        "tool_call",
        "tool_call_update",
        "usage_update",
        "user_message_chunk",
    ];
    assert_eq!(seen["updates"], json!(kinds));
    let results = world.server.last_request().results();
    assert!(results[0].contains("Blue") && results[1].contains("Echo: round trip"), "{results:?}");
    assert!(results[2].contains("!echo ${HOME}"), "{results:?}");
    assert_eq!(world.read("a.txt"), "two\n");
}
