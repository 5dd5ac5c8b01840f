//! The console, for a program that prints line by line.
//!
//! Its own reading of a line cannot be given up halfway, so lines are gathered here, key by key.

use std::io::{self, BufRead, BufReader};
use std::os::windows::io::{AsHandle, AsRawHandle};

use parking_lot::Mutex;
use qed_files::os::check;
use windows_sys::Win32::System::Console::*;

use super::console::{self, Keys};

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Echoed,
    Hidden,
    /// With the mode to go back to.
    Captured(u32),
}

static MANNER: Mutex<Manner> = Mutex::new(Manner::Echoed);

pub struct Line {
    keys: Keys,
    unfinished: Mutex<String>,
}

pub fn has_terminal() -> bool {
    console::open("CONIN$").is_ok()
}

pub fn ask(question: &str) -> Option<String> {
    show(question).ok()?;
    let mut answer = Vec::new();
    BufReader::new(console::open("CONIN$").ok()?).read_until(b'\n', &mut answer).ok()?;
    (!answer.is_empty()).then(|| String::from_utf8_lossy(&answer).into_owned())
}

pub fn restore_line() {
    if let Manner::Captured(mode) = std::mem::replace(&mut *MANNER.lock(), Manner::Echoed) {
        let _ = console::open("CONIN$").and_then(|keys| console::set_mode(&keys, mode));
    }
}

fn show(text: &str) -> io::Result<()> {
    super::write_all(console::open("CONOUT$")?.as_handle(), text.as_bytes())
}

impl Line {
    pub fn open() -> Option<Self> {
        Some(Self { keys: Keys::open().ok()?, unfinished: Mutex::default() })
    }

    pub fn capture(&self) -> io::Result<()> {
        restore_line();
        let mode = console::mode(&*self.keys.console)?;
        *MANNER.lock() = Manner::Captured(mode);
        console::set_mode(&*self.keys.console, mode & !ENABLE_PROCESSED_INPUT)
    }

    pub fn hide_input(&self) -> io::Result<()> {
        restore_line();
        *MANNER.lock() = Manner::Hidden;
        Ok(())
    }

    pub fn discard_input(&self) -> io::Result<()> {
        self.unfinished.lock().clear();
        // SAFETY: the handle is open.
        check(unsafe { FlushConsoleInputBuffer(self.keys.console.as_raw_handle()) })
    }

    pub async fn fill(&self, bytes: &mut Vec<u8>) -> Option<()> {
        let before = bytes.len();
        while bytes.len() == before {
            let keys = self.keys.next().await.ok()?.0.replace('\r', "\n");
            let manner = *MANNER.lock();
            match manner {
                Manner::Captured(_) => bytes.extend(keys.as_bytes()),
                _ => self.gather(&keys, manner == Manner::Echoed, bytes)?,
            }
        }
        Some(())
    }

    pub async fn fill_captured(&mut self, bytes: &mut Vec<u8>) -> Option<()> {
        self.fill(bytes).await
    }

    /// Adds each line that `keys` finish. `None` for Ctrl+D or Ctrl+Z on an empty one.
    fn gather(&self, keys: &str, echoes: bool, lines: &mut Vec<u8>) -> Option<()> {
        let (mut line, mut echo) = (self.unfinished.lock(), String::new());
        for key in keys.chars() {
            match key {
                '\x04' | '\x1a' if line.is_empty() => return None,
                '\x08' | '\x7f' => echo.extend(line.pop().filter(|_| echoes).map(|_| "\x08 \x08")),
                '\n' => {
                    lines.extend((std::mem::take(&mut *line) + "\n").as_bytes());
                    echo.push_str("\r\n");
                }
                _ if key.is_control() => {}
                _ => {
                    line.push(key);
                    echo.extend(echoes.then_some(key));
                }
            }
        }
        show(&echo).ok()
    }
}
