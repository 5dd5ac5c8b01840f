//! Questions to a person, and diffs, as lines of text. Nothing in them is cut to the width: a person approves what they
//! can read.

use qed_agent::{Approval, Choice, Dossier, Way};

use qed_draw::Look;
use qed_draw::style::{ACCENT, BOLD, CAUTION, DIM, PLAIN};
use qed_draw::{Line, Theme, diff, paint_all};

use crate::transcript::report;

const MAX_DIFF_LINES: usize = 400;
const LONG_SUBJECT_LINES: usize = 16;

/// A unified diff.
pub fn diff(text: &str, color: bool) -> String {
    paint_all(&text.lines().map(diff::line).collect::<Vec<_>>(), color)
}

pub fn approval(approval: &Approval, color: bool) -> String {
    let mut lines = vec![Line::default()];
    let diff = approval.diff.as_deref().unwrap_or_default();
    lines.extend(diff.lines().take(MAX_DIFF_LINES).map(|line| Line::new("  ", PLAIN).then(&diff::line(line))));
    if let hidden @ 1.. = diff.lines().skip(MAX_DIFF_LINES).count() {
        lines.push(Line::new(&format!("  and {hidden} more lines"), CAUTION));
    }
    for (index, line) in approval.subject.lines().enumerate() {
        lines.push(Line::new(if index == 0 { "? " } else { "  " }, CAUTION.bold()).with(line, BOLD));
    }
    lines.extend(approval.reasons.iter().map(|reason| Line::new("  · ", DIM).with(reason, CAUTION)));
    if approval.leaves_sandbox {
        lines.push(Line::new("  · ", DIM).with("a yes runs all of it outside the sandbox", CAUTION));
    }
    if let count @ LONG_SUBJECT_LINES.. = approval.subject.lines().count() {
        lines.push(Line::new("  · ", DIM).with(&format!("it has {count} lines: scroll up to read them all"), CAUTION));
    }
    lines.extend(approval.advice.iter().map(|advice| Line::new("  ", PLAIN).with(advice, PLAIN)));

    let key = |line: Line, key, meaning| line.with(key, ACCENT.bold()).with(meaning, DIM);
    let mut keys = key(Line::new("  ", PLAIN), "y", " once   ");
    if approval.can_remember {
        keys = key(keys, "a", " always in this project   ");
    }
    lines.push(key(keys, "n", " no, and say why after it if you like"));
    paint_all(&lines, color)
}

/// The first page comes last, so that it is the one in sight.
pub fn dossier(dossier: &Dossier, look: &Look) -> String {
    let mut lines = vec![Line::default()];
    for (_, body) in dossier.pages.iter().rev() {
        lines.extend(report::rows(body, look).into_iter().chain([Line::default()]));
    }
    lines.push(Line::new("? ", ACCENT.bold()).with(&dossier.title, BOLD));
    for Way { key, label, description } in &dossier.ways {
        lines.push(
            Line::new(&format!("  {key} "), ACCENT.bold()).with(label, PLAIN).with("  ", PLAIN).with(description, DIM),
        );
    }
    paint_all(&lines, look.color)
}

/// The `number`th of `count` questions.
pub fn choice(choice: &Choice, number: usize, count: usize, color: bool) -> String {
    let place = if count > 1 { format!("{number}/{count} ") } else { String::new() };
    let header = if choice.header.is_empty() { place } else { format!("{place}{}: ", choice.header) };
    let mut lines =
        vec![Line::default(), Line::new("? ", ACCENT.bold()).with(&header, DIM).with(&choice.question, BOLD)];
    for (number, option) in (1..).zip(&choice.options) {
        let label = Line::new(&format!("  {number} "), ACCENT.bold()).with(&option.label, PLAIN);
        lines.push(label.with("  ", PLAIN).with(&option.description, DIM).trimmed_end());
    }
    let how = match (choice.options.is_empty(), choice.multi_select) {
        (true, _) => "  Type your answer; Enter alone skips",
        (_, true) => "  Numbers, or another answer in your own words; Enter alone skips",
        _ => "  A number, or another answer in your own words; Enter alone skips",
    };
    lines.push(Line::new(how, DIM));
    paint_all(&lines, color)
}

/// Redraws the current row with the end of a `draft`. Once that is `sent`, all of it stays, with a gap below.
pub fn prompt(draft: &str, sent: bool, look: &Look) -> String {
    let mut out = String::from("\r\x1b[2K");
    let mark = Line::new("› ", ACCENT);
    if sent {
        let lines = draft.lines().map(|line| mark.clone().with(line, BOLD));
        return out + &paint_all(&lines.chain([Line::default()]).collect::<Vec<_>>(), look.color);
    }
    let end = &draft[draft.floor_char_boundary(draft.len().saturating_sub(look.width * char::MAX_LEN_UTF8))..];
    mark.then(&Line::new(&end.replace('\n', "⏎"), PLAIN).cut_start(look.width.saturating_sub(3)))
        .paint(&Theme::basic(look.color), &mut out);
    out
}
