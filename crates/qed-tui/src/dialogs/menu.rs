//! One of a closed list of options.

use qed_agent::ChoiceOption;
use qed_draw::style::{BOLD, DIM, MUTED, PLAIN};
use qed_draw::{Align, Line, Panel, Role};
use qed_term::{Action, Input};

use super::{Picker, arrows, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, hint};

/// What happens in a menu, with the option's label.
pub enum Step<'a> {
    Moved(&'a str),
    Chosen(&'a str),
    Saved(&'a str),
    Cancelled,
}

type Listener = Box<dyn FnMut(Step<'_>, &mut Desk)>;

pub struct Menu {
    title: String,
    pub question: String,
    pub border: Role,
    /// The key that makes an option the default.
    pub saves: Option<Action>,
    options: Vec<ChoiceOption>,
    picker: Picker,
    listener: Listener,
}

impl Menu {
    pub fn new(title: &str, options: Vec<ChoiceOption>, listener: impl FnMut(Step<'_>, &mut Desk) + 'static) -> Self {
        let picker =
            Picker::new(options.iter().map(|option| format!("{} {}", option.label, option.description)).collect());
        let (title, question, listener) = (title.to_owned(), String::new(), Box::new(listener));
        Self { title, question, border: Role::Border, saves: None, options, picker, listener }
    }

    pub fn at(mut self, label: &str) -> Self {
        self.picker.select(self.options.iter().position(|option| option.label == label));
        self
    }
}

pub fn option(label: &str, description: &str) -> ChoiceOption {
    ChoiceOption { label: label.into(), description: description.into() }
}

impl Component for Menu {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        let action =
            pressed(input, &[Action::Confirm, Action::Cancel], desk).or(pressed(input, self.saves.as_slice(), desk));
        if action.is_none() && !self.picker.input(input, &desk.keys) {
            return false;
        }
        let step = match (action, self.picker.selected().map(|index| self.options[index].label.as_str())) {
            (Some(Action::Cancel), _) => Step::Cancelled,
            (_, None) => return true,
            (Some(Action::Confirm), Some(label)) => Step::Chosen(label),
            (Some(_), Some(label)) => Step::Saved(label),
            (None, Some(label)) => Step::Moved(label),
        };
        desk.effects.extend(action.map(|_| Effect::Close));
        (self.listener)(step, desk);
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        let mut body = Panel::default();
        if !self.question.is_empty() {
            body.append(Line::new(&self.question, BOLD).wrap(width));
            let is_cut = body.rows.len() > height / 2;
            body.rows.truncate(height / 2);
            body.push(Line::new(if is_cut { "…" } else { "" }, DIM));
        }
        let label = |index: usize| Line::new(&self.options[index].label, PLAIN);
        let column = (0..self.options.len()).map(|index| label(index).width()).max().unwrap_or(0).min(width / 2);
        let row = |index: usize| {
            label(index).padded(column, Align::Left).with("  ", PLAIN).with(&self.options[index].description, DIM)
        };
        // What a narrow row cuts off is told in full below the list.
        let is_cut = |index: &usize| row(*index).trimmed_end().width() + 2 > width;
        let detail = |index: usize| Line::new(&self.options[index].description, MUTED).wrap(width);
        let told = (0..self.options.len()).filter(is_cut).map(|index| detail(index).len() + 1).max().unwrap_or(0);
        let told = told.min(height / 3);
        body.append(self.picker.draw((width, height.saturating_sub(body.rows.len() + told)), |index, _| row(index)));
        let mut rest = [vec![Line::default()], self.picker.selected().map(detail).unwrap_or_default()].concat();
        rest.resize(told, Line::default());
        body.append(rest);

        let save = self.saves.map(|action| hint(action, "save as the default", desk)).unwrap_or_default();
        let hints =
            [hint(Action::Confirm, "choose", desk), hint(Action::Cancel, "cancel", desk), save, arrows("move", desk)];
        Frame { note: self.picker.note(), border: self.border, ..Frame::new(&self.title, hints) }.around(body, desk)
    }
}
