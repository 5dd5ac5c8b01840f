//! The dialogs, each a component of its own.

use qed_agent::{Body, Question};

use crate::desk::{Component, Desk};

pub fn models(desk: &mut Desk) {
    desk.query("models", &[], &[]);
}

pub fn thinking(desk: &mut Desk) {
    desk.query("thinking", &[], &[]);
}

pub fn scoped_models(desk: &mut Desk) {
    desk.query("scoped_models", &[], &[]);
}

pub fn settings(desk: &mut Desk) {
    desk.query("settings", &[], &[]);
}

pub fn usage(desk: &mut Desk) {
    desk.query("usage", &[], &[]);
}

pub fn hotkeys(desk: &mut Desk) {
    desk.query("hotkeys", &[], &[]);
}

/// It answers with `Order::Answer`, and closes itself.
pub fn question(_id: u64, _: Question, _: &Desk) -> Box<dyn Component> {
    Box::new(crate::editor::Editor::default())
}

/// A pager, if this report is to be shown for a while rather than printed.
pub fn pager_for(_: &Body, _: &Desk) -> Option<Box<dyn Component>> {
    None
}
