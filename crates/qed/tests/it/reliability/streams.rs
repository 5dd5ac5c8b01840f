//! Each adapter, given damaged copies of a reply in its own format.

use std::sync::mpsc;

use qed_testkit::{Reply, Wire, json};

use super::Driver;

#[test]
fn fuzz_replies_end_their_run_and_leave_qed_working() {
    // Bedrock's checksums would refuse nearly all damage. `qed-llm` fuzzes what lies behind them.
    for wire in Wire::ALL.into_iter().filter(|wire| *wire != Wire::Bedrock) {
        let world = crate::world().speaking(wire);
        world.settings(json!({"retry": {"enabled": false}, "transport": "sse", "compaction": {"enabled": false}}));
        world.model(json!({"cost": {"input": 1, "output": 2, "cacheRead": 1, "cacheWrite": 1}})).server.lenient();
        // With no tools, nothing that a damaged call asks for can run.
        let start = || Driver::start(&world, &["--no-tools", "--incognito"]);
        let then_stop = |first: Reply| {
            let mut first = Some(first);
            world.server.script_with(move |_| first.take().unwrap_or_else(|| Reply::text("Done.")));
        };
        let (sender, rendered) = mpsc::channel();
        let reply = Reply::new().thinking("So é", "signed").say("Look.").call("read", json!({"path": "a"}));
        then_stop(reply.usage(90, 10).cached(20, 5).transform(move |body| {
            sender.send(body.clone()).unwrap();
            body
        }));
        assert_eq!(start().prompt("go")["status"], "success");

        let mut alive = None::<Driver>;
        qed_fuzz::bytes(10, &[rendered.try_iter().collect::<String>()], |stream| {
            let mut driver = alive.take().unwrap_or_else(start);
            then_stop(Reply::raw(stream));
            driver.send(&json!({"type": "new_session"}));
            assert!(driver.prompt("go")["status"].is_string(), "{wire:?}: there was no result");
            assert!(driver.prompt("go on")["text"] == "Done.", "{wire:?}: the session cannot go on");
            alive = Some(driver);
        });
    }
}
