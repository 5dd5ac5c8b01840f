//! A program on a pseudo-terminal, seen through a terminal emulator.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroU16;
use std::os::fd::AsFd;

use parking_lot::Mutex;
use pty_process::Size;
use pty_process::blocking::{Command, Pty};

use crate::process::Capture;
use crate::{Launch, Process, Run};

/// Lines that the emulator keeps above the screen.
const SCROLLBACK: usize = 2000;

/// The program leads its own session, with this as its controlling terminal.
pub struct Terminal {
    pub process: Process,
    pty: Pty,
    /// With how many bytes it has been given.
    emulator: Mutex<(vt100::Parser, usize)>,
}

impl Terminal {
    #[track_caller]
    pub(crate) fn start(mut launch: Launch, rows: u16, columns: u16) -> Self {
        let (pty, pts) = pty_process::blocking::open().expect("a pseudo-terminal");
        pty.resize(Size::new(rows, columns)).expect("a terminal size");
        let mut command = Command::new(&launch.argv[0]).args(&launch.argv[1..]);
        command = command.current_dir(&launch.directory).env_clear().envs(&launch.env);
        if let Some(stdout) = launch.stdout.take() {
            command = command.stdout(stdout);
        }
        let child = command.spawn(pts).unwrap_or_else(|error| panic!("cannot start {:?}: {error}", launch.argv));
        let output = File::from(pty.as_fd().try_clone_to_owned().expect("a free descriptor"));
        let emulator = Mutex::new((vt100::Parser::new(cells(rows), cells(columns), SCROLLBACK), 0));
        Self { process: Process::adopt(child, launch, Capture::new(output), Capture::default()), pty, emulator }
    }

    /// The emulator cuts rows that become too long, where some terminals fold them.
    pub fn resize(&self, rows: u16, columns: u16) -> &Self {
        self.emulated();
        self.emulator.lock().0.screen_mut().set_size(cells(rows), cells(columns));
        self.pty.resize(Size::new(rows, columns)).expect("a terminal size");
        self
    }

    /// Types keys as they are: `"\r"` is Enter and `"\x03"` is Ctrl+C.
    #[track_caller]
    pub fn type_keys(&self, keys: &str) -> &Self {
        (&self.pty).write_all(keys.as_bytes()).expect("the terminal takes input");
        self
    }

    /// Types a line and presses Enter.
    #[track_caller]
    pub fn enter(&self, line: &str) -> &Self {
        self.type_keys(line).type_keys("\r")
    }

    /// Waits until the text is on the screen or has scrolled off it.
    #[track_caller]
    pub fn expect(&self, text: &str) -> &Self {
        self.process.wait_until(&format!("the terminal shows {text:?}"), || self.transcript().contains(text));
        self
    }

    /// The visible text.
    pub fn screen(&self) -> String {
        self.emulated().contents()
    }

    /// The scrollback and the screen, a row a line.
    pub fn transcript(&self) -> String {
        let mut screen = self.emulated();
        screen.set_scrollback(usize::MAX);
        let mut rows = Vec::new();
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, u16::MAX));
        rows.join("\n").trim_end().into()
    }

    /// The emulator's state, for colours, attributes and the cursor.
    pub fn emulated(&self) -> vt100::Screen {
        let (parser, given) = &mut *self.emulator.lock();
        let bytes = self.process.stdout_bytes();
        parser.process(&bytes[std::mem::replace(given, bytes.len())..]);
        parser.screen().clone()
    }

    /// Everything that was written to the terminal, control sequences included.
    pub fn raw(&self) -> String {
        self.process.stdout()
    }

    /// Waits until nothing has the terminal open. The run's `stdout` is the final transcript.
    #[track_caller]
    pub fn wait(self) -> Run {
        self.process.wait_for_end_of_output();
        let stdout = self.transcript();
        Run { stdout, ..self.process.wait() }
    }
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().expect("a size above zero")
}
