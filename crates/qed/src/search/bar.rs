//! A progress bar on standard error, for work that turns out to take a while.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use qed_files::os::AsFd;
use qed_index::Progress;

use crate::front::{Console, write_all};

const WIDTH: usize = 24;
const INTERVAL: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

/// Lets through at most one report in each interval, and none in the first.
pub struct Pace(Cell<Instant>);

impl Pace {
    pub fn new() -> Self {
        Self(Instant::now().into())
    }

    pub fn is_due(&self) -> bool {
        let is_due = self.0.get().elapsed() >= INTERVAL;
        if is_due {
            self.0.set(Instant::now());
        }
        is_due
    }
}

/// Erases itself when it is dropped.
pub struct Bar {
    pace: Option<Pace>,
    is_drawn: Cell<bool>,
}

impl Bar {
    pub fn new(console: Console) -> Self {
        Self { pace: (!console.quiet && io::stderr().is_terminal()).then(Pace::new), is_drawn: false.into() }
    }

    pub fn show(&self, progress: Progress) -> ControlFlow<()> {
        if self.pace.as_ref().is_some_and(Pace::is_due) {
            self.is_drawn.set(true);
            let _ = write_all(io::stderr().as_fd(), [ERASE_LINE, &line(progress)].concat().as_bytes());
        }
        ControlFlow::Continue(())
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if self.is_drawn.get() {
            let _ = write_all(io::stderr().as_fd(), ERASE_LINE.as_bytes());
        }
    }
}

pub fn line(progress: Progress) -> String {
    let (work, done, total, unit) = match progress {
        Progress::Waiting => return "Waiting for another qed that is using the index".into(),
        Progress::Indexing { done, total } => ("Indexing", done, total, "files"),
        Progress::Downloading { done, total } => ("Downloading", done >> 20, total >> 20, "MiB"),
        Progress::Embedding { done, total } => ("Embedding", done, total, "chunks"),
    };
    let filled = "=".repeat(done.min(total) * WIDTH / total.max(1));
    format!("{work} [{filled:WIDTH$}] {done}/{total} {unit}")
}
