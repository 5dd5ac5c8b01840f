//! Odd terminals, hostile text, and leaving the terminal as it was found.

use std::io::Read;

use qed_testkit::{Gate, Reply, eventually};
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};

use super::*;

const MODES: [&str; 2] = ["fullscreen", "regular"];
/// What turns each thing on, and off.
const SWITCHES: [(&str, &str); 11] = [
    ("\x1b[?1049h", "\x1b[?1049l"),
    ("\x1b[?1002h", "\x1b[?1002l"),
    ("\x1b[?1006h", "\x1b[?1006l"),
    ("\x1b[?1004h", "\x1b[?1004l"),
    ("\x1b[?2004h", "\x1b[?2004l"),
    ("\x1b[?2031h", "\x1b[?2031l"),
    ("\x1b[?7l", "\x1b[?7h"),
    ("\x1b[>5u", "\x1b[<u"),
    ("\x1b[>4;2m", "\x1b[>4m"),
    ("\x1b[22;2t", "\x1b[23;2t"),
    ("\x1b]9;4;3", "\x1b]9;4;0"),
];

fn world_in(mode: &str) -> World {
    let world = world();
    world.settings(json!({"tuiMode": mode, "terminal": {"showTerminalProgress": true}}));
    world
}

/// A reply that goes on when the gate opens.
fn held(world: &World) -> Gate {
    let gate = Gate::new();
    world.server.script([Reply::deltas(["Half", " of it."]).hold_after(1, &gate)]);
    gate
}

/// Started from a shell with job control, and in the middle of a reply.
fn from_a_shell(world: &World) -> Terminal {
    let terminal = world.terminal(&["sh", "-i"]);
    terminal.enter("stty -g > $TMPDIR/before; sh -c 'echo $$ > $TMPDIR/pid; exec qed go'");
    shows(&terminal, "Half").type_keys("\x1b[?62c");
    terminal.process.wait_for_stdout("\x1b[22;2t").wait_for_stdout("\x1b]9;4;3");
    terminal
}

fn left_on(written: &str) -> Vec<&'static str> {
    SWITCHES.into_iter().filter(|(on, off)| written.rfind(on) > written.rfind(off)).map(|(on, _)| on).collect()
}

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    let written = terminal.raw();
    assert_eq!(left_on(&written), [""; 0]);
    // These two are stacks, so one too many is as bad as one too few.
    assert_eq!(written.matches("\x1b[>5u").count(), written.matches("\x1b[<u").count());
    assert_eq!(written.matches("\x1b[22;2t").count(), written.matches("\x1b[23;2t").count());
    assert!(!terminal.emulated().hide_cursor());
}

#[track_caller]
fn assert_the_shell_has_its_terminal(terminal: &Terminal) {
    wait(terminal, "has a prompt", |screen| screen.trim_end().ends_with('$'));
    shows(terminal.enter("stty -g | cmp - $TMPDIR/before; echo differs=$?"), "differs=0");
    assert_restored(terminal);
}

#[test]
fn sequences_cut_by_a_slow_link_and_late_replies_neither_cancel_nor_type() {
    for mode in MODES {
        let world = world_in(mode);
        let gate = held(&world);
        // So that a busy machine cannot part an Escape from its sequence.
        let terminal = world.qed(&["go"]).env("PI_TUI_ESC_TIMEOUT", "20000").terminal(ROWS, 80);
        shows(&terminal, "Half");
        for byte in "ac\x1b[D\x1b]11;rgb:ffff/ffff/ffff\x1b\\\x1b[?1u\x1b[?62;22cb\x1b[<64;1;1M\x1b[O".chars() {
            terminal.type_keys(&byte.to_string());
            std::thread::sleep(Duration::from_millis(2));
        }
        terminal.type_keys("\x1b]10;rgb:00");
        std::thread::sleep(AT_REST + AT_REST / 5);
        terminal.type_keys("00/0000/0000\x07!");
        shows(&terminal, " ab!c");
        gate.open();
        assert!(!visible(shows(&terminal, "Half of it.")).contains("Cancelled"));
    }
}

