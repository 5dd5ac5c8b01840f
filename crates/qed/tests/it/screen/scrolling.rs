//! Scrolling, selecting and searching on the full screen, and what a long reply costs in either mode.

use base64::prelude::{BASE64_STANDARD, Engine};
use qed_testkit::{Gate, Reply, eventually};

use super::*;

const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";
const TOP: &str = "\x1b[1;5H";
const BOTTOM: &str = "\x1b[1;5F";
const PREVIOUS_PROMPT: &str = "\x1b[1;5A";
const NEXT_PROMPT: &str = "\x1b[1;5B";
const SEARCH: &str = "\x1b/";
const WHEEL_UP: &str = "\x1b[<64;5;5M";
const MORE: &str = "↓ more";

/// A stored session of so many prompts and answers.
fn resume(world: &World, exchanges: usize) -> Terminal {
    let stamp = "2025-01-01T00:00:00.000Z";
    let header = json!({"type": "session", "version": 3, "id": "long", "timestamp": stamp, "cwd": world.project});
    let entry = |index: usize| {
        let (role, text) = [("user", "question"), ("assistant", "answer")][index % 2];
        let message = json!({
            "role": role, "content": [{"type": "text", "text": format!("{text} {}.", index / 2)}], "timestamp": 0,
            "api": "openai-completions", "provider": "test", "model": "m", "stopReason": "stop",
            "usage": {"input": 1000, "output": 50, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 1050},
        });
        let parent = index.checked_sub(1).map(|parent| format!("{parent:08x}"));
        json!({"type": "message", "id": format!("{index:08x}"), "parentId": parent, "timestamp": stamp, "message": message})
    };
    let lines = [header].into_iter().chain((0..2 * exchanges).map(entry));
    world.write("long.jsonl", lines.map(|line| format!("{line}\n")).collect::<String>());
    let terminal = open(world, &["--session", "./long.jsonl"]);
    shows(&terminal, &format!("answer {}.", exchanges - 1));
    terminal
}

fn answered(world: &World, replies: impl IntoIterator<Item = Reply>) -> Terminal {
    world.server.script(replies);
    let terminal = open(world, &["go"]);
    lacks(shows(&terminal, "The end."), "cancels");
    terminal
}

fn items(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("- item {number}.\n")).collect()
}

/// Types a letter and waits for it, so that every input before it has been drawn.
fn settled(terminal: &Terminal) -> String {
    lacks(shows(terminal.type_keys("§"), "§").type_keys("\x7f"), "§");
    visible(terminal)
}

fn top_row(terminal: &Terminal) -> String {
    let screen = settled(terminal);
    screen.lines().map(|row| row.trim_matches([' ', '┃', '│'])).find(|row| !row.is_empty()).unwrap().to_owned()
}

/// The column and row of its first cell, counted from one as the mouse does.
fn place(terminal: &Terminal, text: &str) -> (usize, usize) {
    let column = |row: &str| row.find(text).map(|at| row[..at].chars().count() + 1);
    visible(terminal).lines().zip(1..).find_map(|(text, row)| Some((column(text)?, row))).unwrap()
}

fn press((column, row): (usize, usize)) -> String {
    format!("\x1b[<0;{column};{row}M")
}

fn drag((column, row): (usize, usize)) -> String {
    format!("\x1b[<32;{column};{row}M")
}

fn release(at: (usize, usize)) -> String {
    press(at).replace('M', "m")
}

fn click(at: (usize, usize)) -> String {
    press(at) + &release(at)
}

