//! The steps between a prompt and its answer: thoughts and tool calls, one by one or folded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use qed_agent::ToolOutput;
use qed_config::ToolCallDisplay;
use qed_draw::style::{ACCENT, BAD, DIM, GOOD, MUTED, PLAIN};
use qed_draw::{Line, Role, diff, units};
use qed_llm::{JsonObject, Part};
use serde_json::Value;

use super::prose::Prose;
use super::{Layout, Unfolded, thought};
use crate::call::{headline, title};
use crate::widgets::fitted;

/// The tool's name in the events of a command that the user ran.
pub const SHELL: &str = "!";
/// Tools whose output is of little interest once they have succeeded.
const LOOKERS: [&str; 5] = ["read", "grep", "find", "ls", "workspace_search"];
const FOLDED_TITLE: usize = 32;
const DIFF_ROWS: usize = 24;
const SHELL_ROWS: usize = 20;

pub enum Step {
    Thought(Prose),
    Call(Box<Call>),
}

pub struct Call {
    id: String,
    name: String,
    arguments: Arc<JsonObject>,
    pub output: ToolOutput,
    pub rendered: Option<super::rendered::Rendered>,
    progress: Progress,
}

#[derive(Clone, Copy)]
enum Progress {
    Running(Instant),
    Ended {
        is_error: bool,
        took: Option<Duration>,
    },
    /// The run ended first.
    Abandoned,
}

impl Step {
    pub fn is_open(&self) -> bool {
        match self {
            Self::Thought(thought) => thought.is_open,
            Self::Call(call) => matches!(call.progress, Progress::Running(_)),
        }
    }

    /// Whether it is over and left nothing that a person should see: no failure, change or picture.
    pub fn is_quiet(&self) -> bool {
        match self {
            Self::Thought(thought) => !thought.is_open,
            Self::Call(call) => {
                matches!(call.progress, Progress::Ended { is_error: false, .. })
                    && call.rendered.is_none()
                    && !matches!(call.name.as_str(), "edit" | "write" | "ask_question" | SHELL)
                    && call.output.content.iter().all(|part| part.as_text().is_some())
            }
        }
    }

    /// What it shows when unfolded, as it was written.
    pub fn source(&self) -> String {
        let call = match self {
            Self::Thought(thought) => return thought.text.clone(),
            Self::Call(call) => call,
        };
        let change = call.detail("diff").as_str().filter(|_| call.has_succeeded());
        let arguments: Vec<_> = match change {
            Some(_) => call.argument("path").into_iter().collect(),
            None => call.arguments.values().filter_map(Value::as_str).collect(),
        };
        let code = |line: &str| Some(format!("{}\n", line.get(1..)?.trim_start().split_once(' ')?.1));
        let output =
            change.map_or_else(|| Part::join(&call.output.content), |diff| diff.lines().filter_map(code).collect());
        format!("{} {}\n{output}", call.name, arguments.join("\n"))
    }

    pub fn is_the_users(&self) -> bool {
        matches!(self, Self::Call(call) if call.name == SHELL)
    }

    pub fn thought(&mut self) -> Option<&mut Prose> {
        if let Self::Thought(thought) = self { Some(thought) } else { None }
    }

    pub fn call(&mut self, id: &str) -> Option<&mut Call> {
        match self {
            Self::Call(call) if call.id == id => Some(call),
            _ => None,
        }
    }

    pub fn running_call(&mut self, id: &str) -> Option<&mut Call> {
        match self {
            Self::Call(call) if call.id == id && matches!(call.progress, Progress::Running(_)) => Some(call),
            _ => None,
        }
    }

    pub fn close(&mut self) {
        match self {
            Self::Thought(thought) => thought.is_open = false,
            Self::Call(call) if matches!(call.progress, Progress::Running(_)) => call.progress = Progress::Abandoned,
            Self::Call(_) => {}
        }
    }
}

