//! The interactive screen, through a pseudo-terminal and an emulator.

mod conversation;
mod dialogs;
mod editor;
mod scrolling;
mod sessions;
mod specs;
mod terminal;
mod themes;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use qed_testkit::{Terminal, World, json};

const ENTER: &str = "\r";
/// As kitty's protocol sends it, so that no wait is needed to tell it from a sequence.
const ESCAPE: &str = "\x1b[27u";
const ALT_ENTER: &str = "\x1b\r";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ROWS: u16 = 30;
const WIDTHS: [u16; 3] = [40, 160, 80];
/// How long a screen must have stayed the same to be taken for a new snapshot, or for a wrong one.
const AT_REST: Duration = Duration::from_secs(1);

/// Its project is `~/project`, and its model has a price, so that a screen reads the same on every machine.
fn world() -> World {
    let mut world = crate::world();
    let project = world.home.join("project");
    fs::rename(std::mem::replace(&mut world.project, project), &world.project).unwrap();
    world.model(
        json!({"contextWindow": 200_000, "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 0}}),
    );
    world.settings(json!({"turnSummary": false}));
    world
}

/// Waits until the host has told the screen its model.
#[track_caller]
fn open(world: &World, args: &[&str]) -> Terminal {
    let terminal = world.qed(args).terminal(ROWS, 80);
    // The reply that ends the terminal's answers.
    terminal.process.wait_for_stdout("\x1b[c");
    terminal.type_keys("\x1b[?62c");
    shows(&terminal, "test/");
    terminal
}

fn ctrl(letter: char) -> String {
    char::from(letter as u8 & 0x1f).into()
}

fn pasted(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

/// Waits until the text is in sight.
#[track_caller]
fn shows<'a>(terminal: &'a Terminal, text: &str) -> &'a Terminal {
    wait(terminal, &format!("shows {text:?}"), |screen| screen.contains(text))
}

/// Waits until it no longer is.
#[track_caller]
fn lacks<'a>(terminal: &'a Terminal, text: &str) -> &'a Terminal {
    wait(terminal, &format!("lacks {text:?}"), |screen| !screen.contains(text))
}

#[track_caller]
fn wait<'a>(terminal: &'a Terminal, what: &str, holds: impl Fn(&str) -> bool) -> &'a Terminal {
    let deadline = Instant::now() + 30 * AT_REST;
    while !holds(&visible(terminal)) {
        assert!(Instant::now() < deadline, "the screen never {what}:\n{}", visible(terminal));
        std::thread::sleep(Duration::from_millis(5));
    }
    terminal
}

fn visible(terminal: &Terminal) -> String {
    terminal.emulated().rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n").collect()
}

/// Holds the screen to `snapshots/NAME.txt` at each width, and leaves it at 80. `QED_BLESS=1` writes that file.
#[track_caller]
fn snapshot(world: &World, terminal: &Terminal, name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/it/screen/snapshots/{name}.txt"));
    let saved = std::env::var_os("QED_BLESS").is_none().then(|| fs::read_to_string(&path).unwrap());
    let mut screens = String::new();
    for width in WIDTHS {
        terminal.resize(ROWS, width);
        let now = || format!("=== {width} columns\n{}=== end\n", steady(&visible(terminal), world));
        let (mut screen, mut since) = (now(), Instant::now());
        let patience = if saved.is_some() { 10 * AT_REST } else { AT_REST };
        while saved.as_ref().is_none_or(|saved| !saved.contains(&screen)) && since.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(5));
            if std::mem::replace(&mut screen, now()) != screen {
                since = Instant::now();
            }
        }
        assert!(saved.as_ref().is_none_or(|saved| saved.contains(&screen)), "{name} has become:\n{screen}");
        screens += &screen;
    }
    if saved.is_none() {
        fs::write(path, screens).unwrap();
    }
}

/// Without what differs from run to run: ids, durations, the spinner, the version, a long list's length and the world's own directory.
fn steady(screen: &str, world: &World) -> String {
    let is_id = |word: &str| word.len() >= 8 && word.chars().all(|letter| letter.is_ascii_hexdigit() || letter == '-');
    let is_duration =
        |word: &str| word.strip_suffix('s').is_some_and(|rest| rest.trim_end_matches('m').parse::<f64>().is_ok());
    let screen = screen.replace(env!("CARGO_PKG_VERSION"), "x.y.z").replace(world.root.to_str().unwrap(), "/world");
    let row = |row: &str| {
        // Only a slow call says how long it took, and a timer's digits push what follows them.
        let words: Vec<_> = row.split(' ').collect();
        let end = words.iter().position(|word| is_duration(word)).unwrap_or(words.len());
        let mask = |word: &&str| {
            let bare = word.trim_end_matches([',', '…']);
            if word.strip_prefix("1/").is_some_and(|count| matches!(count.parse(), Ok(10..100_u8))) {
                return "1/##".to_owned();
            }
            if is_id(bare) {
                word.replace(bare, &"#".repeat(bare.len()))
            } else {
                word.replace(|glyph| ('⠀'..='⣿').contains(&glyph), "⠿")
            }
        };
        words[..end].iter().map(mask).collect::<Vec<_>>().join(" ").trim_end_matches([' ', '·']).to_owned() + "\n"
    };
    screen.lines().map(row).collect()
}
