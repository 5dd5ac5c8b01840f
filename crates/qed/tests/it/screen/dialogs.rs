//! Questions, pickers and settings.

use qed_testkit::{Gate, Reply, Terminal, Value, Wire, World, json};

use super::*;

const SETTINGS: &str = "~/.pi/agent/settings.json";
const KEPT: &str = "~/notes/keep.txt";
const PAGE_DOWN: &str = "\x1b[6~";
/// As kitty's protocol sends it, so that a burst of keys around it is not taken for a paste.
const LONE_ENTER: &str = "\x1b[13u";
const ALT_UP: &str = "\x1b[1;3A";
/// The hint that comes once an approval takes keys.
const READY: &str = "n select";

fn risky() -> (World, Gate) {
    let (world, gate) = (world(), Gate::new());
    world.write(KEPT, "mine");
    let call = Reply::deltas(["Tidying", " up."]).call("bash", json!({"command": "rm ~/notes/keep.txt"}));
    world.server.script([call.hold_after(1, &gate), Reply::text("Done.")]);
    (world, gate)
}

fn approving() -> (World, Terminal) {
    let (world, gate) = risky();
    let terminal = open(&world, &["tidy"]);
    gate.open();
    shows(&terminal, READY);
    (world, terminal)
}

/// With `other/deep`, which thinks, and `other/quick` beside `test/m`.
fn three_models() -> World {
    let world = world();
    let cost = json!({"input": 1.25, "output": 10, "cacheRead": 0, "cacheWrite": 0});
    let deep =
        json!({"id": "deep", "reasoning": true, "input": ["text", "image"], "contextWindow": 1_000_000, "cost": cost});
    world.provider("other", Wire::Chat, json!([deep, {"id": "quick", "contextWindow": 64_000}]));
    world.server.script_with(|request| Reply::text(format!("I am {}.", request.model())));
    world
}

fn saved(world: &World, key: &str, value: Value) {
    qed_testkit::eventually(key, || world.read_json(SETTINGS)[key] == value);
}

#[test]
fn an_approval_takes_a_letter_and_enter() {
    let (world, terminal) = approving();
    shows(terminal.type_keys(ENTER).type_keys("a"), "Enter confirm");
    assert!(world.exists(KEPT));
    shows(terminal.type_keys(ENTER), "Done.");
    assert!(!world.exists(KEPT));
    world.run(&["/approvals"]).ok().stdout_has("rm ~/notes/keep.txt");
}

#[test]
fn a_no_carries_its_reason() {
    let world = world();
    world.server.script([Reply::bash("git push origin main"), Reply::text("Done.")]);
    let terminal = open(&world, &[]);
    shows(terminal.enter("ship it"), READY).type_keys("n").type_keys(&pasted("not on main"));
    snapshot(&world, &terminal, "approval");
    shows(terminal.type_keys(ENTER), "Done.");
    assert!(world.server.last_request().results()[0].contains("not on main"));
}

#[test]
fn escape_answers_nothing_and_ends_the_run() {
    let (world, terminal) = approving();
    shows(lacks(terminal.type_keys(ESCAPE), "Approve?"), "test/");
    assert!(world.exists(KEPT) && world.server.requests().len() == 1);
}

#[test]
fn typing_and_pastes_go_on_into_the_draft_and_answer_nothing() {
    let (world, gate) = risky();
    let terminal = open(&world, &["tidy"]);
    shows(&terminal, "Tidying");
    shows(terminal.type_keys("draft:"), "draft:");
    gate.open();
    // Each stray key restarts the pause, so this holds however late the keys come.
    shows(&terminal, "Approve?").type_keys(&[" okay", "y", "a", ""].join(LONE_ENTER));
    lacks(&terminal, READY);
    shows(&terminal, READY).type_keys(&(pasted("y") + LONE_ENTER + ESCAPE));
    shows(&terminal, "draft: okayyay");
    assert!(world.exists(KEPT) && world.server.requests().len() == 1);
}

