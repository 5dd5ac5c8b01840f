//! The fleet as people see it.

use std::time::Duration;

use qed_agent::{Board, BoardRow, Mark, Report};
use qed_draw::style::PLAIN;
use qed_draw::{Line, harmless, units};
use qed_runner::views::missions_at_a_glance;
use serde_json::{Value, json};

use crate::{Destroyed, Event, Fleet, Happening, Output, Result, State, Status};

const PREVIEW_LINES: usize = 8;
const PREVIEW_BYTES: usize = 2 << 10;

pub fn list(agents: &[Status]) -> Report {
    if agents.is_empty() {
        return Report::text("There are no agents; `qed fleet create NAME` makes one.", json!([]));
    }
    let row = |agent: &Status| {
        let waiting = if agent.waiting == 0 { String::new() } else { agent.waiting.to_string() };
        [agent.name.clone(), agent.state.to_string(), ago(agent), waiting, agent.id.clone(), headline(agent)]
    };
    Report::table(["name", "state", "active", "waiting", "id", "why"], agents.iter().map(row), json!(agents))
}

pub fn status(agent: &Status) -> Report {
    let Status { name, state, waiting, .. } = agent;
    let next = match state {
        State::NeedsInput if agent.pid.is_some() => Some(format!("qed fleet attach {name}")),
        State::Interrupted if *waiting > 0 => Some(format!("qed fleet wait {name}")),
        State::Interrupted => Some(format!("qed fleet send {name} \"Go on\"")),
        _ => None,
    };
    let facts = [
        ("name", Some(name.clone())),
        ("id", Some(agent.id.clone())),
        ("state", Some(state.to_string())),
        ("why", agent.reason.as_ref().map(|reason| reason.replace('\n', "\n           "))),
        ("active", Some(ago(agent))),
        ("waiting", (*waiting > 0).then(|| units::counted(*waiting, "message"))),
        ("process", agent.pid.map(|pid| pid.to_string())),
        ("directory", Some(agent.cwd.display().to_string())),
        ("session", Some(agent.session.display().to_string())),
        ("next", next),
    ];
    Report::facts(facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))), json!(agent))
}

pub fn destroyed(name: &str, left: &Destroyed) -> Report {
    let mut text = format!("Destroyed {name}.");
    if let Some(branch) = &left.branch {
        text += &format!(" Its changes are on the branch {branch}.");
    }
    if let (Some(worktree), Some(reason)) = (&left.worktree, &left.reason) {
        text += &format!(" Its worktree, {}, is kept: {reason}.", worktree.display());
    }
    let Destroyed { branch, worktree, reason } = left;
    Report::text(text, json!({"name": name, "branch": branch, "worktree": worktree, "reason": reason}))
}

/// Every agent and mission. Those that need a person have `Mark::Held`, and come first.
pub fn board(fleet: &Fleet) -> Result<Board> {
    let row = |agent: Status| BoardRow {
        mark: match agent.state {
            State::Idle => Mark::Done,
            State::Working => Mark::Working,
            State::NeedsInput | State::Interrupted => Mark::Held,
        },
        state: agent.state.to_string(),
        detail: if agent.reason.is_some() { headline(&agent) } else { format!("active {}", ago(&agent)) },
        label: agent.name,
        ..BoardRow::default()
    };
    let mut rows: Vec<_> = fleet.list()?.into_iter().map(row).collect();
    rows.extend(missions_at_a_glance(fleet.journal())?);
    rows.sort_by_key(|row| (row.mark != Mark::Held, row.mark));
    Ok(Board { id: "fleet".into(), title: "Agents and missions".into(), rows, is_final: false })
}

pub fn overview(Board { rows, .. }: &Board) -> Report {
    let needs_person = |row: &BoardRow| row.mark == Mark::Held;
    let data = |row: &BoardRow| json!({"name": row.label, "state": row.state, "needsPerson": needs_person(row), "detail": row.detail});
    let cells = |row: &BoardRow| {
        [row.label.clone(), row.state.clone(), if needs_person(row) { "yes" } else { "" }.into(), row.detail.clone()]
    };
    match rows.is_empty() {
        true => Report::text("There are no agents or missions; `qed fleet create NAME` makes an agent.", json!([])),
        false => Report::table(
            ["name", "state", "needs you", "detail"],
            rows.iter().map(cells),
            rows.iter().map(data).collect(),
        ),
    }
}

