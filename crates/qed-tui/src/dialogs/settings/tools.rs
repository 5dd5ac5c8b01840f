//! Switches tools. One that is off is in `disabledTools`; one that is idle is merely not selected.

use serde_json::json;

use crate::desk::Desk;

pub const MEANING: &str =
    "A tool that is off stays off for every agent. An idle one is offered only when a goal needs it";

/// Whether the model is offered it, and whether the settings switch it off.
fn state(name: &str, desk: &Desk) -> (bool, bool) {
    let is_offered = desk.loaded.tools.iter().any(|(tool, is_on)| tool == name && *is_on);
    (is_offered, desk.settings().disabled_tools.iter().any(|tool| tool == name))
}

/// Its state, and why it is not as the settings say.
pub fn shown(name: &str, desk: &Desk) -> (&'static str, Option<&'static str>) {
    let is_added = desk.settings().default_tools.iter().flatten().any(|entry| entry.strip_prefix('+') == Some(name));
    let why = Some(if desk.is_busy { "until this run ends" } else { "set by a flag" });
    match state(name, desk) {
        (true, is_disabled) => ("on", why.filter(|_| is_disabled)),
        (false, true) => ("off", None),
        (false, false) => ("idle", why.filter(|_| is_added)),
    }
}

/// On goes to off, off to how it is by default, and idle to on. `overrider` is whoever sets `defaultTools`.
pub fn switch(name: &str, overrider: Option<&str>, desk: &mut Desk) {
    let (mut disabled, selected) = (desk.settings().disabled_tools.clone(), desk.settings().default_tools.clone());
    let (mut wanted, added) = (selected.clone(), format!("+{name}"));
    match (state(name, desk), overrider) {
        ((_, true), _) => disabled.retain(|tool| tool != name),
        ((true, _), _) => {
            disabled.push(name.into());
            // An empty list would select nothing at all.
            if let Some(list) = wanted.as_mut().filter(|list| overrider.is_none() && list.contains(&added)) {
                list.retain(|entry| *entry != added);
                wanted = wanted.filter(|list| !list.is_empty());
            }
        }
        (_, Some(by)) => return desk.flash(format!("The tools are chosen by {by}, in defaultTools")),
        _ if selected.as_ref().is_some_and(Vec::is_empty) => wanted = Some(vec![name.into()]),
        _ => {
            let list = wanted.get_or_insert_default();
            list.retain(|entry| *entry != added);
            list.push(added);
        }
    }
    if wanted != selected {
        save("defaultTools", wanted, desk);
    }
    if disabled != desk.settings().disabled_tools {
        save("disabledTools", Some(disabled).filter(|list| !list.is_empty()), desk);
    }
}

fn save(key: &str, list: Option<Vec<String>>, desk: &mut Desk) {
    match list {
        Some(list) => desk.query("set", &[key, &json!(list).to_string()], &[]),
        None => desk.query("unset", &[key], &[]),
    };
}
