//! A conversation on the screen.

use qed_testkit::{Gate, Reply, Role, Terminal, World, json};

use super::*;

const CHECK: &str = "grep -q 'a + b' calc.py";

fn calculator() -> World {
    let world = world();
    world.write("calc.py", "def add(a, b):\n    return a - b\n").write("AGENTS.md", "Be brief.\n");
    world.sh("git add . && git commit -qm calc");
    world
}

fn fix() -> Reply {
    Reply::tool("edit", json!({"path": "calc.py", "edits": [{"oldText": "a - b", "newText": "a + b"}]}))
}

/// With a reply that has begun, and goes on when the gate opens.
fn mid_reply(world: &World, rest: impl IntoIterator<Item = Reply>) -> (Terminal, Gate) {
    let gate = Gate::new();
    world.server.script([Reply::deltas(["Half", " of it."]).hold_after(1, &gate)].into_iter().chain(rest));
    let terminal = open(world, &["explain"]);
    shows(&terminal, "Half");
    (terminal, gate)
}

#[test]
fn the_header_lists_what_was_loaded_and_quitting_leaves_nothing_behind() {
    let world = calculator();
    world.write("~/.pi/agent/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships it\n---\nShip.\n");
    world.write("~/.pi/agent/prompts/review.md", "Review $1\n");
    let terminal = open(&world, &[]);
    snapshot(&world, &terminal, "start");
    terminal.type_keys(&ctrl('d'));
    assert_eq!(terminal.wait().ok().stdout, "");
    assert!(world.session_files().is_empty());
}

#[test]
fn quiet_calls_fold_into_a_row_and_changes_failures_and_the_verdict_stand_out() {
    let world = calculator();
    world.server.script([
        Reply::new()
            .thinking("The sign looks wrong.", "s")
            .call("read", json!({"path": "calc.py"}))
            .call("bash", json!({"command": "ls"})),
        Reply::bash("echo one; echo two"),
        Reply::bash("echo broken; exit 3"),
        fix(),
        Reply::text("Fixed **add**.").usage(1000, 50).cached(9000, 0),
    ]);
    let terminal = open(&world, &["--check", CHECK]);
    terminal.enter("fix add");
    shows(&terminal, "VERIFIED");
    shows(&terminal, "cache 90%");
    snapshot(&world, &terminal, "verified");

    terminal.resize(60, 80).enter("/receipt");
    wait(&terminal, "shows the band again", |screen| screen.matches("∎ VERIFIED").count() == 2);
    terminal.type_keys(&ctrl('o'));
    shows(&terminal, "│ two");
    lacks(&terminal, "Performed");
    terminal.type_keys(&ctrl('d'));
    terminal.wait().ok().stdout_has("Fixed add.").stdout_has("To go on: qed resume ");
}

#[test]
fn a_command_and_a_check_show_while_they_run() {
    let world = calculator();
    let waits = |file| format!("until [ -e $TMPDIR/{file} ]; do sleep 0.02; done");
    world.server.script([Reply::bash(&format!("echo compiling; {}", waits("built"))), Reply::text("Built.")]);
    let terminal = open(&world, &["--check", &waits("checked"), "build"]);
    shows(&terminal, "→ check until");
    fs::write(world.tmp.join("checked"), "").unwrap();
    shows(&terminal, "│ compiling");
    terminal.type_keys("and lint").type_keys(ALT_ENTER);
    shows(&terminal, "follows: and lint");
    snapshot(&world, &terminal, "running");
}

#[test]
fn enter_steers_and_alt_enter_follows_up() {
    let world = world();
    let (terminal, _gate) = mid_reply(&world, [Reply::text("Steered."), Reply::text("Followed.")]);
    terminal.type_keys("later").type_keys(ALT_ENTER);
    shows(&terminal, "follows: later");
    terminal.enter("now");
    shows(&terminal, "Followed.");
    let requests = world.server.requests();
    assert!(requests[1].mentions("now") && !requests[1].mentions("later"));
    assert_eq!(requests[2].texts(Role::User).concat().matches("later").count(), 1);
    wait(&terminal, "shows each once", |screen| {
        ["› now", "› later"].iter().all(|said| screen.matches(said).count() == 1)
    });
}

#[test]
fn what_is_queued_comes_back_to_the_editor_on_alt_up_or_escape() {
    for key in ["\x1b[1;3A", ESCAPE] {
        let world = world();
        let (terminal, gate) = mid_reply(&world, []);
        terminal.type_keys("not yet").type_keys(ALT_ENTER);
        shows(&terminal, "follows: not yet").type_keys(key);
        lacks(&terminal, "follows:");
        shows(&terminal, "not yet");
        gate.open();
        shows(&terminal, if key == ESCAPE { "Cancelled" } else { "Half of it." });
        lacks(&terminal, "Esc cancels");
        assert_eq!(world.server.requests().len(), 1);
    }
}

#[test]
fn a_prompt_that_is_cancelled_before_any_answer_comes_back() {
    let world = world();
    world.server.script([Reply::text("Never.").stall_after(0)]);
    let terminal = open(&world, &[]);
    terminal.enter("a slip");
    world.server.wait_for_requests(1);
    terminal.type_keys(ESCAPE);
    wait(&terminal, "shows the prompt in the editor too", |screen| screen.matches("a slip").count() == 2);
}

