//! The terminal on the standard streams, taken over for a screen.

use std::io;
use std::time::Duration;

use qed_files::os::AsFd;
use tokio::time::{Instant, sleep_until};

use crate::decoder::{Decoder, Pending};
use crate::modes::Window;
use crate::system::Screen;
use crate::{Input, Mode, Reply, modes, write_all};

/// Both colours, the keyboard's modes, and last what every terminal answers.
const QUERIES: &str = "\x1b]10;?\x07\x1b]11;?\x07\x1b[?u\x1b[c";
/// How long a reply is waited for, or the rest of what may be a key.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a link may stall inside a sequence or a paste, whose rest would otherwise count as typed.
const STALL: Duration = Duration::from_secs(10);

/// Each is 0 where the terminal does not tell.
pub struct Size {
    pub columns: u16,
    pub rows: u16,
    /// Across and down.
    pub pixels: (u16, u16),
}

#[cfg_attr(windows, expect(dead_code, reason = "Windows has no job control"))]
pub(crate) enum Heard {
    Bytes(Vec<u8>),
    Resized,
    Stop,
    Continued,
}

/// Its modes are restored when it is dropped.
pub struct Terminal {
    mode: Mode,
    window: Window,
    screen: Screen,
    decoder: Decoder,
    last_read: Instant,
    /// How long an Escape may be the start of a sequence.
    escape_wait: Duration,
    /// When queries were sent that are not answered yet.
    asked: Option<Instant>,
}

impl Terminal {
    pub fn open(mode: Mode) -> io::Result<Self> {
        let usual_wait = if std::env::var_os("SSH_CONNECTION").is_some() { 150 } else { 50 };
        let wait = std::env::var("PI_TUI_ESC_TIMEOUT").ok().and_then(|millis| millis.trim().parse().ok());
        let mut terminal = Self {
            mode,
            window: Window::default(),
            screen: Screen::open()?,
            decoder: Decoder::default(),
            last_read: Instant::now(),
            escape_wait: Duration::from_millis(wait.unwrap_or(usual_wait)),
            asked: None,
        };
        terminal.enter(mode)?;
        Ok(terminal)
    }

    /// Takes the terminal again after [`restore`](crate::restore), or changes the mode.
    pub fn enter(&mut self, mode: Mode) -> io::Result<()> {
        self.mode = mode;
        self.screen.set_released(false);
        modes::enter(mode)?;
        modes::show(&self.window)?;
        self.ask()
    }

    /// The window has its own title back whenever the modes are restored.
    pub fn set_title(&mut self, title: &str) -> io::Result<()> {
        self.window.title = Some(title.replace(char::is_control, " "));
        modes::show(&self.window)
    }

    /// Marks the window as busy, or not.
    pub fn set_progress(&mut self, is_shown: bool) -> io::Result<()> {
        self.window.shows_progress = is_shown;
        modes::show(&self.window)
    }

    /// Columns and rows.
    pub fn size(&self) -> (usize, usize) {
        let size = crate::size(io::stdout().as_fd()).map_or((0, 0), |size| (size.columns, size.rows));
        if size.0 == 0 || size.1 == 0 { (80, 24) } else { (size.0.into(), size.1.into()) }
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        write_all(io::stdout().as_fd(), text.as_bytes())
    }

    /// Fails once the terminal is gone. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Input> {
        loop {
            if let Some(input) = self.ready()? {
                return Ok(input);
            }
            let deadline = match self.decoder.pending() {
                Pending::Nothing => None,
                Pending::Escape => Some(self.last_read + self.escape_wait).max(self.asked.map(|at| at + PATIENCE)),
                Pending::Introducer => Some(self.last_read + PATIENCE),
                Pending::Sequence => Some(self.last_read + STALL),
            };
            tokio::select! {
                biased;
                heard = self.screen.next() => match heard? {
                    Heard::Bytes(bytes) => self.feed(&bytes),
                    Heard::Resized => return Ok(Input::Resize),
                    Heard::Stop => return Ok(Input::Stop),
                    // A shell resets the modes of a job that was stopped.
                    Heard::Continued => return self.enter(self.mode).map(|()| Input::Resize),
                },
                () = sleep_until(deadline.unwrap_or(self.last_read)), if deadline.is_some() => self.decoder.give_up(),
            }
        }
    }

    /// Whether [`Self::next`] would return at once.
    pub fn has_input(&self) -> bool {
        !self.decoder.inputs.is_empty()
    }

    fn ready(&mut self) -> io::Result<Option<Input>> {
        let input = self.decoder.inputs.pop_front();
        match input {
            Some(Input::Reply(Reply::Done)) => self.asked = None,
            Some(Input::Reply(Reply::DistinctKeys)) => self.escape_wait = PATIENCE,
            Some(Input::Reply(Reply::Appearance { .. })) => self.ask()?,
            _ => {}
        }
        Ok(input)
    }

    /// Reads the replies that are on their way, which would otherwise be typed into the next program.
    pub async fn release(&mut self) {
        while let Some(deadline) = self.asked.map(|at| at + PATIENCE / 4)
            && matches!(tokio::time::timeout_at(deadline, self.next()).await, Ok(Ok(_)))
        {}
        modes::restore();
        self.screen.set_released(true);
    }

    /// Stops this job, as Ctrl+Z would, and returns when it is continued.
    pub async fn suspend(&mut self) -> io::Result<()> {
        self.release().await;
        self.screen.suspend().await?;
        self.enter(self.mode)
    }

    fn ask(&mut self) -> io::Result<()> {
        self.asked = Some(Instant::now());
        self.write(QUERIES)
    }

    fn feed(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.last_read = Instant::now();
        }
        self.decoder.feed(bytes);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        modes::restore();
    }
}
