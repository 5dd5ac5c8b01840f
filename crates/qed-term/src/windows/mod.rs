//! The console and the standard streams on Windows. Each item does what its namesake for Unix describes.
#![expect(unsafe_code, reason = "the standard library has no console modes or events")]

mod console;
mod line;
pub mod stdio;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use qed_files::os::check;
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

pub(crate) use self::console::{Raw, Screen};
pub use self::line::{Line, ask, has_terminal, restore_line};
use crate::Size;

/// Whoever asks is about to draw, so this also has the console obey escape sequences.
pub fn size(stream: BorrowedHandle<'_>) -> Option<Size> {
    let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the handle is open, and the structure is the one that the call fills.
    check(unsafe { GetConsoleScreenBufferInfo(stream.as_raw_handle(), &mut info) }).ok()?;
    console::obey_sequences(&stream).ok()?;
    let SMALL_RECT { Left, Top, Right, Bottom } = info.srWindow;
    Some(Size { columns: (Right - Left + 1).cast_unsigned(), rows: (Bottom - Top + 1).cast_unsigned(), pixels: (0, 0) })
}

/// A console gets UTF-16, whatever its code page.
pub fn write_all(stream: BorrowedHandle<'_>, bytes: &[u8]) -> io::Result<()> {
    if console::mode(&stream).is_err() {
        return File::from(stream.try_clone_to_owned()?).write_all(bytes);
    }
    let units: Vec<_> = String::from_utf8_lossy(bytes).encode_utf16().collect();
    let mut rest = &units[..];
    while !rest.is_empty() {
        let (count, mut written) = (rest.len().min(1 << 20) as u32, 0);
        // SAFETY: the handle is open, and there are `count` units.
        check(unsafe { WriteConsoleW(stream.as_raw_handle(), rest.as_ptr(), count, &mut written, null()) })?;
        rest = &rest[written as usize..];
    }
    Ok(())
}

/// Windows cannot tell.
pub fn has_room(_: BorrowedHandle<'_>, bytes: usize) -> bool {
    bytes == 0
}

pub fn stays_silent(stream: BorrowedHandle<'_>, time: Duration) -> io::Result<bool> {
    let (began, pipe, mut held) = (Instant::now(), stream.as_raw_handle(), 0);
    // SAFETY: the handle is open, and only the count is asked for. It fails for a file, and at the end of a pipe.
    while unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut held, null_mut()) } != 0 && held == 0 {
        if began.elapsed() > time {
            return Ok(true);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(stream.is_terminal())
}

static DEAF: AtomicUsize = AtomicUsize::new(0);

/// The handler comes back when it is dropped.
pub struct SetAside(());

impl SetAside {
    /// Ctrl+C and Ctrl+Break do nothing to this process.
    pub fn interrupts() -> Self {
        if DEAF.fetch_add(1, Ordering::SeqCst) == 0 {
            // SAFETY: the handler touches no memory. The one added last is asked first.
            unsafe { SetConsoleCtrlHandler(Some(swallow), 1) };
        }
        Self(())
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        if DEAF.fetch_sub(1, Ordering::SeqCst) == 1 {
            // SAFETY: as above.
            unsafe { SetConsoleCtrlHandler(Some(swallow), 0) };
        }
    }
}

unsafe extern "system" fn swallow(event: u32) -> i32 {
    matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
}
