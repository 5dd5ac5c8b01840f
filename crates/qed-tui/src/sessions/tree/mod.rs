//! Every branch of the session, to pick the point from which it goes on or forks.

mod draw;
mod layout;
mod summary;

use std::collections::HashSet;

use jiff::Timestamp;
use qed_config::TreeFilter;
use qed_draw::style::{BAD, GOOD};
use qed_draw::{Line, Panel};
use qed_link::Reported;
use qed_session::{Node, NodeKind};
use qed_term::Action::{self, *};
use qed_term::Input;

use self::layout::Row;
use super::data;
use crate::clipboard;
use crate::desk::{Component, Desk, Effect};
use crate::dialogs::pressed;
use crate::widgets::{Field, List};

const FILTERS: [(TreeFilter, Action, &str); 5] = [
    (TreeFilter::Default, FilterDefault, ""),
    (TreeFilter::NoTools, FilterNoTools, "no tools"),
    (TreeFilter::UserOnly, FilterUserOnly, "prompts"),
    (TreeFilter::LabeledOnly, FilterLabeledOnly, "labelled"),
    (TreeFilter::All, FilterAll, "everything"),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Move,
    Fork,
}

enum Asked {
    Nodes,
    Text,
    Label(usize),
}

#[derive(Default)]
pub struct Tree {
    purpose: Purpose,
    nodes: Vec<Node>,
    /// What a search looks through, for each node.
    searched: Vec<String>,
    filter: TreeFilter,
    query: Field,
    folded: HashSet<usize>,
    rows: Vec<Row>,
    list: List,
    /// The last node of the active branch that is more than a record.
    end: Option<usize>,
    labelling: Option<Field>,
    shows_times: bool,
    asked: Vec<(u64, Asked)>,
    message: Line,
}

impl Tree {
    pub fn new(purpose: Purpose, desk: &mut Desk) -> Self {
        let filter = if purpose == Purpose::Fork { TreeFilter::UserOnly } else { desk.settings().tree_filter_mode };
        Self { purpose, filter, asked: vec![(desk.query("tree", &[], &["--all"]), Asked::Nodes)], ..Self::default() }
    }

    fn selected(&self) -> Option<Row> {
        self.rows.get(self.list.selected).copied()
    }

    fn admits(&self, at: usize) -> bool {
        let node = &self.nodes[at];
        // A call shows in its result.
        let is_usual = !matches!(node.kind, NodeKind::Record | NodeKind::Calls) || self.end == Some(at);
        match self.filter {
            TreeFilter::Default => is_usual,
            TreeFilter::NoTools => is_usual && node.kind != NodeKind::Result,
            TreeFilter::UserOnly => node.kind == NodeKind::Prompt,
            TreeFilter::LabeledOnly => node.label.is_some(),
            TreeFilter::All => true,
        }
    }

    /// Selects `wanted`, or else its nearest ancestor in sight.
    fn refresh(&mut self, wanted: Option<usize>) {
        let query = self.query.text().to_lowercase();
        let has = |at: usize, word| {
            let label = self.nodes[at].label.as_ref();
            self.searched[at].contains(word) || label.is_some_and(|(label, _)| label.to_lowercase().contains(word))
        };
        let is_shown = |at| self.admits(at) && query.split_whitespace().all(|word| has(at, word));
        self.rows = layout::rows(&self.nodes, is_shown, &self.folded);
        let mut places = vec![None; self.nodes.len()];
        self.rows.iter().enumerate().for_each(|(place, row)| places[row.node] = Some(place));
        let mut ancestry = std::iter::successors(wanted.or(self.end), |at| self.nodes[*at].parent);
        self.list.selected = ancestry.find_map(|at| places[at]).unwrap_or(0);
    }

    fn browse(&mut self, input: &Input, desk: &mut Desk) {
        let (selected, before) = (self.selected(), self.query.text().to_owned());
        let mut actions = vec![Confirm, Cancel, FoldOrUp, UnfoldOrDown, CopyMessage];
        if self.purpose == Purpose::Move {
            actions.extend([EditLabel, ToggleLabelTimes, NextFilter, PreviousFilter]);
            actions.extend(FILTERS.map(|(_, action, _)| action));
        }
        match (pressed(input, &actions, desk), selected) {
            (Some(Cancel), _) if before.is_empty() => desk.push(Effect::Close),
            (Some(Cancel), _) => self.query = Field::default(),
            (Some(Confirm), Some(row)) => self.choose(row.node, desk),
            (Some(action @ (FoldOrUp | UnfoldOrDown)), Some(row)) => self.fold(row, action == FoldOrUp),
            (Some(CopyMessage), Some(row)) => {
                self.asked.push((desk.query("tree", &[&self.nodes[row.node].id], &["--show"]), Asked::Text));
            }
            (Some(EditLabel), Some(row)) => {
                self.labelling = Some(Field::new(self.nodes[row.node].label.as_ref().map_or("", |(label, _)| label)));
            }
            (Some(ToggleLabelTimes), _) => self.shows_times ^= true,
            (Some(action), _) => self.change_filter(action),
            (None, _) => _ = self.list.input(input, self.rows.len(), &desk.keys) || self.query.input(input, &desk.keys),
        }
        if self.query.text() != before {
            self.folded.clear();
            self.refresh(selected.map(|row| row.node));
        }
    }

