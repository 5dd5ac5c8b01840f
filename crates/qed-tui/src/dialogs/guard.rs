//! Keeps keys that were meant for the editor from a question that has just taken its place.

use std::time::Duration;

use qed_term::{Action, Input};
use tokio::time::{Instant, sleep_until};

use super::pressed;
use crate::desk::{Desk, Effect};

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

    /// Text goes on into the draft. Enter is dropped, lest a hasty answer be sent as a prompt.
    pub fn turn_away(&mut self, input: &Input, desk: &mut Desk) {
        *self = Self::raise(desk);
        if !matches!(input, Input::Key(key) if key.text().is_none() && !desk.keys.is(*key, Action::DeleteBackward)) {
            desk.push(Effect::Type(input.clone()));
        }
    }
}
