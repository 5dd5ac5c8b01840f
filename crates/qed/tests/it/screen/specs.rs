use qed_testkit::{Gate, Reply};

use super::*;
use crate::specs::{STAGED, company, drafters, state, writes};

const PAGE_DOWN: &str = "\x1b[6~";

/// Waits until the dialog takes keys.
#[track_caller]
fn pick<'a>(terminal: &'a Terminal, keys: &str, key: &str) -> &'a Terminal {
    shows(shows(terminal, &format!("{keys} select")).type_keys(key), "Enter confirm").type_keys(ENTER)
}

#[test]
fn a_spec_is_read_edited_signed_watched_and_accepted() {
    let (mut world, gate, mut company) = (world(), Gate::new(), company([]));
    let held = gate.clone();
    world.server.script_with(move |request| match request.results().is_empty() {
        true => company(request),
        false => company(request).hold_after(0, &held),
    });
    world.fake_program("edit", r#"sed -i 's/Write the file/Write it by hand/' "$1""#);
    world.set_env("EDITOR", "edit");
    let terminal = open(&world, &[]);
    shows(terminal.enter("/zense Greet people, don't --shout"), "s/e/b/l select");
    shows(shows(&terminal, "red today: 1 of 2"), "more lines").type_keys(ENTER).type_keys(&PAGE_DOWN.repeat(2));
    shows(&terminal, "The checks today");
    assert!(state(&world) == "draft" && drafters(&world)[0].mentions("Greet people, don't --shout"));
    shows(pick(&terminal, "s/e/b/l", "e"), "Write it by hand.");
    shows(shows(pick(&terminal, "s/e/b/l", "s"), "Working · 1 turn · "), "Ctrl+_ agents");

    shows(shows(terminal.type_keys("\x1f"), "Agents"), "main  → ");
    lacks(terminal.type_keys("\x1f"), "Agents");
    shows(terminal.type_keys(ESCAPE), "goes on in the background");
    shows(terminal.enter("/spec agents "), "Agents");
    gate.open();
    lacks(shows(&terminal, "staged").type_keys(ESCAPE), "Agents");

    shows(shows(terminal.enter("/spec review"), "a/d/l select"), "It adds a greeting.");
    shows(terminal.type_keys("\t"), "+ hello");
    shows(pick(&terminal, "a/d/l", "a"), "accepted, verified");
    assert_eq!(world.sh(STAGED), "greeting.txt\n");
}

#[test]
fn a_prompt_that_would_write_leads_to_a_spec_whose_work_can_be_discarded() {
    let world = world();
    world.settings(json!({"spec": {"required": true}, "theme": "zense"}));
    world.server.script_with(company([Reply::text("A file would do."), writes("greeting.txt")]));
    let terminal = open(&world, &[]);
    shows(terminal.enter("How do we greet?"), "A file would do.");
    shows(terminal.enter("Do that"), "No spec is signed for: write greeting.txt");
    pick(&terminal, "s/o/b", "s");
    shows(pick(&terminal, "s/e/b/l", "b"), "What should be different?").enter("Shorter");
    qed_testkit::eventually("a second draft", || drafters(&world).len() == 2);
    assert!(drafters(&world)[0].mentions("A file would do.") && !world.exists("greeting.txt"));
    pick(&terminal, "s/e/b/l", "s");
    shows(&terminal, "a/d/l select");
    assert_eq!(world.read("greeting.txt"), "hello\n");
    shows(pick(&terminal, "a/d/l", "d"), "discarded");
    assert!(!world.exists("greeting.txt") && !terminal.transcript().contains("no theme"));
}
