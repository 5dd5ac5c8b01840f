//! Puts a terminal into the modes that a screen needs, and back, also from a panic or a signal.

use std::io;
use std::sync::Once;

use parking_lot::Mutex;
use qed_files::os::AsFd;

use crate::system::Raw;
use crate::write_all;

/// Marked pastes, focus, changes of appearance, and modified keys in kitty's way and in xterm's.
const ENTER: &str = "\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>5u\x1b[>4;2m";
const LEAVE: &str = "\x1b[>4m\x1b[<u\x1b[?2031l\x1b[?1004l\x1b[?2004l\x1b[?2026l\x1b[?7h\x1b[0m\x1b[?25h";
/// The alternate screen, and the mouse.
const ENTER_FULLSCREEN: &str = "\x1b[?1049h\x1b[?1002h\x1b[?1006h";
const LEAVE_FULLSCREEN: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1049l";
const SAVE_TITLE: &str = "\x1b[22;2t";
/// A terminal that keeps no stack of titles shows its own in place of an empty one.
const RESTORE_TITLE: &str = "\x1b]2;\x07\x1b[23;2t";
const SHOW_PROGRESS: &str = "\x1b]9;4;3\x07";
/// Only ever sent after the other: some terminals would show it as a notification.
const HIDE_PROGRESS: &str = "\x1b]9;4;0\x07";

static ENTERED: Mutex<Option<Entered>> = Mutex::new(None);

/// What there is to undo.
struct Entered {
    original: Raw,
    mode: Mode,
    window: Window,
}

/// What the window shows of the program.
#[derive(Clone, Default)]
pub(crate) struct Window {
    pub title: Option<String>,
    pub shows_progress: bool,
}

impl Window {
    fn change_to(&self, wanted: &Self) -> String {
        let title = match (&self.title, &wanted.title) {
            (shown, wanted) if shown == wanted => String::new(),
            (shown, Some(title)) => format!("{}\x1b]2;{title}\x07", if shown.is_none() { SAVE_TITLE } else { "" }),
            (_, None) => RESTORE_TITLE.into(),
        };
        match (self.shows_progress, wanted.shows_progress) {
            (false, true) => title + SHOW_PROGRESS,
            (true, false) => title + HIDE_PROGRESS,
            _ => title,
        }
    }
}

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
    let original = Raw::enter()?;
    *ENTERED.lock() = Some(Entered { original, mode, window: Window::default() });
    // Each screen has keyboard modes of its own.
    let screen = if mode == Mode::Fullscreen { ENTER_FULLSCREEN } else { "" };
    write_all(io::stdout().as_fd(), [screen, ENTER].concat().as_bytes())
}

/// Does nothing while the terminal is another program's.
pub(crate) fn show(wanted: &Window) -> io::Result<()> {
    let shown = ENTERED.lock().as_mut().map(|entered| std::mem::replace(&mut entered.window, wanted.clone()));
    shown.map_or(Ok(()), |shown| write_all(io::stdout().as_fd(), shown.change_to(wanted).as_bytes()))
}

/// Leaves the terminal as it was found. Does nothing if it is already.
pub fn restore() {
    let entered = ENTERED.lock().take();
    if let Some(Entered { original, mode, window }) = entered {
        let screen = if mode == Mode::Fullscreen { LEAVE_FULLSCREEN } else { "" };
        let _ =
            write_all(io::stdout().as_fd(), [&window.change_to(&Window::default()), LEAVE, screen].concat().as_bytes());
        original.leave();
    }
}