#[test]
fn a_command_that_writes_waits_for_the_run_and_one_that_reads_does_not() {
    let world = world();
    let (terminal, gate) = mid_reply(&world, []);
    terminal.enter("/name parser");
    shows(&terminal, "waits: /name parser").enter("/about");
    shows(&terminal, "nothing to trust").enter("/new");
    shows(&terminal, "a prompt is at work");
    gate.open();
    shows(&terminal, "(main) · parser");
}

#[test]
fn the_users_own_command_runs_outside_the_sandbox_and_reaches_the_model_unless_doubled() {
    let world = world();
    world.server.script([Reply::text("Seen.")]);
    let terminal = open(&world, &[]);
    terminal.enter("!echo mine >~/note; echo $((6 * 7)); exit 2");
    shows(&terminal, "│ 42").enter("!!echo private$((1 + 1))");
    shows(&terminal, "│ private2").enter("go");
    shows(&terminal, "Seen.");
    let request = world.server.last_request();
    assert!(request.mentions("42") && request.mentions("status 2") && !request.mentions("private"));
    assert_eq!(world.read("~/note"), "mine\n");
}

#[test]
fn regular_mode_prints_each_line_once_into_the_scrollback() {
    let world = calculator();
    let lines: Vec<_> = (0..90).map(|number| format!("- item {number}.\n")).collect();
    world.server.script([Reply::bash("ls"), Reply::bash("pwd"), fix(), Reply::deltas(lines.clone())]);
    let terminal = open(&world, &["--tui-mode", "regular", "count"]);
    shows(&terminal, "item 89.");
    lacks(&terminal, "Esc cancels");
    assert!(!terminal.emulated().alternate_screen());
    terminal.type_keys(&ctrl('d'));
    let printed = terminal.wait().ok().stdout.clone();
    for once in lines.iter().map(|line| &line[2..]).chain(["Performed 2 actions", "return a + b", "› count"]) {
        assert_eq!(printed.matches(once).count(), 1, "{once:?} in {printed}");
    }
    assert!(!printed.contains("CURRENT"), "{printed}");
}

#[test]
fn a_resumed_session_looks_as_it_did() {
    let world = calculator();
    let replies = [Reply::bash("ls"), Reply::bash("pwd"), fix(), Reply::text("Fixed:\n\n| a | b |\n|-|-|\n| 1 | 2 |")];
    world.server.script(replies);
    world.run(&["-p", "fix add"]).ok();
    let terminal = open(&world, &["-c"]);
    snapshot(&world, &terminal, "resumed");
    terminal.enter("/undo");
    lacks(&terminal, "Performed");
}

#[test]
fn ask_with_no_words_opens_this_terminals_session() {
    let world = world();
    world.server.script([Reply::text("First answer.")]);
    let terminal = world.terminal(&["sh", "-c", "qed ask hello >/dev/null 2>&1 && qed ask"]);
    shows(&terminal, "First answer.");
    assert!(terminal.emulated().alternate_screen());
}

#[test]
fn reload_takes_in_changed_files_and_keeps_the_session_and_its_limit_on_cost() {
    let world = world();
    world.server.script([Reply::text("One.").usage(10, 10), Reply::text("Two.").usage(300_000, 10)]);
    let terminal = open(&world, &["--max-cost", "0.5", "first"]);
    shows(&terminal, "One.");
    world.write("AGENTS.md", "Answer in French.\n");
    terminal.enter("/reload");
    shows(&terminal, "context  AGENTS.md").enter("second");
    shows(&terminal, "Two.");
    assert!(["first", "Answer in French."].iter().all(|text| world.server.last_request().mentions(text)));

    terminal.enter("/new");
    lacks(&terminal, "Two.").enter("/reload");
    shows(&terminal, "Reloaded").enter("third");
    shows(&terminal, "--max-cost");
}

#[test]
fn a_long_run_or_a_question_notifies_unless_the_terminal_has_the_focus() {
    let world = world();
    world.settings(json!({"notify": {"after": 0.001}}));
    world.server.script([Reply::bash("sleep 0.01"), Reply::text("One."), Reply::bash("sudo true")]);
    let terminal = open(&world, &[]);
    terminal.type_keys("\x1b[I").enter("first");
    lacks(shows(&terminal, "One."), "Esc cancels");
    assert!(!terminal.raw().contains("\x1b]9;"));
    terminal.type_keys("\x1b[O").enter("!sleep 0.01").process.wait_for_stdout("\x1b]9;qed: done");
    terminal.enter("second").process.wait_for_stdout("\x1b]9;qed: needs your approval");
}

#[test]
fn a_wrong_flag_is_told_on_the_plain_terminal() {
    let run = world().terminal(&["qed", "--model", "no-such-model"]).wait();
    run.exits(2).stdout_has("no-such-model");
}

#[test]
fn a_dumb_terminal_gets_a_conversation_line_by_line() {
    let world = world();
    world.server.script([Reply::text("Plain.")]);
    let terminal = world.qed(&[]).env("TERM", "dumb").terminal(24, 80);
    terminal.expect("›").enter("hello").expect("Plain.");
    assert!(!terminal.raw().contains('\x1b'));
}
