//! The model's questions: a tab for each, and one to look the answers over if there are several.

use std::ops::Range;

use qed_agent::{Answer, Choice, Selection};
use qed_draw::style::{ACCENT, BOLD, DIM, GOOD, MUTED, PLAIN};
use qed_draw::{Cell, Line, Panel, Role};
use qed_term::{Action, Input};

use super::guard::Guard;
use super::tabs::Tabs;
use super::{Scroll, arrows, pressed, reply};
use crate::desk::{Component, Desk};
use crate::widgets::{Field, Frame, List, hanging, hint};

pub struct Questions {
    id: u64,
    pages: Vec<Page>,
    tabs: Tabs,
    guard: Guard,
    scroll: Scroll,
    /// Whether the view follows the selection, as it does until the person scrolls.
    follows: bool,
}

/// Its rows are the options, then Other, then Skip.
struct Page {
    choice: Choice,
    list: List,
    ticks: Vec<bool>,
    other: Field,
    /// With one answer allowed, whether that is the text.
    is_other: bool,
}

impl Questions {
    pub fn new(id: u64, choices: Vec<Choice>, desk: &Desk) -> Self {
        let page = |choice: Choice| {
            let (ticks, other) = (vec![false; choice.options.len()], Field::multiline());
            Page { choice, list: List::default(), ticks, other, is_other: false }
        };
        let (pages, guard) = (choices.into_iter().map(page).collect(), Guard::raise(desk));
        Self { id, pages, tabs: Tabs::default(), guard, scroll: Scroll::default(), follows: true }
    }

    fn advance(&mut self, desk: &mut Desk) {
        match self.pages.len() > 1 && self.tabs.selected < self.pages.len() {
            true => self.tabs.selected += 1,
            false => reply(self.id, Some(Answer::Chosen(self.pages.iter().map(Page::selection).collect())), desk),
        }
    }

    fn tab_row(&self, width: usize) -> Line {
        let name = |(number, page): (usize, &Page)| {
            let header = &page.choice.header;
            let name = if header.is_empty() { format!("Question {number}") } else { header.clone() };
            if page.selection() == Selection::default() { name } else { name + " ✓" }
        };
        self.tabs.row(&Vec::from_iter((1..).zip(&self.pages).map(name).chain(["Review".into()])), width)
    }

    fn review(&self, width: usize) -> Vec<Line> {
        let rows = |page: &Page| {
            let Selection { labels, other } = page.selection();
            let answer = match Vec::from_iter(labels.into_iter().chain(other)).join(", ") {
                answer if answer.is_empty() => Line::new("Skipped", DIM),
                answer => Line::new(&answer, BOLD),
            };
            [Line::new(&page.choice.question, MUTED).wrap(width), hanging(&Line::new("  ", PLAIN), &answer, width)]
                .concat()
        };
        self.pages.iter().flat_map(rows).collect()
    }
}

impl Page {
    fn is_typing(&self) -> bool {
        self.list.selected == self.ticks.len()
    }

    fn selection(&self) -> Selection {
        let ticked = self.choice.options.iter().zip(&self.ticks).filter(|(_, is_ticked)| **is_ticked);
        let other = Some(self.other.text().trim()).filter(|text| !text.is_empty());
        let other = other.filter(|_| self.is_other || self.choice.multi_select).map(String::from);
        Selection { labels: ticked.map(|(option, _)| option.label.clone()).collect(), other }
    }

    /// Takes the selected row for the answer. Returns whether there now is one.
    fn settle(&mut self) -> bool {
        let (row, skips) = (self.list.selected, self.list.selected > self.ticks.len());
        if skips || !self.choice.multi_select || self.selection() == Selection::default() {
            self.ticks.iter_mut().enumerate().for_each(|(index, tick)| *tick = index == row);
            self.is_other = self.is_typing();
        }
        if skips {
            self.other = Field::multiline();
        }
        skips || self.selection() != Selection::default()
    }

    /// Words count as the answer at once, so that leaving the tab does not lose them.
    fn typed(&mut self) {
        if !self.other.text().trim().is_empty() {
            self.settle();
        }
    }

    /// Returns whether the input answers the question.
    fn input(&mut self, input: &Input, desk: &Desk) -> bool {
        let (count, keys) = (self.ticks.len(), &desk.keys);
        let letter = if let Input::Key(key) = input { key.text() } else { None };
        let numbered =
            letter.and_then(|digit| (digit.to_digit(10)? as usize).checked_sub(1)).filter(|row| *row < count);
        match numbered.or((letter == Some(' ')).then_some(self.list.selected)).filter(|_| !self.is_typing()) {
            _ if pressed(input, &[Action::Confirm], desk).is_some() => return self.settle(),
            Some(row) => {
                self.list.selected = row;
                match self.ticks.get_mut(row).filter(|_| self.choice.multi_select) {
                    Some(tick) => *tick ^= true,
                    None => return self.settle(),
                }
            }
            None if self.is_typing() && self.other.input(input, keys) => self.typed(),
            None if self.list.input(input, count + 2, keys) => {}
            None if letter.is_some() || matches!(input, Input::Paste(_)) => {
                self.list.selected = count;
                self.other.input(input, keys);
                self.typed();
            }
            None => {}
        }
        false
    }

