//! How the picker looks.

use jiff::{Timestamp, ToSpan, ZonedDateTime};
use qed_draw::style::{ACCENT, BAD, DIM, MUTED, PLAIN};
use qed_draw::units::counted;
use qed_draw::{Align, Line, Look, Panel, Role};
use qed_term::Action::{self, *};

use super::view::{Order, Shelf};
use super::{Mode, Picker};
use crate::desk::Desk;
use crate::sessions::age;
use crate::widgets::{Frame, List, apart, hanging, hint, home_relative};

/// The width from which the preview is beside the list.
const PANE_FROM: usize = 100;
/// Each with the number of days before today at which it starts.
const GROUPS: [(&str, i64); 4] = [("Today", 0), ("Yesterday", 1), ("Last 7 days", 6), ("Last 30 days", 29)];

enum Item {
    Heading(&'static str),
    /// A position among the sessions shown.
    Session(usize),
    Detail(usize),
}

impl Picker {
    pub(super) fn panel(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        let mut body = self.field(width);
        body.push(self.tabs(width));
        let message = self.notice(desk).wrap(width);
        let height = height.saturating_sub(body.rows.len() + message.len()).max(1);

        let list_width = if desk.look.width >= PANE_FROM { width * 9 / 20 } else { width };
        let mut rows = self.rows(list_width, height, desk);
        rows.resize(height, Line::default());
        if let Some(index) = self.selected().filter(|_| list_width < width) {
            let look = Look { width: width - list_width - 3, height, ..desk.look.clone() };
            let mut pane = self.preview.draw(index, &self.catalog.rows[index], &look).into_iter();
            for row in &mut rows {
                let left = row.cut(list_width).padded(list_width, Align::Left).with(" │ ", Role::BorderMuted.text());
                *row = left.then(&pane.next().unwrap_or_default().cut(look.width));
            }
        }
        body.append(rows);
        body.append(message);
        let more = if self.catalog.is_loading() { "…" } else { "" };
        let note = Line::new(&counted(self.shown.len(), "session"), DIM).with(more, DIM);
        Frame { note, ..Frame::new("Sessions", self.hints(desk)) }.around(body, desk)
    }

    fn field(&self, width: usize) -> Panel {
        let (label, field, placeholder) = match &self.mode {
            Mode::Renaming(_, name) => ("Name: ", &**name, "none"),
            _ if self.view.searches_text => ("Text: ", &self.query, "search all that was said"),
            _ => ("Find: ", &self.query, "title or id"),
        };
        field.draw(placeholder, width.saturating_sub(label.len())).behind(&Line::new(label, ACCENT))
    }

    fn tabs(&self, width: usize) -> Line {
        let gap = if width < 42 { " " } else { "  " };
        let tabs = |names: &[&str], chosen: usize| {
            let style = |at| if at == chosen { ACCENT.bold().underline() } else { DIM };
            let all = names.iter().enumerate();
            all.fold(Line::default(), |line, (at, name)| line.with(name, style(at)).with(gap, PLAIN))
        };
        let view = &self.view;
        let places = tabs(&["Here", "Anywhere"], view.is_everywhere.into());
        let shelves = tabs(&["Active", "Archived", "All"], view.shelf as usize).trimmed_end();
        let orders = [(view.order == Order::Newest, "newest first"), (view.order == Order::Largest, "largest first")];
        let notes = [(view.only_named, "named")].into_iter().chain(orders).filter_map(|(on, note)| on.then_some(note));
        apart(
            &places.with("·", DIM).with(gap, PLAIN).then(&shelves),
            &Line::new(&notes.collect::<Vec<_>>().join(" · "), MUTED),
            width,
        )
    }

    fn notice(&self, desk: &Desk) -> Line {
        match &self.mode {
            Mode::Deleting(targets) => {
                let (key, _) = hint(DeleteSession, "", desk);
                Line::new(&format!("{key} again deletes {}", counted(targets.len(), "session")), BAD)
            }
            _ if self.message.is_empty() && !self.marked.is_empty() => {
                Line::new(&format!("{} marked", self.marked.len()), MUTED)
            }
            _ => self.message.clone(),
        }
    }

    fn hints(&self, desk: &Desk) -> Vec<(String, &'static str)> {
        let restores =
            self.targets().iter().all(|index| self.catalog.rows[*index].is_archived) && !self.shown.is_empty();
        let mut hints = match self.mode {
            Mode::Renaming(..) => vec![(Confirm, "save"), (Cancel, "cancel")],
            Mode::Deleting(_) => vec![(DeleteSession, "delete"), (Cancel, "keep")],
            Mode::Browsing => vec![
                (Confirm, "resume"),
                (SessionKeys, "keys"),
                (Undo, "undo"),
                (Complete, if self.view.is_everywhere { "here" } else { "anywhere" }),
                (SearchTranscripts, if self.view.searches_text { "titles" } else { "full text" }),
                (PreviewSession, "read"),
                (RenameSession, "rename"),
                (ArchiveSession, if restores { "restore" } else { "archive" }),
                (DeleteSession, "delete"),
                (MarkSession, "mark"),
            ],
        };
        hints.retain(|(action, _)| match action {
            Undo => self.changes.can_undo(),
            SessionKeys | MarkSession => self.query.text().is_empty(),
            _ => true,
        });
        hints.into_iter().map(|(action, meaning)| hint(action, meaning, desk)).collect()
    }

