//! The session picker, the tree, forks and the history.

use std::fs::File;
use std::time::SystemTime;

use qed_testkit::Reply;

use super::*;

const RIGHT: &str = "\x1b[C";
const LEFT: &str = "\x1b[D";
const SHIFT_TAB: &str = "\x1b[Z";
const SHIFT_DOWN: &str = "\x1b[1;2B";
const CTRL_LEFT: &str = "\x1b[1;5D";
const UNDO: &str = "\x1f";

/// Three sessions of this directory, of different ages, and one of another.
fn with_sessions() -> World {
    let world = world();
    world.write("../other/file", "");
    let sessions = [
        ("../other", "Tune the database", "Added an index.", 3),
        (".", "Write the manual", "It mentions quinces.", 400),
        (".", "Speed up the lexer", "It is twice as fast.", 10),
        (".", "Fix the parser", "Fixed **two** bugs:\n\n- commas\n- quotes", 0),
    ];
    for (directory, prompt, answer, days) in sessions {
        world.server.script([Reply::text(answer)]);
        world.run(&["--cwd", directory, "--system-prompt", "Help.", "--no-tools", "-p", prompt]).ok();
        let file = world.session_files().into_iter().find(|file| world.read(file).contains(prompt)).unwrap();
        // To a round size, whatever the length of the paths in it.
        world.write(&file, world.read(&file) + &"\n".repeat(5000 - world.read(&file).len()));
        File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
    }
    world
}

fn picker(world: &World, args: &[&str]) -> Terminal {
    let terminal = open(world, args);
    shows(terminal.enter("/resume"), "3 sessions");
    terminal
}

/// Its second prompt was undone, and another sent in its place.
fn branched() -> World {
    let world = world();
    let texts = ["It prints hi.", "Rewritten in Go.", "Rewritten in Rust."];
    world.server.script([Reply::bash("echo hi")].into_iter().chain(texts.map(Reply::text)));
    world.run(&["-p", "What does it print?", "Rewrite it in Go"]).ok();
    world.run(&["-c", "/undo"]).ok();
    world.run(&["-c", "-p", "Rewrite it in Rust"]).ok();
    world
}

#[test]
fn the_picker_groups_by_date_filters_and_resumes_in_the_sessions_directory() {
    let world = with_sessions();
    let terminal = picker(&world, &[]);
    terminal.resize(ROWS, 120);
    shows(&terminal, "commas");
    snapshot(&world, &terminal, "sessions");

    lacks(terminal.type_keys("lxr"), "Fix the parser");
    shows(terminal.type_keys(ESCAPE).type_keys(DOWN).type_keys(RIGHT), "twice as fast");
    shows(terminal.type_keys(ESCAPE).type_keys("\t"), "4 sessions");
    shows(terminal.type_keys("datab").type_keys(ENTER), "Added an index.");
    shows(&terminal, "~/other");
}

#[test]
fn a_search_of_the_text_goes_through_every_batch() {
    let world = with_sessions();
    let file = world.session_files().into_iter().find(|file| world.read(file).contains("lexer")).unwrap();
    (0..100).for_each(|copy| _ = world.write(file.with_file_name(format!("{copy}.jsonl")), world.read(&file)));
    let terminal = world.qed(&["-r"]).terminal(ROWS, 80);
    shows(&terminal, "103 sessions");
    shows(terminal.type_keys("QUINCE"), "No sessions");
    shows(terminal.type_keys(&ctrl('f')), "It mentions quinces.");
    shows(&terminal, "1 session ");
}

#[test]
fn changes_are_undone_in_reverse_and_a_deletion_needs_a_second_press() {
    let world = with_sessions();
    let files = world.session_files();
    let terminal = picker(&world, &[]);
    shows(terminal.type_keys(&ctrl('r')).enter("Commas"), "Renamed 1 session");
    shows(terminal.type_keys(&ctrl('a')), "Archived 1 session");
    shows(terminal.type_keys(SHIFT_TAB), "Commas");
    shows(terminal.type_keys(SHIFT_TAB).type_keys(SHIFT_DOWN).type_keys(&ctrl('d')), "again deletes 2 sessions");
    shows(terminal.type_keys("x"), "2 marked");
    shows(terminal.type_keys(&ctrl('d')).type_keys(&ctrl('d')), "Deleted 2 sessions");
    assert_eq!(files.iter().filter(|file| file.exists()).count(), 2);

    shows(terminal.type_keys(UNDO), "Restored 2 sessions");
    shows(terminal.type_keys(UNDO), "Restored 1 session ");
    shows(terminal.type_keys(UNDO), "Fix the parser");
    assert!(files.iter().all(|file| file.exists()));
    world.run(&["/sessions"]).ok().stdout_lacks("Commas");
}

#[test]
fn the_session_in_use_is_not_deleted() {
    let world = with_sessions();
    let terminal = picker(&world, &["-c"]);
    shows(&terminal, "current");
    shows(terminal.type_keys(&ctrl('d')).type_keys(ENTER), "in use here");
    shows(&terminal, "3 sessions");
}

