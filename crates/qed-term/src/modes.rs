//! Puts a terminal into the modes that a screen needs, and back, also from a panic or a signal.

use std::io;
use std::os::fd::AsFd;
use std::sync::Once;

use parking_lot::Mutex;
use rustix::termios::{self, OptionalActions, OutputModes, Termios};

use crate::write_all;

/// Marked pastes, focus, changes of appearance, and modified keys in kitty's way and in xterm's.
const ENTER: &str = "\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>5u\x1b[>4;2m";
const LEAVE: &str = "\x1b[>4m\x1b[<u\x1b[?2031l\x1b[?1004l\x1b[?2004l\x1b[?2026l\x1b[?7h\x1b[0m\x1b[?25h";
/// The alternate screen, and the mouse.
const ENTER_FULLSCREEN: &str = "\x1b[?1049h\x1b[?1002h\x1b[?1006h";
const LEAVE_FULLSCREEN: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1049l";

static ENTERED: Mutex<Option<(Termios, Mode)>> = Mutex::new(None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Fullscreen,
    Regular,
}

pub(crate) fn enter(mode: Mode) -> io::Result<()> {
    static PANIC_HOOK: Once = Once::new();
    PANIC_HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
    });
    restore();
    let original = termios::tcgetattr(io::stdin())?;
    let mut raw = original.clone();
    raw.make_raw();
    // So that whatever else prints here, such as a password prompt, still starts its lines at the left.
    raw.output_modes |= original.output_modes & OutputModes::OPOST;
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    *ENTERED.lock() = Some((original, mode));
    // Each screen has keyboard modes of its own.
    let screen = if mode == Mode::Fullscreen { ENTER_FULLSCREEN } else { "" };
    write_all(io::stdout().as_fd(), [screen, ENTER].concat().as_bytes())
}

/// Leaves the terminal as it was found. Does nothing if it is already.
pub fn restore() {
    let entered = ENTERED.lock().take();
    if let Some((original, mode)) = entered {
        let screen = if mode == Mode::Fullscreen { LEAVE_FULLSCREEN } else { "" };
        let _ = write_all(io::stdout().as_fd(), [LEAVE, screen].concat().as_bytes());
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &original);
    }
}
