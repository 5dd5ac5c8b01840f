//! Pseudo-terminals.

use std::io;
use std::os::fd::OwnedFd;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, OptionalActions, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::{Command, Process};

/// The keyboard and the screen of a process. Dropping it hangs up.
#[derive(Debug)]
pub struct Terminal {
    ours: AsyncFd<OwnedFd>,
    /// Held open, because a process that has closed its streams can still open `/dev/tty` to ask for a password.
    theirs: Mutex<Option<OwnedFd>>,
}

impl Terminal {
    /// Starts `command` on a new terminal, which is its three standard streams and its controlling terminal.
    pub fn spawn(command: Command, rows: u16, columns: u16) -> io::Result<(Self, Process)> {
        let ours = open()?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;

        termios::tcsetwinsize(&theirs, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?;
        let mut modes = termios::tcgetattr(&theirs)?;
        // So that backspace takes back a whole character, and no typed byte can stop the output.
        modes.input_modes = (modes.input_modes | InputModes::IUTF8) - InputModes::IXON;
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;

        rustix::io::ioctl_fionbio(&ours, true)?;
        #[expect(unsafe_code, reason = "tokio has no safe way to watch a descriptor that is no pipe or socket")]
        // SAFETY: an `OwnedFd` stays open, and stays the same, for as long as it is owned.
        let ours = unsafe { AsyncFd::register(ours) }?;
        let terminal = Self { ours, theirs: Mutex::new(Some(theirs.try_clone()?)) };
        let command = command.descriptor(0, theirs.try_clone()?).descriptor(1, theirs.try_clone()?);
        Ok((terminal, command.descriptor(2, theirs).spawn()?))
    }

    /// Lets the output end as soon as no process has the terminal open.
    pub fn let_go(&self) {
        *self.theirs.lock() = None;
    }

    /// Gives 0 at the end of the output. Safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = |file: &OwnedFd| match rustix::io::read(file, &mut *buffer) {
            Err(Errno::IO) => Ok(0),
            result => Ok(result?),
        };
        self.ours.async_io(Interest::READABLE, read).await
    }

    /// Waits until the terminal takes some of `bytes`, and tells how many. Safe to cancel.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            let mut ready = self.ours.writable().await?;
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|file| Ok(rustix::io::write(file, bytes)?)) {
                return written;
            }
        }
    }

    /// The most bytes that a line can have, while the kernel and not the program collects it. It drops the rest.
    pub fn line_limit(&self) -> Option<usize> {
        let by_line = termios::tcgetattr(&self.ours).ok()?.local_modes.contains(termios::LocalModes::ICANON);
        by_line.then_some(if cfg!(target_os = "linux") { 4095 } else { 1023 })
    }
}

fn open() -> io::Result<OwnedFd> {
    // Not every system can set the flag at once, so no process may start, and inherit the terminal, in between.
    let _no_spawns = crate::background::ledger();
    let terminal = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&terminal, FdFlags::CLOEXEC)?;
    Ok(terminal)
}
