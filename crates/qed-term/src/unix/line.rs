//! The controlling terminal, for a program that prints line by line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::OnceLock;

use rustix::fs::OFlags;
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The modes to go back to, kept where a signal's handler can reach them.
static ORIGINAL_MODES: OnceLock<Termios> = OnceLock::new();

pub struct Line {
    terminal: Receiver,
    /// The shell resets the terminal's modes while qed is suspended.
    resumed: Signal,
}

/// The controlling terminal, unless qed runs in its background, where reading would stop the process.
fn open(flags: OFlags) -> Option<File> {
    let flags = (flags | OFlags::NOCTTY).bits() as i32;
    let terminal =
        File::options().read(true).write(true).custom_flags(flags).open(super::screen::device().ok()?).ok()?;
    (termios::tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp()).then_some(terminal)
}

pub fn has_terminal() -> bool {
    open(OFlags::empty()).is_some()
}

/// Blocks for a line.
pub fn ask(question: &str) -> Option<String> {
    let (mut terminal, mut answer) = (open(OFlags::empty())?, String::new());
    terminal.write_all(question.as_bytes()).ok()?;
    (BufReader::new(terminal).read_line(&mut answer).ok()? > 0).then_some(answer)
}

pub fn restore_line() {
    if let Some((modes, terminal)) = ORIGINAL_MODES.get().and_then(|modes| Some((modes, open(OFlags::empty())?))) {
        let _ = termios::tcsetattr(terminal, OptionalActions::Now, modes);
    }
}

impl Line {
    pub fn open() -> Option<Self> {
        let terminal = open(OFlags::NONBLOCK)?;
        let resumed = signal(SignalKind::from_raw(rustix::process::Signal::CONT.as_raw())).ok()?;
        Some(Self { terminal: Receiver::from_file_unchecked(terminal).ok()?, resumed })
    }

    /// Takes keys as they come, unechoed, until [`restore_line`].
    pub fn capture(&self) -> io::Result<()> {
        self.change_modes(|modes| {
            modes.local_modes -= LocalModes::ECHO | LocalModes::ICANON;
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            // Ctrl+C then arrives as a key, and cancels the run but not the conversation.
            modes.special_codes[SpecialCodeIndex::VINTR] = 0;
        })
    }

    /// Echoes nothing but the line's end, until [`restore_line`].
    pub fn hide_input(&self) -> io::Result<()> {
        self.change_modes(|modes| modes.local_modes = (modes.local_modes - LocalModes::ECHO) | LocalModes::ECHONL)
    }

    pub fn discard_input(&self) -> io::Result<()> {
        Ok(termios::tcflush(&self.terminal, QueueSelector::IFlush)?)
    }

    fn change_modes(&self, change: impl FnOnce(&mut Termios)) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.terminal)?;
        ORIGINAL_MODES.get_or_init(|| modes.clone());
        change(&mut modes);
        Ok(termios::tcsetattr(&self.terminal, OptionalActions::Now, &modes)?)
    }

    /// Waits for input, and adds all that is there. `None` at its end. Safe to cancel.
    pub async fn fill(&self, bytes: &mut Vec<u8>) -> Option<()> {
        fill(&self.terminal, bytes).await
    }

    /// The same for captured keys, which it captures again after a suspension.
    pub async fn fill_captured(&mut self, bytes: &mut Vec<u8>) -> Option<()> {
        loop {
            tokio::select! {
                ready = fill(&self.terminal, bytes) => return ready,
                _ = self.resumed.recv() => drop(has_terminal().then(|| self.capture())),
            }
        }
    }
}

async fn fill(terminal: &Receiver, bytes: &mut Vec<u8>) -> Option<()> {
    let before = bytes.len();
    loop {
        match terminal.try_read_buf(bytes) {
            Ok(1..) => {}
            _ if bytes.len() > before => return Some(()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => terminal.readable().await.ok()?,
            _ => return None,
        }
    }
}
