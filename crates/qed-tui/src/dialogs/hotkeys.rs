//! The keys in force, by where they work.

use qed_draw::style::{ACCENT, BOLD, PLAIN};
use qed_draw::{Align, Line};
use qed_term::{Action, Key, Keymap};

/// Each with the starts of its actions' ids. An action belongs to the last group that fits.
const GROUPS: [(&str, &str); 7] = [
    ("Anywhere", "app. qed."),
    ("Editor", "tui.editor. tui.input. qed.editor."),
    ("Scrolling", "tui.altScreen."),
    ("Lists", "tui.select."),
    ("Model pickers", "app.models. app.thinking.save"),
    ("Session picker", "app.session.toggle app.session.rename app.session.delete qed.session."),
    ("Tree", "app.tree. qed.tree."),
];
const SIGNS: [(&str, &str); 4] = [
    ("/", "A command, template or skill"),
    ("@", "Name a file"),
    ("!", "Run a shell command"),
    ("!!", "The same, unseen by the model"),
];
const KEYS_WIDTH: usize = 24;

/// The rows, and where each group starts.
pub fn rows(keys: &Keymap, width: usize) -> (Vec<Line>, Vec<usize>) {
    let column = KEYS_WIDTH.min((width / 2).saturating_sub(2)).max(1);
    let entry = |keys: &str, meaning: &str| {
        let keys = Line::new(keys, ACCENT).wrap(column);
        let meaning = Line::new(meaning, PLAIN).wrap(width.saturating_sub(column + 2).max(1));
        let cell = |rows: &[Line], index: usize| rows.get(index).cloned().unwrap_or_default();
        let row = |index| cell(&keys, index).padded(column + 2, Align::Left).then(&cell(&meaning, index));
        Vec::from_iter((0..keys.len().max(meaning.len())).map(row))
    };
    let group_of = |id: &str| GROUPS.iter().rposition(|(_, starts)| starts.split(' ').any(|it| id.starts_with(it)));
    let (mut rows, mut stops) = (Vec::new(), Vec::new());
    for (group, (name, _)) in GROUPS.iter().enumerate() {
        stops.push(rows.len());
        rows.push(Line::new(name, BOLD));
        for (action, [id, _, meaning]) in Action::described() {
            let names = Vec::from_iter(keys.keys(action).iter().map(Key::to_string));
            if group_of(id).unwrap_or(0) == group && !names.is_empty() {
                rows.extend(entry(&names.join(", "), meaning));
            }
        }
        rows.push(Line::default());
    }
    rows.push(Line::new("In a prompt", BOLD));
    rows.extend(SIGNS.into_iter().flat_map(|(sign, meaning)| entry(sign, meaning)));
    (rows, stops)
}