/// The rows that have become final, and those that may yet change.
pub(super) fn advance(steps: &mut [Step], layout: &Layout, unfolded: Unfolded) -> (Vec<Line>, Vec<Line>) {
    let calls: Vec<_> =
        steps.iter().filter_map(|step| if let Step::Call(call) = step { Some(&**call) } else { None }).collect();
    let fold = (calls.len() > 1 && !unfolded.tools).then(|| folded(&calls, layout));
    let (mut stable, mut changing) = (Vec::new(), Vec::new());
    for step in steps {
        match step {
            Step::Thought(thought) if fold.is_none() || unfolded.thinking => {
                let (more, rest) = thought::advance(thought, layout, unfolded.thinking);
                stable.extend(more);
                changing.extend(rest);
            }
            Step::Call(call) if fold.is_none() => {
                let rows = if matches!(call.progress, Progress::Running(_)) { &mut changing } else { &mut stable };
                rows.extend(call.rows(layout, unfolded.tools));
            }
            _ => {}
        }
    }
    stable.extend(fold);
    (stable, changing)
}

fn folded(calls: &[&Call], layout: &Layout) -> Line {
    let named = |call: &&Call| {
        let title = title(&call.name, &call.arguments, &layout.look.cwd).cut(FOLDED_TITLE).text();
        title.strip_prefix("bash ").map_or(title.clone(), str::to_owned)
    };
    let titles: Vec<_> = calls.iter().take(layout.look.width).map(named).collect();
    let title = Line::new(&format!("Performed {} actions  ", calls.len()), MUTED).with(&titles.join(" · "), DIM);
    headline(Line::new("▸", GOOD), &title, Some(layout.expand_key.clone()), layout.look.width)
}

impl Call {
    pub fn new(id: &str, name: &str, arguments: Arc<JsonObject>) -> Box<Self> {
        let (id, name, progress) = (id.to_owned(), name.to_owned(), Progress::Running(Instant::now()));
        Box::new(Self { id, name, arguments, output: ToolOutput::default(), rendered: None, progress })
    }

    pub fn end(&mut self, output: ToolOutput, is_error: bool, duration_ms: Option<u64>) {
        self.output = output;
        self.progress = Progress::Ended { is_error, took: duration_ms.map(Duration::from_millis) };
    }

    fn rows(&self, layout: &Layout, is_unfolded: bool) -> Vec<Line> {
        let is_card = layout.tools == ToolCallDisplay::Fullscreen;
        let width = layout.look.width;
        let (mark, time, background) = match self.progress {
            Progress::Running(started) => {
                let time = Some(started.elapsed()).filter(|time| time.as_secs() > 0);
                (Line::new("→", ACCENT), time.map(units::whole_seconds), Role::ToolPendingBg)
            }
            Progress::Ended { is_error, took } => {
                let time = took.filter(|took| took.as_millis() >= 100).map(units::duration);
                match is_error {
                    true => (Line::new("✗", BAD), time, Role::ToolErrorBg),
                    false => (Line::new("✓", GOOD), time, Role::ToolSuccessBg),
                }
            }
            Progress::Abandoned => (Line::new("■", DIM), None, Role::ToolPendingBg),
        };
        let title = match self.name.as_str() {
            SHELL if self.arguments.get("unseen") == Some(&Value::Bool(true)) => {
                title("!!", &self.arguments, &layout.look.cwd)
            }
            name => title(name, &self.arguments, &layout.look.cwd),
        };
        let rendered = self.rendered.as_ref().and_then(|rows| rows[usize::from(is_unfolded)].split_first());
        let title = rendered.map_or(title, |(first, _)| first.clone().trimmed_end());
        let notes: Vec<_> = self.notes().into_iter().chain(time).collect();
        let mut rows = vec![headline(mark, &title, (!notes.is_empty()).then(|| notes.join(" · ")), width)];
        let body = rendered.map_or_else(|| self.body(layout, is_unfolded, is_card), |(_, rest)| rest.to_vec());
        rows.extend(body.iter().map(|row| Line::new("  ", PLAIN).then(row)));
        if is_card {
            rows = rows.iter().map(|row| row.filled(width, background)).chain([Line::default()]).collect();
        }
        rows.extend(self.output.content.iter().flat_map(|part| layout.pictures.rows(part, width)));
        rows
    }

    fn argument(&self, name: &str) -> Option<&str> {
        self.arguments.get(name).and_then(Value::as_str)
    }

    fn detail(&self, name: &str) -> &Value {
        self.output.details.as_ref().map_or(&Value::Null, |details| &details[name])
    }