    /// And which of its rows are selected.
    fn draw(&self, width: usize) -> (Panel, Range<usize>) {
        let mut panel = Panel::from(Line::new(&self.choice.question, BOLD).wrap(width));
        panel.push(Line::default());
        let (count, has_other) = (self.ticks.len(), self.selection().other.is_some());
        let options = self.choice.options.iter().map(|option| (option.label.as_str(), option.description.as_str()));
        let mut selected = 0..0;
        for (index, (label, description)) in options.chain([("Other", ""), ("Skip", "")]).enumerate() {
            let (start, is_selected) = (panel.rows.len(), index == self.list.selected);
            let number = if index < count { format!("{} ", index + 1) } else { "  ".into() };
            let is_ticked = self.ticks.get(index).copied().unwrap_or(index == count && has_other);
            let mark = Line::new(&number, ACCENT).then(&match (self.choice.multi_select, is_ticked) {
                (false, false) => Line::new(if index > count { "  " } else { "○ " }, DIM),
                (false, true) => Line::new("● ", GOOD),
                (true, false) => Line::new(if index > count { "    " } else { "[ ] " }, DIM),
                (true, true) => Line::new("[x] ", GOOD),
            });
            for (row, line) in hanging(&mark, &Line::new(label, PLAIN), width.saturating_sub(2)).iter().enumerate() {
                panel.push(List::row(line, is_selected && row == 0, width));
            }
            let indent = Line::new(&" ".repeat(2 + mark.width()), PLAIN);
            if index == count && (is_selected || !self.other.text().is_empty()) {
                let field = self.other.draw("In your own words", width.saturating_sub(indent.width()).max(1));
                panel.append(Panel { cursor: field.cursor.filter(|_| is_selected), ..field }.behind(&indent));
            } else if !description.is_empty() {
                panel.append(hanging(&indent, &Line::new(description, DIM), width));
            }
            selected = if is_selected { start..panel.rows.len() } else { selected };
        }
        let selected = panel.cursor.map_or(selected, |cell| cell.row..cell.row + 1);
        (panel, selected)
    }
}

impl Component for Questions {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        use Action::{Cancel, Confirm, SelectPageDown, SelectPageUp};
        if self.guard.holds(input, desk) {
            return true;
        }
        let (count, action) =
            (self.pages.len(), pressed(input, &[Cancel, Confirm, SelectPageUp, SelectPageDown], desk));
        let page = self.pages.get_mut(self.tabs.selected);
        let is_typing = page.as_ref().is_some_and(|page| page.is_typing());
        self.follows = page.is_some();
        match (action, page) {
            (Some(Cancel), _) => reply(self.id, None, desk),
            (Some(Confirm), None) => self.advance(desk),
            _ if count > 1 && self.tabs.input(input, count + 1, !is_typing, desk) => self.scroll = Scroll::default(),
            (None | Some(Confirm), Some(page)) if !matches!(input, Input::Mouse(_)) => {
                if page.input(input, desk) {
                    self.scroll = Scroll::default();
                    self.advance(desk);
                }
            }
            _ => {
                self.follows = false;
                return self.scroll.input(input, &desk.keys);
            }
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        let has_tabs = self.pages.len() > 1;
        let mut body = Panel::from(if has_tabs { vec![self.tab_row(width), Line::default()] } else { Vec::new() });
        let (page, room) = (self.pages.get(self.tabs.selected), height.saturating_sub(body.rows.len()).max(1));
        let (whole, selected) = page.map_or_else(|| (self.review(width).into(), 0..0), |page| page.draw(width));
        if self.follows {
            self.scroll.reveal(selected, room);
        }
        let window = self.scroll.window(whole.rows.len(), room);
        let cursor = whole.cursor.filter(|cell| window.contains(&cell.row));
        let cursor = cursor.map(|cell| Cell { row: cell.row - window.start, ..cell });
        body.append(Panel { rows: whole.rows[window].to_vec(), cursor });

        let mut hints = match page {
            None => vec![hint(Action::Confirm, "send", desk)],
            Some(page) if page.is_typing() => {
                vec![hint(Action::Confirm, "done", desk), hint(Action::NewLine, "new line", desk)]
            }
            Some(page) if page.choice.multi_select => {
                vec![("Space".into(), "tick"), hint(Action::Confirm, "done", desk)]
            }
            Some(_) => vec![hint(Action::Confirm, "choose", desk)],
        };
        hints.push(hint(Action::Cancel, "stop", desk));
        hints.extend(has_tabs.then(|| hint(Action::Complete, "next", desk)));
        hints.push(arrows("move", desk));
        if self.guard.is_up() {
            hints = vec![hint(Action::Cancel, "stop", desk)];
        }
        let header = self.pages.first().map(|page| page.choice.header.as_str()).filter(|header| !header.is_empty());
        let title = if has_tabs { "Questions" } else { header.unwrap_or("Question") };
        let note = self.scroll.note(whole.rows.len());
        Frame { note, border: Role::BorderAccent, ..Frame::new(title, hints) }.around(body, desk)
    }
}
