//! Pages to read, and the ways on from them. No way is selected at first, so a stray Enter decides nothing.

use qed_agent::{Answer, Body, Dossier};
use qed_draw::style::{ACCENT, CAUTION, DIM, MUTED, PLAIN};
use qed_draw::{Line, Look, Panel, Role, units};
use qed_term::{Action, Input};

use super::guard::{Guard, is_text};
use super::tabs::Tabs;
use super::{Scroll, arrows, pressed, reply};
use crate::desk::{Component, Desk};
use crate::transcript::report;
use crate::widgets::{Frame, hint};

pub struct Deciding {
    id: u64,
    dossier: Dossier,
    selected: Option<usize>,
    guard: Guard,
    tabs: Tabs,
    /// Each page's rows, for `width`.
    pages: Vec<(Vec<Line>, Scroll)>,
    width: usize,
}

impl Deciding {
    pub fn new(id: u64, mut dossier: Dossier, desk: &Desk) -> Self {
        if dossier.pages.is_empty() {
            dossier.pages.push((String::new(), Body::Text(String::new())));
        }
        let pages = vec![Default::default(); dossier.pages.len()];
        Self { id, dossier, selected: None, guard: Guard::raise(desk), tabs: Tabs::default(), pages, width: 0 }
    }

    /// Side by side, as far as they fit, and below them what the selected one does.
    fn way_rows(&self, width: usize) -> Vec<Line> {
        let mut rows = vec![Line::default()];
        for (index, way) in self.dossier.ways.iter().enumerate() {
            let (mark, key, label) = match self.selected == Some(index) {
                _ if self.guard.is_up() => (" ", DIM, DIM),
                true => ("›", ACCENT.bold().on(Role::SelectedBg), PLAIN.bold().on(Role::SelectedBg)),
                false => (" ", ACCENT.bold(), PLAIN),
            };
            let cell = Line::new(&format!("{mark}{} ", way.key), key).with(&format!("{} ", way.label), label);
            match rows.last_mut().filter(|row| row.width() + cell.width() <= width) {
                Some(row) => *row = row.clone().then(&cell).with("  ", PLAIN),
                None => rows.push(cell.with("  ", PLAIN)),
            }
        }
        let told = |index: usize| Line::new(&self.dossier.ways[index].description, MUTED).wrap(width);
        let room = (0..self.dossier.ways.len()).map(|index| told(index).len()).max().unwrap_or(0).min(2);
        let mut description = self.selected.map(told).unwrap_or_default();
        description.resize(room, Line::default());
        [rows, description].concat().iter().map(|row| row.cut(width)).collect()
    }
}

impl Component for Deciding {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        use Action::{Cancel, Confirm, CursorLeft, CursorRight};
        if self.guard.holds(input, desk) || self.tabs.input(input, self.pages.len(), false, desk) {
            return true;
        }
        let (ways, count) = (&self.dossier.ways, self.dossier.ways.len().max(1));
        match pressed(input, &[Cancel, Confirm, CursorLeft, CursorRight], desk) {
            Some(Cancel) => reply(self.id, None, desk),
            Some(Confirm) => {
                if let Some(way) = self.selected.and_then(|index| ways.get(index)) {
                    reply(self.id, Some(Answer::label(&way.label)), desk);
                }
            }
            _ if ways.is_empty() => {}
            Some(CursorLeft) => self.selected = Some((self.selected.unwrap_or(0) + count - 1) % count),
            Some(_) => self.selected = Some(self.selected.map_or(0, |index| (index + 1) % count)),
            None if is_text(input) => {
                self.selected = self.guard.select(ways.iter().map(|way| way.key), self.selected, input, desk)
            }
            None => return self.pages[self.tabs.selected].1.input(input, &desk.keys),
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        if std::mem::replace(&mut self.width, width) != width {
            for ((rows, _), (_, body)) in self.pages.iter_mut().zip(&self.dossier.pages) {
                *rows = report::rows(body, &Look { width, ..desk.look.clone() });
            }
        }
        let names = Vec::from_iter(self.dossier.pages.iter().map(|(name, _)| name));
        let mut body = if names.len() > 1 { vec![self.tabs.row(&names, width), Line::default()] } else { Vec::new() };
        let ways = self.way_rows(width);
        let longest = self.pages.iter().map(|(rows, _)| rows.len()).max().unwrap_or(0);
        let room = height.saturating_sub(body.len() + ways.len() + 1).min(longest).max(1);
        let (rows, scroll) = &mut self.pages[self.tabs.selected];
        let window = scroll.window(rows.len(), room);
        let (end, below) = (body.len() + room, rows.len() - window.end);
        body.extend_from_slice(&rows[window]);
        body.resize(end, Line::default());
        body.push(match below {
            0 => Line::new(&"─".repeat(width), Role::BorderMuted.text()),
            _ => {
                let more = Line::new(&format!("↓ {} ", units::counted(below, "more line")), CAUTION);
                let rule = "─".repeat(width.saturating_sub(more.width()));
                more.with(&rule, Role::BorderMuted.text()).cut(width)
            }
        });
        body.extend(ways);

        let letters = Vec::from_iter(self.dossier.ways.iter().map(|way| way.key.to_string())).join("/");
        let mut hints = match self.selected {
            _ if self.guard.is_up() => Vec::new(),
            None => vec![(letters, "select")],
            Some(_) => vec![hint(Action::Confirm, "confirm", desk), ("←→".into(), "move")],
        };
        hints.push(hint(Action::Cancel, "close", desk));
        hints.extend((names.len() > 1).then(|| hint(Action::Complete, "next page", desk)));
        if rows.len() > room {
            hints.extend([arrows("scroll", desk), hint(Action::SelectPageDown, "more", desk)]);
        }
        let frame = Frame::new(&self.dossier.title, hints);
        Frame { note: scroll.note(rows.len()), border: Role::BorderAccent, ..frame }.around(body.into(), desk)
    }
}
