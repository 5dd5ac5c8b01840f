//! Draws agents that work side by side, each below those that it waits for.

use std::collections::HashMap;
use std::time::Duration;

use qed_agent::{Board, BoardRow, Mark};
use qed_draw::style::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, MUTED, PLAIN};
use qed_draw::{Line, Style, units};

use crate::call::one_line;

const MAX_INDENT: usize = 4;

/// `age` is how long ago the board was true. With over `room` rows, those that matter most are shown.
pub fn board_rows(board: &Board, age: Duration, room: usize, width: usize) -> Vec<Line> {
    let mut depths = HashMap::new();
    for row in &board.rows {
        let deepest = row.after.iter().filter_map(|label| depths.get(label)).max();
        depths.insert(&row.label, deepest.map_or(0, |depth| MAX_INDENT.min(depth + 1)));
    }
    let mut shown: Vec<_> = board.rows.iter().enumerate().collect();
    shown.sort_by_key(|(_, row)| row.mark);
    shown.truncate(room);
    shown.sort_by_key(|(at, _)| *at);

    let cells: Vec<_> = shown.iter().map(|(_, row)| cells(row, depths[&row.label], age)).collect();
    let widths = [0, 1, 2, 3].map(|column| cells.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |cells: &[Line; 5]| {
        let columns = cells.iter().zip(widths).filter(|(_, width)| *width > 0);
        let padded = columns.map(|(cell, width)| cell.clone().with(&" ".repeat(width + 2 - cell.width()), PLAIN));
        padded.fold(Line::new("  ", PLAIN), |line, cell| line.then(&cell)).then(&cells[4]).trimmed_end()
    };
    let done = board.rows.iter().filter(|row| row.mark == Mark::Done).count();
    let count = format!("  {done} of {} done", board.rows.len());
    let title = Line::new("◆ ", ACCENT).with(&one_line(&board.title), BOLD).cut(width.saturating_sub(count.len()));
    let hidden = (board.rows.len() > room).then(|| Line::new(&format!("  and {} more", board.rows.len() - room), DIM));
    let lines = [title.with(&count, DIM)].into_iter().chain(cells.iter().map(line)).chain(hidden);
    lines.map(|line| line.cut(width)).collect()
}

fn cells(row: &BoardRow, depth: usize, age: Duration) -> [Line; 5] {
    let (mark, style): (_, Style) = match row.mark {
        Mark::Working => ("● ", ACCENT),
        Mark::Held => ("■ ", CAUTION),
        Mark::Failed => ("✗ ", BAD),
        Mark::Waiting => ("○ ", DIM),
        Mark::Done => ("✓ ", GOOD),
    };
    let elapsed = Duration::from_millis(row.elapsed_ms) + if row.mark == Mark::Working { age } else { Duration::ZERO };
    let branch = if depth == 0 { String::new() } else { format!("{}↳ ", "  ".repeat(depth - 1)) };
    let detail = match row.mark {
        Mark::Waiting if row.detail.is_empty() && !row.after.is_empty() => format!("after {}", row.after.join(", ")),
        _ => row.detail.clone(),
    };
    [
        Line::new(mark, style).with(&branch, DIM).with(&one_line(&row.label), PLAIN),
        Line::new(&row.state, style),
        Line::new(&if elapsed.is_zero() { String::new() } else { units::whole_seconds(elapsed) }, DIM),
        Line::new(&row.spend.told().unwrap_or_default(), DIM),
        Line::new(&one_line(&detail), MUTED),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_board_keeps_what_is_at_work() {
        let row = |label: &str, mark, after: &[&str]| BoardRow {
            label: label.into(),
            after: after.iter().map(|label| (*label).into()).collect(),
            mark,
            state: format!("{mark:?}"),
            ..BoardRow::default()
        };
        let rows = vec![row("a", Mark::Done, &[]), row("b", Mark::Working, &["a"]), row("c", Mark::Waiting, &["b"])];
        let board = Board { title: "Goal\x1b[2J".into(), rows, ..Board::default() };
        let drawn: Vec<_> = board_rows(&board, Duration::from_secs(3), 2, 60).iter().map(Line::text).collect();
        assert!(drawn[0].ends_with("1 of 3 done") && !drawn[0].contains('\x1b'));
        assert_eq!(drawn[1..], ["  ● ↳ b    Working  3s", "  ○   ↳ c  Waiting      after b", "  and 1 more"]);
    }
}