/// What the keys put on the terminal's clipboard last.
fn copied(terminal: &Terminal, keys: &str) -> String {
    let before = terminal.raw().len();
    settled(terminal.type_keys(keys));
    let written = terminal.raw().split_off(before);
    let encoded = written.rsplit_once("\x1b]52;c;").map_or("", |(_, rest)| rest.split('\x07').next().unwrap());
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

#[test]
fn a_streaming_reply_neither_moves_nor_repaints_what_is_being_read() {
    let (world, gate) = (world(), Gate::new());
    world.server.script([Reply::deltas(items(0..400)).usage(1000, 50).hold_after(100, &gate)]);
    let terminal = open(&world, &["go"]);
    shows(&terminal, "item 99.").type_keys(PAGE_UP);
    let (top, before) = (top_row(&terminal), terminal.raw().len());
    gate.open();
    lacks(&terminal, "cancels");
    assert_eq!(top_row(&terminal), top);
    assert!(!terminal.raw()[before..].contains("item 3"));
    // Only a row that the scrollbar's thumb leaves is painted again.
    assert!(terminal.raw()[before..].matches("item").count() < 25);
    snapshot(&world, &terminal, "scrolled");
    assert_eq!(top_row(&terminal), top);
    lacks(shows(terminal.type_keys(BOTTOM), "item 399."), MORE);
}

#[test]
fn a_long_reply_is_written_about_once_in_either_mode() {
    for mode in ["fullscreen", "regular"] {
        let (world, gate) = (world(), Gate::new());
        world.settings(json!({"tuiMode": mode}));
        world
            .server
            .script([Reply::deltas(items(0..200)).dribble(400, Duration::from_millis(3)).hold_after(99, &gate)]);
        let terminal = open(&world, &["go"]);
        shows(&terminal, "item 98.").resize(ROWS, 100);
        gate.open();
        lacks(shows(&terminal, "item 199."), "cancels");
        let written = terminal.raw();
        assert!(written.matches("item").count() < 2 * 200, "{mode}: {}", written.matches("item").count());
        assert!(written.len() < 200 * 1000, "{mode}: {} bytes", written.len());
        assert!(!written.contains("\x1b[2J") && !written.contains("\x1b[3J"), "{mode}");
        terminal.type_keys(&ctrl('d'));
        let left = terminal.wait().stdout;
        let listed: Vec<_> = left.lines().filter_map(|row| row.split_once("item ")).map(|(_, rest)| rest).collect();
        assert_eq!(listed, (0..200).map(|number| format!("{number}.")).collect::<Vec<_>>(), "{mode}");
    }
}

#[test]
fn a_resize_keeps_the_same_words_at_the_top() {
    let world = world();
    let words: String = (1000..3000).map(|number| format!("w{number} ")).collect();
    let terminal = answered(&world, [Reply::text(words + "\n\nThe end.")]);
    let top = top_row(terminal.type_keys(&PAGE_UP.repeat(2)));
    for width in [50, 131, 33, 77, 80] {
        let is_drawn = |screen: &str| screen.lines().any(|row| row.ends_with('┃') && row.chars().count() == width);
        wait(terminal.resize(ROWS, width as u16), "is drawn anew", is_drawn);
        assert!(top_row(&terminal).contains(&top[..5]), "{top}\n{}", visible(&terminal));
    }
}

#[test]
fn folding_at_the_end_leaves_what_is_being_read_in_place() {
    let world = world();
    let waits = "seq 1001 1100; until [ -e $TMPDIR/go ]; do sleep 0.02; done";
    world.server.script([Reply::bash("seq 60"), Reply::bash(waits), Reply::bash("true"), Reply::text("The end.")]);
    let terminal = open(&world, &[]);
    shows(terminal.type_keys(&ctrl('o')).enter("go"), "│ 1100").type_keys(PAGE_UP);
    let top = top_row(&terminal);
    fs::write(world.tmp.join("go"), "").unwrap();
    lacks(&terminal, "cancels");
    assert_eq!(top_row(&terminal), top);
}

#[test]
fn earlier_pages_arrive_without_a_jump_and_keys_reach_both_ends() {
    let world = world();
    world.settings(json!({"fullscreenWheelScrollLines": 4, "fullscreenScrollbar": "always"}));
    let terminal = resume(&world, 1200);
    terminal.type_keys(PREVIOUS_PROMPT);
    let start: usize = top_row(&terminal).trim_matches(|letter: char| !letter.is_numeric()).parse().unwrap();
    for back in 1..30 {
        let before = terminal.raw().len();
        terminal.type_keys(if back % 2 == 0 { PREVIOUS_PROMPT } else { WHEEL_UP });
        assert_eq!(top_row(&terminal), format!("› question {}.", start - back));
        assert!(terminal.raw()[before..].matches("answer").count() <= 1, "the terminal scrolls by itself");
    }
    shows(terminal.type_keys(TOP), "question 0.");
    assert_eq!(top_row(terminal.type_keys(&NEXT_PROMPT.repeat(3))), "› question 2.");
    assert_eq!(top_row(terminal.type_keys(PAGE_DOWN).type_keys(PAGE_UP)), "› question 2.");

    terminal.type_keys(&(press((80, 1)) + &drag((80, 12)) + &release((80, 12))));
    assert!(settled(&terminal).contains("question 600."), "{}", visible(&terminal));
    shows(terminal.type_keys(&click(place(&terminal, MORE))), "answer 1199.");
}

#[test]
fn search_reaches_earlier_pages_and_goes_round() {
    let world = world();
    let terminal = resume(&world, 5000);
    terminal.type_keys(SEARCH).type_keys("ANSWER 12");
    shows(shows(&terminal, "111/111\n"), "answer 1299.");
    snapshot(&world, &terminal, "search");
    shows(shows(terminal.type_keys(UP), "110/111").type_keys(&ENTER.repeat(2)), " 1/111");
    let (column, row) = place(&terminal, "answer 12.");
    let is_current = |column: usize| terminal.emulated().cell(row as u16 - 1, column as u16 - 1).unwrap().inverse();
    eventually("the match is marked", || is_current(column) && !is_current(column + "answer 12".len()));
    shows(terminal.type_keys("x"), "no match");
    shows(lacks(terminal.type_keys(ESCAPE), "no match"), "answer 12.");
}

#[test]
fn search_unfolds_output_and_sees_through_emphasis_and_wrapping() {
    let world = world();
    let text = format!("{}a **bold** claim. The end.", "word ".repeat(15));
    let terminal = answered(&world, [Reply::bash("seq 7000 7050"), Reply::bash("true"), Reply::text(text)]);
    shows(&terminal, "Performed 2 actions").type_keys(SEARCH).type_keys("7025");
    shows(shows(&terminal, "│ 7025"), "1/1").type_keys(&ctrl('u')).type_keys("word a bold claim");
    shows(shows(shows(&terminal, "find word a bold claim"), "Performed 2 actions"), "1/1");
    let (column, row) = place(&terminal, "claim. The");
    assert!(terminal.emulated().cell(row as u16 - 1, column as u16 - 1).unwrap().inverse());
}

#[test]
fn selected_code_and_output_are_copied_as_they_were_written() {
    let world = world();
    world.settings(json!({"fullscreenScrollbar": "always"}));
    let code = format!("def f():\n\tif 漢:\n\n│ 1 + 2\n\t\treturn [{}last]", "item, ".repeat(20));
    let answer = Reply::text(format!("See src/lib.rs: here.\n\n```python\n{code}\n```\n\nThe end."));
    world.write("a.py", "if a:\n  old\n");
    let edit = Reply::tool("edit", json!({"path": "a.py", "edits": [{"oldText": "old", "newText": "new"}]}));
    let terminal = answered(&world, [edit, Reply::bash("printf 'one\\n  %s\\n' two"), answer]);
    wait(terminal.resize(50, 80), "is drawn anew", |screen| screen.trim_end().lines().count() == 50);
    let rows = |first, last| {
        let (from, to) = ((1, place(&terminal, first).1), (80, place(&terminal, last).1));
        press(from) + &drag(to) + &release(to)
    };
    assert_eq!(copied(&terminal, &rows("def f", "last]")), code);
    assert_eq!(copied(&terminal, &rows("See src", "The end")), format!("See src/lib.rs: here.\n\n{code}\n\nThe end."));
    assert_eq!(copied(&terminal, &rows("if a:", "  new")), "if a:\n  old\n  new");
    assert_eq!(copied(&terminal, &rows("│ one", "│   two")), "one\n  two");
    assert_eq!(copied(&terminal, &click(place(&terminal, "lib.rs")).repeat(2)), "src/lib.rs");
    assert_eq!(copied(&terminal, &click(place(&terminal, "end.")).repeat(3)), "The end.");
}

#[test]
fn a_drag_that_rests_on_the_edge_scrolls_and_a_key_can_do_the_copying() {
    let world = world();
    world.settings(json!({"fullscreenCopyOnSelect": false}));
    let terminal = answered(&world, [Reply::text(items(0..40).concat() + "\nThe end.")]);
    terminal.type_keys(&(press((40, place(&terminal, "The end.").1)) + &drag((1, 1))));
    shows(&terminal, "› go");
    let text = copied(&terminal, &(release((1, 1)) + &ctrl('c')));
    assert_eq!(terminal.raw().matches("\x1b]52").count(), 1);
    assert!(text.contains("item 0.\n") && text.ends_with("item 39.\n\nThe end."), "{text}");
}

#[test]
fn a_click_folds_and_unfolds_but_a_double_click_only_selects() {
    let world = world();
    let terminal = answered(&world, [Reply::bash("seq 100"), Reply::bash("true"), Reply::text("The end.")]);
    let fold = place(&terminal, "actions");
    assert_eq!(copied(&terminal, &click(fold).repeat(2)), "actions");
    shows(&terminal, "Performed").type_keys(&click(fold));
    assert_eq!(place(shows(&terminal, "│ 1\n"), "seq 100").1, fold.1);
    settled(terminal.type_keys(PAGE_DOWN));
    shows(shows(terminal.type_keys(&click((5, 5))), "Performed"), "The end.");
}

#[test]
fn no_mix_of_keys_clicks_and_sizes_breaks_it() {
    let (world, mut random) = (world(), fastrand::Rng::with_seed(8));
    world.server.script([Reply::bash("seq 40"), Reply::bash("true"), Reply::deltas(items(0..100))]);
    let terminal = resume(&world, 100);
    terminal.enter("go");
    let keys = [PAGE_UP, PAGE_DOWN, TOP, BOTTOM, PREVIOUS_PROMPT, NEXT_PROMPT, WHEEL_UP, SEARCH, "1", "\x7f", "\x0f"];
    for _ in 0..40 {
        let [rows, columns] = [(); 2].map(|()| random.choice([2, 3, 9, 12, 30]).unwrap());
        terminal.resize(rows, columns);
        for _ in 0..15 {
            let at = (random.usize(1..=columns.into()), random.usize(1..=rows.into()));
            let choices = [click(at), click(at).repeat(2), press(at), drag(at), release(at)];
            terminal.type_keys(if random.bool() {
                random.choice(keys).unwrap()
            } else {
                random.choice(&choices).unwrap()
            });
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    shows(terminal.resize(ROWS, 80).type_keys(SEARCH).type_keys(&ctrl('u')).type_keys("question 42."), "1/1");
}
