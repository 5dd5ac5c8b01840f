//! How events and stored messages become updates of a session.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use qed_agent::{Event, Outcome, Status, ToolOutput, Verdict};
use qed_llm::{Block, Delta, JsonObject, Message, Part, StopReason};
use serde_json::{Value, json};

use super::calls::{Call, ended};
use super::content::{escaped, fenced, markdown, text};

const ANSWER: &str = "agent_message_chunk";
const THOUGHT: &str = "agent_thought_chunk";

#[derive(Default)]
pub struct Transcript {
    pub cwd: PathBuf,
    /// By the model's id.
    pub running: HashMap<String, Call>,
    /// The last reply ran into the model's limit on output.
    pub was_cut: bool,
    pending: Vec<Value>,
    rows: u64,
    prose: Prose,
}

/// An editor joins chunks that follow one another, so separate texts need a gap between them.
#[derive(Clone, Copy, Default, PartialEq)]
enum Prose {
    #[default]
    None,
    Open,
    Closed,
}

impl Transcript {
    pub fn new(cwd: PathBuf) -> Self {
        // An editor that resumes a session still shows the rows that an earlier process has numbered.
        Self { cwd, rows: qed_llm::now_ms() * 1000, ..Self::default() }
    }

    pub fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.pending)
    }

    pub fn push(&mut self, update: Value) {
        self.pending.push(update);
    }

    pub fn new_row(&mut self) -> String {
        (self.rows, self.prose) = (self.rows + 1, Prose::None);
        self.rows.to_string()
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::MessageUpdate { delta: Delta::TextDelta { delta, .. }, .. } => self.answer(delta),
            Event::MessageUpdate { delta: Delta::ThinkingDelta { delta, .. }, .. } => self.chunk(THOUGHT, text(delta)),
            Event::MessageEnd { message } => match &**message {
                Message::Assistant(reply) => {
                    self.was_cut = reply.stop_reason == StopReason::Length;
                    self.close_prose();
                }
                Message::Custom(_) => self.replay(message),
                _ => {}
            },
            Event::ToolExecutionStart { tool_call_id, tool_name, args, .. } => {
                self.start(tool_call_id, tool_name, args.clone());
            }
            Event::ToolExecutionUpdate { tool_call_id, partial_result, .. } => {
                self.pending.extend(self.running.get(tool_call_id).map(|call| call.progress(partial_result)));
            }
            Event::ToolExecutionEnd { tool_call_id, result, is_error, .. } => self.end(tool_call_id, result, *is_error),
            Event::CheckStart { check, phase } => {
                self.start(&format!("{phase:?} {check}"), "check", command(check));
            }
            Event::CheckEnd { check, phase, passed, summary } => {
                let id = format!("{phase:?} {check}");
                if !self.running.contains_key(&id) {
                    self.start(&id, "check", command(check));
                }
                self.end(&id, &ToolOutput::text(summary), !passed);
                let title = qed_tui::progress_line(event, &self.cwd);
                self.pending.last_mut().into_iter().for_each(|end| end["title"] = json!(title));
            }
            Event::SessionInfoChanged { name } => {
                self.push(json!({"sessionUpdate": "session_info_update", "title": name}));
            }
            Event::Notice { message } => self.paragraph(&fenced(message, "")),
            _ => qed_tui::progress_line(event, &self.cwd).iter().for_each(|line| self.note(line)),
        }
    }

    pub fn replay(&mut self, message: &Message) {
        match message {
            Message::User(user) => {
                self.end_turn();
                user.content.iter().for_each(|part| self.chunk("user_message_chunk", json!(part)));
            }
            Message::Assistant(reply) if reply.stop_reason == StopReason::Error => {
                self.note(reply.error_message.as_deref().unwrap_or("The reply failed"));
            }
            Message::Assistant(reply) => reply.content.iter().for_each(|block| match block {
                Block::Text { text, .. } => self.paragraph(text),
                Block::Thinking { thinking, .. } => self.chunk(THOUGHT, text(thinking)),
                Block::ToolCall(call) => self.start(&call.id, &call.name, Arc::new(call.arguments.clone())),
                Block::Unknown => {}
            }),
            Message::ToolResult(result) => {
                let (content, details) = (result.content.clone(), result.details.clone());
                let output = ToolOutput { content, details, ..ToolOutput::default() };
                self.end(&result.tool_call_id, &output, result.is_error);
            }
            Message::BashExecution(ran) => {
                self.start("!", "!", command(&ran.command));
                self.end("!", &ToolOutput::text(&ran.output), ran.exit_code != Some(0));
            }
            Message::Custom(custom) if custom.display => self.paragraph(&fenced(&Part::join(&custom.content), "")),
            Message::CompactionSummary(_) => self.note("Compacted the conversation"),
            _ => {}
        }
    }

    /// The verdict comes last. A receipt says itself why the work is not verified.
    pub fn conclude(&mut self, outcome: &Outcome) {
        let receipt = outcome.receipt.as_ref().and_then(|receipt| markdown(&receipt.body));
        match outcome.status {
            Status::Success | Status::Cancelled | Status::Error => {}
            Status::Unverified if receipt.is_some() => {}
            _ => outcome.error.iter().for_each(|reason| self.paragraph(&fenced(reason, ""))),
        }
        if let Some(receipt) = receipt {
            self.verdict(outcome.verdict, &receipt);
        }
    }

    pub fn verdict(&mut self, verdict: Verdict, receipt: &str) {
        let (name, meaning) = (verdict.to_string().replace('_', " "), verdict.meaning());
        self.paragraph(&format!("## Verdict: {name}, {meaning}\n\n{receipt}"));
    }

    /// No call is left spinning.
    pub fn end_turn(&mut self) {
        self.pending.extend(self.running.drain().map(|(_, call)| ended(&call.id, false)));
        self.prose = Prose::None;
    }

    pub fn note(&mut self, line: &str) {
        self.paragraph(&format!("> {}", escaped(line)));
    }

    pub fn paragraph(&mut self, markdown: &str) {
        self.close_prose();
        self.answer(markdown);
        self.close_prose();
    }

    fn close_prose(&mut self) {
        if self.prose == Prose::Open {
            self.prose = Prose::Closed;
        }
    }

    fn answer(&mut self, words: &str) {
        let gap = if std::mem::replace(&mut self.prose, Prose::Open) == Prose::Closed { "\n\n" } else { "" };
        self.chunk(ANSWER, text(&format!("{gap}{words}")));
    }

    fn chunk(&mut self, kind: &str, content: Value) {
        self.push(json!({"sessionUpdate": kind, "content": content}));
    }

    fn start(&mut self, id: &str, name: &str, arguments: Arc<JsonObject>) {
        let call = Call { id: format!("{} {id}", self.new_row()), name: name.to_owned(), arguments };
        self.push(call.start(&self.cwd));
        self.pending.extend(self.running.insert(id.to_owned(), call).map(|earlier| ended(&earlier.id, false)));
    }

    fn end(&mut self, id: &str, output: &ToolOutput, is_error: bool) {
        self.pending.extend(self.running.remove(id).map(|call| call.end(output, is_error, &self.cwd)));
    }
}

fn command(line: &str) -> Arc<JsonObject> {
    Arc::new(JsonObject::from_iter([("command".into(), line.into())]))
}
