//! What the screen and the extensions say to each other.

use std::io;
use std::time::Duration;

use qed_agent::{Body, Report};
use qed_link::Order;
use qed_term::{Action, Input, Mouse, MouseKind};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::App;
use crate::desk::Effect;
use crate::header;
use crate::stage::{self, Frame, Stage};

/// After this long with no word of a key, an interrupt takes the keys back.
const PATIENCE: Duration = Duration::from_secs(2);

impl App {
    pub(super) fn hear_extension(&mut self, method: &str, params: Value) {
        let text = |key: &str| params[key].as_str().unwrap_or_default().to_owned();
        let rows = || <[Vec<String>; 2]>::deserialize(&params["rows"]).unwrap_or_default().map(|it| stage::lines(&it));
        match method {
            "frame" => self.set_stage(Frame::deserialize(&params).ok()),
            "session" => self.transcript.expect_session(),
            "reset" => self.set_stage(None),
            "pressed" => match (self.stage.passed.pop_front(), text("left").as_str()) {
                (Some((input, _)), "everything") => self.route(&input),
                (Some((Input::Key(key), _)), "shortcut") => {
                    let armed = self.take_armed();
                    self.shortcut(key, armed);
                }
                _ => {}
            },
            "submit" => self.run_line(text("text"), params["followsUp"] == true),
            "notify" => match text("notifyType").as_str() {
                "error" => self.transcript.fail(&text("message")),
                "warning" => self.transcript.warn(&text("message")),
                _ => self.transcript.print(&text("message")),
            },
            // A command for the terminal that draws nothing, such as a notification.
            "output" if text("text").starts_with("\x1b]") => self.desk.push(Effect::Write(text("text"))),
            "output" => self.transcript.print(&text("text")),
            "setTitle" => self.desk.push(Effect::Title(qed_draw::harmless(&text("title")).to_string())),
            "set_editor_text" => self.editor.replace(&text("text")),
            "paste" => self.desk.push(Effect::Type(Input::Paste(text("text")))),
            "expand" if params["isExpanded"] != self.transcript.shows_tools() => self.transcript.toggle_tools(),
            "setTheme" => self.desk.themes.preview(Some(&text("name"))),
            "rendered" => self.transcript.render(text("key"), rows(), params["isAgain"] == true),
            "entry" => self.transcript.add_rendered(text("key"), rows()),
            "reworded" => self.transcript.reword(text("from"), text("to")),
            "lend" => {
                self.desk.effects.extend(self.stage.lent.is_none().then_some(Effect::LendTerminal));
                self.stage.lent.get_or_insert_default().push(text("text"));
            }
            "return" => self.stage.lent = None,
            _ => {}
        }
    }

    /// A run goes on meanwhile, so its updates are taken in.
    pub(super) async fn lend_terminal(&mut self) -> io::Result<()> {
        self.vacate()?;
        self.terminal.release().await;
        while let Some(texts) = self.stage.lent.as_mut().map(std::mem::take) {
            for text in texts {
                self.terminal.write(&text)?;
                self.order(Order::Extension("lent".into()));
            }
            let Some(update) = self.link.updates.recv().await else { break };
            self.update(update);
        }
        self.terminal.enter(self.screen.mode())?;
        self.resize();
        Ok(())
    }

    fn set_stage(&mut self, frame: Option<Frame>) {
        let header_of = |frame: &Option<Frame>| frame.as_ref().and_then(|frame| frame.header.clone());
        let is_header_new = header_of(&frame) != header_of(&self.stage.frame);
        self.activity.working = frame.as_ref().map(|frame| frame.working.clone()).unwrap_or_default();
        match frame {
            Some(_) => self.stage.frame = frame,
            None => self.stage = Stage::default(),
        }
        if is_header_new {
            self.show_header();
        }
        self.tell_extensions();
    }

    pub(super) fn show_header(&mut self) {
        let own = self.stage.frame.as_ref().and_then(|frame| frame.header.as_deref()).map(stage::lines);
        let own = own.map(|lines| lines.into_iter().map(|line| (Default::default(), line)).collect());
        self.transcript.head(own.unwrap_or_else(|| header::lines(&self.desk)));
    }

    /// Returns whether the input went to the extensions. One that follows such an input does too, to keep their order.
    pub(super) fn pass_on(&mut self, input: &Input) -> bool {
        let Stage { frame: Some(frame), passed, .. } = &self.stage else { return false };
        let pages = [Action::PageUp, Action::PageDown];
        let message = match input {
            _ if !self.dialogs.is_empty() || (!frame.wants(input) && passed.is_empty()) => return false,
            Input::Key(key) if frame.owns_draft && self.desk.keys.find(*key, &pages).is_some() => return false,
            Input::Key(key)
                if self.desk.keys.find(*key, &[Action::Interrupt, Action::ClearDraft]).is_some()
                    && passed.front().is_some_and(|(_, at)| at.elapsed() > PATIENCE) =>
            {
                self.set_stage(None);
                self.transcript.warn("the extensions do not answer; /reload starts them again");
                return false;
            }
            Input::Key(key) => json!({"key": key.to_string(), "text": key.text()}),
            Input::Paste(text) => json!({"paste": text}),
            Input::Mouse(Mouse { kind, row, column, has_alt }) => {
                let is_theirs = match kind {
                    MouseKind::Drag | MouseKind::Release => self.stage.holds_mouse,
                    _ => *row >= self.stage.tops[0] || !frame.overlays.is_empty(),
                };
                self.stage.holds_mouse = is_theirs && matches!(kind, MouseKind::Press | MouseKind::Drag);
                if !is_theirs {
                    return false;
                }
                let kind = format!("{kind:?}");
                json!({"mouse": {"kind": kind, "x": column, "y": row, "alt": has_alt, "tops": self.stage.tops}})
            }
            _ => return false,
        };
        self.stage.passed.push_back((input.clone(), Instant::now()));
        self.order(Order::Extension(json!({"input": message})));
        true
    }

    /// Tells them what has changed, and gives an editor of theirs whatever has come into qed's.
    pub(super) fn tell_extensions(&mut self) {
        let Some(frame) = &self.stage.frame else { return };
        let insert = (frame.owns_draft && !self.editor.is_empty()).then(|| self.editor.text());
        insert.iter().for_each(|_| self.editor.replace(""));
        let mut view = json!({
            "columns": self.desk.look.width, "rows": self.desk.look.height, "draft": self.editor.text(),
            "isExpanded": self.transcript.shows_tools(), "branch": self.desk.status.branch,
        });
        if view != self.stage.told || insert.is_some() {
            if std::mem::replace(&mut self.stage.told, view.clone()).is_null() {
                view["themes"] = self.desk.themes.names().into();
            }
            self.order(Order::Extension(json!({"view": view, "insert": insert})));
        }
    }
}

/// An extension's command has nothing to report.
pub fn is_blank(report: &Report) -> bool {
    matches!(&report.body, Body::Text(text) if text.is_empty())
}
