//! What opens the transcript: the version, the first keys to know, and what was loaded.

use qed_agent::OfferKind;
use qed_config::QuietStartup;
use qed_draw::Line;
use qed_draw::style::{ACCENT, BOLD, DIM, MUTED};
use qed_term::Action;

use crate::desk::Desk;
use crate::widgets::home_relative;

const MAX_NAMES: usize = 12;

/// Each line is a label and what follows it, which wraps beside the label.
pub fn lines(desk: &Desk) -> Vec<(Line, Line)> {
    let quiet = desk.settings().quiet_startup;
    if quiet == QuietStartup::Wholly {
        return Vec::new();
    }
    let title = Line::new("qed", BOLD).with(concat!(" ", env!("CARGO_PKG_VERSION"), " · proves its work"), DIM);
    let new_line = desk.keys.hint(Action::NewLine).map(|key| (key, "new line"));
    let hints = [("/", "commands"), ("@", "files"), ("!", "shell")].map(|(key, meaning)| (key.to_owned(), meaning));
    let hints = hints.into_iter().chain(new_line).chain([("/hotkeys".to_owned(), "")]);
    let hints = hints.fold(Line::default(), |line, (key, meaning)| {
        line.with(&key, MUTED).with(&format!(" {meaning}").replace(' ', "\u{a0}"), DIM).with("  ", DIM)
    });
    let mut lines = vec![(Line::new("∎ ", ACCENT), title), (Line::new("  ", DIM), hints)];

    let loaded = &desk.loaded;
    let named = |kind| loaded.commands.iter().filter(move |offered| offered.kind == kind).map(|offered| &*offered.name);
    let file = |path: &std::path::PathBuf| home_relative(path.strip_prefix(&loaded.cwd).unwrap_or(path));
    let lists: [(&str, Vec<String>); 4] = [
        ("context", loaded.instructions.iter().map(file).collect()),
        ("skills", named(OfferKind::Skill).map(|name| name.trim_start_matches("skill:").to_owned()).collect()),
        ("prompts", named(OfferKind::Template).map(|name| format!("/{name}")).collect()),
        ("checks", loaded.settings.checks.clone()),
    ];
    for (label, mut names) in lists.into_iter().filter(|(_, names)| !names.is_empty() && quiet == QuietStartup::No) {
        if names.len() > MAX_NAMES {
            let more = names.split_off(MAX_NAMES).len();
            names.push(format!("and {more} more"));
        }
        lines.push((Line::new(&format!("  {label:9}"), DIM), Line::new(&names.join(", "), MUTED)));
    }
    lines
}
