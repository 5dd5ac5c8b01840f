//! pi is at home with the stand-ins for Azure and Codex, so their rules are not merely qed's habits.

use qed_testkit::{Reply, Wire, json};

use super::PI;

#[test]
#[ignore = "needs pi"]
fn pi_passes_the_same_checks_and_continues_on_a_socket() {
    for (wire, transport, sent) in
        [(Wire::Azure, "sse", None), (Wire::Codex, "sse", None), (Wire::Codex, "auto", Some("1"))]
    {
        let world = crate::world().speaking(wire);
        world.settings(json!({"transport": transport}));
        world.model(json!({"reasoning": true, "compat": {"supportsMaxOutputTokens": false}}));
        let look = Reply::text("Looking.").thinking("Hm.", "sig").call("read", json!({"path": "README.md"}));
        world.server.script([look, Reply::text("Done.")]);
        PI(&world, &["--thinking", "high", "-p", "go"]).run().ok().prints("Done.\n");
        let request = world.server.last_request();
        assert_eq!((request.header("items-sent"), request.results().len()), (sent, 1));
        assert!(request.mentions("Hm."), "{request:?}");
    }
}
