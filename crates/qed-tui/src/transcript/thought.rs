//! The model's reasoning: all of it, or a glimpse.

use qed_draw::style::DIM;
use qed_draw::{Line, Look, Role, Style};

use super::Layout;
use super::prose::Prose;
use crate::widgets::fitted;

const GLIMPSE_ROWS: usize = 2;
const STYLE: Style = Role::ThinkingText.text().italic();

/// The rows that have become final, and those that may yet change.
pub fn advance(thought: &mut Prose, layout: &Layout, is_unfolded: bool) -> (Vec<Line>, Vec<Line>) {
    let look = Look { width: layout.look.width.saturating_sub(2).max(1), ..layout.look.clone() };
    if is_unfolded {
        let quiet =
            |row: Line| Line::new("┆ ", DIM).then(&row.restyled(|style| style.colored(Role::ThinkingText).italic()));
        let dressed = |rows| fitted(rows, look.width).into_iter().map(quiet).collect();
        let (stable, changing) = thought.advance(&look);
        return (dressed(stable), dressed(changing));
    }
    let text = thought.shown();
    let rows = match (layout.hides_thinking, thought.is_open) {
        (true, _) => vec![Line::new(layout.thinking_label.as_deref().unwrap_or("Thinking"), STYLE)],
        (false, true) => latest(text.trim(), look.width),
        (false, false) => vec![flat(&text[..text.floor_char_boundary(4 * look.width)]).cut(look.width)],
    };
    let marked = |(index, row)| Line::new(if index == 0 { "∴ " } else { "  " }, DIM).then(row);
    let rows = rows.iter().enumerate().map(marked).collect();
    if thought.is_open { (Vec::new(), rows) } else { (rows, Vec::new()) }
}

/// Wrapping starts from a point that moves only now and then, so that words keep their places as more arrive.
fn latest(text: &str, width: usize) -> Vec<Line> {
    let stride = 16 * width;
    let start = text.floor_char_boundary((text.len() / stride).saturating_sub(1) * stride);
    let mut rows = flat(&text[start..]).wrap(width);
    rows.split_off(rows.len().saturating_sub(GLIMPSE_ROWS))
}

fn flat(text: &str) -> Line {
    Line::new(&text.replace("**", "").split_whitespace().collect::<Vec<_>>().join(" "), STYLE)
}
