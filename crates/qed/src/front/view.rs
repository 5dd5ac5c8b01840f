//! What a run's events and outcome look like on the two output streams.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use qed_agent::{Event, Outcome};
use qed_config::Config;
use qed_draw::{Look, harmless};
use qed_files::os::AsFd;
use qed_tui::{Live, LiveOptions, progress_line};

use super::console::{Console, Format, diagnostic, look};
use super::protocol::{self, Steps};

/// Bytes that are ready to be written.
#[derive(Default)]
pub struct Pending {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub struct View {
    pub pending: Pending,
    console: Console,
    cwd: PathBuf,
    color: bool,
    show_thinking: bool,
    progress: Progress,
    live: Option<Live>,
    steps: Steps,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// Only what the user would want to know about.
    Trouble,
    Lines,
    /// Drawn on standard error's terminal.
    Live,
}

impl View {
    pub fn new(console: Console, config: &Config, show_progress: bool) -> Self {
        let wanted = show_progress && console.format == Format::Text && !console.quiet;
        let progress = match wanted {
            true if look(io::stderr().as_fd(), false).is_some() => Progress::Live,
            _ if wanted || console.verbose => Progress::Lines,
            _ => Progress::Trouble,
        };
        Self {
            pending: Pending::default(),
            console,
            cwd: config.cwd.clone(),
            color: config.settings.color,
            show_thinking: !config.settings.hide_thinking_block,
            progress,
            live: None,
            steps: Steps::default(),
        }
    }

    pub fn is_live(&self) -> bool {
        self.progress == Progress::Live
    }

    pub fn event(&mut self, event: &Event) {
        if let Event::Extension { params, .. } = event {
            // What an extension prints stays off standard output, as in pi.
            self.clear_live_area();
            return self.pending.stderr.extend(params["text"].as_str().unwrap_or_default().bytes());
        }
        match self.console.format {
            Format::Events if !matches!(event, Event::Warning { .. } | Event::Notice { .. }) => {
                protocol::line(event, &mut self.pending.stdout)
            }
            Format::Steps => {
                self.steps.step(event).iter().for_each(|step| protocol::line(step, &mut self.pending.stdout))
            }
            _ => {}
        }
        let note = match (self.progress, event) {
            // Not wrapped, so that an address in it can be copied.
            (_, Event::Notice { message }) => {
                self.clear_live_area();
                Some(format!("{}\n", harmless(message)))
            }
            (Progress::Live, _) => return self.live().into_iter().for_each(|live| live.event(event)),
            (Progress::Lines, _) => progress_line(event, &self.cwd).map(|line| line + "\n"),
            _ if self.console.quiet => None,
            (_, Event::Warning { message }) => Some(diagnostic(message)),
            (
                _,
                Event::CompactionEnd {
                    error_message: Some(message),
                    reason: qed_agent::CompactionReason::Threshold,
                    ..
                },
            ) => Some(diagnostic(message)),
            _ => None,
        };
        self.pending.stderr.extend(note.unwrap_or_default().into_bytes());
    }

    /// Brings the live area up to date, with what the person is typing.
    pub fn frame(&mut self, draft: &str) {
        if let Some(live) = &mut self.live {
            if let Some(Look { width, height, .. }) = look(io::stderr().as_fd(), false) {
                live.resize(width, height);
            }
            live.draft(draft);
            self.pending.stderr.extend(live.frame().into_bytes());
        }
    }

    /// Draws the line that a person is typing between runs, or all of it once it is `sent`.
    pub fn prompt(&mut self, draft: &str, sent: bool) {
        let drawn = look(io::stderr().as_fd(), self.color).map(|look| qed_tui::prompt(draft, sent, &look));
        self.pending.stderr.extend(drawn.unwrap_or_else(|| format!("\r› {}", harmless(draft))).into_bytes());
    }

    /// Makes way for a question. The next frame draws the live area again.
    pub fn clear_live_area(&mut self) {
        self.pending.stderr.extend(self.live.as_mut().map(Live::clear).unwrap_or_default().into_bytes());
    }

    pub fn close_live_area(&mut self) {
        if let Some(live) = self.live.take() {
            self.pending.stderr.extend(live.finish().into_bytes());
        }
    }

    pub fn outcome(&mut self, outcome: &Outcome, session_id: &str) {
        let is_shown = io::stdout().is_terminal() && self.progress == Progress::Live;
        self.console.conclusion(outcome, Some(session_id), self.color, is_shown, &mut self.pending);
    }

    fn live(&mut self) -> Option<&mut Live> {
        if self.live.is_none() {
            let look = Look { cwd: self.cwd.clone(), ..look(io::stderr().as_fd(), self.color)? };
            let options = LiveOptions { show_thinking: self.show_thinking, show_answer: io::stdout().is_terminal() };
            self.live = Some(Live::new(look, options));
        }
        self.live.as_mut()
    }
}
