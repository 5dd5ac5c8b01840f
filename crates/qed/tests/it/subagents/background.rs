//! Children that work while their parent goes on.

use super::*;

#[test]
fn a_background_child_takes_messages_and_wakes_its_parent_before_the_checks() {
    let (world, first, sent) = (world(), Gate::new(), Gate::new());
    let parent = vec![
        in_background([plain("slow")]),
        held(control("send", "slow", Some("Name it b.")), &sent),
        Reply::text("Waiting."),
    ];
    cast(&world, [("go", parent), ("slow", vec![held(Reply::text("What name?"), &first), write("b", "b")])]);
    let process = world.start(&["--check", "test -f b", "-p", "go"]);
    first.wait_until_reached();
    sent.open();
    eventually("the parent's last word", || requests_of(&world, "go").len() == 3);
    first.open();
    process.wait().ok().prints("Done: go\n");
    assert!(requests_of(&world, "slow")[1].mentions("Name it b."));
    let parent = requests_of(&world, "go");
    assert_eq!(parent.len(), 4);
    assert_has(&parent[3].user_text(), &["slow: done", "Its changes are applied: b."]);
}

#[test]
fn a_child_is_interrupted_listed_resumed_with_its_memory_and_waited_for() {
    let (world, gate, never) = (world(), Gate::new(), Gate::new());
    let parent = vec![
        in_background([scout("slow")]),
        held(control("interrupt", "slow", None), &gate),
        Reply::tool("subagent", json!({"action": "list"})),
        control("send", "slow", Some("Try again.")),
        control("wait", "slow", None),
    ];
    cast(&world, [("go", parent), ("slow", vec![Reply::bash("echo remembered"), held(Reply::text("Never."), &never)])]);
    let process = world.start(&["--no-session", "-p", "go"]);
    never.wait_until_reached();
    gate.open();
    process.wait().ok();
    let results = results_of(&world, "go");
    assert_has(&results[1], &["slow: interrupted"]);
    assert_has(&results[2], &["slow: interrupted"]);
    assert_has(&results[4], &["slow: done\nDone: slow"]);
    let resumed = requests_of(&world, "slow").pop().unwrap();
    assert!(resumed.mentions("Try again.") && resumed.results()[0].contains("remembered"));
}

#[test]
fn children_end_with_their_parents_run_and_outlive_a_crash() {
    for signal in [Signal::INT, Signal::KILL] {
        let (world, never) = (world(), Gate::new());
        cast(
            &world,
            [
                ("go", vec![in_background([plain("slow")])]),
                ("slow", vec![write("a", "a"), held(Reply::text("Never."), &never)]),
            ],
        );
        let process = world.start(&["-p", "go"]);
        never.wait_until_reached();
        process.signal(signal);
        process.wait();
        assert!(!world.exists("a"));

        cast(&world, [("go", vec![control("resume", "slow", None)])]);
        world.run(&["-c", "-p", "go on"]).ok();
        assert!(requests_of(&world, "go")[0].mentions("slow: interrupted"));
        assert_eq!(world.read("a"), "a");
    }
}

#[test]
fn the_user_is_heard_while_the_parent_waits() {
    let (world, gate) = (world(), Gate::new());
    let parent = vec![in_background([scout("slow")]), Reply::text("Waiting."), Reply::text("Still here.")];
    cast(&world, [("go", parent), ("slow", vec![held(Reply::text("Found."), &gate)])]);
    let terminal = world.terminal(&["qed", "go"]);
    terminal.expect("Waiting.").expect("0 of 1 done").enter("are you there?").expect("Still here.");
    gate.open();
    terminal.expect("Done: go");
}
