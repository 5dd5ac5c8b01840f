//! A run as it happens, drawn below the shell's prompt.

#[cfg(test)]
mod tests;

use qed_agent::Event;
use qed_config::ToolCallDisplay;
use qed_draw::screen::Inline;
use qed_draw::style::{ACCENT, PLAIN};
use qed_draw::{Cell, Line, Look, Panel, Theme};
use qed_llm::{Delta, Message, StopReason, Usage};

use crate::activity::Activity;
use crate::transcript::{Layout, Transcript};

const OUTPUT_ROWS: usize = 4;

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
    transcript: Transcript,
    activity: Activity,
    draft: String,
    has_printed: bool,
    turns: u32,
    usage: Usage,
}

impl Live {
    pub fn new(look: Look, options: LiveOptions) -> Self {
        let (screen, transcript, activity, draft, usage) = Default::default();
        let mut live = Self { look, options, screen, transcript, activity, draft, has_printed: false, turns: 0, usage };
        live.resize(live.look.width, live.look.height);
        live.transcript.toggle_thinking();
        live.transcript.skip_prompt();
        live.activity.start();
        live
    }

    pub fn event(&mut self, event: &Event) {
        self.activity.event(event);
        match event {
            Event::MessageUpdate { delta: Delta::TextDelta { .. }, .. } if !self.options.show_answer => return,
            Event::MessageUpdate { delta: Delta::ThinkingDelta { .. }, .. } if !self.options.show_thinking => return,
            Event::AgentSettled { .. } => self.transcript.skip_prompt(),
            Event::CompactionEnd { result: Some(result), .. } => self.usage += result.usage,
            Event::MessageEnd { message } if let Message::Assistant(reply) = &**message => {
                self.usage += reply.usage;
                self.turns += u32::from(reply.stop_reason != StopReason::Error);
                if !self.options.show_answer && reply.is_complete() && reply.calls().next().is_some() {
                    self.transcript.answer(&reply.text());
                }
            }
            _ => {}
        }
        self.transcript.event(event);
    }

    /// The line that the user is typing, shown last unless it is empty.
    pub fn draft(&mut self, text: &str) {
        text.clone_into(&mut self.draft);
    }

    pub fn resize(&mut self, width: usize, height: usize) {
        (self.look.width, self.look.height) = (width, height);
        let (look, tools) = (self.look.clone(), ToolCallDisplay::Print);
        self.transcript.lay_out(Layout { look, tools, output_rows: OUTPUT_ROWS, is_brief: true, ..Layout::default() });
    }

    /// What to write now. Empty if nothing has changed.
    pub fn frame(&mut self) -> String {
        let (settled, height) = (self.settled(), (self.look.height / 2).max(1));
        let mut rows = self.transcript.unsettled(height);
        rows.drain(..usize::from(!self.has_printed && rows.first().is_some_and(Line::is_empty)));
        rows.extend((self.has_printed || !rows.is_empty()).then(Line::default));
        rows.extend(self.activity.board_rows(&self.look));
        rows.extend(self.activity.queue_rows().into_iter().chain(self.activity.spinner()));
        if !self.draft.is_empty() {
            // One cell stays free for the cursor.
            let draft = Line::new(&self.draft, PLAIN).cut_start(self.look.width.saturating_sub(3));
            rows.push(Line::new("› ", ACCENT).then(&draft));
        }
        // The cursor stays in sight, in case qed is killed.
        let cursor = rows.last().map(|last| Cell { row: rows.len() - 1, column: last.width() });
        self.draw(&settled, Panel { rows, cursor }.limited(height))
    }

    /// Erases the live area, so that the caller can write whole lines of its own. The next frame brings it back.
    pub fn clear(&mut self) -> String {
        let settled = self.settled();
        self.draw(&settled, Panel::default())
    }

    /// Prints whatever is left and a summary, in place of the live area.
    pub fn finish(mut self) -> String {
        self.transcript.end_run();
        self.transcript.sum_up(self.activity.stop(), self.turns, &self.usage);
        self.clear()
    }

    /// The first row needs no gap above it.
    fn settled(&mut self) -> Vec<Line> {
        let mut rows = self.transcript.take_settled();
        rows.drain(..usize::from(!self.has_printed && rows.first().is_some_and(Line::is_empty)));
        self.has_printed |= !rows.is_empty();
        rows
    }

    fn draw(&mut self, settled: &[Line], live: Panel) -> String {
        self.screen.draw(settled, live, &self.look, &Theme::basic(self.look.color))
    }
}
