//! Where the person types.

use qed_draw::style::ACCENT;
use qed_draw::{Line, Panel};
use qed_link::{Order, Page};
use qed_term::{Action, Input};

use crate::desk::{Component, Desk, Effect};
use crate::footer::thinking_role;
use crate::widgets::Field;

#[derive(Default)]
pub struct Editor(Field);

impl Editor {
    /// Whether the input is its own although the application has a use for it too, as Escape is while a list is open.
    pub fn claims(&self, _: &Input, _: &Desk) -> bool {
        false
    }

    pub fn is_empty(&self) -> bool {
        self.0.text().is_empty()
    }

    /// With every chip written out.
    pub fn text(&self) -> String {
        self.0.text().to_owned()
    }

    pub fn clear(&mut self) {
        self.replace("");
    }

    pub fn replace(&mut self, text: &str) {
        self.0 = Field::new(text);
    }

    pub fn prepend(&mut self, text: &str) {
        self.replace(&(text.to_owned() + self.0.text()));
    }

    /// Adds a session's prompts to the history.
    pub fn remember(&mut self, _: &Page) {}
}

impl Component for Editor {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        match *input {
            Input::Key(key) if desk.keys.find(key, &[Action::Submit, Action::FollowUp]).is_some() => {
                desk.push(Effect::Order(Order::Send {
                    text: self.text(),
                    follows_up: desk.keys.is(key, Action::FollowUp),
                }));
                self.clear();
                true
            }
            _ => self.0.input(input, &desk.keys),
        }
    }

    fn draw(&mut self, _: usize, desk: &Desk) -> Panel {
        let level = desk.status.model.as_ref().and_then(|model| model.thinking);
        let rule = Line::new(&"─".repeat(desk.look.width), thinking_role(level).text());
        let mut panel = Panel::from(vec![rule.clone()]);
        panel.append(self.0.draw("", desk.look.width.saturating_sub(3)).behind(&Line::new(" › ", ACCENT)));
        panel.push(rule);
        panel
    }
}

/// The text as the user's own editor leaves it.
pub async fn edit_outside(text: String, _command: Option<String>) -> Result<String, String> {
    Ok(text)
}
