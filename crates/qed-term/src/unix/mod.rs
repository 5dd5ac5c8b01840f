//! Terminals and standard streams on Linux and macOS.

mod line;
mod screen;
mod signals;
pub mod stdio;

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

pub use self::line::{Line, ask, has_terminal, restore_line};
pub(crate) use self::screen::{Raw, Screen};
pub use self::signals::SetAside;
use crate::Size;

/// `None` if it is no terminal.
pub fn size(stream: BorrowedFd<'_>) -> Option<Size> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    Some(Size { columns: size.ws_col, rows: size.ws_row, pixels: (size.ws_xpixel, size.ws_ypixel) })
}

/// Unbuffered, and patient with a stream that the parent process left non-blocking.
pub fn write_all(stream: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(stream, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Whether a write of this size is sure not to block.
pub fn has_room(stream: BorrowedFd<'_>, bytes: usize) -> bool {
    bytes <= rustix::pipe::PIPE_BUF
        && poll(&mut [PollFd::new(&stream, PollFlags::OUT)], Some(&Default::default())) == Ok(1)
}

/// Whether there is neither anything to read nor an end for this long.
pub fn stays_silent(stream: BorrowedFd<'_>, time: Duration) -> io::Result<bool> {
    let time = Timespec::try_from(time).map_err(io::Error::other)?;
    Ok(poll(&mut [PollFd::new(&stream, PollFlags::IN)], Some(&time))? == 0)
}