    fn rows(&mut self, width: usize, height: usize, desk: &Desk) -> Vec<Line> {
        if self.shown.is_empty() {
            let text = if self.catalog.is_loading() { "Looking…" } else { "No sessions" };
            return vec![Line::default(), Line::new("  ", PLAIN).with(text, DIM)];
        }
        // The list learns how far a page is.
        self.list.window(self.shown.len(), height);
        let items = self.items();
        let at = items.iter().position(|item| matches!(item, Item::Session(at) if *at == self.list.selected));
        let at = at.unwrap_or_default();
        let has_heading = height > 2 && at > 0 && matches!(items[at - 1], Item::Heading(_));
        let has_detail = matches!(items.get(at + 1), Some(Item::Detail(_)));
        self.scroll.reveal(at - usize::from(has_heading)..at + 1 + usize::from(has_detail), height);

        let (window, inner) = (self.scroll.window(items.len(), height), width.saturating_sub(2));
        let row = |item: &Item| match *item {
            Item::Heading(name) => Line::new(name, MUTED.bold()),
            Item::Session(at) => List::row(&self.session(self.shown[at], inner, desk), at == self.list.selected, width),
            Item::Detail(at) => List::row(&self.detail(self.shown[at], inner), false, width),
        };
        items[window].iter().map(row).collect()
    }

    fn items(&self) -> Vec<Item> {
        let midnight =
            ZonedDateTime::now().start_of_day().ok().filter(|_| self.view.is_by_date(self.query.text().trim()));
        let start = |days: i64| Some(midnight.as_ref()?.checked_sub(days.days()).ok()?.timestamp());
        let groups = GROUPS.map(|(name, days)| (name, start(days).unwrap_or(Timestamp::MAX)));
        let (mut items, mut heading) = (Vec::new(), "");
        for (at, index) in self.shown.iter().enumerate() {
            let modified = self.catalog.rows[*index].summary.modified;
            let group = groups.iter().find(|(_, start)| modified >= *start).map_or("Older", |(name, _)| name);
            if midnight.is_some() && std::mem::replace(&mut heading, group) != group {
                items.push(Item::Heading(group));
            }
            items.push(Item::Session(at));
            let has_detail = self.view.shows_paths || self.catalog.excerpts.contains_key(index);
            items.extend(has_detail.then_some(Item::Detail(at)));
        }
        items
    }

    fn session(&self, index: usize, width: usize, desk: &Desk) -> Line {
        let row = &self.catalog.rows[index];
        let directory =
            row.summary.cwd.file_name().filter(|_| self.view.is_everywhere).map(|name| name.to_string_lossy());
        let notes = [
            row.is_in_use(desk).then(|| "current".into()),
            (row.is_archived && self.view.shelf == Shelf::All).then(|| "archived".into()),
            directory.map(String::from),
            (self.view.order == Order::Largest).then(|| size(row.summary.bytes)),
        ];
        let notes = Line::new(&notes.into_iter().flatten().collect::<Vec<_>>().join(" · "), DIM).cut(width / 3);
        let right = notes.then(&Line::new(&age(row.summary.modified), DIM).padded(5, Align::Right));
        let style = match &self.mode {
            Mode::Deleting(targets) if targets.contains(&index) => BAD.strikethrough(),
            _ if row.summary.name.is_some() => PLAIN.bold(),
            _ => PLAIN,
        };
        let mark = if self.marked.contains(&index) { "✓ " } else { "" };
        apart(
            &Line::new(mark, ACCENT).with(&row.title, style).cut(width.saturating_sub(right.width() + 2)),
            &right,
            width,
        )
    }

    fn detail(&self, index: usize, width: usize) -> Line {
        let text = match self.catalog.excerpts.get(&index).filter(|_| !self.view.shows_paths) {
            Some(excerpt) => Line::new(excerpt, DIM),
            None => Line::new(&home_relative(&self.catalog.rows[index].summary.path), DIM)
                .cut_start(width.saturating_sub(2)),
        };
        Line::new("  ", PLAIN).then(&text)
    }
}

pub fn size(bytes: u64) -> String {
    if bytes < 999_000 { format!("{} kB", bytes.div_ceil(1000)) } else { format!("{:.1} MB", bytes as f64 / 1e6) }
}

/// The rows that list `keys`, for any width.
pub fn keys(keys: &[(Action, &'static str)], desk: &Desk) -> impl Fn(usize) -> Vec<Line> + use<> {
    let hints = keys.iter().map(|(action, meaning)| hint(*action, meaning, desk));
    let hints: Vec<_> = hints.filter(|(key, _)| !key.is_empty()).collect();
    let column = hints.iter().map(|(key, _)| key.len() + 2).max().unwrap_or(0);
    move |width| {
        let rows = |(key, meaning): &(String, &str)| {
            hanging(&Line::new(key, ACCENT).padded(column, Align::Left), &Line::new(meaning, PLAIN), width)
        };
        hints.iter().flat_map(rows).collect()
    }
}
