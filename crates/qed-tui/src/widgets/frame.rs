//! What every dialog has around it: a title above, and its keys below.

use qed_draw::style::{BOLD, DIM, MUTED, PLAIN};
use qed_draw::{Align, Line, Panel, Role};
use qed_term::Action;

use super::apart;
use crate::desk::Desk;

pub struct Frame<'a> {
    pub title: &'a str,
    /// At the right of the title, such as a count.
    pub note: Line,
    pub border: Role,
    /// Keys and what they do, the most useful first. Those that do not fit are left out.
    pub hints: Vec<(String, &'a str)>,
}

/// A hint for whichever key does `action`. An action with no key gives none.
pub fn hint<'a>(action: Action, meaning: &'a str, desk: &Desk) -> (String, &'a str) {
    (desk.keys.hint(action).unwrap_or_default(), meaning)
}

impl<'a> Frame<'a> {
    pub fn new(title: &'a str, hints: impl Into<Vec<(String, &'a str)>>) -> Self {
        Self { title, note: Line::default(), border: Role::Border, hints: hints.into() }
    }

    /// The width and height that are left for the body.
    pub fn room(height: usize, desk: &Desk) -> (usize, usize) {
        let (columns, rows) = if desk.settings().borders { (4, 3) } else { (2, 2) };
        (desk.look.width.saturating_sub(columns).max(1), height.saturating_sub(rows).max(1))
    }

    pub fn around(&self, body: Panel, desk: &Desk) -> Panel {
        let (width, border) = (desk.look.width, self.border.text());
        let title = Line::new(self.title, BOLD);
        if !desk.settings().borders {
            let inner = width.saturating_sub(2);
            let mut panel = Panel::from(vec![apart(&title, &self.note, inner)]);
            panel.append(body);
            panel.push(self.hint_row(inner));
            return panel.behind(&Line::new(" ", PLAIN));
        }
        let inner = width.saturating_sub(4);
        let spaced =
            |line: Line| if line.is_empty() { line } else { Line::new(" ", PLAIN).then(&line).with(" ", PLAIN) };
        let title = spaced(title.cut(inner.saturating_sub(2)));
        let note =
            Some(spaced(self.note.clone())).filter(|note| title.width() + note.width() <= inner).unwrap_or_default();
        let rule = "─".repeat(inner.saturating_sub(title.width() + note.width()));
        let top = Line::new("╭─", border).then(&title).with(&rule, border).then(&note).with("─╮", border);
        let rows = body.rows.iter().map(|row| row.cut(inner).padded(inner, Align::Left).with(" │", border)).collect();

        let mut panel = Panel::from(vec![top]);
        panel.append(Panel { rows, ..body }.behind(&Line::new("│ ", border)));
        panel.push(Line::new(&format!("╰{}╯", "─".repeat(inner + 2)), border));
        panel.push(Line::new("  ", PLAIN).then(&self.hint_row(inner)));
        panel
    }

    fn hint_row(&self, width: usize) -> Line {
        self.hints.iter().filter(|(key, _)| !key.is_empty()).fold(Line::default(), |row, (key, meaning)| {
            let longer = row.clone().with(if row.is_empty() { "" } else { "  " }, PLAIN);
            let longer = longer.with(key, MUTED).with(" ", PLAIN).with(meaning, DIM);
            if longer.width() <= width { longer } else { row }
        })
    }
}
