//! Pseudo-consoles.

use std::io;
use std::os::windows::io::AsRawHandle;

use parking_lot::Mutex;
use tokio::io::Interest;
use windows_sys::Win32::System::Console::{COORD, ClosePseudoConsole, CreatePseudoConsole, HPCON};

use super::pipe::{self, Receiver, Sender};
use crate::{Command, Process};

/// The keyboard and the screen of a process. Dropping it hangs up.
#[derive(Debug)]
pub struct Terminal {
    keyboard: Sender,
    screen: Receiver,
    console: Mutex<Option<Console>>,
}

#[derive(Debug)]
struct Console(HPCON);

impl Terminal {
    /// Starts `command` on a new console, which is its three standard streams.
    pub fn spawn(command: Command, rows: u16, columns: u16) -> io::Result<(Self, Process)> {
        let ((keyboard, input), (screen, output)) = (pipe::to_child()?, pipe::from_child()?);
        let (size, mut console) = (COORD { X: columns.cast_signed(), Y: rows.cast_signed() }, 0);
        // SAFETY: both handles are open, and the console makes its own copies.
        match unsafe { CreatePseudoConsole(size, input.as_raw_handle(), output.as_raw_handle(), 0, &mut console) } {
            0.. => {}
            failure => return Err(io::Error::from_raw_os_error(failure)),
        }
        let terminal = Self { keyboard, screen, console: Mutex::new(Some(Console(console))) };
        let pid = super::spawn::spawn_on(&command, Some(console))?;
        Ok((terminal, Process::adopt(pid, command.session.as_deref(), None, None)?))
    }

    /// Closes the console, without which its output never ends.
    pub fn let_go(&self) {
        *self.console.lock() = None;
    }

    /// Gives 0 at the end of the output. Safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        when_ready(&self.screen, Interest::READABLE, || self.screen.try_read(buffer)).await
    }

    /// Waits until the console takes some of `bytes`, and tells how many. Safe to cancel.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        // Only a carriage return is the Enter key.
        let keys: Vec<_> = bytes.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte }).collect();
        when_ready(&self.keyboard, Interest::WRITABLE, || self.keyboard.try_write(&keys)).await
    }

    /// The program's own buffer sets it, which cannot be seen.
    pub fn line_limit(&self) -> Option<usize> {
        None
    }
}

async fn when_ready(
    pipe: &Receiver,
    interest: Interest,
    mut transfer: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        pipe.ready(interest).await?;
        match transfer() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            done => return done,
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        let console = self.0;
        // SAFETY: it is closed only here. That waits until its last output is read, so it takes a thread.
        let _ = std::thread::Builder::new().spawn(move || unsafe { ClosePseudoConsole(console) });
    }
}
