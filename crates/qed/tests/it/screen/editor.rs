//! Typing.

use std::os::unix::fs::PermissionsExt;

use qed_testkit::{Gate, PNG, Reply, Role};

use super::*;

const HISTORY: &str = "~/.qed/history.jsonl";
const BACKSPACE: &str = "\x7f";
const UNDO: &str = "\x1f";

/// Its model numbers its answers.
fn answering() -> World {
    let (world, mut count) = (world(), 0);
    world.server.script_with(move |_| {
        count += 1;
        Reply::text(format!("Answer {count}."))
    });
    world
}

fn seeing() -> World {
    let world = answering();
    world.model(json!({"input": ["text", "image"]})).write_image("~/my shot.png");
    world
}

fn shot(world: &World) -> String {
    pasted(&format!("'{}'", world.path("~/my shot.png").display()))
}

/// Types the keys and Enter, and returns the prompt that the model gets.
#[track_caller]
fn send(world: &World, terminal: &Terminal, keys: &str) -> String {
    let count = world.server.requests().len() + 1;
    terminal.enter(keys);
    shows(terminal, &format!("Answer {count}."));
    lacks(terminal, "Esc");
    let message = world.server.last_request().texts(Role::User).pop().unwrap();
    // Facts in tags come before it.
    message.rsplit(">\n").next().unwrap().trim_start_matches('\n').to_owned()
}

fn images_sent(world: &World) -> usize {
    world.server.last_request().body.to_string().matches(PNG).count()
}

fn quit(terminal: Terminal) {
    terminal.enter("/quit");
    terminal.wait().ok();
}

#[test]
fn a_paste_never_sends_itself_and_a_chip_is_sent_in_full_after_undo_recall_and_the_editor() {
    let mut world = answering();
    world.set_env("EDITOR", "sh -c 'printf \" edited\" >> \"$0\"'");
    let (terminal, log) =
        (open(&world, &[]), (1..=500).map(|line| format!("line\t{line}")).collect::<Vec<_>>().join("\n"));
    terminal.type_keys(&pasted("one\r\ntwo\r")).type_keys(&pasted(&log));
    shows(&terminal, " › one\n   two\n   [500 lines]\n").type_keys(BACKSPACE);
    lacks(&terminal, "[500 lines]");
    assert!(world.server.requests().is_empty());

    let whole = format!("one\ntwo\n{log}");
    assert_eq!(send(&world, &terminal, UNDO), whole);
    assert_eq!(send(&world, &terminal, UP), whole);
    terminal.type_keys(&pasted(&log)).type_keys(&ctrl('g'));
    wait(&terminal, "is back from the editor", |screen| {
        terminal.raw().matches("\x1b[?1049h").count() == 2 && screen.contains("[500")
    });
    assert_eq!(send(&world, &terminal, ""), log + " edited");
}

#[test]
fn a_paste_of_ten_megabytes_is_one_chip_and_is_sent_whole() {
    let (world, paste) = (answering(), "012345678\n".repeat(1_000_000));
    world.model(json!({"contextWindow": 100_000_000}));
    let terminal = open(&world, &[]);
    terminal.type_keys(&pasted(&paste)).type_keys("end").type_keys(&ctrl('a')).type_keys("start ");
    shows(&terminal, " › start [1000000 lines]end\n");
    assert!(send(&world, &terminal, "") == format!("start {paste}end"));
    assert!(!world.exists(HISTORY));
}

#[test]
fn every_terminal_has_a_key_for_a_new_line() {
    let world = answering();
    let terminal = open(&world, &[]);
    assert_eq!(send(&world, &terminal, "a\\\rb\nc\x1b[13;2ud"), "a\nb\nc\nd");
}

#[test]
fn a_draft_wraps_by_cells_scrolls_and_survives_the_smallest_window() {
    let world = answering();
    world.settings(json!({"editorPaddingX": 2}));
    let terminal = open(&world, &[]);
    let line =
        "Tabs\tand cafe\u{301} and 日本語の長い文章は空白なしで折り返されます。🦀 wrap at a space if they can.\n";
    terminal.type_keys(&pasted(&line.repeat(7))).type_keys("end");
    shows(&terminal, "end");
    snapshot(&world, &terminal, "editor-wrapped");
    for (rows, columns) in [(2, 2), (2, 3), (5, 2), (ROWS, 80)] {
        terminal.resize(rows, columns).type_keys(&[UP, "語", BACKSPACE, DOWN, DOWN].concat());
    }
    assert_eq!(send(&world, &terminal, ""), line.repeat(7) + "end");
}

