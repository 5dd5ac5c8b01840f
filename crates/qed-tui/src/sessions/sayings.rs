//! What was said in a session, as rows.

use qed_draw::style::{ACCENT, BAD, BOLD, DIM, MUTED};
use qed_draw::{Line, Look, markdown};
use qed_session::{NodeKind, Saying};

use crate::widgets::hanging;

/// The rows, and those among them at which a prompt starts.
pub fn rows(sayings: &[Saying], look: &Look) -> (Vec<Line>, Vec<usize>) {
    let (mut rows, mut prompts, mut last) = (Vec::new(), Vec::new(), None);
    for Saying(kind, text) in sayings {
        if last.replace(*kind).is_some_and(|last| (last, *kind) != (NodeKind::Calls, NodeKind::Calls)) {
            rows.push(Line::default());
        }
        prompts.extend((*kind == NodeKind::Prompt).then_some(rows.len()));
        let marked =
            |mark, mark_style, style| hanging(&Line::new(mark, mark_style), &Line::new(text, style), look.width);
        rows.extend(match kind {
            NodeKind::Prompt => marked("› ", ACCENT.bold(), BOLD),
            NodeKind::Reply => markdown::lines(text, look),
            NodeKind::Calls => vec![Line::new("· ", DIM).with(text, MUTED).cut(look.width)],
            NodeKind::Failure => marked("✗ ", BAD, BAD),
            NodeKind::Shell => marked("! ", ACCENT, MUTED),
            _ => marked("≡ ", DIM, DIM),
        });
    }
    if rows.is_empty() {
        rows.push(Line::new("Nothing has been said yet", DIM));
    }
    (rows, prompts)
}
