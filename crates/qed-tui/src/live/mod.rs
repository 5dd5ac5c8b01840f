//! A run as it happens, drawn below the shell's prompt.

mod activity;
#[cfg(test)]
mod tests;
mod transcript;

use std::time::Instant;

use activity::Activity;
use qed_agent::Event;
use qed_draw::screen::Inline;
use qed_draw::{Cell, Panel, Theme};
use qed_llm::{AssistantMessage, Delta, Message, Part, StopReason, Usage};
use transcript::{Kind, Transcript};

use crate::call::Outcome;
use crate::notice::{notice, summary};
use qed_draw::Line;
use qed_draw::Look;
use qed_draw::style::{ACCENT, BOLD, CAUTION, DIM, PLAIN};

#[derive(Clone, Copy, Debug)]
pub struct LiveOptions {
    pub show_thinking: bool,
    /// Off when the caller prints the answer elsewhere. What the model says between tool calls is still shown.
    pub show_answer: bool,
}

/// Turns events into bytes for a terminal whose cursor starts at the beginning of an empty line.
///
/// The error that ends a run is the caller's to report, after [`Live::finish`].
pub struct Live {
    look: Look,
    options: LiveOptions,
    screen: Inline,
    theme: Theme,
    transcript: Transcript,
    activity: Activity,
    draft: String,
    busy: bool,
    /// Whether the run's own prompt, which the user has just typed, has gone by.
    prompted: bool,
    /// Whether any of the current reply's answer has been shown.
    answering: bool,
    started: Instant,
    turns: u32,
    usage: Usage,
}

impl Live {
    pub fn new(look: Look, options: LiveOptions) -> Self {
        Self {
            theme: Theme::basic(look.color),
            look,
            options,
            screen: Inline::default(),
            transcript: Transcript::default(),
            activity: Activity::default(),
            draft: String::new(),
            busy: true,
            prompted: false,
            answering: false,
            started: Instant::now(),
            turns: 0,
            usage: Usage::default(),
        }
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::AgentStart => self.busy = true,
            Event::AgentSettled { .. } => (self.busy, self.prompted) = (false, false),
            Event::MessageUpdate { delta, .. } => self.delta(delta),
            Event::MessageEnd { message } => match &**message {
                Message::Assistant(reply) => self.end_reply(reply),
                Message::User(user) if self.prompted => self.user_message(&user.content),
                Message::User(_) => self.prompted = true,
                _ => {}
            },
            Event::ToolExecutionEnd { tool_call_id, tool_name, result, is_error, duration_ms } => {
                let outcome = Outcome { tool: tool_name, result, is_error: *is_error, duration_ms: *duration_ms };
                let title = self.activity.end_call(tool_call_id).unwrap_or_else(|| Line::new(tool_name, BOLD));
                self.transcript.add(Kind::Activity, vec![outcome.headline(&title, self.look.width)]);
                self.transcript.add(Kind::Activity, outcome.details(self.look.width));
            }
            Event::CompactionEnd { result: Some(result), .. } => self.usage += result.usage,
            _ => {}
        }
        if let Some(line) = notice(event) {
            self.transcript.add(Kind::Activity, line.wrap(self.look.width));
        }
        self.activity.event(event, &self.look.cwd);
    }

    /// The line that the user is typing, shown last unless it is empty.
    pub fn draft(&mut self, text: &str) {
        text.clone_into(&mut self.draft);
    }

    pub fn resize(&mut self, width: usize, height: usize) {
        (self.look.width, self.look.height) = (width, height);
    }

    /// Whether a spinner is turning, so that [`Live::frame`] should be called ten times a second.
    pub fn is_busy(&self) -> bool {
        self.busy
    }

    /// What to write now. Empty if nothing has changed.
    pub fn frame(&mut self) -> String {
        let live = self.live_rows();
        // It stays in sight, in case qed is killed.
        let cursor = live.last().map(|last| Cell { row: live.len() - 1, column: last.width() });
        self.screen.draw(&self.transcript.take(), Panel { rows: live, cursor }, &self.look, &self.theme)
    }

    /// Erases the live area, so that the caller can write whole lines of its own. The next frame brings it back.
    pub fn clear(&mut self) -> String {
        self.screen.draw(&self.transcript.take(), Panel::default(), &self.look, &self.theme)
    }

    /// Prints whatever is left and a summary, in place of the live area.
    pub fn finish(&mut self) -> String {
        self.busy = false;
        self.draft.clear();
        self.transcript.end_text(&self.look);
        if self.turns > 0 {
            self.transcript.add(
                Kind::Summary,
                Line::new(&summary(self.started.elapsed(), self.turns, &self.usage), DIM).wrap(self.look.width),
            );
        }
        self.clear()
    }

    fn delta(&mut self, delta: &Delta) {
        match delta {
            Delta::TextDelta { delta, .. } if self.options.show_answer => {
                self.answering = true;
                self.transcript.stream(Kind::Answer, delta, &self.look);
            }
            Delta::ThinkingDelta { delta, .. } if self.options.show_thinking => {
                self.transcript.stream(Kind::Thinking, delta, &self.look);
            }
            Delta::TextStart { .. } | Delta::ToolcallStart { .. } => self.transcript.end_text(&self.look),
            Delta::ThinkingStart { .. } if self.options.show_thinking => self.transcript.end_text(&self.look),
            _ => {}
        }
    }

    fn end_reply(&mut self, reply: &AssistantMessage) {
        self.usage += reply.usage;
        self.turns += u32::from(reply.stop_reason != StopReason::Error);
        let streamed = std::mem::take(&mut self.answering);
        if !streamed && reply.is_complete() && (self.options.show_answer || reply.calls().next().is_some()) {
            self.transcript.stream(Kind::Answer, &reply.text(), &self.look);
        }
        self.transcript.end_text(&self.look);

        // Printed lines cannot be taken back, so they are marked.
        let mark = match reply.stop_reason {
            StopReason::Error if streamed => "↑ This reply failed and was dropped",
            StopReason::Aborted if streamed => "↑ Interrupted",
            _ => return,
        };
        self.transcript.add(Kind::Answer, Line::new(mark, CAUTION).wrap(self.look.width));
    }

    fn user_message(&mut self, content: &[Part]) {
        let rows = Line::new(Part::join(content).trim(), BOLD).wrap(self.look.width.saturating_sub(2));
        let marks = std::iter::once("› ").chain(std::iter::repeat("  "));
        self.transcript
            .add(Kind::User, marks.zip(&rows).map(|(mark, row)| Line::new(mark, ACCENT).then(row)).collect());
    }

    /// At most half the screen: rows that scrolled off its top could not be erased.
    fn live_rows(&self) -> Vec<Line> {
        let Look { width, height, .. } = self.look;
        let limit = (height / 2).max(1);
        let mut rows = self.transcript.preview(&self.look);
        if self.busy {
            rows.extend(if rows.is_empty() {
                self.transcript.gap_before(Kind::Activity)
            } else {
                Some(Line::default())
            });
            rows.extend(self.activity.rows(self.started.elapsed(), width, limit.saturating_sub(1)));
        }
        if !self.draft.is_empty() {
            // One cell stays free for the cursor.
            rows.push(Line::new("› ", ACCENT).then(&Line::new(&self.draft, PLAIN).cut_start(width.saturating_sub(3))));
        }
        rows.split_off(rows.len().saturating_sub(limit))
    }
}