#[test]
fn history_outlives_the_process_and_can_be_searched() {
    let world = answering();
    let terminal = open(&world, &[]);
    for prompt in ["fix the Parser", "two\nlines of parser talk", "write docs", " off the record"] {
        send(&world, &terminal, prompt);
    }
    shows(terminal.type_keys("/set vault.password hunter2"), "hunter2").type_keys(ENTER);
    shows(&terminal, " › Ask, or say");
    quit(terminal);
    assert!(!world.read(HISTORY).contains("record") && !world.read(HISTORY).contains("hunter2"));
    assert_eq!(world.path(HISTORY).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let terminal = open(&world, &[]);
    terminal.type_keys(&["draft", UP, UP, UP].concat());
    shows(&terminal, " › write docs\n").type_keys(&[DOWN, DOWN].concat());
    shows(&terminal, " › draft\n").type_keys(&[&ctrl('u'), &ctrl('r'), "PARS"].concat());
    lacks(shows(&terminal, "› PARS"), "write docs");
    snapshot(&world, &terminal, "editor-history");
    assert_eq!(send(&world, &terminal, &(ctrl('r') + ENTER)), "fix the Parser");
}

#[test]
fn a_slash_lists_commands_and_enter_runs_the_chosen_one() {
    let world = answering();
    world.settings(json!({"autocompleteMaxVisible": 3}));
    for (name, hint) in [("zap", "FILE"), ("zap-all", "[DIR]"), ("zebra", ""), ("zip", "")] {
        world.write(
            format!("~/.pi/agent/prompts/{name}.md"),
            format!("---\ndescription: Does the {name}\nargument-hint: '{hint}'\n---\nDo {name} $1"),
        );
    }
    let terminal = open(&world, &[]);
    shows(terminal.type_keys("/z"), "1/5");
    snapshot(&world, &terminal, "editor-commands");
    lacks(terminal.type_keys(ESCAPE), "Does the");
    shows(terminal.type_keys("a\r"), " › /zap FILE\n");
    assert_eq!(send(&world, &terminal, "x"), "Do zap x");
    assert_eq!(send(&world, &terminal, "/zbr").trim(), "Do zebra");
}

#[test]
fn an_at_sign_finds_files_that_are_not_ignored() {
    let world = answering();
    for path in ["src/parser/mod.rs", "src/parse.rs", "docs/my parts.md", "target/parser.o", ".github/prs.yml"] {
        world.write(path, "");
    }
    world.write(".gitignore", "target\n");
    let terminal = open(&world, &[]);
    lacks(shows(terminal.type_keys("see @prs"), "src/parse.rs"), "README");
    snapshot(&world, &terminal, "editor-files");
    let keys = [BACKSPACE, BACKSPACE, BACKSPACE, "parmod\tand @mypa\ror @docs\t\tby me@parse.rs"].concat();
    assert_eq!(
        send(&world, &terminal, &keys),
        "see src/parser/mod.rs and \"docs/my parts.md\" or docs/ by me@parse.rs"
    );
}

#[test]
fn tab_completes_paths_and_spells_them_for_the_shell() {
    let world = answering();
    world.write("my notes/$(id) one.txt", "first note\n").write("my notes/$(id) two.txt", "").write("~/far.txt", "");
    let terminal = open(&world, &[]);
    shows(terminal.type_keys("!!cat my\t\t"), "two.txt");
    snapshot(&world, &terminal, "editor-shell");
    shows(terminal.enter("o\t"), "first note");
    assert_eq!(send(&world, &terminal, "read ~/f\tand nothing\t"), "read ~/far.txt and nothing");
}

#[test]
fn a_failed_editor_loses_nothing_and_ctrl_c_in_it_is_its_own() {
    let mut world = answering();
    world.fake_program("edit", r#"echo "$(cat "$2") $1" > "$2"; echo waiting; read _"#);
    world.set_env("VISUAL", "edit 'with flag'").set_env("EDITOR", "false");
    let terminal = open(&world, &[]);
    shows(terminal.type_keys("draft").type_keys(&ctrl('g')), "waiting").type_keys(&ctrl('c'));
    shows(shows(&terminal, "what it saved is in"), " › draft\n");
    assert_eq!(world.read(&world.files(&world.tmp)[0]), "draft with flag\n");

    shows(terminal.type_keys(&ctrl('g')), "waiting").type_keys(ENTER);
    shows(&terminal, " › draft with flag\n");
    assert_eq!(send(&world, &terminal, ""), "draft with flag");
}

#[test]
fn what_comes_back_from_the_queue_meanwhile_outlasts_the_editor() {
    let (mut world, gate) = (world(), Gate::new());
    let held = Reply::deltas(["Half", " of it."]).call("ls", json!({})).hold_after(1, &gate);
    world.server.script([held, Reply::error(400, "No")]);
    world.fake_program("edit", r#"echo edited > "$1"; echo waiting; read _"#);
    world.set_env("VISUAL", "edit");
    let terminal = open(&world, &["go"]);
    shows(&terminal, "Half").type_keys("queued").type_keys(ALT_ENTER);
    shows(shows(&terminal, "follows: queued").type_keys("draft").type_keys(&ctrl('g')), "waiting");
    gate.open();
    qed_testkit::eventually("the run fails", || {
        world.entries().iter().any(|it| it["message"]["stopReason"] == "error")
    });
    std::thread::sleep(AT_REST / 4);
    shows(terminal.type_keys(ENTER), " › queued\n\n   edited\n");
}

#[test]
fn an_image_can_be_named_in_a_fork_and_from_the_shell() {
    let world = seeing();
    let terminal = open(&world, &[]);
    send(&world, &terminal, &shot(&world));
    lacks(shows(terminal.enter("/clone"), "Cloned to"), "Esc");
    assert_eq!(send(&world, &terminal, &["image #1 and", &shot(&world)].concat()), "image #1 and [image #2]");
    assert_eq!(images_sent(&world), 3);
    quit(terminal);
    world.run(&["-c", "-p", "see", "image", "#2"]).ok();
    assert_eq!(images_sent(&world), 4);
}

#[test]
fn dropped_images_are_numbered_kept_and_named_again_after_a_restart() {
    let world = seeing();
    let terminal = open(&world, &[]);
    let keys = ["compare", &shot(&world), &shot(&world), &shot(&world), BACKSPACE, BACKSPACE, "please"].concat();
    assert_eq!(send(&world, &terminal, &keys), "compare [image #1] [image #2] please");
    assert_eq!(images_sent(&world), 2);
    quit(terminal);
    fs::remove_file(world.path("~/my shot.png")).unwrap();

    let terminal = open(&world, &["--continue"]);
    send(&world, &terminal, "now Image #3, image #3 and image #9");
    assert_eq!((images_sent(&world), world.sh("git status --porcelain").trim()), (3, ""));
    shows(shows(terminal.enter("and [image #9]"), "no image #9"), " › and [image #9]\n");
}

#[test]
fn images_go_to_the_chosen_directory_where_only_qeds_own_are_pruned() {
    let world = seeing();
    world.settings(json!({"images": {"clipboardDirectory": "shots"}}));
    world.sh("mkdir shots && touch -t 200101010000 shots/mine.1 shots/qed-image-old.1");
    world.run(&["-p", "hello"]).ok();
    world.run(&["-c", "/attach", "~/my shot.png"]).ok();
    assert!(world.exists("shots/mine.1") && !world.exists("shots/qed-image-old.1"));
    assert_eq!(world.files("shots").len(), 2);
    world.run(&["-c", "-p", "see image #1"]).ok();
    assert_eq!(images_sent(&world), 1);
}

#[test]
fn an_image_that_cannot_be_sent_is_refused_and_the_draft_comes_back() {
    let world = answering();
    world.write_image("~/my shot.png").write("fake.png", "text");
    let terminal = open(&world, &[]);
    terminal.enter(&(shot(&world) + "what is it?"));
    shows(shows(&terminal, "image #1 was not sent: m cannot see images"), " › [image #1] what is it?\n");
    terminal.type_keys(&ctrl('c')).type_keys(&pasted(world.path("fake.png").to_str().unwrap()));
    shows(shows(&terminal, "WebP"), &format!(" › {}\n", world.path("fake.png").display()));
    assert!(world.server.requests().is_empty());
}

#[test]
fn the_clipboard_is_read_and_written_and_incognito_leaves_nothing_on_disk() {
    let mut world = seeing();
    let paste = r#"case "$*" in *image) cat ~/my\ shot.png && rm ~/my\ shot.png ;; *) printf words ;; esac"#;
    world.fake_program("wl-paste", paste).fake_program("wl-copy", "cat > copied").fake_program("tmux", "cat > buffer");
    world.set_env("WAYLAND_DISPLAY", "none").set_env("TMUX", "none");
    let terminal = open(&world, &["--incognito"]);
    assert_eq!(send(&world, &terminal, &[ctrl('v'), ctrl('v')].concat()), "[image #1] words");
    shows(terminal.enter("/reload"), "eload");
    send(&world, &terminal, "image #1 again");
    assert_eq!(images_sent(&world), 2);

    terminal.type_keys(&ctrl('x')).process.wait_for_stdout("\x1b]52;c;QW5zd2VyIDIu\x07");
    let is_copied = |file| fs::read(world.path(file)).is_ok_and(|text| text == b"Answer 2.");
    terminal.process.wait_until("both commands have the answer", || is_copied("copied") && is_copied("buffer"));
    quit(terminal);
    assert_eq!([world.files(&world.tmp), world.files("~/.qed")].concat(), [] as [&Path; 0]);
}
