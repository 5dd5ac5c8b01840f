//! pi and qed continue each other's sessions.

use qed_testkit::{Reply, Request, Role, Value, Wire, World, json};

use super::{Agent, PI, QED, suit_pi};
use crate::conformance::{SIGNATURE, world_of};
use crate::world;

fn ask(agent: Agent, world: &World, prompt: &str, replies: impl IntoIterator<Item = Reply>) {
    world.server.script(replies);
    agent(world, &["-c", "-p", prompt]).run().ok();
}

fn has_in_order(request: &Request, role: Role, texts: &[&str]) -> bool {
    let mut sent = request.texts(role).into_iter();
    texts.iter().all(|text| sent.any(|message| message.contains(text)))
}

/// The strict server sees to it that each agent replays the other's calls and signed reasoning correctly.
fn take_turns(first: Agent, second: Agent) {
    for wire in Wire::ALL {
        let mut world = world_of(wire);
        suit_pi(&mut world, wire, "test");
        // pi sends Codex an output limit.
        world.server.allow_fields(&["max_output_tokens"]);
        world.write("fruit.txt", "quince\n");
        let read = Reply::tool("read", json!({"path": "fruit.txt"})).thinking("I should look.", SIGNATURE);
        ask(first, &world, "Which fruit?", [read, Reply::text("A quince.")]);
        ask(second, &world, "How many?", [Reply::bash("echo $((6 * 7))"), Reply::text("Forty-two.")]);
        let by_second = world.server.last_request();
        ask(first, &world, "Thanks.", [Reply::text("Welcome.")]);
        let by_first = world.server.last_request();

        for request in [&by_second, &by_first] {
            assert!(has_in_order(request, Role::User, &["Which fruit?", "How many?"]), "{request:?}");
            assert!(has_in_order(request, Role::Tool, &["quince", "42"]), "{request:?}");
            assert!(request.mentions("A quince."), "{request:?}");
            assert!(wire == Wire::Chat || request.mentions("I should look."), "{request:?}");
        }
        assert!(by_first.mentions("Forty-two."), "{by_first:?}");
        let entries = world.entries();
        assert!(entries[1..].array_windows().all(|[parent, child]| child["parentId"] == parent["id"]), "{entries:#?}");
    }
}

#[test]
#[ignore = "needs pi"]
fn qed_continues_a_session_of_pi_and_hands_it_back() {
    take_turns(PI, QED);
}

#[test]
#[ignore = "needs pi"]
fn pi_continues_a_session_of_qed_and_hands_it_back() {
    take_turns(QED, PI);
}

fn continue_after_compaction(compactor: Agent, successor: Agent) {
    let world = world();
    world.model(json!({"contextWindow": 100_000})).settings(json!({"compaction": {"keepRecentTokens": 200}}));
    ask(compactor, &world, "The old question.", [Reply::bash("echo old output"), Reply::text("The old answer.")]);

    let long_question = format!("The recent question. {}", "Take your time. ".repeat(100));
    let nearly_full = Reply::text("The recent answer.").usage(95_000, 10);
    let mut turns = [Reply::bash("echo recent output"), nearly_full].into_iter();
    world.server.script_with(move |_| turns.next().unwrap_or_else(|| Reply::text("The gist of it.")));
    compactor(&world, &["-c", "-p", &long_question]).run().ok();
    // pi has compacted by now; qed does so before its next request.
    compactor(&world, &["-c", "-p", "Go on."]).run().ok();
    assert!(world.entries().iter().any(|entry| entry["type"] == "compaction"));

    ask(successor, &world, "And now?", [Reply::text("Nothing.")]);
    let request = world.server.last_request();
    assert!(request.user_text().contains("The gist of it."), "{request:?}");
    assert!(request.mentions("The recent answer."), "{request:?}");
    assert!(!request.mentions("The old answer."), "{request:?}");
    assert!(!request.system().is_empty() && request.tool_names().contains(&"bash"), "{request:?}");
}

#[test]
#[ignore = "needs pi"]
fn qed_continues_after_a_compaction_by_pi() {
    continue_after_compaction(PI, QED);
}

#[test]
#[ignore = "needs pi"]
fn pi_continues_after_a_compaction_by_qed() {
    continue_after_compaction(QED, PI);
}

#[test]
#[ignore = "needs pi"]
fn pi_exports_a_session_of_qed() {
    let world = world();
    ask(QED, &world, "Which fruit?", [Reply::bash("echo quince"), Reply::text("A quince.")]);
    PI(&world, &["--export"]).arg(world.session_file()).arg("page.html").run().ok();

    // pi embeds the session in the page as base64.
    let page = world.read("page.html");
    let encoded = page.split_once(r#"id="session-data""#).and_then(|(_, rest)| rest.split(['>', '<']).nth(1)).unwrap();
    let exported = world.program("base64", &["-d"]).stdin(encoded.trim()).run().ok().json();
    let outline = |entry: &Value| [entry["id"].clone(), entry["message"]["content"].clone()];
    let shown = Vec::from_iter(exported["entries"].as_array().unwrap().iter().map(outline));
    assert_eq!(shown, Vec::from_iter(world.entries()[1..].iter().map(outline)));
}