#[test]
fn a_bare_escape_cancels_on_a_terminal_that_answers_nothing() {
    let world = world();
    let _gate = held(&world);
    let terminal = world.qed(&["go"]).terminal(ROWS, 80);
    shows(shows(&terminal, "Half").type_keys("\x1b"), "Cancelled");
}

#[test]
fn a_key_acts_once_when_releases_are_reported_and_every_terminal_has_a_newline_key() {
    let with_releases = "\x1b[97;1:1u\x1b[97;1:3u\x1b[13;2:1u\x1b[13;2:3u\x1b[98u\x1b[98;1:3u\x1b[13;1:1u\x1b[13;1:3u";
    for (mode, keys) in MODES.into_iter().flat_map(|mode| [(mode, with_releases), (mode, "a\nb\r")]) {
        let world = world_in(mode);
        world.server.script([Reply::text("Done.")]);
        shows(open(&world, &[]).type_keys(keys), "Done.");
        let prompts = world.entries().into_iter().filter(|entry| entry["message"]["role"] == "user");
        assert_eq!(prompts.map(|entry| entry["message"]["content"][0]["text"].clone()).collect::<Vec<_>>(), ["a\nb"]);
    }
}

#[test]
fn control_sequences_from_a_model_or_a_tool_command_nothing() {
    const HOSTILE: &str =
        "\x07\x1b]0;owned\x07\x1b]52;c;b3duZWQ=\x1b\\\x1b[3J\x1b[?1003h\u{9b}6n\x1bc\x1bP+q\x1b\\\x0e";
    for mode in MODES {
        let world = world_in(mode);
        world.settings(json!({"notify": {"after": 0.001}})).write("hostile", HOSTILE);
        let calls = Reply::text(format!("{HOSTILE}\n```\n{HOSTILE}\n```\n[link](http://a/{HOSTILE})"))
            .thinking(HOSTILE, "s")
            .call("bash", json!({"command": format!("cat hostile # {HOSTILE}")}))
            .call("read", json!({"path": HOSTILE}))
            .call("write", json!({"path": "copy", "content": HOSTILE}));
        world.server.script([calls.fragments(3), Reply::error(400, &format!("refused {HOSTILE}"))]);
        let terminal = open(&world, &["--name", &format!("named{HOSTILE}")]);
        terminal.type_keys(&ctrl('o')).type_keys(&ctrl('t')).enter("go");
        terminal.process.wait_for_stdout("\x1b]9;qed: ").wait_for_stdout("\x1b]2;qed · named");
        terminal.type_keys(&ctrl('d')).process.wait_for_stdout("\x1b[<u");
        let written = terminal.raw();
        for sequence in ["\x1b]0;", "\x1b]52", "\x1b[3J", "\x1b[?1003", "\u{9b}", "\x1bc", "\x1bP", "\x0e"] {
            assert!(!written.contains(sequence), "{mode}: {sequence:?}");
        }
        terminal.wait().stdout_has("␛]0;owned␇");
    }
}

#[test]
fn quitting_or_a_signal_in_the_middle_of_a_reply_restores_the_terminal() {
    for (mode, is_signalled) in MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
        let world = world_in(mode);
        let _gate = held(&world);
        let terminal = from_a_shell(&world);
        if is_signalled {
            world.sh("kill -TERM $(cat $TMPDIR/pid)");
        } else {
            terminal.type_keys(&ctrl('d'));
        }
        assert_the_shell_has_its_terminal(&terminal);
    }
}

#[test]
fn suspending_hands_the_terminal_back_and_continuing_takes_it_again() {
    for mode in MODES {
        let world = world_in(mode);
        let gate = held(&world);
        let terminal = from_a_shell(&world);
        let taken = left_on(shows(terminal.type_keys("draft"), "draft").raw().rsplit_once("\x1b[?7l").unwrap().0);
        assert_the_shell_has_its_terminal(terminal.type_keys(&ctrl('z')));
        shows(terminal.enter("fg"), "draft").type_keys("\x1b[?62c more");
        shows(&terminal, "draft more");
        eventually("the modes are back", || left_on(&terminal.raw()) == taken);
        gate.open();
        shows(&terminal, "Half of it.").type_keys(&ctrl('u')).type_keys(&ctrl('d'));
        assert_the_shell_has_its_terminal(&terminal);
    }
}

