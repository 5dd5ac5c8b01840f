//! The screens for finding a session, and a place in one.

use crate::desk::Desk;

pub fn picker(desk: &mut Desk) {
    desk.query("picker", &[], &[]);
}

pub fn tree(desk: &mut Desk) {
    desk.query("tree", &[], &[]);
}

pub fn fork(desk: &mut Desk) {
    desk.query("fork", &[], &[]);
}

pub fn history(desk: &mut Desk) {
    desk.query("history", &[], &[]);
}
