//! What a command has to show, and a run's receipt.

use qed_agent::{Body, Verdict};
use qed_draw::style::{BOLD, DIM, PLAIN};
use qed_draw::{Line, Look, Role, diff, markdown, table_rows};

use super::Layout;
use crate::notice::verdict_style;
use crate::widgets::{fitted, hanging};

pub fn rows(body: &Body, look: &Look) -> Vec<Line> {
    let rows = match body {
        Body::Text(text) | Body::Prompt(text) => text.lines().flat_map(|line| fact(line, look.width)).collect(),
        Body::Markdown(text) => markdown::lines(text, look),
        Body::Diff(text) => diff::unified(text, look.width),
        Body::Table { header, rows } => table_rows(header, rows, Some(look)),
        Body::Ran(outcome) => markdown::lines(&outcome.text, look),
    };
    fitted(rows, look.width)
}

/// What follows a label and its gap wraps beside them.
fn fact(line: &str, width: usize) -> Vec<Line> {
    let value = line.split_once("  ").map_or(line, |(_, value)| value.trim_start());
    hanging(&Line::new(&line[..line.len() - value.len()], PLAIN), &Line::new(value, PLAIN).linkified(), width)
}

/// A band in the verdict's colour, above the facts. The first line of `text` repeats the verdict.
pub fn receipt(text: &str, verdict: Verdict, layout: &Layout) -> Vec<Line> {
    let (style, width) = (verdict_style(verdict), layout.look.width + 2 * layout.padding);
    let background = match verdict {
        Verdict::Verified | Verdict::Unbroken => Role::ToolSuccessBg,
        Verdict::Failed | Verdict::Blocked => Role::ToolErrorBg,
        Verdict::NeedsReview | Verdict::Unchecked => Role::ToolPendingBg,
    };
    let mark = match verdict {
        Verdict::Verified | Verdict::Unbroken => "∎",
        Verdict::Failed | Verdict::Blocked => "✗",
        Verdict::NeedsReview | Verdict::Unchecked => "!",
    };
    let name = format!(" {mark} {} ", verdict.to_string().to_uppercase().replace('_', " "));
    let badge = Line::new(&name, style.bold().inverted()).with(" ", PLAIN);
    let mut rows = hanging(&badge, &Line::new(verdict.meaning(), BOLD), width.saturating_sub(3));
    let next = (verdict == Verdict::NeedsReview).then_some("next     /diff to look, then /accept or /undo");
    for line in text.lines().skip(1).chain(next) {
        let fact = line.trim_start_matches(|letter| letter != ' ').trim_start();
        rows.extend(hanging(
            &Line::new(&line[..line.len() - fact.len()], DIM),
            &Line::new(fact, PLAIN),
            width.saturating_sub(3),
        ));
    }
    rows.iter().map(|row| Line::new("▌ ", style).then(row).filled(width, background)).collect()
}