/// A labelled block, if a person would want to see the event. The output of a call that went well is cut short unless
/// `verbose`.
pub fn block(event: &Event, verbose: bool) -> Option<String> {
    let (label, body) = match &event.happening {
        Happening::Prompt { text, .. } => ("Prompt".into(), text.clone()),
        Happening::ThinkingFinished { content } if !content.trim().is_empty() => ("Thinking".into(), content.clone()),
        Happening::MessageFinished { text, .. } => ("Assistant".into(), text.clone()),
        Happening::ToolStarted { tool_name, args, args_truncated } => {
            let args = if *args_truncated { "[arguments left out]".into() } else { args.to_string() };
            (format!("Tool {tool_name}"), if verbose { args } else { preview(&args) })
        }
        Happening::ToolFinished { tool_name, is_error, output } => {
            let ending = if *is_error { "failed" } else { "finished" };
            (format!("Tool {tool_name} {ending}"), result(output, verbose || *is_error))
        }
        Happening::CheckFinished { check, phase, passed, summary } => {
            let when = if *phase == qed_agent::CheckPhase::Before { " before the work" } else { "" };
            (format!("Check {}{when}: {check}", if *passed { "passed" } else { "failed" }), summary.clone())
        }
        Happening::RunFinished { status, verdict, error, turns, cost, .. } => {
            let cost =
                cost.map(|dollars| qed_llm::Spend { dollars, ..Default::default() }).and_then(|spend| spend.told());
            let facts = [
                json!(status).as_str()?.replace('_', " "),
                verdict.to_string(),
                units::counted(*turns as usize, "turn"),
            ];
            (
                format!("Run finished: {}", Vec::from_iter(facts.into_iter().chain(cost)).join(", ")),
                error.clone().unwrap_or_default(),
            )
        }
        Happening::RunInterrupted { .. } => ("Interrupted".into(), crate::status::LOST.into()),
        Happening::InputRequired { reason } => ("Needs input".into(), reason.clone()),
        Happening::Warning { message } => ("Warning".into(), message.clone()),
        Happening::Destroyed => ("Agent destroyed".into(), String::new()),
        _ => return None,
    };
    // Indented, so that nothing in it can pass for a label.
    let body: String = body.trim_end().lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect();
    Some(harmless(&format!("{}\n{body}\n", label.replace('\n', " "))).into_owned())
}

fn result(output: &Output, is_whole: bool) -> String {
    let part = |part: &Value| match part["text"].as_str() {
        Some(text) => text.trim_end().to_owned(),
        None => format!("[{}, {} bytes]", part["mimeType"].as_str().unwrap_or("image"), part["bytes"]),
    };
    let text = Vec::from_iter(output.content.iter().map(part)).join("\n");
    match &output.details {
        _ if !is_whole => preview(&text),
        _ if output.details_truncated => format!("{text}\n[details left out]"),
        Value::Null => text,
        details => format!("{text}\ndetails: {details}"),
    }
}

fn preview(text: &str) -> String {
    let lines: usize = text.split_inclusive('\n').take(PREVIEW_LINES).map(str::len).sum();
    match text.split_at(text.floor_char_boundary(lines.min(PREVIEW_BYTES))) {
        (all, "") => all.to_owned(),
        (start, rest) => {
            format!("{}\n[{} more; --verbose shows them]", start.trim_end(), units::counted(rest.len(), "byte"))
        }
    }
}

fn ago(agent: &Status) -> String {
    format!("{} ago", units::whole_seconds(Duration::from_millis(agent.since_activity_ms)))
}

fn headline(agent: &Status) -> String {
    Line::new(agent.reason.as_deref().and_then(|reason| reason.lines().next()).unwrap_or_default(), PLAIN)
        .cut(100)
        .text()
}
