//! The end of the log of a spec's agents, as it grows.

use std::time::Duration;

use qed_draw::style::{BAD, DIM, PLAIN};
use qed_draw::{Line, Panel};
use qed_link::Reported;
use qed_term::{Action, Input};
use tokio::time::{Instant, sleep_until};

use super::{Scroll, arrows, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, hanging, hint};

const PAUSE: Duration = Duration::from_millis(300);

pub struct Agents {
    /// The query that is on its way, or else when the next is due.
    next: Result<u64, Instant>,
    /// Who, and what.
    lines: Vec<(Line, Line)>,
    scroll: Scroll,
    is_at_end: bool,
}

impl Agents {
    pub fn new(desk: &mut Desk) -> Self {
        Self { next: Ok(ask(desk)), lines: Vec::new(), scroll: Scroll::at_end(), is_at_end: true }
    }
}

fn ask(desk: &mut Desk) -> u64 {
    desk.query("spec", &["agents"], &[])
}

impl Component for Agents {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        if pressed(input, &[Action::Cancel, Action::Confirm, Action::TailAgents], desk).is_some() {
            desk.push(Effect::Close);
            return true;
        }
        let has_moved = self.scroll.input(input, &desk.keys);
        self.is_at_end &= !has_moved;
        has_moved
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        if self.next != Ok(id) {
            return false;
        }
        let line = |line: &serde_json::Value| {
            let who = line["task"].as_str().map(|task| format!("{task}  ")).unwrap_or_default();
            (Line::new(&who, DIM), Line::new(line["text"].as_str().unwrap_or_default(), PLAIN))
        };
        self.lines = match reported {
            Ok(report) => report.data.as_array().into_iter().flatten().map(line).collect(),
            Err(fault) => vec![(Line::default(), Line::new(fault, BAD))],
        };
        let (due, waker) = (Instant::now() + PAUSE, desk.waker.clone());
        self.next = Err(due);
        tokio::spawn(async move {
            sleep_until(due).await;
            waker.notify_one();
        });
        true
    }

    fn wake(&mut self, desk: &mut Desk) {
        if self.next.is_err_and(|due| due <= Instant::now()) {
            self.next = Ok(ask(desk));
        }
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        // The board stays in sight above it.
        let (width, height) = Frame::room(height * 2 / 3, desk);
        let mut rows = Vec::from_iter(self.lines.iter().flat_map(|(who, what)| hanging(who, what, width)));
        if rows.is_empty() {
            rows.push(Line::new("Nothing yet", DIM));
        }
        if self.is_at_end {
            self.scroll = Scroll::at_end();
        }
        let window = self.scroll.window(rows.len(), height);
        self.is_at_end = window.end == rows.len();
        let hints = [hint(Action::Cancel, "close", desk), arrows("scroll", desk)];
        let frame = Frame { note: self.scroll.note(rows.len()), ..Frame::new("Agents", hints) };
        frame.around(rows[window].to_vec().into(), desk)
    }
}
