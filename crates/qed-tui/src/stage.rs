//! What extensions have put on the screen. Their components live in another process, which sends lines; the screen
//! paints the latest and never waits for it.

use std::collections::VecDeque;
use std::time::Duration;

use qed_draw::style::{DIM, PLAIN};
use qed_draw::{Cell, Line, Panel, ansi};
use qed_term::{Input, Key};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

const MARK: &str = "\x1b_";
/// Where a component wants the cursor.
const CURSOR: &str = "\x1b_pi:c\x07";

#[derive(Default)]
pub struct Stage {
    /// `None` while there are no extensions.
    pub frame: Option<Frame>,
    /// Inputs that were passed on, and whose fate is not known yet.
    pub passed: VecDeque<(Input, Instant)>,
    /// What the extensions were last told of the screen.
    pub told: Value,
    /// While an extension has the terminal: what it wants written there, each of which awaits an answer.
    pub lent: Option<Vec<String>>,
    /// The first rows of what is above the editor and of what is below it.
    pub tops: [usize; 2],
    /// The press of the button that is down was passed on.
    pub holds_mouse: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Frame {
    pub header: Option<Vec<String>>,
    pub above: Vec<String>,
    /// An editor, or a dialog in its place.
    pub editor: Option<Vec<String>>,
    pub below: Vec<String>,
    pub footer: Option<Vec<String>>,
    pub status: String,
    pub overlays: Vec<Overlay>,
    pub owns_draft: bool,
    wants_keys: bool,
    pub wants_mouse: bool,
    pub thinking_label: Option<String>,
    /// For below a question of theirs.
    pub countdown: Vec<String>,
    shortcuts: Vec<String>,
    pub working: Working,
}

#[derive(Deserialize)]
pub struct Overlay {
    row: usize,
    col: usize,
    width: usize,
    pub lines: Vec<String>,
}

/// How work in hand is shown.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Working {
    pub message: Option<String>,
    frames: Option<Vec<String>>,
    interval_ms: Option<f64>,
    pub is_hidden: bool,
}

/// pi ends its marks with a bell, which by the standard would not end them.
fn unmarked(text: &str) -> String {
    let mut pieces = text.split(MARK);
    let first = pieces.next();
    first.into_iter().chain(pieces.map(|piece| piece.split_once('\x07').map_or("", |(_, rest)| rest))).collect()
}

pub fn lines(texts: &[String]) -> Vec<Line> {
    let line = |text: &String| ansi::lines(&unmarked(text), PLAIN).into_iter().next().unwrap_or_default();
    texts.iter().map(line).collect()
}

pub fn panel(texts: &[String], width: usize) -> Panel {
    let cursor = texts.iter().enumerate().find_map(|(row, text)| {
        let column = lines(&[text.split_once(CURSOR)?.0.to_owned()])[0].width();
        Some(Cell { row, column: column.min(width.saturating_sub(1)) })
    });
    Panel { rows: lines(texts).iter().map(|line| line.cut(width)).collect(), cursor }
}

impl Frame {
    pub fn wants(&self, input: &Input) -> bool {
        match input {
            Input::Key(key) => {
                self.wants_keys || self.shortcuts.iter().any(|name| name.parse::<Key>().ok() == Some(*key))
            }
            Input::Paste(_) => self.wants_keys,
            Input::Mouse(_) => self.wants_mouse,
            _ => false,
        }
    }

    /// What is left beside an overlay is dimmed.
    pub fn cover(&self, screen: &mut Panel, screen_width: usize) {
        for Overlay { row, col, width, lines } in &self.overlays {
            let Panel { rows, cursor } = panel(lines, *width);
            let padded = |line: Line, width: usize| {
                let gap = " ".repeat(width.saturating_sub(line.width()));
                line.with(&gap, PLAIN)
            };
            for (under, over) in screen.rows.iter_mut().skip(*row).zip(rows) {
                let [left, right] =
                    [0..*col, col + width..screen_width].map(|it| Line::new(&under.text_within(it), DIM));
                *under = padded(left, *col).then(&padded(over, *width)).then(&right).cut(screen_width);
            }
            let cursor = cursor.map(|at| Cell { row: at.row + row, column: at.column + col });
            screen.cursor =
                cursor.filter(|at| at.row < screen.rows.len() && at.column < screen_width).or(screen.cursor);
        }
    }
}

impl Working {
    pub fn mark(&self, elapsed: Duration) -> Option<Line> {
        let frames = self.frames.as_ref()?;
        let step = (elapsed.as_millis() as f64 / self.interval_ms.unwrap_or(100.0).max(1.0)) as usize;
        Some(step.checked_rem(frames.len()).and_then(|at| lines(&frames[at..=at]).pop()).unwrap_or_default())
    }
}