    /// A filter's own key also turns it off.
    fn change_filter(&mut self, action: Action) {
        let (now, count) = (self.filter as usize, FILTERS.len());
        let next = match (action, FILTERS.iter().position(|(_, key, _)| *key == action)) {
            (NextFilter, _) => (now + 1) % count,
            (PreviousFilter, _) => (now + count - 1) % count,
            (_, Some(named)) => named * usize::from(named != now),
            (_, None) => return,
        };
        self.filter = FILTERS[next].0;
        self.folded.clear();
        self.refresh(self.selected().map(|row| row.node));
    }

    /// Where there is nothing to shut or open, it goes to the next row that starts something.
    fn fold(&mut self, row: Row, shuts: bool) {
        if row.holds > 0 && if shuts { self.folded.insert(row.node) } else { self.folded.remove(&row.node) } {
            return self.refresh(Some(row.node));
        }
        let (at, last) = (self.list.selected, self.rows.len() - 1);
        let starts =
            |at: &usize| self.rows[*at].starts_branch || self.nodes[self.rows[*at].node].kind == NodeKind::Prompt;
        self.list.selected =
            if shuts { (0..at).rfind(starts).unwrap_or(0) } else { (at + 1..last).find(starts).unwrap_or(last) };
    }

    fn choose(&self, at: usize, desk: &mut Desk) {
        let (id, is_prompt) = (&self.nodes[at].id, self.nodes[at].kind == NodeKind::Prompt);
        match self.purpose {
            Purpose::Fork => desk.effects.extend([Effect::Close, Effect::Run(format!("/fork {id}"))]),
            Purpose::Move if self.end == Some(at) && !is_prompt => desk.push(Effect::Close),
            Purpose::Move => {
                let line = format!("/tree {id}{}", if is_prompt { " --before" } else { "" });
                let mut kept = std::iter::successors(Some(at), |at| self.nodes[*at].parent);
                match self.end.is_none_or(|end| kept.any(|at| at == end)) {
                    true => desk.effects.extend([Effect::Close, Effect::Run(line)]),
                    false => summary::offer(line, desk),
                }
            }
        }
    }

    fn load(&mut self, nodes: Vec<Node>) {
        self.searched = nodes.iter().map(|node| node.gist.to_lowercase()).collect();
        self.end = nodes.iter().rposition(|node| node.active && node.kind != NodeKind::Record);
        self.nodes = nodes;
        self.refresh(None);
    }
}

impl Component for Tree {
    fn input(&mut self, input: &Input, desk: &mut Desk) -> bool {
        self.message = Line::default();
        match (self.labelling.take().zip(self.selected()), pressed(input, &[Confirm, Cancel], desk)) {
            (None, _) => self.browse(input, desk),
            (Some((label, row)), Some(Confirm)) => {
                let id = desk.query("label", &[&self.nodes[row.node].id, label.text()], &[]);
                self.asked.push((id, Asked::Label(row.node)));
            }
            (Some(_), Some(_)) => {}
            (Some((label, _)), None) => _ = self.labelling.insert(label).input(input, &desk.keys),
        }
        true
    }

    fn answered(&mut self, id: u64, reported: &Reported, desk: &mut Desk) -> bool {
        let Some((_, asked)) = self.asked.extract_if(.., |(asked, _)| *asked == id).next() else { return false };
        match (asked, reported) {
            (_, Err(fault)) => self.message = Line::new(fault, BAD),
            (Asked::Nodes, _) => self.load(data(reported).unwrap_or_default()),
            (Asked::Text, Ok(report)) => {
                clipboard::copy(report.data["text"].as_str().unwrap_or_default(), desk);
                self.message = Line::new("Copied", GOOD);
            }
            (Asked::Label(at), Ok(report)) => {
                let label = report.data["label"].as_str();
                self.nodes[at].label = label.map(|label| (label.to_owned(), Timestamp::now().to_string()));
                self.refresh(self.selected().map(|row| row.node));
            }
        }
        true
    }

    fn draw(&mut self, height: usize, desk: &Desk) -> Panel {
        self.panel(height, desk)
    }
}
