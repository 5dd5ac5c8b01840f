//! What a screen hears of its terminal.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;
use rustix::process;
use rustix::termios::{self, OptionalActions, OutputModes, Termios};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::SetAside;
use crate::terminal::Heard;

/// The modes that the terminal had before.
pub(crate) struct Raw(Termios);

impl Raw {
    pub(crate) fn enter() -> io::Result<Self> {
        let original = termios::tcgetattr(io::stdin())?;
        let mut raw = original.clone();
        raw.make_raw();
        // So that whatever else prints here, such as a password prompt, still starts its lines at the left.
        raw.output_modes |= original.output_modes & OutputModes::OPOST;
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(original))
    }

    pub(crate) fn leave(self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

pub(crate) struct Screen {
    reader: Receiver,
    resized: Signal,
    continued: Signal,
    stopped: Signal,
    released: Option<SetAside>,
}

impl Screen {
    pub(crate) fn open() -> io::Result<Self> {
        // Opened anew, because the shell shares the flags of standard input.
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
        let tty = File::options().read(true).custom_flags(flags).open(device()?)?;
        Ok(Self {
            reader: Receiver::from_file_unchecked(tty)?,
            resized: signal(SignalKind::window_change())?,
            continued: signal(SignalKind::from_raw(process::Signal::CONT.as_raw()))?,
            stopped: signal(SignalKind::from_raw(process::Signal::TSTP.as_raw()))?,
            released: None,
        })
    }

    /// Safe to cancel.
    pub(crate) async fn next(&mut self) -> io::Result<Heard> {
        tokio::select! {
            biased;
            readable = self.reader.readable() => readable.and_then(|()| self.read()).map(Heard::Bytes),
            _ = self.resized.recv() => Ok(Heard::Resized),
            _ = self.stopped.recv() => Ok(Heard::Stop),
            _ = self.continued.recv() => Ok(Heard::Continued),
        }
    }

    /// With no modes to restore first, a stop is not caught.
    pub(crate) fn set_released(&mut self, is_released: bool) {
        self.released = is_released.then(|| self.released.take().unwrap_or_else(SetAside::stops));
    }

    /// Stops this job, and returns when it is continued.
    pub(crate) async fn suspend(&mut self) -> io::Result<()> {
        process::kill_current_process_group(process::Signal::TSTP)?;
        // With no shell to stop for, nothing is stopped or continued.
        let _ = tokio::time::timeout(std::time::Duration::from_millis(100), self.continued.recv()).await;
        Ok(())
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(1024);
        loop {
            match self.reader.try_read_buf(&mut bytes) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(bytes),
                Err(error) => return Err(error),
            }
        }
    }
}

/// macOS cannot poll `/dev/tty`, and elsewhere the device's own name may be closed to us, as after `su`.
pub(super) fn device() -> io::Result<String> {
    if !cfg!(target_os = "macos") {
        return Ok("/dev/tty".into());
    }
    let name = termios::ttyname(io::stdin(), []).or_else(|_| termios::ttyname(io::stderr(), []))?;
    Ok(name.to_string_lossy().into_owned())
}