#[test]
fn a_request_to_stop_from_outside_hands_the_terminal_back_too() {
    let world = world_in("fullscreen");
    let _gate = held(&world);
    let terminal = from_a_shell(&world);
    for _ in 0..2 {
        world.sh("kill -TSTP $(cat $TMPDIR/pid)");
        assert_the_shell_has_its_terminal(&terminal);
        shows(terminal.enter("clear; fg"), "Half").type_keys("\x1b[?62c");
    }
}

#[test]
fn a_job_that_was_stopped_from_outside_sets_its_modes_again() {
    let world = world();
    let terminal = open(&world, &[]);
    [Signal::STOP, Signal::CONT].into_iter().for_each(|signal| terminal.process.signal(signal));
    eventually("it takes the terminal again", || terminal.raw().matches("\x1b[?2004h").count() == 2);
    shows(terminal.type_keys("typed"), "typed");
}

#[test]
fn the_external_editor_gets_the_terminal_as_the_shell_left_it() {
    for mode in MODES {
        let mut world = world_in(mode);
        world.fake_program("edit", "stty -g | cmp - $TMPDIR/before; echo differs=$?; read line; echo $line > \"$1\"");
        world.set_env("EDITOR", "edit");
        let _gate = held(&world);
        let terminal = from_a_shell(&world);
        assert_restored(shows(terminal.type_keys(&ctrl('g')), "differs=0"));
        let before = terminal.raw().len();
        terminal.enter("edited");
        eventually("it has the terminal again", || terminal.raw()[before..].contains("\x1b[?2004h"));
        shows(terminal.type_keys(" draft"), "edited draft");
    }
}

/// No input makes qed panic, so this test runs itself again as a program that does.
#[test]
fn a_panic_restores_the_terminal_before_it_is_reported() {
    if let Ok(mode) = std::env::var("PANIC_IN_MODE") {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let _entered = runtime.enter();
        let mode = if mode == "regular" { qed_term::Mode::Regular } else { qed_term::Mode::Fullscreen };
        // A release build aborts, and drops nothing.
        let mut terminal = std::mem::ManuallyDrop::new(qed_term::Terminal::open(mode).unwrap());
        terminal.set_title("title").and_then(|()| terminal.set_progress(true)).unwrap();
        panic!("on purpose");
    }
    let (program, test) = (std::env::current_exe().unwrap(), std::thread::current().name().unwrap().to_owned());
    for mode in MODES {
        let world = world();
        let script = "before=$(stty -g); \"$@\"; [ $(stty -g) = $before ]; echo differs=$?";
        let launch = world.program("sh", &["-c", script, "sh"]).arg(&program).arg("--exact").arg(&test);
        let terminal = launch.arg("--nocapture").env("PANIC_IN_MODE", mode).terminal(ROWS, 80);
        assert_restored(shows(shows(&terminal, "differs=0"), "on purpose"));
    }
}

#[test]
fn it_exits_when_the_terminal_closes_even_with_no_signal() {
    for (mode, start) in MODES.into_iter().flat_map(|mode| [(mode, "exec"), (mode, "trap '' HUP;")]) {
        let world = world_in(mode);
        let gate = held(&world);
        let mut master = fs::File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let device = pty::ptsname(&master, []).unwrap().into_string().unwrap();
        // Only the session's leader is sent the hang-up. A pipe stays open, to tell when qed has gone.
        let script = format!("exec 3>&1 <>{device} >&0; {start} qed go; exit");
        let process = world.program("sh", &["-c", &script]).start();
        gate.wait_until_reached();
        let mut written = Vec::new();
        while !written.ends_with(b"Half") {
            assert_eq!(Read::take(&mut master, 1).read_to_end(&mut written).unwrap(), 1);
        }
        drop(master);
        assert!(matches!(process.wait().code, Some(1 | 130)));
        assert!(world.entries().iter().any(|entry| entry["message"]["stopReason"] == "aborted"));
    }
}
