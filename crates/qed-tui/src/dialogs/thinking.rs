//! Picks how hard the model thinks, from the levels that it has.

use qed_draw::Panel;
use qed_link::Reported;
use qed_llm::Thinking;
use qed_term::{Action, Input};
use serde::Deserialize;

use super::{Menu, Step, option};
use crate::desk::{Component, Desk};

pub struct Levels {
    asked: u64,
    menu: Menu,
}

impl Levels {
    pub fn new(desk: &mut Desk) -> Self {
        Self { asked: desk.query("thinking", &[], &[]), menu: menu(&[], desk) }
    }
}

fn menu(levels: &[Thinking], desk: &Desk) -> Menu {
    let describe = |level: &Thinking| {
        let meaning = match level {
            Thinking::Off => "Answers at once",
            Thinking::Minimal => "A moment's thought",
            Thinking::Low => "For routine work",
            Thinking::Medium => "For most work",
            Thinking::High => "For hard problems",
            Thinking::Xhigh => "Slower and dearer still",
            Thinking::Max => "All that the model has",
        };
        let is_default = desk.settings().default_thinking_level.as_deref() == Some(level.name());
        option(level.name(), &format!("{meaning}{}", if is_default { " (default)" } else { "" }))
    };
    let mut menu = Menu::new("Thinking", levels.iter().map(describe).collect(), |step, desk| match step {
        Step::Chosen(level) => _ = desk.query("thinking", &[level], &[]),
        Step::Saved(level) => _ = desk.query("thinking", &[level], &["--save"]),
        Step::Moved(_) | Step::Cancelled => {}
    });
    menu.saves = Some(Action::SaveThinking);
    menu
}

impl Component for Levels {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        self.menu.input(input, desk)
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        match reported {
            _ if id != self.asked => return false,
            Ok(report) => {
                let levels = Vec::deserialize(&report.data["levels"]).unwrap_or_default();
                self.menu = menu(&levels, desk).at(report.data["thinking"].as_str().unwrap_or_default());
            }
            Err(fault) => self.menu.question.clone_from(fault),
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        self.menu.draw(height, desk)
    }
}
