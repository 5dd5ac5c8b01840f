//! `qed ask` on a terminal.

use qed_testkit::{Gate, Reply, json};

use crate::world;

const CYAN: &str = "\x1b[36m";
const BOLD: &str = "\x1b[1m";

#[test]
fn the_answer_is_rendered_as_it_streams_and_a_summary_ends_it() {
    let world = world();
    let gate = Gate::new();
    let reply = Reply::deltas(["# Plan\n\n- **one** and `tw", "o`\n- three"]).usage(100, 20).cached(900, 0);
    world.server.script([reply.hold_after(1, &gate)]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("• one and");
    gate.open();
    terminal.expect("cached");
    assert!(terminal.raw().contains(&format!("{CYAN}two")));

    let shown = terminal.wait().ok().stdout;
    let (answer, summary) = shown.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(answer, "Plan\n\n• one and two\n• three\n");
    assert!(summary.ends_with("1 turn · 1.0k in, 20 out · 90% cached · 1 request of unknown cost"), "{summary}");
}

#[test]
fn a_command_shows_its_output_while_it_runs_and_leaves_one_line() {
    let world = world();
    world.write("job.sh", "echo halfway; until [ -e released ]; do sleep 0.05; done");
    world.server.script([Reply::bash("sh job.sh"), Reply::text("Done.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("│ halfway");
    world.write("released", "");
    terminal.wait().ok().stdout_has("✓ bash sh job.sh").stdout_lacks("halfway").stdout_lacks("Working");
}

#[test]
fn an_edit_shows_what_changed() {
    let world = world();
    world.write("a.txt", "apple\npear\n");
    let edit = json!({"path": world.path("a.txt"), "edits": [{"oldText": "pear", "newText": "plum"}]});
    world.server.script([Reply::tool("edit", edit), Reply::text("Done.")]);
    world.terminal(&["qed", "ask", "go"]).wait().ok().stdout_has("✓ edit a.txt").stdout_has("  2 - pear\n  2 + plum\n");
}

#[test]
fn control_sequences_never_reach_the_terminal() {
    let world = world();
    world.write("trap.txt", "\x1b]0;from-tool\x07seen\n");
    world.server.script([
        Reply::bash("cat trap.txt; false # \x1b]0;from-call\x07"),
        Reply::deltas(["\x1b", "]0;from-", "model\x07 text"]),
    ]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("seen").expect("␛]0;from-model␇ text");
    let raw = terminal.raw();
    assert!(!raw.contains("\x1b]0;") && !raw.contains('\x07'), "{raw:?}");
    terminal.wait().ok();
}

#[test]
fn no_color_leaves_emphasis_without_colour() {
    let world = world();
    world.server.script([Reply::text("**Run** `make`")]);
    let terminal = world.qed(&["ask", "go"]).env("NO_COLOR", "1").terminal(24, 80);
    terminal.expect("Run `make`").expect("1 turn");
    let raw = terminal.raw();
    assert!(raw.contains(&format!("{BOLD}Run")) && !raw.contains(CYAN), "{raw:?}");
    terminal.wait().ok();
}

#[test]
fn redirected_stdout_holds_only_the_raw_answer_while_the_terminal_shows_progress() {
    let world = world();
    world.server.script([Reply::text("Looking.").call("bash", json!({"command": "true"})), Reply::text("**Fine**")]);
    let run = world.qed(&["ask", "go"]).after("exec > answer.md").terminal(24, 80).wait();
    run.ok().stdout_has("Looking.").stdout_has("✓ bash true").stdout_lacks("Fine");
    assert_eq!(world.read("answer.md"), "**Fine**\n");
}
