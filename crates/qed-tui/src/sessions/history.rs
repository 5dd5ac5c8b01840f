//! A whole branch in a pager.

use std::cell::Cell;
use std::sync::mpsc;

use qed_draw::style::DIM;
use qed_draw::{Line, Look, Panel};
use qed_link::Reported;
use qed_session::Saying;
use qed_term::{Action, Input};

use super::{data, sayings};
use crate::desk::{Component, Desk, Effect};
use crate::dialogs::{Pager, pressed};
use crate::widgets::{Frame, hint};

type LaidOut = (Vec<Saying>, usize, (Vec<Line>, Vec<usize>));

pub struct History {
    title: String,
    state: State,
}

enum State {
    Asked(u64),
    /// On another thread, since a long session takes a while.
    LayingOut(mpsc::Receiver<LaidOut>),
    Shown(Pager),
}

impl History {
    /// Of the session in `file`, or else of this one.
    pub fn new(title: &str, file: Option<&str>, desk: &mut Desk) -> Self {
        Self { title: title.to_owned(), state: State::Asked(desk.query("history", file.as_slice(), &["--brief"])) }
    }
}

impl Component for History {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        if let State::Shown(pager) = &mut self.state {
            return pager.input(input, desk);
        }
        pressed(input, &[Action::Cancel], desk).map(|_| desk.push(Effect::Close)).is_some()
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        if !matches!(self.state, State::Asked(asked) if asked == id) {
            return false;
        }
        let said = data(reported).unwrap_or_else(|fault| vec![Saying(qed_session::NodeKind::Failure, fault)]);
        let look = Look { width: Frame::room(0, desk).0, ..desk.look.clone() };
        let ((sender, receiver), waker) = (mpsc::channel(), desk.waker.clone());
        tokio::task::spawn_blocking(move || {
            let rows = sayings::rows(&said, &look);
            sender.send((said, look.width, rows)).map(|()| waker.notify_one()).ok();
        });
        self.state = State::LayingOut(receiver);
        true
    }

    fn wake(&mut self, _: &mut Desk) {
        let State::LayingOut(receiver) = &self.state else { return };
        let Ok((said, width, rows)) = receiver.try_recv() else { return };
        let ready = Cell::new(Some(rows));
        let layout = move |look: &Look| {
            ready.take().filter(|_| look.width == width).unwrap_or_else(|| sayings::rows(&said, look))
        };
        self.state = State::Shown(Pager::with_stops(&self.title, layout).at_end());
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        match &mut self.state {
            State::Shown(pager) => pager.draw(height, desk),
            _ => Frame::new(&self.title, [hint(Action::Cancel, "close", desk)])
                .around(vec![Line::new("Reading…", DIM)].into(), desk),
        }
    }
}
