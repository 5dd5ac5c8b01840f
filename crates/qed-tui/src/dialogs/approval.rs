//! Asks for a yes. That takes two keys, since no answer is selected at first.

use std::path::Path;

use qed_agent::{Answer, Approval, Decision};
use qed_draw::style::{ACCENT, BOLD, CAUTION, DIM, MUTED, PLAIN};
use qed_draw::{Line, Panel, Role, diff, units};
use qed_term::{Action, Input};

use super::guard::{Guard, is_text};
use super::{Scroll, arrows, pressed, reply};
use crate::desk::{Component, Desk};
use crate::widgets::{Field, Frame, List, hanging, hint};

const NO: char = 'n';

pub struct Approving {
    id: u64,
    approval: Approval,
    /// Each answer with its key.
    answers: Vec<(char, &'static str)>,
    selected: Option<usize>,
    because: Field,
    guard: Guard,
    /// The rows, and the width that they were laid out for.
    rows: (Vec<Line>, usize),
    scroll: Scroll,
}

impl Approving {
    pub fn new(id: u64, approval: Approval, desk: &Desk) -> Self {
        let answers = match approval.can_remember {
            true => vec![('y', "Yes, once"), ('a', "Always in this project"), (NO, "No")],
            false => vec![('y', "Yes"), (NO, "No")],
        };
        let (because, rows, scroll) = Default::default();
        Self { id, approval, answers, selected: None, because, guard: Guard::raise(desk), rows, scroll }
    }

    fn letter(&self) -> Option<char> {
        self.selected.map(|index| self.answers[index].0)
    }

    fn decision(&self) -> Option<Decision> {
        Some(match self.letter()? {
            'y' => Decision::Once,
            'a' => Decision::Always,
            _ => Decision::No { because: self.because.text().trim().to_owned() },
        })
    }

    fn answer_rows(&self, width: usize) -> Panel {
        let mut panel = Panel::default();
        for (index, (key, label)) in self.answers.iter().enumerate() {
            let (key_style, style) = if self.guard.is_up() { (DIM, DIM) } else { (ACCENT.bold(), PLAIN) };
            let row = Line::new(&format!("{key}  "), key_style).with(label, style);
            if self.selected == Some(index) && *key == NO {
                let label = Line::new("› ", ACCENT.bold()).then(&row).with("  ", PLAIN);
                let mut field =
                    self.because.draw("Say why, if you like", width.saturating_sub(label.width())).behind(&label);
                field.rows.iter_mut().for_each(|row| *row = row.filled(width, Role::SelectedBg));
                panel.append(field);
            } else {
                panel.push(List::row(&row, self.selected == Some(index), width));
            }
        }
        panel
    }
}

/// The reasons come first, so that a long subject cannot push them out of sight.
fn lay_out(approval: &Approval, width: usize, cwd: &Path) -> Vec<Line> {
    // A command is shown to the letter; only a file's name is shortened.
    let subject = match approval.diff {
        Some(_) => &approval.subject.replacen(&format!(" {}/", cwd.display()), " ", 1),
        None => &approval.subject,
    };
    let leaves_sandbox = approval.leaves_sandbox.then_some("a yes runs all of it outside the sandbox");
    let reasons = approval.reasons.iter().map(String::as_str).chain(leaves_sandbox).map(|reason| (reason, CAUTION));
    let reasons = reasons.chain(approval.advice.as_deref().map(|advice| (advice, MUTED)));
    let parts = [
        reasons.flat_map(|(text, style)| hanging(&Line::new("· ", DIM), &Line::new(text, style), width)).collect(),
        Line::new(subject.trim_end(), BOLD).wrap(width),
        approval.diff.as_deref().map(|text| diff::unified(text, width)).unwrap_or_default(),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(&Line::default())
}

impl Component for Approving {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        use Action::{Cancel, Confirm, SelectDown, SelectUp};
        if self.guard.holds(input, desk) {
            return true;
        }
        let count = self.answers.len();
        match pressed(input, &[Cancel, Confirm, SelectUp, SelectDown], desk) {
            Some(Cancel) => reply(self.id, None, desk),
            Some(Confirm) => self.decision().into_iter().for_each(|it| reply(self.id, Some(Answer::Decided(it)), desk)),
            Some(SelectUp) => self.selected = Some((self.selected.unwrap_or(0) + count - 1) % count),
            Some(_) => self.selected = Some(self.selected.map_or(0, |index| (index + 1) % count)),
            None if self.letter() == Some(NO) && self.because.input(input, &desk.keys) => {}
            None if is_text(input) => {
                self.selected = self.guard.select(self.answers.iter().map(|(key, _)| *key), self.selected, input, desk)
            }
            None => return self.scroll.input(input, &desk.keys),
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        if self.rows.1 != width {
            self.rows = (lay_out(&self.approval, width, &desk.look.cwd), width);
        }
        let (rows, answers) = (&self.rows.0, self.answer_rows(width));
        let window = self.scroll.window(rows.len(), height.saturating_sub(answers.rows.len() + 1).max(1));
        let mut body = Panel::from(rows[window.clone()].to_vec());
        let hidden = |arrow: &str, count: usize, action: Action| {
            let key = desk.keys.hint(action).unwrap_or_default();
            Line::new(&format!("{arrow} {}", units::counted(count, "more line")), CAUTION)
                .with(&format!("  {key}"), DIM)
        };
        body.push(match (window.start, rows.len() - window.end) {
            (0, 0) => Line::default(),
            (above, 0) => hidden("↑", above, Action::SelectPageUp),
            (_, below) => hidden("↓", below, Action::SelectPageDown),
        });
        body.append(answers);

        let letters = Vec::from_iter(self.answers.iter().map(|(key, _)| key.to_string())).join("/");
        let cancel = hint(Action::Cancel, "stop", desk);
        let hints = match self.selected {
            _ if self.guard.is_up() => vec![cancel],
            None => vec![(letters, "select"), cancel, arrows("move", desk)],
            Some(_) => vec![hint(Action::Confirm, "confirm", desk), cancel, arrows("move", desk)],
        };
        let note = self.scroll.note(rows.len());
        Frame { note, border: Role::Warning, ..Frame::new("Approve?", hints) }.around(body, desk)
    }
}
