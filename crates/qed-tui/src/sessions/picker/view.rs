//! Which sessions are shown, and in what order.

use std::cmp::Reverse;

use super::catalog::{Catalog, Row};
use crate::widgets::rank;

/// Fewer letters than this are the start of too many ids.
const ID_CHARS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shelf {
    #[default]
    Active,
    Archived,
    All,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    /// The newest first while nothing is typed.
    #[default]
    BestMatch,
    Newest,
    Largest,
}

#[derive(Default)]
pub struct View {
    pub is_everywhere: bool,
    pub shelf: Shelf,
    pub order: Order,
    pub only_named: bool,
    pub searches_text: bool,
    pub shows_paths: bool,
}

impl View {
    pub fn next_shelf(&mut self) {
        self.shelf = [Shelf::Archived, Shelf::All, Shelf::Active][self.shelf as usize];
    }

    pub fn next_order(&mut self) {
        self.order = [Order::Newest, Order::Largest, Order::BestMatch][self.order as usize];
    }

    pub fn is_by_date(&self, query: &str) -> bool {
        self.order == Order::Newest || (self.order == Order::BestMatch && query.is_empty())
    }

    pub fn shown(&self, catalog: &Catalog, query: &str) -> Vec<usize> {
        let rows = &catalog.rows;
        let mut shown: Vec<_> = (0..rows.len()).filter(|index| self.admits(&rows[*index])).collect();
        let newest = |index: &usize| Reverse(rows[*index].summary.modified);
        shown.sort_by_key(newest);
        if !query.is_empty() {
            let titles: Vec<_> = shown.iter().map(|index| &rows[*index].title).collect();
            let mut places = vec![None; rows.len()];
            rank(query, &titles).into_iter().enumerate().for_each(|(place, at)| places[shown[at]] = Some(place));
            let place = |index: &usize| {
                let summary = &rows[*index].summary;
                let in_directory = || self.is_everywhere && summary.cwd.to_str().is_some_and(|cwd| cwd.contains(query));
                match places[*index] {
                    _ if query.len() >= ID_CHARS && summary.id.starts_with(query) => Some((0, 0)),
                    _ if catalog.excerpts.contains_key(index) => Some((1, 0)),
                    Some(place) => Some((2, place)),
                    None => in_directory().then_some((3, 0)),
                }
            };
            shown.retain(|index| place(index).is_some());
            if self.order == Order::BestMatch {
                shown.sort_by_cached_key(place);
            }
        }
        if self.order == Order::Largest {
            shown.sort_by_key(|index| Reverse(rows[*index].summary.bytes));
        }
        shown
    }

    fn admits(&self, row: &Row) -> bool {
        !row.is_deleted
            && (self.is_everywhere || row.is_here)
            && (self.shelf == Shelf::All || row.is_archived == (self.shelf == Shelf::Archived))
            && (!self.only_named || row.summary.name.is_some())
    }
}