#[test]
fn a_long_diff_says_what_is_out_of_sight_and_scrolls_to_its_end() {
    let world = world();
    let content: String = (1..=500).map(|number| format!("line {number}\n")).collect();
    world.server.script([Reply::tool("write", json!({"path": "long.txt", "content": content}))]);
    let terminal = open(&world, &["--command-safety", "all"]);
    shows(terminal.enter("write"), READY);
    snapshot(&world, &terminal, "approval-diff");
    shows(shows(terminal.type_keys(&PAGE_DOWN.repeat(30)), "line 500"), "↑");
    for (rows, columns) in [(1, 1), (3, 5), (ROWS, 80)] {
        terminal.resize(rows, columns);
    }
    shows(&terminal, READY);
    assert!(!world.exists("long.txt"));
}

#[test]
fn a_question_goes_when_its_run_ends() {
    let world = world();
    world.server.script([Reply::bash("git push origin main")]);
    let terminal = open(&world, &["--run-timeout", "2"]);
    terminal.enter("ship it").process.wait_for_stdout("Approve?");
    lacks(shows(&terminal, "time limit"), "Approve?");
}

#[test]
fn questions_are_answered_on_tabs_and_looked_over_before_they_are_sent() {
    let world = world();
    let options = json!([{"label": "Red", "description": "Warm, and easy to see from afar"}, "Blue"]);
    let question = |header: &str| json!({"header": header, "question": format!("Which for the {header}?"), "options": options, "multiSelect": header == "Walls"});
    let questions = ["Door", "Walls", "Roof", "Shed"].map(question);
    world.server.script([Reply::tool("ask_question", json!({"questions": questions})), Reply::text("Thanks.")]);
    let terminal = open(&world, &[]);
    shows(terminal.enter("paint"), "Enter choose").type_keys("2").type_keys(" 2");
    snapshot(&world, &terminal, "questions");
    terminal.type_keys(ENTER).type_keys("Green").type_keys(&ctrl('j')).type_keys(&pasted("or\ngrey")).type_keys("\t");
    shows(terminal.type_keys(UP).type_keys(ENTER), "Enter send");
    snapshot(&world, &terminal, "questions-review");
    shows(terminal.type_keys(ENTER), "Thanks.");
    let result = world.server.last_request().results().remove(0);
    for told in ["answered: Blue\n", "answered: Red; Blue\n", "Green\nor\ngrey", "Shed?\nThe user skipped"] {
        assert!(result.contains(told), "{result}");
    }
}

#[test]
fn the_first_run_leads_to_a_model_that_is_in_use_at_once() {
    let world = world();
    world.sh("rm ~/.pi/agent/models.json ~/.pi/agent/settings.json");
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"groq": {"baseUrl": world.server.url()}}}));
    world.server.lenient().script([Reply::text("Hello there.")]);
    let terminal = world.qed(&[]).terminal(ROWS, 80);
    shows(shows(&terminal, "Which provider?").type_keys("zzz\r"), "Nothing matches");
    terminal.type_keys(&ctrl('u')).enter("groq");
    shows(shows(&terminal, "Secret").type_keys(&pasted("the-key\n")), "•••••••");
    snapshot(&world, &terminal, "secret");
    shows(terminal.type_keys(ENTER), "Which model?").enter("openai/gpt-oss-20b");
    shows(shows(&terminal, "groq/openai/gpt-oss-20b").enter("hi"), "Hello there.");
    let request = world.server.last_request();
    assert_eq!((request.model(), request.key()), ("openai/gpt-oss-20b", Some("the-key")));
    assert!(!terminal.transcript().contains("the-key"));
}

