//! The rows above the editor: what waits to be sent, and what is going on.

use std::time::Duration;

use qed_agent::{Board, Event};
use qed_draw::style::{ACCENT, DIM, MUTED, PLAIN};
use qed_draw::{Line, Look, units};
use qed_llm::Delta;
use qed_term::Action;
use tokio::time::Instant;

use crate::board::board_rows;
use crate::call::one_line;
use crate::desk::Desk;
use crate::widgets::apart;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const QUEUE_ROWS: usize = 3;
const FLASH: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Activity {
    /// Commands that wait for the run to end.
    pub waiting: Vec<String>,
    pub awaits_answer: bool,
    pub working: crate::stage::Working,
    started: Option<Instant>,
    doing: String,
    boards: Vec<(Board, Instant)>,
    steering: Vec<String>,
    follow_ups: Vec<String>,
    flash: Option<(String, Instant)>,
}

impl Activity {
    pub fn start(&mut self) {
        (self.started, self.doing) = (Some(Instant::now()), "Working".into());
    }

    /// Returns how long the work took.
    pub fn stop(&mut self) -> Duration {
        self.boards.clear();
        self.started.take().map(|started| started.elapsed()).unwrap_or_default()
    }

    pub fn event(&mut self, event: &Event) {
        let doing = match event {
            Event::MessageUpdate { delta: Delta::ThinkingDelta { .. }, .. } => "Thinking",
            Event::MessageUpdate { delta: Delta::TextDelta { .. }, .. } => "Writing",
            Event::MessageUpdate { delta: Delta::ToolcallStart { tool_name, .. }, .. } => {
                &format!("Preparing {tool_name}")
            }
            Event::CheckStart { check, .. } => &format!("Checking {}", one_line(check)),
            Event::CompactionStart { .. } => "Compacting",
            Event::AutoRetryStart(_) => "Waiting to retry",
            Event::TurnStart | Event::MessageEnd { .. } | Event::CheckEnd { .. } | Event::CompactionEnd { .. } => {
                "Working"
            }
            Event::QueueUpdate { steering, follow_up } => {
                let lines = |texts: &[String]| texts.iter().map(|text| one_line(text)).collect();
                return (self.steering, self.follow_ups) = (lines(steering), lines(follow_up));
            }
            Event::Board(board) => {
                let at = self.boards.iter().position(|(shown, _)| shown.id == board.id).unwrap_or(self.boards.len());
                let update = (!board.is_final).then(|| ((**board).clone(), Instant::now()));
                return drop(self.boards.splice(at..self.boards.len().min(at + 1), update));
            }
            _ => return,
        };
        doing.clone_into(&mut self.doing);
    }

    pub fn shows_spec(&self) -> bool {
        self.boards.iter().any(|(board, _)| board.id == Board::SPEC)
    }

    pub fn flash(&mut self, text: &str) {
        self.flash = Some((one_line(text), Instant::now() + FLASH));
    }

    pub fn flash_ends(&self) -> Option<Instant> {
        self.flash.as_ref().map(|(_, ends)| *ends)
    }

    /// Together they take about a third of the screen at most.
    pub fn board_rows(&self, look: &Look) -> Vec<Line> {
        let (room, width) = (look.height / 3 / self.boards.len().max(1), look.width.saturating_sub(2));
        self.boards.iter().flat_map(|(board, at)| board_rows(board, at.elapsed(), room.max(1), width)).collect()
    }

    pub fn queue_rows(&self) -> Vec<Line> {
        let queues = [("steers", &self.steering), ("follows", &self.follow_ups), ("waits", &self.waiting)];
        let mut queued = queues.into_iter().flat_map(|(how, texts)| texts.iter().map(move |text| (how, text)));
        let row = |(how, text): (&str, &String)| Line::new(&format!("↳ {how}: "), DIM).with(&one_line(text), MUTED);
        let mut rows: Vec<Line> = queued.by_ref().take(QUEUE_ROWS).map(row).collect();
        if let more @ 1.. = queued.count() {
            rows.push(Line::new(&format!("  and {more} more"), DIM));
        }
        rows
    }

    pub fn spinner(&self) -> Option<Line> {
        let elapsed = self.started.filter(|_| !self.working.is_hidden)?.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
        let doing =
            if self.awaits_answer { "Waiting for you" } else { self.working.message.as_ref().unwrap_or(&self.doing) };
        let mark = self.working.mark(elapsed).unwrap_or_else(|| Line::new(spinner, ACCENT));
        let line = mark.with(" ", PLAIN).then(&qed_draw::ansi::lines(doing, MUTED).pop().unwrap_or_default());
        Some(line.with(&format!(" · {}", units::whole_seconds(elapsed)), DIM))
    }

    /// The last row is there even when it is empty, so that nothing moves when work starts or ends.
    pub fn rows(&mut self, has_keys: bool, desk: &Desk) -> Vec<Line> {
        self.flash.take_if(|(_, ends)| *ends <= Instant::now());
        let mut rows = self.queue_rows();
        let (action, effect) =
            if rows.is_empty() { (Action::Interrupt, "cancels") } else { (Action::TakeBack, "takes back") };
        let tail = desk.keys.hint(Action::TailAgents).filter(|_| self.shows_spec());
        let tail = tail.map(|key| format!("{key} agents  ")).unwrap_or_default();
        let hint = desk
            .keys
            .hint(action)
            .filter(|_| desk.is_busy && has_keys)
            .map(|key| Line::new(&format!("{tail}{key} {effect}"), DIM));
        let (spinner, width) = (self.spinner().unwrap_or_default(), desk.look.width.saturating_sub(2));
        rows.push(match &self.flash {
            Some((text, _)) => apart(&Line::new(text, ACCENT), &spinner, width),
            None => apart(&spinner, &hint.unwrap_or_default(), width),
        });
        rows.splice(..0, self.board_rows(&desk.look));
        std::iter::once(Line::default()).chain(rows.iter().map(|row| Line::new(" ", PLAIN).then(row))).collect()
    }
}
