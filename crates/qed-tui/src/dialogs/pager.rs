//! Shows a long text for a while, and leaves nothing in the transcript.

use qed_draw::{Line, Look, Panel};
use qed_term::{Action, Code, Input};

use super::{Scroll, arrows, pressed};
use crate::desk::{Component, Desk, Effect};
use crate::widgets::{Frame, hint};

type Layout = Box<dyn Fn(&Look) -> (Vec<Line>, Vec<usize>)>;

pub struct Pager {
    title: String,
    layout: Layout,
    /// What the rows were laid out for.
    width: usize,
    rows: Vec<Line>,
    stops: Vec<usize>,
    scroll: Scroll,
}

impl Pager {
    /// `layout` is called once for each width.
    pub fn new(title: &str, layout: impl Fn(&Look) -> Vec<Line> + 'static) -> Self {
        Self::with_stops(title, move |look| (layout(look), Vec::new()))
    }

    /// `layout` also gives the rows to jump between, in order.
    pub fn with_stops(title: &str, layout: impl Fn(&Look) -> (Vec<Line>, Vec<usize>) + 'static) -> Self {
        let (width, rows, stops, scroll) = Default::default();
        Self { title: title.to_owned(), layout: Box::new(layout), width, rows, stops, scroll }
    }

    pub fn at_end(self) -> Self {
        Self { scroll: Scroll::at_end(), ..self }
    }
}

impl Component for Pager {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        use Action::{Cancel, Confirm, CursorLeft, CursorRight, NextPrompt, PreviousPrompt};
        let (mut stops, top) = (self.stops.iter().copied(), &mut self.scroll.top);
        match pressed(input, &[Cancel, Confirm, PreviousPrompt, CursorLeft, NextPrompt, CursorRight], desk) {
            Some(Cancel | Confirm) => desk.push(Effect::Close),
            Some(PreviousPrompt | CursorLeft) => *top = stops.rfind(|stop| stop < top).unwrap_or(*top),
            Some(_) => *top = stops.find(|stop| stop > top).unwrap_or(*top),
            None if *input == Input::Key(Code::Char('q').into()) => desk.push(Effect::Close),
            None => return self.scroll.input(input, &desk.keys),
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        if std::mem::replace(&mut self.width, width) != width {
            (self.rows, self.stops) = (self.layout)(&Look { width, ..desk.look.clone() });
        }
        let rows = &self.rows;
        let body = rows[self.scroll.window(rows.len(), height)].to_vec();
        let mut hints = vec![hint(Action::Cancel, "close", desk)];
        if rows.len() > height {
            hints.extend([arrows("scroll", desk), hint(Action::SelectPageDown, "more", desk)]);
            hints.extend((!self.stops.is_empty()).then(|| ("←→".into(), "jump")));
        }
        Frame { note: self.scroll.note(rows.len()), ..Frame::new(&self.title, hints) }.around(body.into(), desk)
    }
}
