//! The part of the transcript that a full screen shows. A frame looks only at the blocks in or near it.

mod copy;
mod matcher;
mod scrollbar;
mod search;
mod selection;
mod text;
mod view;
mod wheel;

use std::ops::Range;

use qed_config::Scrollbar;
use qed_draw::style::{ACCENT, DIM};
use qed_draw::{Line, Panel};
use qed_link::Order;
use qed_term::{Action, Input, Key, Mouse, MouseKind};

use self::search::Search;
use self::selection::Selection;
use self::view::View;
use self::wheel::Wheel;
use crate::clipboard;
use crate::desk::{Desk, Effect};
use crate::transcript::Transcript;

/// The page before is asked for this many screens ahead.
const LOOKAHEAD: usize = 2;

#[derive(Default)]
pub struct Viewport {
    /// Of the last frame, without the search's row.
    height: usize,
    /// Whether to go to the end at the next frame.
    follows: bool,
    /// A move that ran into the start of what is loaded, and goes on with the next page.
    unfinished: Option<Action>,
    holds_scrollbar: bool,
    wheel: Wheel,
    selection: Option<Selection>,
    search: Option<Search>,
}

impl Viewport {
    /// Returns whether the input was for it.
    pub fn input(&mut self, input: &Input, transcript: &mut Transcript, desk: &mut Desk) -> bool {
        let view = &mut View { transcript, height: self.height };
        self.unfinished = None;
        match *input {
            Input::Mouse(mouse) => self.mouse(mouse, view, desk),
            Input::Key(key) if self.key(key, view, desk) => {}
            _ => {
                self.selection = None;
                let Some(search) = &mut self.search else { return false };
                if !search.input(input, view, desk) {
                    self.search = None;
                    let top = view.top();
                    view.go_to(top);
                }
            }
        }
        true
    }

    /// Goes to the end, and stays there.
    pub fn follow(&mut self) {
        *self = Self { height: self.height, follows: true, ..Self::default() };
    }

    pub fn prepended(&mut self, added: Range<usize>, transcript: &mut Transcript, _: &mut Desk) {
        self.selection.iter_mut().for_each(|selection| selection.shift(&added));
        self.search.iter_mut().for_each(|search| search.shift(&added));
        self.unfinished.take_if(|action| !View { transcript, height: self.height }.act(*action));
    }

    /// Exactly `height` rows.
    pub fn draw(&mut self, transcript: &mut Transcript, height: usize, desk: &mut Desk) -> Panel {
        if std::mem::take(&mut self.follows) {
            transcript.set_anchor(None);
        }
        self.height = height.saturating_sub(self.search.is_some().into());
        let view = &mut View { transcript, height: self.height };
        self.search.iter_mut().for_each(|search| search.advance(view, desk));
        self.selection.iter_mut().for_each(|selection| selection.creep(view, desk));

        let (top, is_scrolled) = (view.top(), view.transcript.anchor().is_some());
        let is_near_start = transcript.has_earlier()
            && transcript.above(top, if is_scrolled { LOOKAHEAD * height } else { 0 }) == transcript.first();
        if (is_near_start || self.search.as_ref().is_some_and(Search::wants_earlier))
            && let Some(page) = transcript.ask_for_earlier()
        {
            desk.push(Effect::Order(Order::Earlier(page)));
            // Effects are carried out when the screen next wakes.
            desk.waker.notify_one();
        }

        let (places, mut rows) = transcript.rows_from(top, self.height);
        transcript.keep(top.block..places.last().unwrap_or(&top).block + 1);
        self.search.iter().for_each(|search| search.mark(&places, &mut rows, transcript));
        self.selection.iter().for_each(|selection| selection.mark(&places, &mut rows, transcript));
        rows.resize(self.height, Line::default());
        let mut panel = Panel::from(rows);
        self.search.iter().for_each(|search| panel.append(search.draw(transcript, desk)));
        panel.limited(height)
    }

    /// What covers the right end of each row: the scrollbar, and word that there is more below.
    pub fn overlay(&self, transcript: &mut Transcript, desk: &Desk) -> Vec<Line> {
        let view = &mut View { transcript, height: self.height };
        let mut patches = if has_scrollbar(view, desk) { scrollbar::draw(view, desk) } else { Vec::new() };
        if self.search.is_none() && view.bottom() < view.transcript.end() {
            patches.resize(self.height, Line::default());
            // The blank row under the transcript, so that it hides no text.
            let key = desk.keys.hint(Action::Bottom).unwrap_or_default();
            patches.push(Line::new("↓ more", ACCENT).with(&format!("  {key} "), DIM));
        }
        patches
    }

    /// Returns whether the key scrolls, copies or starts a search.
    fn key(&mut self, key: Key, view: &mut View, desk: &mut Desk) -> bool {
        use Action::*;
        let moves =
            [PageUp, PageDown, HalfPageUp, HalfPageDown, LineUp, LineDown, PreviousPrompt, NextPrompt, Top, Bottom];
        let copies = !desk.settings().fullscreen_copy_on_select && desk.keys.find(key, &[Copy, CopyMessage]).is_some();
        if let Some(action) = desk.keys.find(key, &moves) {
            self.unfinished = view.act(action).then_some(action);
        } else if let Some(selection) = self.selection.take_if(|selection| copies && selection.is_shown()) {
            clipboard::copy(&selection.text(view.transcript), desk);
        } else if self.search.is_none() && desk.keys.is(key, Search) {
            self.search = Some(search::Search::new(view));
        } else {
            return false;
        }
        true
    }

    fn mouse(&mut self, mouse: Mouse, view: &mut View, desk: &mut Desk) {
        if mouse.kind == MouseKind::Press {
            let is_at_edge = mouse.row < view.height && mouse.column + 1 >= desk.look.width;
            self.holds_scrollbar = is_at_edge && has_scrollbar(view, desk);
        }
        match mouse.kind {
            MouseKind::WheelUp | MouseKind::WheelDown => view.scroll(self.wheel.turn(mouse, desk.settings())),
            _ if self.holds_scrollbar => scrollbar::drag(mouse.row, view),
            // On the word that there is more below.
            MouseKind::Press if mouse.row == view.height && self.search.is_none() => self.follow(),
            MouseKind::Press => self.selection = Selection::press(self.selection.take(), mouse, view),
            MouseKind::Drag => self.selection.iter_mut().for_each(|selection| selection.drag(mouse, view)),
            MouseKind::Release => self.selection.iter_mut().for_each(|selection| selection.release(view, desk)),
        }
    }
}

/// Left to itself it shows while the person is away from the end, which takes no timer.
fn has_scrollbar(view: &mut View, desk: &Desk) -> bool {
    match desk.settings().fullscreen_scrollbar {
        Scrollbar::Always => true,
        Scrollbar::Auto => view.bottom() < view.transcript.end(),
        Scrollbar::Hidden => false,
    }
}
