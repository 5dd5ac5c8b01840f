//! A tool call in one row.

use std::path::Path;

use qed_llm::JsonObject;
use serde_json::Value;

use qed_draw::Line;
use qed_draw::style::{BOLD, DIM, PLAIN};

/// More characters of one line than any terminal has room for.
const LONGEST_ROW: usize = 1000;

/// The tool's name and the arguments that tell this call from others.
pub fn title(name: &str, arguments: &JsonObject, cwd: &Path) -> Line {
    let text = |key| arguments.get(key).and_then(Value::as_str);
    let path = text("path").map(|path| match Path::new(path).strip_prefix(cwd).ok().and_then(Path::to_str) {
        Some("") => ".",
        relative => relative.unwrap_or(path),
    });
    let line = Line::new(name, BOLD).with(" ", PLAIN);
    match (text("command").or(text("pattern")).or(text("query")), path) {
        (Some(subject), Some(path)) => {
            line.with(&one_line(subject), PLAIN).with(" in ", DIM).with(&one_line(path), PLAIN)
        }
        (subject, path) => {
            let subject = subject.or(path).or_else(|| arguments.values().find_map(Value::as_str));
            line.with(&one_line(subject.unwrap_or_default()), PLAIN).trimmed_end()
        }
    }
}

/// A mark, the title and a note such as the time. It is the title that gives way to `width`.
pub fn headline(mark: Line, title: &Line, note: Option<String>, width: usize) -> Line {
    let note =
        note.filter(|note| !note.is_empty()).map_or_else(Line::default, |note| Line::new("  ", PLAIN).with(&note, DIM));
    let title = title.cut(width.saturating_sub(mark.width() + 1 + note.width()));
    let gap = if mark.is_empty() { "" } else { " " };
    mark.with(gap, PLAIN).then(&title).then(&note).cut(width)
}

/// The start of `text`, with `↵` for its line breaks.
pub fn one_line(text: &str) -> String {
    let start: String = text.trim().chars().take(LONGEST_ROW).collect();
    let more = if start.len() < text.trim().len() { "…" } else { "" };
    start.lines().map(str::trim).collect::<Vec<_>>().join(" ↵ ") + more
}
