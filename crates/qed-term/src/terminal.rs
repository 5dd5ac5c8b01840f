//! The terminal on the standard streams, taken over for a screen.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process;
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use crate::decoder::{Decoder, Pending};
use crate::modes::Window;
use crate::{Input, Mode, Reply, SetAside, modes};

/// Both colours, the keyboard's modes, and last what every terminal answers.
const QUERIES: &str = "\x1b]10;?\x07\x1b]11;?\x07\x1b[?u\x1b[c";
/// How long a reply is waited for, or the rest of what may be a key.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a link may stall inside a sequence or a paste, whose rest would otherwise count as typed.
const STALL: Duration = Duration::from_secs(10);

/// Its modes are restored when it is dropped.
pub struct Terminal {
    mode: Mode,
    window: Window,
    reader: Receiver,
    decoder: Decoder,
    resized: Signal,
    continued: Signal,
    stopped: Signal,
    /// With no modes to restore first, a stop is not caught.
    released: Option<SetAside>,
    last_read: Instant,
    /// How long an Escape may be the start of a sequence.
    escape_wait: Duration,
    /// When queries were sent that are not answered yet.
    asked: Option<Instant>,
}

impl Terminal {
    pub fn open(mode: Mode) -> io::Result<Self> {
        // Opened anew, because the shell shares the flags of standard input.
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
        let tty = File::options().read(true).custom_flags(flags).open(device()?)?;
        let usual_wait = if std::env::var_os("SSH_CONNECTION").is_some() { 150 } else { 50 };
        let wait = std::env::var("PI_TUI_ESC_TIMEOUT").ok().and_then(|millis| millis.trim().parse().ok());
        let mut terminal = Self {
            mode,
            window: Window::default(),
            reader: Receiver::from_file_unchecked(tty)?,
            decoder: Decoder::default(),
            resized: signal(SignalKind::window_change())?,
            continued: signal(SignalKind::from_raw(process::Signal::CONT.as_raw()))?,
            stopped: signal(SignalKind::from_raw(process::Signal::TSTP.as_raw()))?,
            released: None,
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
        self.released = None;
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
        let size = rustix::termios::tcgetwinsize(io::stdout()).map_or((0, 0), |size| (size.ws_col, size.ws_row));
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
                readable = self.reader.readable() => readable.and_then(|()| self.read())?,
                _ = self.resized.recv() => return Ok(Input::Resize),
                _ = self.stopped.recv() => return Ok(Input::Stop),
                // A shell resets the modes of a job that was stopped.
                _ = self.continued.recv() => return self.enter(self.mode).map(|()| Input::Resize),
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
        self.released.get_or_insert_with(SetAside::stops);
    }

    /// Stops this job, as Ctrl+Z would, and returns when it is continued.
    pub async fn suspend(&mut self) -> io::Result<()> {
        self.release().await;
        process::kill_current_process_group(process::Signal::TSTP)?;
        // With no shell to stop for, nothing is stopped or continued.
        let _ = tokio::time::timeout(PATIENCE / 10, self.continued.recv()).await;
        self.enter(self.mode)
    }

    fn ask(&mut self) -> io::Result<()> {
        self.asked = Some(Instant::now());
        self.write(QUERIES)
    }

    fn read(&mut self) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(1024);
        loop {
            match self.reader.try_read_buf(&mut bytes) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) => self.last_read = Instant::now(),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        self.decoder.feed(&bytes);
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        modes::restore();
    }
}

/// macOS cannot poll `/dev/tty`, and elsewhere the device's own name may be closed to us, as after `su`.
fn device() -> io::Result<String> {
    match cfg!(target_os = "macos") {
        true => Ok(rustix::termios::ttyname(io::stdin(), [])?.to_string_lossy().into_owned()),
        false => Ok("/dev/tty".into()),
    }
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
