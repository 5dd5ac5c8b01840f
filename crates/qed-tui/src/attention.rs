//! Reaches a person who is looking elsewhere: the window's title, its progress mark and notifications.

use std::time::Duration;

use qed_agent::{Body, Event, Question, Report, Status, Verdict};
use qed_draw::{Line, Style};
use qed_link::Reported;

use crate::desk::{Desk, Effect};

const MAX_CELLS: usize = 120;

#[derive(Default)]
pub struct Attention {
    /// `None` if the terminal has not said.
    pub has_focus: Option<bool>,
    title: String,
}

impl Attention {
    pub fn title(&mut self, desk: &mut Desk) {
        let directory = desk.look.cwd.file_name().unwrap_or_default().to_string_lossy();
        let title = payload(&format!("qed · {}", desk.status.session_name.as_deref().unwrap_or(&directory)));
        if title != self.title {
            desk.push(Effect::Title(title.clone()));
            self.title = title;
        }
    }

    pub fn event(&self, event: &Event, desk: &mut Desk) {
        match event {
            Event::AgentStart if desk.settings().terminal.show_terminal_progress => desk.push(Effect::Progress(true)),
            Event::AgentSettled { .. } => desk.push(Effect::Progress(false)),
            _ => {}
        }
    }

    pub fn finished(&self, reported: &Reported, elapsed: Duration, desk: &mut Desk) {
        let news = match reported {
            _ if elapsed < desk.settings().notify.after => return,
            Ok(Report { body: Body::Ran(outcome), .. }) => match outcome.status {
                Status::Cancelled => return,
                _ if outcome.verdict != Verdict::Unchecked => {
                    format!("{}: {}", outcome.verdict, outcome.verdict.meaning())
                }
                _ => outcome.error.clone().unwrap_or_else(|| "done".into()),
            },
            Ok(_) => "done".into(),
            Err(fault) => fault.clone(),
        };
        self.notify(&news, desk);
    }

    /// Only a run's own questions come unexpected.
    pub fn asked(&self, question: &Question, desk: &mut Desk) {
        if desk.is_busy {
            self.notify(
                if matches!(question, Question::Approve(_)) { "needs your approval" } else { "has a question" },
                desk,
            );
        }
    }

    /// The bell reaches through tmux, and terminals that have no notifications.
    fn notify(&self, news: &str, desk: &mut Desk) {
        if desk.settings().notify.enabled && self.has_focus != Some(true) {
            let is_rxvt_style = std::env::var_os("VTE_VERSION").is_some()
                || std::env::var("TERM").is_ok_and(|name| name.starts_with("rxvt") || name.starts_with("foot"));
            let start = if is_rxvt_style { "777;notify;qed;" } else { "9;qed: " };
            desk.push(Effect::Write(format!("\x1b]{start}{}\x1b\\\x07", payload(news))));
        }
    }
}

/// One short line with no control character, which could end the sequence that carries it.
fn payload(text: &str) -> String {
    Line::new(text, Style::default()).cut(MAX_CELLS).text()
}
