//! What is going on at this moment: running calls, queued messages and a spinner.

use std::path::Path;
use std::time::{Duration, Instant};

use qed_agent::Event;
use qed_llm::Delta;

use crate::call::{TAIL_ROWS, headline, one_line, output_row, output_tail, title};
use qed_draw::Line;
use qed_draw::style::{ACCENT, DIM, PLAIN};
use qed_draw::units;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const QUEUE_ROWS: usize = 3;

#[derive(Default)]
pub struct Activity {
    phase: Phase,
    calls: Vec<RunningCall>,
    queued: Vec<String>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Working,
    Thinking,
    Writing,
    /// The arguments of a call to this tool are streaming.
    Preparing(String),
    Checking(String),
    Compacting,
    Retrying,
}

struct RunningCall {
    id: String,
    title: Line,
    started: Instant,
    tail: Vec<String>,
}

impl Activity {
    pub fn event(&mut self, event: &Event, cwd: &Path) {
        match event {
            Event::MessageUpdate { delta, .. } => match delta {
                Delta::ThinkingDelta { .. } => self.phase = Phase::Thinking,
                Delta::TextDelta { .. } => self.phase = Phase::Writing,
                Delta::ToolcallStart { tool_name, .. } => self.phase = Phase::Preparing(tool_name.clone()),
                _ => {}
            },
            Event::CheckStart { check, .. } => self.phase = Phase::Checking(one_line(check)),
            Event::CheckEnd { .. } => self.phase = Phase::Working,
            Event::CompactionStart { .. } => self.phase = Phase::Compacting,
            Event::AutoRetryStart(_) => self.phase = Phase::Retrying,
            Event::TurnStart | Event::MessageEnd { .. } | Event::CompactionEnd { .. } => self.phase = Phase::Working,
            Event::ToolExecutionStart { tool_call_id, tool_name, args } => self.calls.push(RunningCall {
                id: tool_call_id.clone(),
                title: title(tool_name, args, cwd),
                started: Instant::now(),
                tail: Vec::new(),
            }),
            Event::ToolExecutionUpdate { tool_call_id, partial_result, .. } => {
                if let Some(call) = self.calls.iter_mut().find(|call| call.id == *tool_call_id) {
                    call.tail = output_tail(partial_result);
                }
            }
            Event::QueueUpdate { steering, follow_up } => {
                self.queued = steering.iter().chain(follow_up).map(|text| one_line(text)).collect();
            }
            _ => {}
        }
    }

    /// Forgets a call, and returns its title.
    pub fn end_call(&mut self, id: &str) -> Option<Line> {
        let index = self.calls.iter().position(|call| call.id == id)?;
        Some(self.calls.remove(index).title)
    }

    /// The spinner's row comes last. The calls' output is the first to give way to `height`.
    pub fn rows(&self, elapsed: Duration, width: usize, height: usize) -> Vec<Line> {
        let queue = self.queue_rows();
        let spare = height.saturating_sub(self.calls.len() + queue.len() + 1);
        let tail_rows = spare.checked_div(self.calls.len()).unwrap_or(0).min(TAIL_ROWS);

        let mut rows = Vec::new();
        for call in &self.calls {
            let time = Some(call.started.elapsed()).filter(|time| time.as_secs() > 0).map(units::whole_seconds);
            rows.push(headline(Line::new("→", ACCENT), &call.title, time, width));
            let tail = &call.tail[call.tail.len().saturating_sub(tail_rows)..];
            rows.extend(tail.iter().map(|line| output_row(line, width)));
        }
        rows.extend(queue);
        rows.push(self.spinner_row(elapsed));
        rows
    }

    fn queue_rows(&self) -> Vec<Line> {
        let row = |text: &String| Line::new("queued: ", DIM).with(text, PLAIN);
        let mut rows: Vec<Line> = self.queued.iter().take(QUEUE_ROWS).map(row).collect();
        if self.queued.len() > QUEUE_ROWS {
            rows.push(Line::new(&format!("and {} more", self.queued.len() - QUEUE_ROWS), DIM));
        }
        rows
    }

    fn spinner_row(&self, elapsed: Duration) -> Line {
        let doing = match &self.phase {
            Phase::Working => "Working",
            Phase::Thinking => "Thinking",
            Phase::Writing => "Writing",
            Phase::Preparing(tool) => &format!("Preparing {tool}"),
            Phase::Checking(check) => &format!("Checking {check}"),
            Phase::Compacting => "Compacting",
            Phase::Retrying => "Waiting to retry",
        };
        let spinner = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
        Line::new(spinner, ACCENT).with(&format!(" {doing} · {} ", units::whole_seconds(elapsed)), DIM)
    }
}
