//! The screens for finding a session, and a place in one.

mod history;
mod picker;
mod sayings;
mod tree;

use jiff::Timestamp;
use qed_link::Reported;
use serde::de::DeserializeOwned;

use self::history::History;
use self::picker::Picker;
use self::tree::{Purpose, Tree};
use crate::desk::Desk;

pub fn picker(desk: &mut Desk) {
    let picker = Picker::new(desk);
    desk.open(picker);
}

pub fn tree(desk: &mut Desk) {
    let tree = Tree::new(Purpose::Move, desk);
    desk.open(tree);
}

pub fn fork(desk: &mut Desk) {
    let tree = Tree::new(Purpose::Fork, desk);
    desk.open(tree);
}

pub fn history(desk: &mut Desk) {
    let history = History::new("History", None, desk);
    desk.open(history);
}

fn data<T: DeserializeOwned>(reported: &Reported) -> Result<T, String> {
    T::deserialize(&reported.as_ref()?.data).map_err(|error| error.to_string())
}

fn age(time: Timestamp) -> String {
    const UNITS: [(i64, &str); 5] = [(525_600, "y"), (43_200, "mo"), (1440, "d"), (60, "h"), (1, "m")];
    let minutes = Timestamp::now().duration_since(time).as_mins();
    let unit = UNITS.into_iter().find(|(length, _)| minutes >= *length);
    unit.map_or("now".into(), |(length, name)| format!("{}{name}", minutes / length))
}
