//! Asks for a line of text, or for a secret.

use qed_draw::style::{ACCENT, BOLD};
use qed_draw::{Line, Panel, Role};
use qed_term::{Action, Input};

use super::pressed;
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Field, Frame, hint};

/// It gets `None` for a cancel.
type Listener = Box<dyn Fn(Option<String>, &mut Desk)>;

pub struct Typing {
    title: String,
    prompt: String,
    field: Field,
    listener: Listener,
}

impl Typing {
    pub fn new(title: &str, prompt: &str, listener: impl Fn(Option<String>, &mut Desk) + 'static) -> Self {
        let (title, prompt) = (title.to_owned(), prompt.trim_end_matches([':', ' ']).to_owned());
        Self { title, prompt, field: Field::default(), listener: Box::new(listener) }
    }

    pub fn masked(self) -> Self {
        Self { field: Field::masked(), ..self }
    }

    pub fn holding(self, text: &str) -> Self {
        Self { field: Field::new(text), ..self }
    }
}

impl Component for Typing {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        match (pressed(input, &[Action::Confirm, Action::Cancel], desk), input) {
            (Some(action), _) => {
                desk.push(Effect::Close);
                (self.listener)((action == Action::Confirm).then(|| self.field.text().to_owned()), desk);
                true
            }
            // What is copied often ends in a line break.
            (None, Input::Paste(text)) => self.field.input(&Input::Paste(text.trim_matches('\n').into()), &desk.keys),
            (None, _) => self.field.input(input, &desk.keys),
        }
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        let mut body = Panel::from(Line::new(&self.prompt, BOLD).linkified().wrap(width));
        body.append(self.field.draw("", width.saturating_sub(2)).behind(&Line::new("› ", ACCENT.bold())));
        let hints = [hint(Action::Confirm, "confirm", desk), hint(Action::Cancel, "cancel", desk)];
        Frame { border: Role::BorderAccent, ..Frame::new(&self.title, hints) }.around(body.limited(height), desk)
    }
}
