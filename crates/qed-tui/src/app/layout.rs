//! Stacks the parts into a frame: the transcript, what is going on, the editor or a dialog, and the footer.

use std::io;

use qed_config::{ExitOutput, Settings, TuiMode};
use qed_draw::screen::{Fullscreen, Inline};
use qed_draw::style::{DIM, PLAIN};
use qed_draw::{Line, Panel, Theme};
use qed_term::Mode;

use super::App;
use crate::desk::Component;
use crate::transcript::Layout;
use crate::{footer, stage};

/// How much of a long transcript is left in the scrollback.
const PARTING_ROWS: usize = 2000;

pub struct Screen {
    surface: Surface,
    /// What it was last painted with.
    theme: Option<Theme>,
}

enum Surface {
    Fullscreen(Fullscreen),
    Regular(Inline),
}

impl Screen {
    pub fn new(settings: &Settings) -> Self {
        let surface = match settings.tui_mode {
            TuiMode::Fullscreen => Surface::Fullscreen(Fullscreen::default()),
            TuiMode::Regular => Surface::Regular(Inline::default()),
        };
        Self { surface, theme: None }
    }

    pub fn mode(&self) -> Mode {
        if self.scrolls() { Mode::Fullscreen } else { Mode::Regular }
    }

    /// Whether scrolling is ours to do.
    pub fn scrolls(&self) -> bool {
        matches!(self.surface, Surface::Fullscreen(_))
    }

    fn repaint(&mut self) {
        match &mut self.surface {
            Surface::Fullscreen(screen) => *screen = Fullscreen::default(),
            Surface::Regular(screen) => screen.repaint(),
        }
    }
}

impl App {
    pub(super) fn resize(&mut self) {
        (self.desk.look.width, self.desk.look.height) = self.terminal.size();
        self.screen.repaint();
    }

    pub(super) fn draw(&mut self) -> io::Result<()> {
        self.follow_settings()?;
        self.tell_extensions();
        let mut bottom = self.bottom();
        let (desk, transcript) = (&mut self.desk, &mut self.transcript);
        let room = desk.look.height.saturating_sub(bottom.rows.len());
        let bytes = match &mut self.screen.surface {
            Surface::Fullscreen(screen) => {
                let mut frame = self.viewport.draw(transcript, room, desk);
                screen.overlay(self.viewport.overlay(transcript, desk));
                // A search has the keys, unless a dialog does.
                frame.cursor.take_if(|_| !self.dialogs.is_empty());
                bottom.cursor.take_if(|_| frame.cursor.is_some());
                frame.append(bottom);
                let staged = self.stage.frame.iter().filter(|_| self.dialogs.is_empty());
                staged.for_each(|staged| staged.cover(&mut frame, desk.look.width));
                screen.draw(frame, room, &desk.look, desk.themes.current())
            }
            Surface::Regular(screen) => {
                let settled = transcript.take_settled();
                let mut live = Panel::from(transcript.unsettled(room));
                live.append(bottom);
                screen.draw(&settled, live, &desk.look, desk.themes.current())
            }
        };
        // What a picture needs sent goes before the rows that show it.
        self.terminal.write(&(transcript.take_uploads() + &bytes))
    }

    /// The editor comes first, and the footer and the spinner get what room it leaves.
    fn bottom(&mut self) -> Panel {
        let (desk, height) = (&self.desk, self.desk.look.height);
        let (focused, footer) = match self.dialogs.last_mut() {
            Some((question, dialog)) => {
                let countdown = self.stage.frame.as_ref().filter(|_| question.is_some()).map(|frame| &frame.countdown);
                let countdown = stage::panel(countdown.map_or(&[], |lines| lines), desk.look.width).rows;
                (dialog.draw(height, desk), countdown)
            }
            None if let Some(frame) = &self.stage.frame => {
                let panel = |lines: &[String]| stage::panel(lines, desk.look.width);
                // Without the whole screen, an overlay has nothing to lie on.
                let inline = frame.overlays.iter().filter(|_| !self.screen.scrolls());
                let mut focused = panel(&frame.above).limited(height / 3);
                inline.for_each(|overlay| focused.append(panel(&overlay.lines)));
                focused
                    .append(frame.editor.as_deref().map_or_else(|| self.editor.draw((height / 2).max(3), desk), panel));
                let status = (!frame.status.is_empty() && frame.footer.is_none()).then(|| format!(" {}", frame.status));
                let footer = frame.footer.as_deref().map_or_else(|| footer::rows(desk), |lines| panel(lines).rows);
                (focused, [panel(&frame.below).rows, footer, panel(status.as_slice()).rows].concat())
            }
            None => (self.editor.draw((height / 2).max(3), desk), footer::rows(desk)),
        };
        let focused = focused.limited(height);
        let room = height - focused.rows.len();
        let footer = Panel::from(footer).limited(room);
        let below = height - footer.rows.len();
        self.stage.tops = [below - focused.rows.len(), below];
        self.activity.awaits_answer = self.dialogs.iter().any(|(question, _)| question.is_some());
        let mut bottom =
            Panel::from(self.activity.rows(self.dialogs.is_empty(), desk)).limited(room - footer.rows.len());
        bottom.append(focused);
        bottom.append(footer);
        bottom
    }

    fn follow_settings(&mut self) -> io::Result<()> {
        let wanted = Screen::new(self.desk.settings());
        if wanted.mode() != self.screen.mode() {
            self.vacate()?;
            self.terminal.enter(wanted.mode())?;
            self.screen = wanted;
            self.transcript.unprint();
        }
        let theme = self.desk.themes.current();
        if self.screen.theme.as_ref() != Some(theme) {
            self.screen.theme = Some(theme.clone());
            self.desk.look.has_panels = theme.has_panels();
            self.screen.repaint();
        }
        let thinking_label = self.stage.frame.as_ref().and_then(|frame| frame.thinking_label.clone());
        self.transcript.lay_out(Layout { thinking_label, ..Layout::of(&self.desk) });
        Ok(())
    }

    /// Erases all that is not printed for good, so that another program can have the terminal.
    pub(super) fn vacate(&mut self) -> io::Result<()> {
        let Surface::Regular(screen) = &mut self.screen.surface else { return Ok(()) };
        self.terminal.write(&screen.draw(&[], Panel::default(), &self.desk.look, self.desk.themes.current()))
    }

    /// Leaves the conversation in the scrollback, with the way back to it.
    pub(super) async fn leave(mut self) {
        let _ = self.vacate();
        self.terminal.release().await;
        self.transcript.end_run();
        let mut rows = match (self.screen.scrolls(), self.desk.settings().fullscreen_exit_output) {
            (false, _) => self.transcript.take_settled(),
            (true, ExitOutput::Transcript) => {
                // A terminal keeps the images of each of its screens apart.
                self.transcript.lay_out(Layout { pictures: Default::default(), ..Layout::of(&self.desk) });
                self.transcript.parting(PARTING_ROWS)
            }
            (true, ExitOutput::ResumeHint) => Vec::new(),
        };
        if self.way_back.is_some() || self.desk.status.session_file.as_ref().is_some_and(|file| file.exists()) {
            let command = self.way_back.take().unwrap_or_else(|| format!("qed resume {}", self.desk.status.session_id));
            rows.extend([Line::default(), Line::new("To go on: ", DIM).with(&command, PLAIN)]);
        }
        let bytes = Inline::default().draw(&rows, Panel::default(), &self.desk.look, self.desk.themes.current());
        let _ = self.terminal.write(&bytes);
    }
}
