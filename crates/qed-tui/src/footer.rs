//! The rows under the editor: where the work is, with what, and at what cost.

use qed_draw::style::{BAD, CAUTION, DIM, MUTED, PLAIN};
use qed_draw::{Line, Role, units};
use qed_llm::{Spend, Thinking};

use crate::desk::Desk;
use crate::widgets::{apart, home_relative};

pub fn rows(desk: &Desk) -> Vec<Line> {
    let width = desk.look.width.saturating_sub(2);
    let pairs = [(place(desk), vec![model(desk)]), (gauges(desk), costs(desk))];
    let mut rows = Vec::new();
    for (left, right) in pairs {
        match [joined(&left, width), joined(&right, width)] {
            [left, right] if left.width() + 2 + right.width() <= width => rows.push(apart(&left, &right, width)),
            both => rows.extend(both.into_iter().filter(|row| !row.is_empty())),
        }
    }
    rows.iter().map(|row| Line::new(" ", PLAIN).then(row)).collect()
}

pub fn thinking_role(level: Option<Thinking>) -> Role {
    use Role::*;
    let roles = [ThinkingOff, ThinkingMinimal, ThinkingLow, ThinkingMedium, ThinkingHigh, ThinkingXhigh, ThinkingMax];
    roles[level.unwrap_or(Thinking::Off) as usize]
}

fn place(desk: &Desk) -> Vec<Line> {
    let (status, room) = (&desk.status, desk.look.width / 3);
    let directory = Line::new(&home_relative(&desk.look.cwd), MUTED).cut_start(room);
    let branch = status.branch.as_ref().map(|branch| Line::new(&format!(" ({branch})"), DIM).cut(room));
    // The start of an id is a time, and the same for many sessions.
    let id = &status.session_id[status.session_id.floor_char_boundary(status.session_id.len().saturating_sub(8))..];
    let session = Line::new(status.session_name.as_deref().unwrap_or(id), DIM).cut(room);
    vec![directory.then(&branch.unwrap_or_default()), session]
}

fn model(desk: &Desk) -> Line {
    let Some(model) = &desk.status.model else {
        return Line::new(if desk.status.session_id.is_empty() { "" } else { "no model: /setup" }, CAUTION);
    };
    let line = Line::new(&format!("{}/", model.provider), DIM).with(&model.id, MUTED);
    let level = model.thinking.map(|level| Line::new(" · ", DIM).with(level.name(), thinking_role(Some(level)).text()));
    line.then(&level.unwrap_or_default()).cut_start(desk.look.width.saturating_sub(2))
}

fn gauges(desk: &Desk) -> Vec<Line> {
    let status = &desk.status;
    let context = status.model.as_ref().map(|model| {
        let percent = (status.context_tokens * 100).div_ceil(model.context_window.max(1));
        let style = if percent >= 90 {
            BAD
        } else if percent >= 70 {
            CAUTION
        } else {
            MUTED
        };
        Line::new(&format!("{percent}%"), style).with(&format!(" of {}", units::tokens(model.context_window)), DIM)
    });
    let cache = status.cached_percent.map(|percent| Line::new("cache ", DIM).with(&format!("{percent}%"), MUTED));
    let sandbox = match desk.loaded.sandbox.as_str() {
        "" => None,
        "off" => Some(Line::new("no sandbox", CAUTION)),
        "workspace" => Some(Line::new("sandboxed", DIM)),
        mode => Some(Line::new(mode, DIM)),
    };
    [context, cache, sandbox].into_iter().flatten().collect()
}

fn costs(desk: &Desk) -> Vec<Line> {
    let status = &desk.status;
    let subagents = Some(("SUBAGENTS ", status.subagents)).filter(|(_, spend)| *spend != Spend::default());
    let costs = [("CURRENT ", status.current), ("TODAY ", status.today)].into_iter().chain(subagents);
    costs.map(|(label, spend)| Line::new(label, DIM).with(&short(spend), MUTED)).collect()
}

/// A cost that is not known never reads as none.
fn short(spend: Spend) -> String {
    let dollars = spend.known().map(|dollars| Spend { dollars, ..Spend::default() }.to_string());
    let marks = [(spend.contract_requests, "plan"), (spend.unpriced_requests, "?")];
    let marks = marks.into_iter().filter(|(requests, _)| *requests > 0).map(|(_, mark)| mark.to_owned());
    dollars.into_iter().chain(marks).collect::<Vec<_>>().join("+")
}

/// As many of the parts as fit, in order.
fn joined(parts: &[Line], width: usize) -> Line {
    parts.iter().filter(|part| !part.is_empty()).fold(Line::default(), |line, part| {
        let longer = line.clone().with(if line.is_empty() { "" } else { " · " }, DIM).then(part);
        if longer.width() <= width { longer } else { line }
    })
}