#[test]
fn trust_is_a_closed_list_that_keeps_what_is_typed_ahead() {
    let world = world();
    world.write(".pi/prompts/review.md", "Review\n");
    let terminal = world.qed(&[]).terminal(ROWS, 80);
    lacks(shows(&terminal, "Do not trust"), "Other");
    // Even after the pause, text is the start of a prompt, and its Enter answers nothing.
    lacks(shows(&terminal, "Enter choose").type_keys("typed ahead").type_keys(LONE_ENTER), "Enter choose");
    shows(shows(&terminal, "Enter choose").type_keys(DOWN).type_keys(ENTER), "test/");
    shows(&terminal, " › typed ahead\n");
    world.run(&["/help"]).ok().stdout_has("/review");
}

#[test]
fn a_picked_model_outlives_new_and_reload_and_a_session_brings_back_its_own() {
    let world = three_models();
    let terminal = open(&world, &["who"]);
    shows(&terminal, "I am m.");
    let first = world.entries()[0]["id"].as_str().unwrap().to_owned();
    lacks(terminal.enter("/new"), "I am m.");
    lacks(shows(terminal.type_keys(&ctrl('l')), "other/quick"), "refreshing");
    snapshot(&world, &terminal, "models");
    shows(terminal.enter("qck"), "Using other/quick");
    shows(terminal.enter("/reload"), "Reloaded");
    lacks(terminal.enter("/new"), "Reloaded");
    shows(terminal.enter("who"), "I am quick.");
    shows(shows(terminal.enter(&format!("/sessions {first}")), "I am m."), "test/m");
    assert_eq!(world.read_json(SETTINGS)["defaultModel"], "m");

    shows(terminal.type_keys(&ctrl('l')), "other/deep").type_keys("deep").type_keys(&ctrl('s'));
    saved(&world, "defaultModel", json!("deep"));
}

#[test]
fn the_model_and_the_level_complete_after_their_commands() {
    let world = three_models();
    let terminal = open(&world, &[]);
    shows(terminal.type_keys("/model "), "other/quick").type_keys("dp\t");
    shows(shows(&terminal, " › /model other/deep\n").type_keys(ENTER), "Using other/deep");
    shows(terminal.type_keys("/thinking "), "minimal").enter("high");
    shows(&terminal, "other/deep · high").type_keys("/model ");
    shows(shows(&terminal, "other/quick").enter("quick"), "Using other/quick");
}

#[test]
fn a_question_that_is_left_open_is_told_once() {
    let world = world();
    world.server.script([Reply::tool("ask_question", json!({"questions": [{"question": "Which port?"}]}))]);
    let terminal = open(&world, &[]);
    lacks(shows(terminal.enter("serve"), "Waiting for you"), "Esc cancels").type_keys(ESCAPE);
    assert_eq!(visible(shows(&terminal, "Stopped with no answer")).matches("Which port?").count(), 1);
}

#[test]
fn a_switch_during_a_run_holds_from_the_next_request() {
    let (world, gate) = (three_models(), Gate::new());
    let slow = Reply::deltas(["Looking", " around."]).call("bash", json!({"command": "true"})).hold_after(1, &gate);
    let mut replies = vec![Reply::text("Done."), slow];
    world.server.script_with(move |_| replies.pop().unwrap());
    let terminal = open(&world, &["go"]);
    shows(shows(&terminal, "Looking").enter("/model deep:low"), "thinking low");
    shows(terminal.enter("/thinking"), "For hard problems");
    shows(terminal.type_keys(DOWN).type_keys(DOWN).type_keys(ENTER), "Thinking is high");
    gate.open();
    shows(&terminal, "Done.");
    let request = world.server.last_request();
    assert_eq!((request.model(), &request.body["reasoning_effort"]), ("deep", &json!("high")));
    assert!(world.entries().iter().any(|entry| entry["thinkingLevel"] == "high"));
}