    fn has_succeeded(&self) -> bool {
        matches!(self.progress, Progress::Ended { is_error: false, .. })
    }

    fn notes(&self) -> Vec<String> {
        let size = match (self.name.as_str(), self.detail("diff").as_str()) {
            _ if !self.has_succeeded() => None,
            (_, Some(diff)) => {
                let [added, removed] =
                    ['+', '-'].map(|sign| diff.lines().filter(|line| line.starts_with(sign)).count());
                Some(format!("+{added} −{removed}"))
            }
            ("write", _) => self.argument("content").map(|text| units::counted(text.lines().count(), "line")),
            (name, _) => LOOKERS
                .contains(&name)
                .then(|| units::counted(Part::join(&self.output.content).lines().count(), "line")),
        };
        size.into_iter().chain(self.detail("repairs").is_array().then(|| "repaired".to_owned())).collect()
    }

    /// What goes under the headline: the change, or the output. A tool says what is wrong first, and a command last.
    fn body(&self, layout: &Layout, is_unfolded: bool, is_card: bool) -> Vec<Line> {
        let width = layout.look.width.saturating_sub(2).max(1);
        let path = self.argument("path").unwrap_or_default();
        let limit = |rows| if is_unfolded { usize::MAX } else { rows };
        let more = |count: usize, which: &str| {
            let lines = units::counted(count, &format!("{which} line"));
            (count > 0).then(|| Line::new(&format!("… {lines}  {}", layout.expand_key), DIM).trimmed_end().cut(width))
        };
        let head = |text: &str, rows: usize, draw: &dyn Fn(&str) -> Vec<Line>| {
            let shown: Vec<_> = text.lines().take(limit(rows)).collect();
            draw(&shown.join("\n")).into_iter().chain(more(text.lines().count() - shown.len(), "more")).collect()
        };
        let barred = |lines: Vec<Line>| -> Vec<Line> {
            let room = width.saturating_sub(2).max(1);
            let rows =
                if is_unfolded { fitted(lines, room) } else { lines.iter().map(|line| line.cut(room)).collect() };
            rows.iter().map(|row| Line::new("│ ", DIM).then(row)).collect()
        };
        let printed = |text: &str| barred(qed_draw::ansi::lines(text, Role::ToolOutput.text()));

        if let Some(diff) = self.detail("diff").as_str().filter(|_| self.has_succeeded()) {
            return head(diff, DIFF_ROWS, &|shown| diff::numbered(shown, path, width));
        }
        if let Some(content) = self.argument("content").filter(|_| self.name == "write" && self.has_succeeded()) {
            return head(content, layout.output_rows, &|shown| barred(qed_draw::code::lines(shown, path)));
        }
        if layout.is_brief && self.has_succeeded() {
            return Vec::new();
        }
        let output = Part::join(&self.output.content);
        let output = output.trim_end().trim_start_matches('\n');
        let Some(command) = self.argument("command").or(self.argument("code")) else {
            let is_dull = LOOKERS.contains(&self.name.as_str()) && self.has_succeeded() && !is_card;
            return match (is_dull, is_unfolded) {
                (true, false) => Vec::new(),
                (true, true) if self.name == "read" => barred(qed_draw::code::lines(output, path)),
                _ if !self.has_succeeded() => {
                    head(output, layout.output_rows, &|shown| fitted(qed_draw::ansi::lines(shown, MUTED), width))
                }
                _ => head(output, layout.output_rows, &printed),
            };
        };
        let is_cut = is_unfolded && (command.contains('\n') || command.len() + 16 > width);
        let mut rows = if is_cut { fitted(qed_draw::code::lines(command, &self.name), width) } else { Vec::new() };
        let lines: Vec<_> = output
            .lines()
            .filter(|line| !line.trim().is_empty() || is_unfolded)
            .filter(|_| output != "(no output)")
            .collect();
        let skipped =
            lines.len().saturating_sub(limit(if self.name == SHELL { SHELL_ROWS } else { layout.output_rows }));
        rows.extend(more(skipped, "earlier"));
        rows.extend(printed(&lines[skipped..].join("\n")));
        rows
    }
}
