//! Colours, code and pictures.

use qed_draw::Role;
use qed_testkit::Reply;

use super::*;

const MINE: &str = "~/.pi/agent/themes/mine.json";
const WHITE_BACKGROUND: &str = "\x1b]11;rgb:ffff/ffff/ffff\x07";
const BLACK_BACKGROUND: &str = "\x1b]11;rgb:0000/0000/0000\x07";

/// A theme all of one colour.
fn theme(name: &str, color: &str) -> String {
    let names = Role::NAMES[..Role::AddedBg as usize].iter().map(|name| name[..1].to_lowercase() + &name[1..]);
    let colors = serde_json::Map::from_iter(names.map(|name| (name, "ink".into())));
    json!({"name": name, "vars": {"ink": color}, "colors": colors}).to_string()
}

fn themed(setting: &str) -> World {
    let mut world = world();
    world.set_env("COLORTERM", "truecolor").settings(json!({"theme": setting}));
    world
}

/// Waits until the text is drawn in a style whose description holds `wanted`, such as `fg Idx(5)`.
#[track_caller]
fn is_drawn(terminal: &Terminal, text: &str, wanted: &str) {
    wait(terminal, &format!("draws {text:?} with {wanted}"), |_| style_of(terminal, text).contains(wanted));
}

fn style_of(terminal: &Terminal, text: &str) -> String {
    let screen = terminal.emulated();
    let place = |(row, line): (usize, String)| Some((row, line[..line.find(text)?].chars().count()));
    let found = screen.rows(0, u16::MAX).enumerate().find_map(place);
    let cell = found.and_then(|(row, column)| screen.cell(row as u16, column as u16));
    cell.map(|it| format!("fg {:?} bg {:?} inverse {}", it.fgcolor(), it.bgcolor(), it.inverse())).unwrap_or_default()
}

fn answered(world: &World, answer: &str, flags: &[&str]) -> Terminal {
    world.server.script([Reply::text(answer)]);
    open(world, &[flags, &["hello"]].concat())
}

fn edited(world: &World) -> Terminal {
    world.write("calc.py", "def add(a, b):\n\treturn a - b  # What the two come to when they are put together\n");
    let edit = Reply::tool("edit", json!({"path": "calc.py", "edits": [{"oldText": "a - b", "newText": "a + bonus"}]}));
    world.server.script([edit, Reply::text("> Mended.\n\n```py\nassert add(1, 2)\n```")]);
    let terminal = open(world, &["hello"]);
    shows(&terminal, "assert");
    terminal
}

#[test]
fn a_theme_follows_its_file_and_outlasts_a_bad_save() {
    let world = themed("mine");
    world.write(MINE, format!("\u{feff}// Mine\r\n{}", theme("mine", "#010203")));
    let terminal = answered(&world, "`word`", &[]);
    is_drawn(&terminal, "word", "fg Rgb(1, 2, 3)");
    world.write(MINE, theme("mine", "blu"));
    shows(&terminal, "mine.json");
    is_drawn(&terminal, "word", "fg Rgb(1, 2, 3)");
    world.write("~/saved", theme("mine", "#456"));
    fs::rename(world.path("~/saved"), world.path(MINE)).unwrap();
    is_drawn(&terminal, "word", "fg Rgb(68, 85, 102)");
}

#[test]
fn themes_come_from_flags_settings_and_trusted_projects() {
    let world = themed("mine");
    world.write(MINE, theme("mine", "#001")).write(".pi/themes/mine.json", theme("mine", "#002"));
    world.write("~/more/deep/file.json", theme("listed", "#003")).settings(json!({"themes": ["~/more"]}));
    world.write("mine.json", theme("mine", "#004"));
    let cases: [(&[&str], u8); 4] = [
        (&["--no-approve"], 1),
        (&["--approve"], 2),
        (&["--approve", "--use-theme", "listed"], 3),
        (&["--approve", "--theme", "mine.json"], 4),
    ];
    for (flags, blue) in cases {
        is_drawn(&answered(&world, "`word`", flags), "word", &format!("fg Rgb(0, 0, {})", blue * 17));
    }
}

#[test]
fn a_theme_that_cannot_be_had_is_named_and_the_system_one_stands_in() {
    let world = themed("mine/absent");
    world.write(MINE, theme("mine", "blu"));
    let terminal = answered(&world, "`word`", &["--theme", "gone.json"]);
    for warning in ["`colors.accent`:", "there is no theme `absent`", "gone.json"] {
        shows(&terminal, warning);
    }
    is_drawn(&terminal, "word", "fg Idx(6)");
}

#[test]
fn a_pair_is_chosen_by_the_background_else_a_notice_else_colorfgbg() {
    let mut world = themed("day/night");
    world.write("~/.pi/agent/themes/day.json", theme("day", "#001"));
    world.write("~/.pi/agent/themes/night.json", theme("night", "#002"));
    let terminal = answered(world.set_env("COLORFGBG", "0;default;15"), "`word`", &[]);
    for (said, blue) in [("", 17), ("\x1b[?997;1n", 34), (WHITE_BACKGROUND, 17), (BLACK_BACKGROUND, 34)] {
        is_drawn(terminal.type_keys(said), "word", &format!("fg Rgb(0, 0, {blue})"));
    }
}

#[test]
fn a_diff_is_tinted_once_the_terminal_tells_its_background() {
    let world = themed("system");
    let terminal = edited(&world);
    is_drawn(&terminal, "return a + ", "fg Idx(2) bg Default inverse false");
    is_drawn(&terminal, "bonus", "inverse true");
    terminal.type_keys(WHITE_BACKGROUND);
    is_drawn(&terminal, "return a + ", "fg Idx(5) bg Rgb");
    is_drawn(&terminal, "hello", "bg Rgb(235, 235, 235)");
    is_drawn(&terminal, "assert", "fg Idx(5) bg Rgb");
    snapshot(&world, &terminal, "diff");
}

#[test]
fn without_colour_none_is_sent_and_changed_words_still_show() {
    for (variable, color) in [("1", true), ("", false)] {
        let mut world = themed("dark");
        world.set_env("NO_COLOR", variable).settings(json!({"color": color}));
        let terminal = edited(&world);
        is_drawn(&terminal, "bonus", "fg Default bg Default inverse true");
        assert!(["[38;", "[48;", "[32m", "[36m"].iter().all(|code| !terminal.raw().contains(code)));
    }
}

#[test]
fn links_and_pictures_are_sent_only_to_a_terminal_that_shows_them() {
    let sequences = [";https://example.com/\x1b\\", "\x1b_Ga=T,U=1", "\u{10eeee}", "\x1b]1337;File="];
    let terminals = [
        ("unknown", "fullscreen", [false; 4]),
        ("ghostty", "fullscreen", [true, true, true, false]),
        ("iTerm.app", "fullscreen", [true, false, false, true]),
        ("iTerm.app", "regular", [true, false, false, true]),
    ];
    for (program, mode, expected) in terminals {
        let mut world = world();
        world.set_env("TERM_PROGRAM", program).settings(json!({"tuiMode": mode}));
        world.write_image("dot.png").model(json!({"input": ["text", "image"]}));
        let terminal = answered(&world, "See [this](https://example.com/).", &["@dot.png"]);
        shows(shows(&terminal, "See this (https://example.com/)."), "[image/png · 1×1 · 1 kB]");
        wait(&terminal, &format!("suits {program}"), |_| sequences.map(|it| terminal.raw().contains(it)) == expected);
    }
}