#[test]
fn the_thinking_picker_has_the_models_own_levels() {
    let world = three_models();
    world.settings(json!({"enabledModels": ["test/m", "other/deep"]}));
    let terminal = open(&world, &[]);
    shows(terminal.type_keys(&ctrl('p')), "Using other/deep, thinking medium");
    lacks(shows(terminal.enter("/thinking"), "For hard problems"), "Using");
    snapshot(&world, &terminal, "thinking");
    terminal.type_keys(UP).type_keys(&ctrl('s'));
    saved(&world, "defaultThinkingLevel", json!("low"));
}

#[test]
fn scoped_models_are_ticked_ordered_and_cycled_through() {
    let world = three_models();
    world.settings(json!({"enabledModels": ["test/*", "absent/model"]}));
    let terminal = open(&world, &[]);
    lacks(shows(terminal.enter("/scoped-models"), "other/quick"), "refreshing");
    terminal.type_keys(UP).type_keys(ENTER).type_keys(&ALT_UP.repeat(3));
    snapshot(&world, &terminal, "scoped-models");
    terminal.type_keys(&ctrl('s'));
    saved(&world, "enabledModels", json!(["other/quick", "test/m", "absent/model"]));
    shows(terminal.type_keys(&ctrl('p')), "Using other/quick");
    shows(terminal.type_keys(&ctrl('p')), "Using test/m");
}

#[test]
fn model_and_thinking_work_from_the_shell_and_keep_a_key_from_other_providers() {
    let world = three_models();
    assert_eq!(world.run(&["/model", "--json"]).ok().json()["current"], "test/m");
    world.run(&["/thinking", "high"]).exits(2).stderr_has("it has off");
    world.run(&["/model", "nothing-like-it"]).stderr_has("nothing-like-it");
    assert!(world.session_files().is_empty());
    world.run(&["/model", "deep"]).ok();
    assert_eq!(world.run(&["-c", "/thinking", "--next", "--json"]).ok().json()["thinking"], "high");
    world.run(&["-c", "-p", "who"]).ok().stdout_has("I am deep.");

    let terminal = open(&world, &["--model", "test/m", "--api-key", "only-for-test"]);
    for (model, has_key) in [("quick", false), ("m", true)] {
        shows(terminal.enter(if has_key { "/model test/m" } else { "/model quick" }), &format!("/{model}\n"));
        shows(terminal.enter("who"), &format!("I am {model}."));
        assert_eq!(world.server.last_request().key() == Some("only-for-test"), has_key);
    }
}

#[test]
fn settings_are_saved_at_once_and_show_what_overrides_them() {
    let world = world();
    let terminal = open(&world, &["--set", "toolCallDisplay=print"]);
    shows(terminal.enter("/settings"), "set by a flag");
    snapshot(&world, &terminal, "settings");
    lacks(terminal.enter("borders"), "╭");
    saved(&world, "borders", json!(false));
    shows(terminal.type_keys(&ctrl('u')).enter("maxRetries"), "Leave it empty");
    shows(terminal.type_keys(&ctrl('u')).enter("7"), "Saved retry.maxRetries = 7");
}

#[test]
fn a_theme_shows_while_it_is_selected_and_is_saved_only_when_chosen() {
    let world = world();
    world.settings(json!({"theme": "dark"}));
    let terminal = open(&world, &[]);
    let corner = || terminal.emulated().cell(ROWS - 2, 0).unwrap().fgcolor();
    shows(shows(terminal.enter("/settings"), "Theme").type_keys(ENTER), "› dark");
    let dark = corner();
    terminal.type_keys(DOWN);
    wait(&terminal, "previews", |screen| screen.contains("› light") && corner() != dark);
    terminal.type_keys(ESCAPE);
    wait(&terminal, "goes back", |screen| screen.contains("Settings") && corner() == dark);
    assert_eq!(world.read_json(SETTINGS)["theme"], "dark");
    terminal.type_keys(ENTER).type_keys(DOWN).type_keys(ENTER);
    saved(&world, "theme", json!("light"));
}

