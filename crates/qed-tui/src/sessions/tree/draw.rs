//! How the tree looks.

use qed_draw::style::{ACCENT, BAD, BOLD, CAUTION, DIM, MUTED, PLAIN};
use qed_draw::{Line, Panel};
use qed_session::NodeKind;
use qed_term::Action::{Cancel, Confirm, CopyMessage, EditLabel, FoldOrUp, NextFilter};

use super::layout::Row;
use super::{Asked, FILTERS, Purpose, Tree};
use crate::desk::Desk;
use crate::sessions::age;
use crate::widgets::{Frame, List, apart, hint};

impl Tree {
    pub(super) fn panel(&mut self, height: usize, desk: &Desk) -> Panel {
        let (width, height) = Frame::room(height, desk);
        let (label, field, placeholder) = match &self.labelling {
            Some(field) => ("Label: ", field, "none"),
            None => ("Find: ", &self.query, "words"),
        };
        let mut body = field.draw(placeholder, width.saturating_sub(label.len())).behind(&Line::new(label, ACCENT));
        let message = if self.message.is_empty() { Vec::new() } else { self.message.wrap(width) };

        let window = self.list.window(self.rows.len(), height.saturating_sub(1 + message.len()));
        let row = |at| List::row(&self.row(self.rows[at], width.saturating_sub(2)), at == self.list.selected, width);
        body.append(window.map(row).collect::<Vec<_>>());
        if self.rows.is_empty() {
            let is_loading = self.asked.iter().any(|(_, asked)| matches!(asked, Asked::Nodes));
            body.push(Line::new(if is_loading { "  Reading…" } else { "  Nothing here" }, DIM));
        }
        body.append(message);

        let (title, hints): (_, &[_]) = match self.purpose {
            _ if self.labelling.is_some() => ("Tree", &[(Confirm, "save"), (Cancel, "cancel")]),
            Purpose::Fork => ("Fork from a prompt", &[(Confirm, "fork"), (Cancel, "close")]),
            Purpose::Move => (
                "Tree",
                &[
                    (Confirm, "go there"),
                    (NextFilter, "filter"),
                    (FoldOrUp, "fold"),
                    (EditLabel, "label"),
                    (CopyMessage, "copy"),
                ],
            ),
        };
        let hints: Vec<_> = hints.iter().map(|(action, meaning)| hint(*action, meaning, desk)).collect();
        let filter =
            Some(FILTERS[self.filter as usize].2).filter(|name| !name.is_empty() && self.purpose == Purpose::Move);
        let place = format!("{} of {}", self.rows.len().min(self.list.selected + 1), self.rows.len());
        let note = filter.map_or(Line::default(), |name| Line::new(name, ACCENT).with(" · ", DIM)).with(&place, DIM);
        Frame { note, ..Frame::new(title, hints) }.around(body, desk)
    }

    fn row(&self, Row { node: at, depth, starts_branch, holds }: Row, width: usize) -> Line {
        let node = &self.nodes[at];
        let margin = "│ ".repeat(depth.min(width / 6 + 1) - usize::from(starts_branch));
        let (mark, style) = match node.kind {
            NodeKind::Prompt => ("", BOLD),
            NodeKind::Reply => ("  ", PLAIN),
            NodeKind::Calls | NodeKind::Result => ("  · ", MUTED),
            NodeKind::Failure => ("  ✗ ", BAD),
            NodeKind::Shell => ("! ", MUTED),
            NodeKind::Summary | NodeKind::Note => ("≡ ", MUTED),
            NodeKind::Record => ("  ~ ", DIM),
        };
        let mut line = Line::new(&margin, DIM).with(if starts_branch { "├ " } else { "" }, DIM).with(mark, DIM);
        if let Some((label, time)) = &node.label {
            let age = time.parse().ok().filter(|_| self.shows_times).map(|time| format!(" · {}", age(time)));
            line.push(&format!("[{label}{}] ", age.unwrap_or_default()), CAUTION);
        }
        line.push(&node.gist, if node.active { style } else { DIM });
        let note = match at {
            _ if self.folded.contains(&at) => Line::new(&format!("+{holds}"), ACCENT),
            _ if self.end == Some(at) => Line::new("● now", ACCENT),
            _ => return line,
        };
        apart(&line.cut(width.saturating_sub(note.width() + 2)), &note, width)
    }
}
