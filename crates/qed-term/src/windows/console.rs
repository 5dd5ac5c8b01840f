//! The console's modes, and its keys as the bytes that a terminal would send.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_files::os::check;
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::Threading::WaitForSingleObject;

use crate::terminal::Heard;

/// The longest that a wait outlasts the one who began it.
const WAIT_MILLIS: u32 = 100;
/// A character entered by its number arrives as Alt is let go.
const ALT: u16 = 0x12;

pub(super) fn open(name: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(name)
}

pub(super) fn mode(console: &impl AsRawHandle) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the handle is open.
    check(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) }).map(|()| mode)
}

pub(super) fn set_mode(console: &impl AsRawHandle, mode: u32) -> io::Result<()> {
    // SAFETY: the handle is open.
    check(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}

pub(super) fn obey_sequences(screen: &impl AsRawHandle) -> io::Result<()> {
    set_mode(screen, mode(screen)? | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING)
}

/// The mode that the keyboard had before.
pub(crate) struct Raw(u32);

impl Raw {
    pub(crate) fn enter() -> io::Result<Self> {
        let original = mode(&io::stdin())?;
        obey_sequences(&io::stdout())?;
        set_mode(&io::stdin(), ENABLE_VIRTUAL_TERMINAL_INPUT | ENABLE_WINDOW_INPUT | ENABLE_EXTENDED_FLAGS)?;
        Ok(Self(original))
    }

    pub(crate) fn leave(self) {
        let _ = set_mode(&io::stdin(), self.0);
    }
}

/// Reads only what is there already, so it never takes a key from a program that has the console next.
pub(super) struct Keys {
    pub console: Arc<File>,
    /// The first half of a character whose second has not come yet.
    half: Mutex<Option<u16>>,
}

impl Keys {
    pub(super) fn open() -> io::Result<Self> {
        Ok(Self { console: Arc::new(open("CONIN$")?), half: Mutex::default() })
    }

    /// What was typed, and whether the window has changed its size. Safe to cancel.
    pub(super) async fn next(&self) -> io::Result<(String, bool)> {
        loop {
            let (text, is_resized) = self.read()?;
            if is_resized || !text.is_empty() {
                return Ok((text, is_resized));
            }
            let console = self.console.clone();
            // SAFETY: the handle is open.
            tokio::task::spawn_blocking(move || unsafe { WaitForSingleObject(console.as_raw_handle(), WAIT_MILLIS) })
                .await?;
        }
    }

    fn read(&self) -> io::Result<(String, bool)> {
        let (console, mut count, mut half) = (self.console.as_raw_handle(), 0, self.half.lock());
        let (mut units, mut is_resized) = (Vec::from_iter(half.take()), false);
        // SAFETY: the handle is open, there is room for `count` records, and each is read as the type that it names.
        unsafe {
            check(GetNumberOfConsoleInputEvents(console, &mut count))?;
            let mut records = vec![INPUT_RECORD::default(); count as usize];
            if count > 0 {
                check(ReadConsoleInputW(console, records.as_mut_ptr(), count, &mut count))?;
            }
            for record in &records[..count as usize] {
                is_resized |= u32::from(record.EventType) == WINDOW_BUFFER_SIZE_EVENT;
                if u32::from(record.EventType) == KEY_EVENT
                    && let key = record.Event.KeyEvent
                    && (key.bKeyDown != 0 || key.wVirtualKeyCode == ALT)
                    && key.uChar.UnicodeChar != 0
                {
                    units.extend(std::iter::repeat_n(key.uChar.UnicodeChar, key.wRepeatCount.max(1).into()));
                }
            }
        }
        *half = units.pop_if(|last| (0xd800..0xdc00).contains(last));
        Ok((String::from_utf16_lossy(&units), is_resized))
    }
}

pub(crate) struct Screen {
    keys: Keys,
    is_resized: bool,
}

impl Screen {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self { keys: Keys::open()?, is_resized: false })
    }

    pub(crate) async fn next(&mut self) -> io::Result<Heard> {
        if std::mem::take(&mut self.is_resized) {
            return Ok(Heard::Resized);
        }
        let (text, is_resized) = self.keys.next().await?;
        self.is_resized = is_resized;
        Ok(Heard::Bytes(text.into()))
    }

    /// Windows has no job control, so there is no stop to catch and nothing to suspend for.
    pub(crate) fn set_released(&mut self, _: bool) {}

    pub(crate) async fn suspend(&mut self) -> io::Result<()> {
        Ok(())
    }
}