#[test]
fn a_server_given_by_its_address_can_be_left_and_come_back_to() {
    let world = three_models();
    world.server.lenient().keyless();
    let terminal = world.qed(&["--base-url", &world.server.url(), "--model", "mine"]).terminal(ROWS, 80);
    shows(shows(&terminal, "/mine\n").enter("/model other/quick"), "Using other/quick");
    lacks(shows(terminal.enter("/model mine"), "Using base-url/mine").enter("/new"), "Using");
    shows(terminal.enter("who"), "I am mine.");
    shows(terminal.enter("/model --save"), "cannot be the default");
}

#[test]
fn a_goal_does_not_bring_back_a_tool_that_is_off() {
    let world = world();
    world.settings(json!({"disabledTools": ["get_goal"]}));
    world.server.script_with(|_| Reply::text("Hm."));
    world.run(&["--max-turns", "1", "/goal", "tidy", "up"]);
    let request = &world.server.requests()[0];
    assert!(request.tool_names().contains(&"update_goal") && !request.tool_names().contains(&"get_goal"));
}

#[test]
fn loosening_safety_takes_a_confirmation_and_tightening_none() {
    let world = world();
    let terminal = open(&world, &[]);
    shows(terminal.enter("/settings"), "Theme").enter("commandSafety");
    shows(terminal.type_keys(DOWN).type_keys(ENTER), "Loosen it");
    snapshot(&world, &terminal, "loosening");
    terminal.type_keys(ENTER).type_keys(ENTER).type_keys(UP).type_keys(ENTER);
    saved(&world, "commandSafety", json!("all"));
    wait(&terminal, "shows the new level", |screen| screen.contains("Command safety       all"));
    terminal.type_keys(ENTER).type_keys(UP).type_keys(ENTER).type_keys(DOWN).type_keys(ENTER);
    saved(&world, "commandSafety", json!("none"));
}

#[test]
fn a_tool_that_is_switched_off_stays_off_unless_the_flag_names_it() {
    let world = three_models();
    let terminal = open(&world, &[]);
    shows(terminal.enter("/settings"), "Theme").enter("write Tools");
    saved(&world, "disabledTools", json!(["write"]));
    terminal.type_keys(&ctrl('u')).enter("grep Tools");
    saved(&world, "defaultTools", json!(["+grep"]));
    shows(shows(terminal.type_keys(ESCAPE), "test/").enter("who"), "I am m.");
    let has = |tool| world.server.last_request().tool_names().contains(&tool);
    assert!(has("grep") && has("read") && !has("write"));
    world.run(&["-p", "--tools", "+write", "who"]).ok();
    assert!(has("write"));
}

#[test]
fn usage_has_a_tab_for_each_period() {
    let world = world();
    world.server.script([Reply::text("Old.").usage(90_000, 2000), Reply::text("New.").usage(10_000, 1000)]);
    world.run(&["-p", "earlier"]).ok();
    let terminal = open(&world, &["now"]);
    shows(shows(&terminal, "New.").enter("/usage"), "10.0k in");
    snapshot(&world, &terminal, "usage");
    shows(terminal.type_keys("\t"), "100k in");
}

#[test]
fn hotkeys_lists_the_keys_in_force_and_a_tall_report_is_paged() {
    let world = world();
    world.merge_json("~/.pi/agent/keybindings.json", json!({"app.suspend": "f9"}));
    let terminal = open(&world, &[]);
    shows(terminal.enter("/hotkeys"), "F9");
    snapshot(&world, &terminal, "hotkeys");
    shows(terminal.type_keys("q").enter("/config retry"), "retry.maxRetries");
    shows(terminal.enter("/config"), "Esc close");
    shows(terminal.type_keys(&PAGE_DOWN.repeat(20)), "notify.after");
    shows(lacks(terminal.type_keys(ESCAPE), "notify.after"), "retry.maxRetries");
}