#[test]
fn the_tree_filters_folds_labels_and_copies() {
    let world = branched();
    let terminal = open(&world, &["-c"]);
    shows(terminal.enter("/tree"), "7 of 7");
    shows(terminal.type_keys(UP).type_keys(UP).type_keys("L").enter("slow"), "[slow]");
    snapshot(&world, &terminal, "tree");
    assert!(world.entries().iter().any(|entry| entry["type"] == "label" && entry["label"] == "slow"));

    shows(terminal.type_keys(&ctrl('x')), "Copied");
    shows(terminal.type_keys(CTRL_LEFT).type_keys(CTRL_LEFT), "+1");
    shows(terminal.type_keys(&ctrl('l')), "labelled · 1 of 1");
    shows(terminal.type_keys(&ctrl('u')), "prompts · 2 of 3");
    shows(terminal.type_keys(&ctrl('a')).type_keys("MODEL test"), "everything · 1 of 1");
}

#[test]
fn the_offer_of_a_summary_can_be_skipped_and_a_bare_quit_leaves() {
    let world = branched();
    let terminal = open(&world, &["-c", "--set", "branchSummary.skipPrompt=true"]);
    shows(terminal.enter("/tree"), "7 of 7");
    lacks(terminal.type_keys("rewrite go").type_keys(ENTER), " of 7");
    shows(&terminal, "Rewrite it in Go");
    world.server.script([Reply::text("Done again.")]);
    shows(terminal.enter(", please"), "Done again.").enter("quit");
    terminal.wait().ok();
    assert!(world.server.last_request().mentions("Rewrite it in Go, please"));
}

#[test]
fn choosing_a_prompt_offers_a_summary_and_returns_it_to_the_editor() {
    let world = branched();
    world.server.script([Reply::text("Rust was tried."), Reply::text("Done again.")]);
    let terminal = open(&world, &["-c"]);
    shows(terminal.enter("/tree"), "7 of 7");
    shows(terminal.type_keys("rewrite go").type_keys(ENTER), "No summary");
    shows(terminal.type_keys(UP).type_keys(ENTER).enter("lifetimes"), "takes the place of");
    assert!(world.server.last_request().mentions("lifetimes"));
    shows(terminal.enter(", please"), "Done again.");
    let request = world.server.last_request();
    assert!(request.mentions("Rewrite it in Go, please") && request.mentions("Rust was tried."));
    assert!(!request.mentions("Rewritten in"));
}

#[test]
fn a_fork_from_the_first_prompt_is_a_fresh_session_that_notes_its_model() {
    let world = branched();
    world.server.script([Reply::text("Forked answer.")]);
    let terminal = open(&world, &["-c"]);
    shows(terminal.enter("/fork"), "3 of 3");
    snapshot(&world, &terminal, "fork");
    shows(terminal.type_keys(DOWN).type_keys(ENTER), "Forked to session");
    shows(terminal.type_keys(ENTER), "Forked answer.");
    let fork = world.session_files().into_iter().find(|file| world.read(file).contains("Forked answer.")).unwrap();
    assert!(world.read(&fork).contains("What does it print?") && !world.read(&fork).contains("It prints hi."));
    assert_eq!(world.entries_of(fork)[1]["type"], "model_change");
}

#[test]
fn the_history_opens_at_its_end_and_jumps_between_prompts() {
    let world = world();
    let long = |word: &str| Reply::text((1..=40).map(|line| format!("- {word} {line}\n")).collect::<String>());
    world.server.script([long("apple"), long("pear")]);
    world.run(&["-p", "List apples", "List pears"]).ok();
    let terminal = open(&world, &["-c"]);
    shows(terminal.enter("/history"), "jump");
    shows(terminal.type_keys(LEFT), "List pears");
    snapshot(&world, &terminal, "history");
    shows(terminal.type_keys(LEFT), "List apples");
}

#[test]
fn share_shows_the_branch_alone_before_it_asks() {
    let world = branched();
    world.fake_program("gh", "[ $1 = auth ] && exit; cp $4 ~/sent; echo https://gist.test/me/abc");
    let terminal = open(&world, &["-c"]);
    shows(shows(terminal.enter("/share"), "2 prompts, 1 tool result"), "select");
    assert!(!world.exists("~/sent"));
    shows(terminal.enter("y"), "https://gist.test/me/abc");
    assert!(world.read("~/sent").contains("Rewritten in Rust.") && !world.read("~/sent").contains("in Go"));
    assert!(!visible(&terminal).contains("viewer"));
}

#[test]
fn each_screen_survives_a_tiny_window_without_borders_or_a_full_screen() {
    let world = branched();
    world.settings(json!({"borders": false, "tuiMode": "regular"}));
    let terminal = open(&world, &["-c"]);
    for (command, sign) in [("/resume", "1 session"), ("/tree", "7 of 7"), ("/fork", "3 of 3"), ("/history", "History")]
    {
        shows(terminal.enter(command), sign);
        for (rows, columns) in [(1, 1), (2, 100), (5, 9), (ROWS, 80)] {
            let drawn = terminal.raw().len();
            terminal.resize(rows, columns);
            wait(&terminal, "was drawn again", |_| terminal.raw().len() > drawn);
        }
        shows(shows(&terminal, sign).type_keys(ESCAPE), "test/");
    }
}
