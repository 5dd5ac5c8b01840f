//! The end of the selected session, beside the list.

use qed_draw::style::{BOLD, DIM, MUTED};
use qed_draw::{Line, Look};
use qed_link::Reported;
use qed_session::{NodeKind, Saying};

use super::catalog::Row;
use crate::desk::Desk;
use crate::sessions::{data, sayings};
use crate::widgets::home_relative;

const EXCHANGES: &str = "4";
/// More than a pane has room for.
const SAYINGS: usize = 60;
const SAYING_BYTES: usize = 4000;

#[derive(Default)]
pub struct Preview {
    /// The row that is shown, or that was asked about.
    of: Option<usize>,
    asked: Option<u64>,
    said: Vec<Saying>,
    /// With their width.
    rows: Option<(usize, Vec<Line>)>,
}

impl Preview {
    /// One question at a time, so that a held key reads few of the sessions that it passes.
    pub fn want(&mut self, index: usize, row: &Row, desk: &mut Desk) {
        if self.asked.is_none() && self.of.replace(index) != Some(index) {
            self.asked = Some(desk.query("history", &[EXCHANGES, &row.file()], &["--brief"]));
        }
    }

    pub fn answered(&mut self, id: u64, reported: &Reported) -> bool {
        if self.asked.take_if(|asked| *asked == id).is_none() {
            return false;
        }
        self.said = data(reported).unwrap_or_else(|fault| vec![Saying(NodeKind::Failure, fault)]);
        self.said.drain(..self.said.len().saturating_sub(SAYINGS));
        self.said.iter_mut().for_each(|Saying(_, text)| text.truncate(text.floor_char_boundary(SAYING_BYTES)));
        self.rows = None;
        true
    }

    pub fn draw(&mut self, index: usize, row: &Row, look: &Look) -> Vec<Line> {
        let summary = &row.summary;
        let facts = format!("{} · {}", super::draw::size(summary.bytes), summary.id);
        let directory = Line::new(&home_relative(&summary.cwd), MUTED).cut_start(look.width);
        let mut rows = vec![Line::new(&row.title, BOLD), directory, Line::new(&facts, DIM), Line::default()];
        if self.of == Some(index) && self.asked.is_none() {
            self.rows.take_if(|(width, _)| *width != look.width);
            let (_, said) = self.rows.get_or_insert_with(|| (look.width, sayings::rows(&self.said, look).0));
            rows.extend_from_slice(&said[said.len().saturating_sub(look.height.saturating_sub(rows.len()))..]);
        }
        rows
    }
}
