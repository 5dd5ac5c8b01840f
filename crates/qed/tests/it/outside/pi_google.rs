//! pi, with Google's own SDK, proves the stand-ins for Google's formats.

use qed_testkit::{Reply, Wire, json};

use super::PI;
use crate::conformance::{SIGNATURE, world_of};

#[test]
#[ignore = "needs pi"]
fn pi_is_accepted_by_the_strict_stand_ins_and_understands_them() {
    for wire in [Wire::Gemini, Wire::Vertex, Wire::Interactions] {
        let world = world_of(wire);
        world.merge_json("~/.pi/agent/models.json", json!({"providers": {"test": {"authHeader": true}}}));
        let look = Reply::text("Looking.").thinking("Hm.", SIGNATURE).call("read", json!({"path": "dot.png"}));
        let answer = Reply::text("Done.").thinking("So.", SIGNATURE).usage(100, 50).cached(300, 0).reasoning_tokens(40);
        world.server.script([look.call("read", json!({"path": "absent"})), answer, Reply::bad_key()]);
        PI(&world, &["-p", "@dot.png", "go"]).run().ok().prints("Done.\n");
        let usage = &world.entries().pop().unwrap()["message"]["usage"];
        assert_eq!(["input", "output", "cacheRead", "reasoning"].map(|name| &usage[name]), [100, 50, 300, 40]);
        PI(&world, &["-c", "-p", "again"]).run().exits(1).stderr_has("valid");
        let thoughts = world.server.last_request().messages().into_iter().flat_map(|message| message.thinking);
        assert_eq!(thoughts.collect::<(String, String)>(), ("Hm.So.".into(), SIGNATURE.repeat(2)), "{wire:?}");
    }
}
