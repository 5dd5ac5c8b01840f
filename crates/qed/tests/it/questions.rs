//! The `ask_question` tool.

use qed_testkit::{Reply, Signal, Value, json};

use crate::world;

fn question(text: &str, multi_select: bool) -> Value {
    json!({"question": text, "multiSelect": multi_select, "options": [{"label": "Red", "description": "warm"}, "Blue"]})
}

fn ask(questions: Value) -> Reply {
    Reply::tool("ask_question", json!({"questions": questions}))
}

#[test]
fn a_person_picks_one_or_several_types_another_or_skips() {
    let world = world();
    let questions = ["One?", "Many?", "Other?", "Skip?"].map(|text| question(text, text == "Many?"));
    world.server.script([ask(json!(questions)), Reply::text("Thanks.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("One?").expect("warm").enter("1 2").expect("choose one").enter("2");
    terminal.expect("Many?").enter("1, 2").expect("Other?").enter("Green, I think").expect("Skip?").enter("");
    terminal.wait().ok();
    let result = world.server.last_request().results().remove(0);
    for told in [
        "One?\nThe user answered: Blue\n",
        "answered: Red; Blue\n",
        "answered: Green, I think",
        "Skip?\nThe user skipped",
    ] {
        assert!(result.contains(told), "{result}");
    }
}

#[test]
fn it_is_offered_only_when_a_person_is_there_and_never_answered_by_invention() {
    let world = world();
    world.play([Reply::text("OK")], &[]).ok();
    assert!(!world.server.last_request().tool_names().contains(&"ask_question"));

    let flags = ["--tools", "ask_user", "--session-id", "asked"];
    world.play([ask(json!([question("Colour?", false)]))], &flags).exits(3).stderr_has("Colour? (Red / Blue)");
    world.play([Reply::text("OK")], &flags).ok();
    assert!(!world.server.last_request().results()[0].contains("answered"));
}

#[test]
fn a_resume_reopens_the_question_after_a_kill_or_a_hang_up() {
    for signal in [Signal::KILL, Signal::HUP] {
        let world = world();
        world.server.script([ask(json!([question("Colour?", false)])), Reply::text("Red it is.")]);
        let terminal = world.terminal(&["qed", "ask", "go"]);
        terminal.expect("Enter alone skips").process.signal(signal);
        terminal.wait();

        let terminal = world.terminal(&["qed", "-c"]);
        terminal.expect("Enter choose").enter("").expect("Red it is.").enter("/quit");
        terminal.wait().ok();
        assert_eq!(world.server.last_request().results(), ["Colour?\nThe user answered: Red"]);
    }
}

#[test]
fn more_than_four_questions_are_sent_back() {
    let world = world();
    world
        .play([ask(json!(vec![question("Colour?", false); 5])), Reply::text("OK")], &["--tools", "+ask_question"])
        .ok();
    assert!(world.server.last_request().results()[0].contains("1 to 4 questions"));
}
