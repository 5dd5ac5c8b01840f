//! Keeps keys that were meant for the editor from a question that has just taken its place.

use std::time::Duration;

use qed_draw::style::DIM;
use qed_draw::{Line, Panel};
use qed_term::{Action, Input};
use tokio::time::{Instant, sleep_until};

use super::pressed;
use crate::desk::{Component, Desk, Effect};

/// How long the keyboard must be still. Nobody reads a question in less.
pub const PAUSE: Duration = Duration::from_millis(500);

pub struct Guard(Instant);

impl Guard {
    pub fn raise(desk: &Desk) -> Self {
        let (until, waker) = (Instant::now() + PAUSE, desk.waker.clone());
        tokio::spawn(async move {
            sleep_until(until).await;
            waker.notify_one();
        });
        Self(until)
    }

    pub fn is_up(&self) -> bool {
        Instant::now() < self.0
    }

    /// Returns whether the input came too soon. A cancel never does.
    pub fn holds(&mut self, input: &Input, desk: &mut Desk) -> bool {
        let is_typed = matches!(input, Input::Key(_) | Input::Paste(_));
        let holds = is_typed && self.is_up() && pressed(input, &[Action::Cancel], desk).is_none();
        if holds {
            self.turn_away(input, desk);
        }
        holds
    }

    /// Which of the answers that have these `letters` a typed input selects. Anything but one answer's letter is taken
    /// for the start of a prompt.
    pub fn select(
        &mut self,
        mut letters: impl Iterator<Item = char>,
        selected: Option<usize>,
        input: &Input,
        desk: &mut Desk,
    ) -> Option<usize> {
        let typed = if let Input::Key(key) = input { key.text().map(|it| it.to_ascii_lowercase()) } else { None };
        let selected = letters.position(|letter| Some(letter) == typed && selected.is_none());
        if selected.is_none() {
            self.turn_away(input, desk);
        }
        selected
    }

    /// Text goes on into the draft. Enter is dropped, lest a hasty answer be sent as a prompt.
    pub fn turn_away(&mut self, input: &Input, desk: &mut Desk) {
        *self = Self::raise(desk);
        if !matches!(input, Input::Key(key) if key.text().is_none() && !desk.keys.is(*key, Action::DeleteBackward)) {
            desk.push(Effect::Type(input.clone()));
        }
    }
}

pub fn is_text(input: &Input) -> bool {
    matches!(input, Input::Key(key) if key.text().is_some()) || matches!(input, Input::Paste(_))
}

/// For a dialog that has no guard of its own, and needs one only if it comes suddenly.
pub fn guarded(dialog: impl Component + 'static, is_sudden: bool, desk: &Desk) -> Box<dyn Component> {
    if is_sudden { Box::new(Guarded { guard: Guard::raise(desk), dialog }) } else { Box::new(dialog) }
}

struct Guarded<C> {
    guard: Guard,
    dialog: C,
}

impl<C: Component> Component for Guarded<C> {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        if self.guard.holds(input, desk) || self.dialog.input(input, desk) {
            return true;
        }
        let is_text = is_text(input);
        if is_text {
            self.guard.turn_away(input, desk);
        }
        is_text
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let mut panel = self.dialog.draw(height, desk);
        if !self.guard.is_up() {
            return panel;
        }
        // The last row names keys that do nothing yet.
        panel.rows.last_mut().into_iter().for_each(|hints| *hints = Line::default());
        Vec::from_iter(panel.rows.into_iter().map(|row| row.restyled(|_| DIM))).into()
    }
}
