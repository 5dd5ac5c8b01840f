//! A tool call, while it runs and once it has ended.

use std::path::Path;
use std::time::Duration;

use anstream::adapter::strip_str;
use qed_agent::ToolOutput;
use qed_llm::{JsonObject, Part};
use serde_json::Value;

use qed_draw::Line;
use qed_draw::style::{BAD, BOLD, DIM, GOOD, PLAIN};
use qed_draw::units;

/// How many of a command's last lines are shown.
pub const TAIL_ROWS: usize = 4;
const DIFF_ROWS: usize = 12;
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
    match (text("command").or(text("pattern")), path) {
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
    let note = note.map_or_else(Line::default, |note| Line::new("  ", PLAIN).with(&note, DIM));
    let title = title.cut(width.saturating_sub(mark.width() + 1 + note.width()));
    mark.with(" ", PLAIN).then(&title).then(&note).cut(width)
}

/// How a call ended.
pub struct Outcome<'a> {
    pub tool: &'a str,
    pub result: &'a ToolOutput,
    pub is_error: bool,
    pub duration_ms: Option<u64>,
}

impl Outcome<'_> {
    pub fn headline(&self, title: &Line, width: usize) -> Line {
        let mark = if self.is_error { Line::new("✗", BAD) } else { Line::new("✓", GOOD) };
        let time = self.duration_ms.filter(|&millis| millis >= 100).map(Duration::from_millis);
        headline(mark, title, time.map(units::duration), width)
    }

    /// Why it failed. A tool says so first, and a command last.
    pub fn error_lines(&self) -> Vec<String> {
        match self.tool {
            _ if !self.is_error => Vec::new(),
            "bash" => output_tail(self.result),
            _ => output_lines(self.result).take(1).collect(),
        }
    }

    /// What goes under the headline: the error, or what changed.
    pub fn details(&self, width: usize) -> Vec<Line> {
        let diff = self.result.details.as_ref().and_then(|details| details.get("diff")?.as_str());
        match diff {
            Some(diff) if !self.is_error => short_diff(diff, width),
            _ => self.error_lines().iter().map(|line| output_row(line, width)).collect(),
        }
    }
}

pub fn output_tail(output: &ToolOutput) -> Vec<String> {
    let mut tail: Vec<String> = output_lines(output).rev().take(TAIL_ROWS).collect();
    tail.reverse();
    tail
}

pub fn output_row(line: &str, width: usize) -> Line {
    Line::new("  │ ", DIM).with(line, DIM).cut(width)
}

/// The lines that are not blank, without their colours, and of a progress bar only its latest state.
fn output_lines(output: &ToolOutput) -> impl DoubleEndedIterator<Item = String> {
    let lines = output.content.iter().filter_map(Part::as_text).flat_map(str::lines);
    let latest = lines.filter_map(|line| line.rsplit('\r').find(|state| !state.is_empty()));
    let plain = latest.map(|line| strip_str(line).flat_map(str::chars).take(LONGEST_ROW).collect::<String>());
    plain.filter(|line| !line.trim().is_empty())
}

/// The changed lines of a diff in which each line is a sign, a line number and the text.
fn short_diff(diff: &str, width: usize) -> Vec<Line> {
    let mut changes = diff.lines().filter(|line| line.starts_with(['+', '-']));
    let row = |line: &str| Line::new("  ", PLAIN).with(line, if line.starts_with('+') { GOOD } else { BAD }).cut(width);
    let mut rows: Vec<Line> = changes.by_ref().take(DIFF_ROWS).map(row).collect();
    if let more @ 1.. = changes.count() {
        rows.push(Line::new(&format!("  … {}", units::counted(more, "more changed line")), DIM).cut(width));
    }
    rows
}

/// The start of `text`, with `↵` for its line breaks.
pub fn one_line(text: &str) -> String {
    let start: String = text.trim().chars().take(LONGEST_ROW).collect();
    let more = if start.len() < text.trim().len() { "…" } else { "" };
    start.lines().map(str::trim).collect::<Vec<_>>().join(" ↵ ") + more
}
